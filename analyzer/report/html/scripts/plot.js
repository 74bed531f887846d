// Values against time, drawn by dygraphs.

/** @typedef {Array} Point A time, a value, and optionally a note for the tooltip. */

/**
 * @typedef {Object} Series
 * @property {string} label
 * @property {string} colour A colour of report.css, such as "blue".
 * @property {('dots'|'rings'|'line'|'steps')} [marks] Dots by default. A step lasts until the next
 *     point; a null value breaks a line.
 * @property {number} [size] The radius of a dot.
 * @property {(Point[]|function(number[]): Point[])} points In time order. A function is asked again
 *     for each view.
 */

/**
 * @typedef {Object} Band Times that are shaded behind the series.
 * @property {string} label
 * @property {string} colour
 * @property {Span[]} spans As for TimeChart.paintSpans.
 * @property {function(number, number): ?string} describe What to say of it between two times.
 */

/**
 * @typedef {Object} PlotOptions
 * @property {string} title
 * @property {function(number): string} format One of FORMATS.
 * @property {Series[]} series
 * @property {function(number): string} [valueText] For the tooltip, if `format` says too little.
 * @property {boolean} [log] Values of 0 are then left out.
 * @property {boolean} [tall]
 * @property {boolean} [fromZero] True by default.
 * @property {?Band} [band]
 * @property {string} [note]
 * @property {Node[]} [controls]
 */

/**
 * A ring lets the mark beneath it show through. dygraphs calls this.
 * @param {Object} graph
 * @param {string} name
 * @param {CanvasRenderingContext2D} canvas
 * @param {number} x
 * @param {number} y
 * @param {string} colour
 * @param {number} radius
 */
function drawRing(graph, name, canvas, x, y, colour, radius) {
  Object.assign(canvas, {strokeStyle: colour, lineWidth: 1.5});
  canvas.beginPath();
  canvas.arc(x, y, radius, 0, 2 * Math.PI);
  canvas.stroke();
}

const MARK_OPTIONS = {
  dots: {strokeWidth: 0, drawPoints: true, pointSize: 2},
  rings: {strokeWidth: 0, drawPoints: true, pointSize: 4, drawPointCallback: drawRing},
  line: {drawPoints: true, pointSize: 1.5, connectSeparatedPoints: true},
  steps: {stepPlot: true, fillGraph: true, connectSeparatedPoints: true},
};

class Plot extends TimeChart {
  /**
   * @param {Charts} charts
   * @param {PlotOptions} about
   */
  constructor(charts, about) {
    super(charts, about);
    this.area.classList.toggle('tall', about.tall ?? false);
    this.change(about);
  }

  /** @param {PlotOptions} about What to show from the next drawing on. */
  change(about) {
    this.clear();
    this.about = about;
    this.series = about.series.map((one) => ({marks: 'dots', ...one}));
    this.title.textContent = about.title;
    this.note.textContent = about.note ?? '';
    this.legend.replaceChildren(...this.series.map((one) => swatch(one)),
        ...about.band ? [swatch({...about.band, marks: 'band'})] : []);
  }

  /** @return {Array<Array<?number>>} For dygraphs. */
  rows() {
    const [from, to] = this.charts.view;
    const rows = [];
    this.series.forEach((one, column) => {
      const all = typeof one.points === 'function' ? one.points([from, to]) : one.points;
      // A line needs its neighbours beyond the edges.
      const reach = one.marks === 'line' || one.marks === 'steps' ? 1 : 0;
      one.shown = all.filter(([, value], i) => !(this.about.log && value <= 0) &&
          (all[i + reach] ?? all[i])[0] >= from && (all[i - reach] ?? all[i])[0] <= to);
      for (const [time, value] of one.shown) {
        rows.push([time, ...this.series.map((_, each) => each === column ? value ?? NaN : null)]);
      }
    });
    rows.sort((a, b) => a[0] - b[0]);
    return rows.length > 0 ? rows : [[from, ...this.series.map(() => null)]];
  }

  /** @return {Object} For dygraphs. */
  options() {
    const {format, log = false, fromZero = true} = this.about;
    const values = this.series.flatMap((one) => one.shown.map(([, value]) => value ?? NaN))
        .filter(Number.isFinite);
    const least = values.reduce((a, b) => Math.min(a, b), Infinity);
    const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
    const pad = (most - least) * 0.04 || 1;
    const range = values.length === 0 ? [log ? 1 : 0, 10] :
        log ? [least / 1.5, most * 1.5] :
        fromZero ? [0, most * 1.1 || 1] : [least - pad, most + pad];
    // dygraphs writes labels into markup, so it is given none of ours.
    const names = this.series.map((_, index) => `series ${index}`);
    return {
      labels: ['time', ...names],
      colors: this.series.map((one) => cssColour(one.colour)),
      series: Object.fromEntries(this.series.map(({marks, size}, index) =>
        [names[index], {...MARK_OPTIONS[marks], ...size ? {pointSize: size} : {}}])),
      logscale: log,
      valueRange: range,
      axes: {y: {axisLabelFormatter: (value) =>
        values.length === 0 ? '' : value === 0 ? '0' : format(value),
        ...log ? {ticker: () => logTicks(range, format)} : {}}},
    };
  }

