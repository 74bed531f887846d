// What every chart on the time axis shares: its frame, and zooming and reading it by mouse, touch
// and keyboard. Times are nanoseconds from the capture's first frame.

/**
 * @typedef {Object} Reading What a chart says of one place in it.
 * @property {number} time
 * @property {number} y In pixels from the chart's top.
 * @property {Array<(Node|string)>} lines
 */

/** @typedef {Array} Span From, to, and then whatever its chart needs. */

const Y_AXIS_WIDTH = 62;
const X_AXIS_HEIGHT = 20;

/** A subclass gives `rows`, `options`, `paint`, `readingAt` and `stops`. */
class TimeChart {
  /**
   * @param {Charts} charts
   * @param {{title: string, note: (string|undefined), controls: (Node[]|undefined)}} about
   */
  constructor(charts, {title, note = '', controls = []}) {
    this.charts = charts;
    this.title = element('b', {}, title);
    this.legend = element('span', {className: 'legend'});
    this.note = element('p', {className: 'aside'}, note);
    this.area = element('div', {className: 'plot'});
    this.cursor = element('div', {className: 'cursor', hidden: true});
    this.dragged = element('div', {className: 'dragged', hidden: true});
    this.frame = element('div', {className: 'frame', tabIndex: 0, role: 'application',
      ariaLabel: `${title}. The arrow keys read its values, and plus and minus zoom.`},
    this.area, this.cursor, this.dragged);
    this.figure = element('figure', {},
        element('figcaption', {}, this.title, ...controls, this.legend), this.frame, this.note);
    this.graph = null;
    this.stop = -1;
    this.listenToPointer();
    this.frame.addEventListener('keydown', (event) => this.onKey(event));
    this.frame.addEventListener('blur', () => this.tell(null));
  }

  draw() {
    const rows = this.rows();
    const own = this.options();
    const options = {
      ...own,
      dateWindow: [...this.charts.view],
      legend: 'never',
      highlightCircleSize: 0,
      interactionModel: {},
      gridLineColor: cssColour('line'),
      axisLineColor: cssColour('faint'),
      underlayCallback: (canvas, box, graph) => this.underlay(canvas, box, graph),
      axes: {
        x: {axisLabelFormatter: (time) => this.charts.timeLabel(time), axisLabelWidth: 90,
          pixelsPerLabel: 28 + 7 * this.charts.timeLabel(this.charts.view[1], true).length},
        y: {axisLabelWidth: Y_AXIS_WIDTH, pixelsPerLabel: 20, ...own.axes.y},
      },
    };
    if (this.graph) this.graph.updateOptions({...options, file: rows});
    else this.graph = new Dygraph(this.area, rows, options);
    this.stop = -1;
  }

  /** Frees the graph, so that the next drawing can have other series. */
  clear() {
    this.graph?.destroy();
    this.graph = null;
  }

  /**
   * @param {CanvasRenderingContext2D} canvas
   * @param {{x: number, y: number, w: number, h: number}} box
   */
  underlay(canvas, box) {
    this.box = box;
    if (this.charts.shaded) {
      const [left, right] = this.charts.shaded.map((time) => this.xOf(time));
      canvas.fillStyle = cssColour('shade');
      canvas.fillRect(left - 2, box.y, right - left + 4, box.h);
    }
    this.paint(canvas, box);
  }

  /**
   * @param {number} time
   * @return {number} Pixels from the chart's left edge.
   */
  xOf(time) {
    const [from, to] = this.charts.view;
    return this.box.x + this.box.w * (time - from) / (to - from);
  }

  /**
   * @param {number} x
   * @return {number}
   */
  timeAt(x) {
    const [from, to] = this.charts.view;
    return from + (to - from) * Math.min(1, Math.max(0, (x - this.box.x) / this.box.w));
  }

