// Draws the series of chart_series.js on one time axis, and zooms them.
'use strict';

/**
 * @param {string} name
 * @return {string}
 */
const cssColour = (name) => getComputedStyle(document.body).getPropertyValue('--' + name).trim();

/**
 * @param {string} tag
 * @param {Object} properties
 * @param {...(Node|string)} children
 * @return {HTMLElement}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The charts of one capture. */
class Charts {
  /** @param {HTMLElement} section */
  constructor(section) {
    this.section = section;
    /** @type {ChartData} */
    this.data = JSON.parse(section.querySelector('script').textContent);
    this.whole = [0, Math.max(this.data.duration, 1000) / NANOS];
    this.view = this.whole;
    /** @type {?number[]} The selected finding's time. */
    this.shaded = null;
    this.plots = [];
    this.frames = [];
    this.picker = section.querySelector('select');
    this.thinnedNote = element('span', {className: 'aside'});
    this.viewText = element('span', {className: 'view'});
    this.addToolbar();
    if (this.data.streams.length > 0) this.addSequenceChart();
    const charts = binnedCharts(this.data);
    for (const {title, format, series} of charts.filter((chart) => chart.series.length > 0)) {
      this.addPlot([element('b', {}, title)], '', format, series, () =>
        this.intervals.map((each) => [each.start, ...series.map((one) => one.value(each))]));
    }
    const absent = charts.filter((chart) => chart.series.length === 0).map((chart) => chart.title);
    if (absent.length > 0) {
      section.append(element('p', {className: 'aside'}, `Nothing to chart: ${absent.join('; ')}.`));
    }
    this.listenToFindings();
    this.show(this.whole);
  }

  addToolbar() {
    const button = (label, title, action) => element('button', {title, onclick: action}, label);
    const move = (shift, scale) => () => {
      const [from, to] = this.view;
      const middle = (from + to) / 2 + shift * (to - from);
      this.show([middle - scale * (to - from) / 2, middle + scale * (to - from) / 2]);
    };
    this.section.append(element('div', {className: 'toolbar'},
        button('+', 'Zoom in', move(0, 1 / 3)), button('−', 'Zoom out', move(0, 3)),
        button('←', 'Earlier', move(-0.5, 1)), button('→', 'Later', move(0.5, 1)),
        button('All', 'Show the whole capture', () => this.reset()), this.viewText,
        element('span', {className: 'aside'}, 'Drag to zoom.')));
  }

  addSequenceChart() {
    this.picker.hidden = false;
    this.picker.addEventListener('change', () => this.show(this.view));
    this.addPlot([element('b', {}, 'Relative PSN'), this.picker, this.thinnedNote], 'tall',
        FORMATS.whole, POINT_SERIES, () => this.sequenceRows());
  }

  /** @return {Array<Array<?number>>} The chosen stream's points that are in view. */
  sequenceRows() {
    const {points, thinned} = this.data.streams[this.picker.selectedIndex];
    this.thinnedNote.textContent = thinned ? 'thinned' : '';
    const rows = [];
    this.frames = [];
    for (let i = 0; i < points.length; i += 4) {
      const time = points[i] / NANOS;
      if (time < this.view[0] || time > this.view[1]) continue;
      const [sequence, kind] = [points[i + 1], points[i + 2]];
      rows.push([time, ...POINT_SERIES.map((_, each) => each === kind ? sequence : null)]);
      this.frames.push(points[i + 3]);
    }
    return rows.length > 0 ? rows : [[this.view[0], ...POINT_SERIES.map(() => null)]];
  }

  /**
   * @param {Node[]} caption
   * @param {string} size
   * @param {function(number): string} format
   * @param {Series[]} series
   * @param {function(): Array<Array<?number>>} rows
   */
  addPlot(caption, size, format, series, rows) {
    const legend = element('span', {className: 'legend'});
    const area = element('div', {className: `plot ${size}`});
    this.section.append(element('figure', {}, element('figcaption', {}, ...caption, legend), area));
    const ofPackets = series === POINT_SERIES;
    const options = {
      labels: ['time', ...series.map((one) => one.label)],
      series: Object.fromEntries(series.map((one) => [one.label, one.options])),
      includeZero: !ofPackets,
      yRangePad: ofPackets ? 6 : null,
      legend: 'always',
      labelsDiv: legend,
      legendFormatter: (shown) => this.legendHtml(shown, series, format),
      axes: {
        x: {axisLabelFormatter: (time) => this.timeLabel(time), axisLabelWidth: 90,
          pixelsPerLabel: 90},
        y: {axisLabelFormatter: format, axisLabelWidth: 62, pixelsPerLabel: 26},
      },
      interactionModel: {...Dygraph.defaultInteractionModel, dblclick: () => this.reset()},
      underlayCallback: (canvas, box, graph) => this.shade(canvas, box, graph),
      // Dragging, with or without Shift, moves one chart; the others follow it.
      drawCallback: (graph) => {
        const moved = graph.xAxisRange().some((time, end) => time !== this.view[end]);
        if (moved && !this.drawing) this.show(graph.xAxisRange());
      },
    };
    this.plots.push({area, options, series, rows, graph: null});
  }