  /**
   * @param {CanvasRenderingContext2D} canvas
   * @param {{y: number, h: number}} box
   */
  paint(canvas, box) {
    const {band} = this.about;
    if (!band) return;
    this.paintSpans(canvas, band.spans,
        {colour: band.colour, top: box.y, height: box.h, strength: 0.25});
  }

  /**
   * @param {Series} series
   * @param {Point} point
   * @return {HTMLElement}
   */
  valueLine(series, [, value]) {
    return swatch(series, `${series.label}: ${(this.about.valueText ?? this.about.format)(value)}`);
  }

  /**
   * @param {number} from
   * @param {number} to
   * @return {HTMLElement[]}
   */
  bandLines(from, to) {
    const text = this.about.band?.describe(from, to);
    return text ? [swatch({...this.about.band, marks: 'band'}, text)] : [];
  }

  /**
   * @param {Series} series
   * @param {Point} point
   * @return {Reading}
   */
  readMark(series, point) {
    const [time, value, note] = point;
    return {time, y: this.graph.toDomYCoord(value),
      lines: [this.valueLine(series, point), ...note?.split('\n') ?? [],
        ...this.bandLines(time, time + 1)]};
  }

  /**
   * @param {number} time
   * @param {number} y
   * @return {?Reading} The steps that last through that time.
   */
  readSteps(time, y) {
    const lines = [];
    let rest = [];
    for (const one of this.series.filter((each) => each.marks === 'steps')) {
      const index = one.shown.findLastIndex((point) => point[0] <= time);
      const [point, next] = [one.shown[index], one.shown[index + 1]];
      if (!point || !next || point[1] === null) continue;
      lines.push(this.valueLine(one, point));
      rest = [...this.bandLines(point[0], next[0]), ...point[2]?.split('\n') ?? []];
    }
    return lines.length > 0 ? {time, y, lines: [...lines, ...rest]} : null;
  }

  /** @return {Array<{series: Series, point: Point}>} The points in view that have a value. */
  marks() {
    const [from, to] = this.charts.view;
    return this.series.flatMap((series) => series.shown
        .filter(([time, value]) => value !== null && time >= from && time <= to)
        .map((point) => ({series, point})));
  }

  /**
   * @param {number} x
   * @param {number} y
   * @return {?Reading}
   */
  readingAt(x, y) {
    let [nearest, least] = [null, Infinity];
    for (const mark of this.marks().filter(({series}) => series.marks !== 'steps')) {
      const [time, value] = mark.point;
      // A ring is drawn over the marks that it surrounds, so it wins a tie with them.
      const distance = Math.hypot(this.xOf(time) - x, this.graph.toDomYCoord(value) - y) -
          (mark.series.marks === 'rings' ? 1 : 0);
      if (distance <= least) [nearest, least] = [mark, distance];
    }
    const steps = least < 20 ? null : this.readSteps(this.timeAt(x), y);
    return steps ?? (nearest && this.readMark(nearest.series, nearest.point));
  }

  /** @return {Array<function(): Reading>} What the arrow keys visit. */
  stops() {
    const firstSteps = this.series.find((one) => one.marks === 'steps');
    return this.marks()
        .filter(({series, point}) => series.marks !== 'steps' ||
            (series === firstSteps && point !== series.shown.at(-1)))
        .sort((a, b) => a.point[0] - b.point[0])
        .map(({series, point}) => () => series.marks === 'steps' ?
            this.readSteps(point[0], 0) : this.readMark(series, point));
  }
}

/**
 * @param {number[]} range
 * @param {function(number): string} format
 * @return {{v: number, label: string}[]} Powers of ten, or 1, 2 and 5 times them in a short range.
 */
function logTicks([least, most], format) {
  const decades = Math.log10(most / least);
  const ticks = [];
  for (let power = Math.floor(Math.log10(least)); 10 ** power <= most;
    power += Math.ceil(decades / 6)) {
    for (const factor of decades < 2 ? [1, 2, 5] : [1]) ticks.push(factor * 10 ** power);
  }
  return ticks.filter((v) => v >= least && v <= most).map((v) => ({v, label: format(v)}));
}