  /**
   * Each column of pixels is as dark as the share of it that the spans cover, yet never too faint
   * to see: a thousand short pauses must not look like one long one, nor a lone one vanish.
   * @param {CanvasRenderingContext2D} canvas
   * @param {Span[]} spans A third item is the share of the span that counts, if not all.
   * @param {{colour: string, top: number, height: number, strength: number}} look
   */
  paintSpans(canvas, spans, {colour, top, height, strength}) {
    const cover = new Float32Array(Math.ceil(this.box.w));
    for (const [from, to, share = 1] of spans) {
      const left = Math.max(0, this.xOf(from) - this.box.x);
      const right = Math.min(cover.length, this.xOf(to) - this.box.x + 1e-6);
      for (let x = Math.floor(left); x < right; ++x) {
        cover[x] += share * (Math.min(right, x + 1) - Math.max(left, x));
      }
    }
    canvas.fillStyle = cssColour(colour);
    cover.forEach((share, x) => {
      if (share <= 0) return;
      canvas.globalAlpha = strength * (0.3 + 0.7 * Math.min(1, share));
      canvas.fillRect(this.box.x + x, top, 1, height);
    });
    canvas.globalAlpha = 1;
  }

  /** @param {?Reading} reading */
  tell(reading) {
    this.charts.pointAt(reading?.time ?? null);
    if (!reading) return tooltip.hide();
    const {left, top} = this.area.getBoundingClientRect();
    tooltip.show([element('b', {}, this.charts.momentText(reading.time)), ...reading.lines],
        left + this.xOf(reading.time), top + reading.y);
  }

  /** A drag zooms, or with Shift moves. The browser keeps vertical swipes for scrolling. */
  listenToPointer() {
    const {frame, dragged, charts} = this;
    const place = ({clientX, clientY}) => {
      const {left, top} = this.area.getBoundingClientRect();
      return [clientX - left, clientY - top];
    };
    let start = null;
    const isDrag = (x) => start !== null && Math.abs(x - start) > 8;
    const endDrag = () => [start, dragged.hidden] = [null, true];
    frame.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      [start] = place(event);
      frame.setPointerCapture(event.pointerId);
    });
    frame.addEventListener('pointermove', (event) => {
      const [x, y] = place(event);
      dragged.hidden = !isDrag(x) || event.shiftKey;
      if (!isDrag(x)) return this.tell(this.readingAt(x, y));
      this.tell(null);
      Object.assign(dragged.style,
          {left: `${Math.min(x, start)}px`, width: `${Math.abs(x - start)}px`});
    });
    frame.addEventListener('pointerup', (event) => {
      const [x, y] = place(event);
      if (!isDrag(x)) this.tell(this.readingAt(x, y));
      else if (event.shiftKey) charts.move((start - x) / this.box.w, 1);
      else charts.show([this.timeAt(Math.min(x, start)), this.timeAt(Math.max(x, start))]);
      endDrag();
    });
    frame.addEventListener('pointercancel', endDrag);
    frame.addEventListener('pointerleave', (event) => {
      if (event.pointerType !== 'touch') this.tell(null);
    });
    frame.addEventListener('dblclick', () => charts.reset());
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    const {charts} = this;
    const at = this.stop < 0 ? undefined : this.stops()[this.stop]().time;
    const step = (by) => {
      const stops = this.stops();
      if (stops.length === 0) return;
      this.stop = Math.min(stops.length - 1, Math.max(0, this.stop + by(stops.length)));
      this.tell(stops[this.stop]());
    };
    const action = {
      'ArrowRight': () => event.shiftKey ? charts.move(0.5, 1) : step(() => 1),
      'ArrowLeft': () => event.shiftKey ? charts.move(-0.5, 1) : step(() => -1),
      'PageDown': () => step((count) => Math.ceil(count / 10)),
      'PageUp': () => step((count) => -Math.ceil(count / 10)),
      '+': () => charts.move(0, 1 / 3, at),
      '=': () => charts.move(0, 1 / 3, at),
      '-': () => charts.move(0, 3),
      '0': () => charts.reset(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
