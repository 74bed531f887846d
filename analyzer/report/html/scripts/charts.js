// The charts of one capture, and the time axis that they share. Each file in ../charts adds some.

/** @type {{name: string, place: number, draw: function(Charts, Object)}[]} */
const chartMakers = [];

/**
 * @param {string} name The key of the data in CaptureReport::charts.
 * @param {function(Charts, Object)} draw Called once for each capture that has such data.
 * @param {number} [place] Lower ones stand higher on the page. Goodput is at 10.
 */
function defineChart(name, draw, place = 0) {
  chartMakers.push({name, place, draw});
}

class Charts {
  /** @param {HTMLElement} capture */
  constructor(capture) {
    this.capture = capture;
    this.section = capture.querySelector('.charts');
    const {startMs, startNs, duration} = this.section.dataset;
    this.start = {ms: Number(startMs), ns: Number(startNs)};
    this.whole = [0, Math.max(Number(duration), 1000)];
    this.view = this.whole;
    /** @type {?number[]} The time of the chosen finding or row. */
    this.shaded = null;
    /** @type {TimeChart[]} */
    this.plots = [];
    /** @type {Array<function()>} Each draws a figure that has no time axis. */
    this.figures = [];
    /** @type {Array<function(Target): ?HTMLElement>} Each may answer a link, with what to show. */
    this.linkHandlers = [];
    /** @type {Map<string, HTMLElement>} The first thing that each script added. */
    this.firstOf = new Map();
    this.lastSection = this.section.parentElement;
    this.addToolbar();
    for (const {name, draw} of chartMakers.sort((a, b) => a.place - b.place)) {
      this.making = name;
      const data = dataOf(capture, name);
      if (data) draw(this, data);
    }
    if (this.plots.length === 0) {
      this.section.hidden = true;
      capture.querySelector(`nav a[href="#${this.section.id}"]`).remove();
    }
  }

  /**
   * @param {PlotOptions} options
   * @return {Plot}
   */
  addPlot(options) {
    return this.add(new Plot(this, options));
  }

  /**
   * @param {LanesOptions} options
   * @return {Lanes}
   */
  addLanes(options) {
    return this.add(new Lanes(this, options));
  }

  /**
   * Adds a section, with its entry in the contents, for a drawing that has no time axis.
   * @param {{title: string, note: (string|undefined), draw: function(number): Node}} options
   *     `draw` gets the width in pixels, and is called again when that changes.
   * @return {HTMLElement}
   */
  addFigure({title, note = '', draw}) {
    const drawing = element('div', {className: 'drawing'});
    const id = `${this.capture.id}-figure-${this.figures.length}`;
    const section = element('section', {id, className: 'figure'},
        element('h3', {}, title), element('p', {className: 'aside'}, note), drawing);
    const before = this.figures.length === 0 ? this.section : this.lastSection;
    this.capture.querySelector(`nav a[href="#${before.id}"]`)
        .after(element('a', {href: `#${id}`}, title));
    this.lastSection.after(section);
    this.lastSection = section;
    let drawnWidth = 0;
    this.figures.push(() => {
      if (drawing.clientWidth === drawnWidth) return;
      drawnWidth = drawing.clientWidth;
      drawing.replaceChildren(draw(drawnWidth));
    });
    if (!this.firstOf.has(this.making)) this.firstOf.set(this.making, section);
    return section;
  }

  /**
   * @param {TimeChart} chart
   * @return {TimeChart}
   */
  add(chart) {
    chart.figure.dataset.chart = this.making;
    this.section.append(chart.figure);
    this.plots.push(chart);
    if (!this.firstOf.has(this.making)) this.firstOf.set(this.making, chart.figure);
    return chart;
  }

  addToolbar() {
    const button = (label, title, onclick) =>
      element('button', {title, ariaLabel: title, onclick}, label);
    this.viewText = element('span', {className: 'view'});
    this.backLink = element('a', {className: 'back', hidden: true, href: '#'});
    this.section.append(element('div', {className: 'toolbar'},
        button('+', 'Zoom in', () => this.move(0, 1 / 3)),
        button('−', 'Zoom out', () => this.move(0, 3)),
        button('←', 'Earlier', () => this.move(-0.5, 1)),
        button('→', 'Later', () => this.move(0.5, 1)),
        button('All', 'All of the capture', () => this.reset()), this.viewText,
        element('span', {className: 'aside'}, 'Drag to zoom.'), this.backLink));
  }

  /**
   * @param {number} time
   * @param {boolean} [padded] Keeps the zeros at the end.
   * @return {string} With as many digits as the zoom calls for.
   */
  timeLabel(time, padded = false) {
    const digits = Math.ceil(1.3 - Math.log10((this.view[1] - this.view[0]) / NANOS));
    const seconds = (time / NANOS).toFixed(Math.min(9, Math.max(0, digits)));
    return `${padded || !seconds.includes('.') ? seconds : seconds.replace(/\.?0*$/, '')} s`;
  }