  /**
   * @param {Object} shown What dygraphs has under the pointer.
   * @param {Series[]} series
   * @param {function(number): string} format
   * @return {string} Made of our own labels and numbers alone.
   */
  legendHtml(shown, series, format) {
    const parts = shown.series.map(({y}, index) => {
      const value = typeof y === 'number' ? ` ${format(y)}` : '';
      const {label, colour} = series[index];
      if (shown.x !== undefined && value === '') return '';
      return `<span><b style="color:var(--${colour})">●</b>${label}${value}</span>`;
    });
    const frame = series === POINT_SERIES ? this.frames[shown.dygraph.getSelection()] : undefined;
    return parts.join('') + (frame === undefined ? '' : `<span>frame ${frame}</span>`);
  }

  /**
   * @param {number} time
   * @return {string} With as many digits as the zoom calls for.
   */
  timeLabel(time) {
    const digits = Math.ceil(1.3 - Math.log10(this.view[1] - this.view[0]));
    return `${Number(time.toFixed(Math.min(9, Math.max(0, digits))))} s`;
  }

  /**
   * @param {number} time
   * @return {string}
   */
  utc(time) {
    const micros = Math.floor((this.data.startNs + Math.max(0, time) * NANOS) / 1000);
    const date = new Date(this.data.startMs + Math.floor(micros / 1000));
    return date.toISOString().slice(11, -1) + String(micros % 1000).padStart(3, '0');
  }

  /**
   * @param {CanvasRenderingContext2D} canvas
   * @param {{y: number, h: number}} box
   * @param {Object} graph
   */
  shade(canvas, box, graph) {
    if (!this.shaded) return;
    const [left, right] = this.shaded.map((time) => graph.toDomXCoord(time));
    canvas.fillStyle = cssColour('shade');
    canvas.fillRect(left - 2, box.y, right - left + 4, box.h);
  }

  /** @param {number[]} view From and to, in seconds. It is kept inside the capture. */
  show([from, to]) {
    const end = this.whole[1];
    const length = Math.min(end, Math.max(to - from, 1e-6));
    const start = Math.max(0, Math.min(from, end - length));
    this.view = [start, start + length];
    this.intervals = intervalsIn(this.data, this.view);
    [this.section.dataset.from, this.section.dataset.to] = this.view;
    this.viewText.textContent = `${this.utc(start)} UTC, for ${FORMATS.duration(length * NANOS)}`;
    this.drawing = true;
    for (const plot of this.plots) {
      const changes = {
        dateWindow: [...this.view],
        colors: plot.series.map((one) => cssColour(one.colour)),
        gridLineColor: cssColour('line'),
        axisLineColor: cssColour('faint'),
      };
      if (plot.graph) plot.graph.updateOptions({...changes, file: plot.rows(), valueRange: null});
      else plot.graph = new Dygraph(plot.area, plot.rows(), {...plot.options, ...changes});
    }
    this.drawing = false;
  }

  /** After the page's width or colours change. */
  redraw() {
    for (const plot of this.plots) plot.graph.resize();
    this.show(this.view);
  }

  reset() {
    this.select(null);
    this.show(this.whole);
  }

  /** @param {?HTMLElement} finding */
  select(finding) {
    for (const other of this.findings) other.classList.toggle('selected', other === finding);
    this.shaded = finding && [finding.dataset.from / NANOS, finding.dataset.to / NANOS];
  }

  /** @param {HTMLElement} finding */
  zoomTo(finding) {
    this.select(finding);
    if (finding.dataset.stream) this.picker.value = finding.dataset.stream;
    const [from, to] = [Math.min(...this.shaded), Math.max(...this.shaded)];
    // A single event needs some packets around it.
    const {binStarts} = this.data;
    const near = (time, step) =>
      binStarts[lowerBound(binStarts, time * NANOS) + step] / NANOS || time;
    const context = Math.min(from - near(from, -20), near(to, 20) - to);
    const margin = Math.max((to - from) / 10, context, 2e-6);
    this.show([from - margin, to + margin]);
    this.section.scrollIntoView({block: 'nearest'});
  }

  listenToFindings() {
    this.findings = [...this.section.parentElement.querySelectorAll('.finding[data-from]')];
    for (const finding of this.findings) {
      finding.addEventListener('click', (event) => {
        const {isCollapsed, anchorNode} = getSelection();
        const selecting = !isCollapsed && finding.contains(anchorNode);
        const onControl = event.target.closest('button, details:not(.capture)');
        if (!selecting && !onControl) this.zoomTo(finding);
      });
      finding.addEventListener('keydown', (event) => {
        if (event.key === 'Enter' && event.target === finding) this.zoomTo(finding);
      });
    }
  }
}

/** @type {Map<HTMLElement, Charts>} */
const drawnCharts = new Map();

/** A chart in a folded capture has no size, so it is drawn when that is opened. */
function drawVisibleCharts() {
  for (const section of document.querySelectorAll('.charts')) {
    if (section.closest('details:not([open])')) continue;
    if (drawnCharts.has(section)) drawnCharts.get(section).redraw();
    else drawnCharts.set(section, new Charts(section));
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

for (const capture of document.querySelectorAll('details.capture')) {
  capture.addEventListener('toggle', drawVisibleCharts);
}
for (const query of ['(prefers-color-scheme: dark)', 'print']) {
  matchMedia(query).addEventListener('change', drawVisibleCharts);
}
matchMedia('print').addEventListener('change', rasterizeCharts);
drawVisibleCharts();
