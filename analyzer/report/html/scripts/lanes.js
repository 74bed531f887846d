// Spans of time in rows: one for each rank, or each paused port.

/**
 * @typedef {Object} LaneSpan
 * @property {number} from
 * @property {number} to
 * @property {number} [kind] An index into `kinds`; 0 by default.
 * @property {number} [share] The part of it that counts, where many short spans were merged.
 * @property {string} [note] For the tooltip.
 */

/**
 * @typedef {Object} LanesOptions
 * @property {string} title
 * @property {{label: string, colour: string}[]} kinds
 * @property {{label: string, spans: LaneSpan[]}[]} lanes
 * @property {string} [note]
 */

class Lanes extends TimeChart {
  /**
   * @param {Charts} charts
   * @param {LanesOptions} about
   */
  constructor(charts, about) {
    super(charts, about);
    const {kinds, lanes} = about;
    Object.assign(this, {kinds, lanes});
    this.legend.append(...kinds.map((kind) => swatch({...kind, marks: 'steps'})));
    // A label that is too long for the axis stands above its lane, if there are few.
    const above = lanes.length <= 16 && lanes.some((lane) => lane.label.length > 9);
    this.pitch = above ? 28 : Math.min(18, Math.max(2, Math.floor(384 / lanes.length)));
    this.barTop = above ? 16 : this.pitch > 5 ? 1 : 0;
    this.barHeight = this.pitch - this.barTop - (this.pitch > 3 ? 1 : 0);
    this.area.style.height = `${lanes.length * this.pitch + X_AXIS_HEIGHT}px`;
    const stride = Math.ceil(12 / this.pitch);
    lanes.forEach(({label}, index) => {
      if (index % stride !== 0) return;
      const top = index * this.pitch + (above ? 1 : this.pitch / 2 - 7);
      this.frame.append(element('span',
          {className: `lane ${above ? 'above' : ''}`, style: `top:${top}px`}, label));
    });
  }

  /** @return {Array<Array<?number>>} dygraphs draws only the axis. */
  rows() {
    return this.charts.view.map((time) => [time, null]);
  }

  /** @return {Object} */
  options() {
    return {labels: ['time', 'none'], valueRange: [0, 1], axes: {y: {ticker: () => []}}};
  }

  /**
   * @param {CanvasRenderingContext2D} canvas
   * @param {{x: number, y: number, w: number}} box
   */
  paint(canvas, box) {
    this.lanes.forEach(({spans}, index) => {
      const top = box.y + index * this.pitch + this.barTop;
      canvas.fillStyle = cssColour('track');
      canvas.fillRect(box.x, top, box.w, this.barHeight);
      this.kinds.forEach(({colour}, kind) => {
        const own = spans.filter((span) => (span.kind ?? 0) === kind);
        this.paintSpans(canvas, own.map(({from, to, share}) => [from, to, share]),
            {colour, top, height: this.barHeight, strength: 1});
        // A single event has no length to paint.
        for (const {from} of own.filter((span) => span.to === span.from)) {
          canvas.fillRect(this.xOf(from) - 1.5, top, 3, this.barHeight);
        }
      });
    });
  }

  /**
   * @param {number} index Of the lane.
   * @param {LaneSpan} span
   * @param {number} time
   * @return {Reading}
   */
  read(index, {from, to, kind = 0, share = 1, note}, time) {
    const length = FORMATS.duration(to - from);
    const extent = share < 1 ? ` for ${FORMATS.percent(share)} of ${length}` :
        to > from ? ` for ${length}` : '';
    return {time, y: index * this.pitch + this.barTop, lines: [this.lanes[index].label,
      swatch({...this.kinds[kind], marks: 'steps'}, this.kinds[kind].label + extent),
      ...note?.split('\n') ?? []]};
  }

  /**
   * @param {number} x
   * @param {number} y
   * @return {?Reading}
   */
  readingAt(x, y) {
    const index = Math.floor(y / this.pitch);
    const lane = this.lanes[index];
    if (!lane) return null;
    const time = this.timeAt(x);
    let [nearest, least] = [null, 12];
    for (const span of lane.spans) {
      const distance = Math.max(0, this.xOf(span.from) - x, x - this.xOf(span.to));
      if (distance <= least) [nearest, least] = [span, distance];
    }
    if (!nearest) return {time, y, lines: [lane.label]};
    return this.read(index, nearest, Math.min(nearest.to, Math.max(nearest.from, time)));
  }

  /** @return {Array<function(): Reading>} Lane by lane. */
  stops() {
    const [from, to] = this.charts.view;
    return this.lanes.flatMap(({spans}, index) => spans
        .filter((span) => span.to >= from && span.from <= to)
        .map((span) => () => this.read(index, span, Math.max(from, span.from))));
  }
}