  /**
   * @param {number} time
   * @return {string}
   */
  utc(time) {
    const micros = Math.floor((this.start.ns + Math.max(0, time)) / 1000);
    const date = new Date(this.start.ms + Math.floor(micros / 1000));
    return `${date.toISOString().slice(11, -1)}${String(micros % 1000).padStart(3, '0')} UTC`;
  }

  /**
   * @param {number} time
   * @return {string}
   */
  momentText(time) {
    return `${(time / NANOS).toFixed(6)} s, ${this.utc(time)}`;
  }

  /** @param {?number} time Where a line should cross all charts. */
  pointAt(time) {
    for (const plot of this.plots) {
      plot.cursor.hidden = time === null;
      if (time !== null) plot.cursor.style.left = `${plot.xOf(time)}px`;
    }
  }

  /** @param {number[]} view From and to. It is kept inside the capture. */
  show([from, to]) {
    const end = this.whole[1];
    const length = Math.min(end, Math.max(to - from, 1000));
    const start = Math.max(0, Math.min(from, end - length));
    this.view = [start, start + length];
    this.viewText.textContent = `${this.utc(start)}, for ${FORMATS.duration(length)}`;
    tooltip.hide();
    this.pointAt(null);
    for (const plot of this.plots) plot.draw();
  }

  /**
   * @param {number} shift In lengths of the view.
   * @param {number} scale
   * @param {number} [middle]
   */
  move(shift, scale, middle = (this.view[0] + this.view[1]) / 2) {
    const length = this.view[1] - this.view[0];
    this.show([middle + (shift - scale / 2) * length, middle + (shift + scale / 2) * length]);
  }

  /** After the page's width or colours change. */
  redraw() {
    for (const plot of this.plots) plot.graph?.resize();
    this.show(this.view);
    for (const draw of this.figures) draw();
    // Beside a longer list of findings, the charts stay in sight.
    const findings = this.capture.querySelector('.findings');
    this.section.classList.toggle('pinned', findings?.offsetHeight > this.section.scrollHeight);
  }

  reset() {
    this.select(null, null);
    this.show(this.whole);
  }

  /**
   * @param {?HTMLElement} source The finding or row that was chosen.
   * @param {?number[]} span
   */
  select(source, span) {
    this.capture.querySelector('.selected')?.classList.remove('selected');
    source?.classList.add('selected');
    this.shaded = span;
    this.backLink.hidden = !source;
    if (!source) return;
    this.backLink.href = anchorOf(source);
    const name = source.matches('.finding') ? 'finding' : 'row';
    this.backLink.replaceChildren(span ?
        swatch({label: `The ${name}'s time. Back to it`, colour: 'amber', marks: 'span'}) :
        `Back to the ${name}`);
  }

  /** @param {number[]} span It is shown with a margin; a single event, with packets around it. */
  showAround([from, to]) {
    const starts = dataOf(this.capture, 'traffic')?.times ?? [];
    const near = (time, step) => starts[lowerBound(starts, time) + step] ?? time;
    const context = Math.min(from - near(from, -20), near(to, 20) - to);
    const fallback = to > from ? 2000 : this.whole[1] / 20;
    const margin = Math.max((to - from) / 10, context > 0 ? context : fallback);
    this.show([from - margin, to + margin]);
  }

  /**
   * @typedef {Object} Target The data attributes of a link to the charts.
   * @property {string} [stream]
   * @property {string} [hosts] One address, or a sender's and a receiver's.
   * @property {string} [from]
   * @property {string} [to]
   * @property {string} [chart]
   */

  /**
   * @param {Target} target
   * @param {?HTMLElement} source
   * @return {HTMLElement} What the reader should now see.
   */
  follow(target, source) {
    const span = target.from && [Number(target.from), Number(target.to)].sort((a, b) => a - b);
    this.select(source, span || null);
    const answers = this.linkHandlers.map((handle) => handle(target));
    if (span) this.showAround(span); else this.show(this.view);
    return this.firstOf.get(target.chart) ??
        (span ? this.section : answers.find(Boolean) ?? this.section);
  }
}

/** @type {Map<HTMLElement, Charts>} By capture. */
const drawnCharts = new Map();

/** A chart in a folded capture has no size, so it is drawn when that is opened. */
function drawVisibleCharts() {
  for (const capture of document.querySelectorAll('.capture:has(.charts)')) {
    if (capture.matches('details:not([open])')) continue;
    if (!drawnCharts.has(capture)) drawnCharts.set(capture, new Charts(capture));
    drawnCharts.get(capture).redraw();
  }
}

/** Chromium prints a fresh canvas as vectors, and then loses what dygraphs drew inside a clip. */
function rasterizeCharts() {
  for (const canvas of document.querySelectorAll('.plot canvas')) {
    const {width, height} = canvas;
    if (width * height === 0) continue;
    const copy = element('canvas', {width, height}).getContext('2d', {willReadFrequently: true});
    copy.drawImage(canvas, 0, 0);
    canvas.getContext('2d').putImageData(copy.getImageData(0, 0, width, height), 0, 0);
  }
}
