// Senders by receivers, in which a bad host shows as a stripe.

/**
 * @typedef {Object} Pairs As pair_chart.cpp writes it.
 * @property {Array[]} hosts An address, a name, a label, and whether a finding blames it.
 * @property {number[][]} columns Sender, receiver, bytes, data packets, losses, time spent waiting
 *     and time in all, each as differences.
 * @property {string} note
 */

/**
 * @typedef {Object} Pair
 * @property {number} src An index into `hosts`.
 * @property {number} dst
 * @property {number} bytes
 * @property {number} packets
 * @property {number} losses
 * @property {number} waiting
 * @property {number} time
 */

const MEASURES = [
  {title: 'Bytes', colour: 'blue', format: FORMATS.bytes, of: (pair) => pair.bytes,
    none: 'No payload passed.'},
  {title: 'Loss', colour: 'red', format: FORMATS.percent,
    of: (pair) => Math.min(1, pair.losses / Math.max(1, pair.packets)),
    none: 'No pair is known to have lost a packet.'},
  {title: 'Waiting', colour: 'purple', format: FORMATS.percent,
    of: (pair) => Math.min(1, pair.waiting / Math.max(1, pair.time)),
    none: 'No pair is known to have waited for a pause, a resend or a receiver.'},
];
const LABEL_HEIGHT = 11;

/**
 * @param {number[]} weights By row, or by column.
 * @param {number} cell Its size in pixels.
 * @return {number[]} Those that get a label. Where not all fit, the heaviest do.
 */
function labelled(weights, cell) {
  const chosen = [];
  for (const index of [...weights.keys()].sort((a, b) => weights[b] - weights[a])) {
    if (chosen.every((other) => Math.abs(other - index) * cell >= LABEL_HEIGHT)) chosen.push(index);
  }
  return chosen;
}

class HeatMaps {
  /**
   * @param {Charts} charts
   * @param {Pairs} data
   */
  constructor(charts, data) {
    this.charts = charts;
    this.hosts = data.hosts.map(([address, name, label, blamed]) =>
      ({address, short: name || address, label, blamed}));
    const [srcs, dsts, bytes, packets, losses, waiting, time] = data.columns.map(runningSums);
    /** @type {Pair[]} */
    this.pairs = srcs.map((src, i) => ({src, dst: dsts[i], bytes: bytes[i], packets: packets[i],
      losses: losses[i], waiting: waiting[i], time: time[i]}));
    const distinct = (indexes) => [...new Set(indexes)].sort((a, b) => a - b);
    this.senders = distinct(srcs);
    this.receivers = distinct(dsts);
    this.byPlace = new Map(this.pairs.map((pair) => [`${pair.src} ${pair.dst}`, pair]));
  }

  /**
   * @param {number} width
   * @return {HTMLElement}
   */
  draw(width) {
    const longest = Math.max(...this.hosts.map((host) => host.short.length));
    this.letters = Math.min(longest, width < 500 ? 13 : 22);
    this.margin = 14 + 7 * this.letters;
    const cellFor = (across) =>
      Math.min(24, ((width + 24) / across - 24 - this.margin) / this.receivers.length);
    this.cell = cellFor([3, 2].find((across) => cellFor(across) >= 5) ?? 1);
    if (this.cell > 3) this.cell = Math.floor(this.cell);
    return element('div', {className: 'heat-maps'}, ...MEASURES.map((each) => this.drawOne(each)));
  }

  /**
   * @param {Object} measure One of MEASURES.
   * @return {HTMLElement}
   */
  drawOne(measure) {
    const {cell, margin, senders, receivers} = this;
    const caption = element('figcaption', {}, element('b', {}, measure.title));
    const most = this.pairs.reduce((a, pair) => Math.max(a, measure.of(pair)), 0);
    if (most === 0) {
      return element('figure', {}, caption, element('p', {className: 'aside'}, measure.none));
    }
    caption.append(element('span', {className: 'scale'}, '0',
        element('i', {style: `color:var(--${measure.colour})`}), measure.format(most)));
    const [width, height] = [receivers.length * cell, senders.length * cell];
    const grid = svg('g', {transform: `translate(${margin} ${margin})`},
        svg('rect', {width, height, class: 'border'}));
    const [rowSums, columnSums] = [senders, receivers].map((hosts) =>
      hosts.map((host) => this.hosts[host].blamed ? this.hosts.length : 0));
    const size = cell > 7 ? cell - 1 : cell;
    for (const pair of this.pairs) {
      const [row, column] = [lowerBound(senders, pair.src), lowerBound(receivers, pair.dst)];
      const share = measure.of(pair) / most;
      rowSums[row] += share;
      columnSums[column] += share;
      grid.append(svg('rect', {'x': column * cell, 'y': row * cell, 'width': size, 'height': size,
        'class': 'cell', 'fill': `var(--${share > 0 ? measure.colour : 'grey'})`,
        'fill-opacity': (0.14 + 0.86 * share).toFixed(2)}));
    }
    const label = (host, attributes) => {
      const {short, blamed} = this.hosts[host];
      return svg('text', {...attributes, class: blamed ? 'blamed' : ''},
          short.length > this.letters ? `…${short.slice(1 - this.letters)}` : short);
    };
    for (const row of labelled(rowSums, cell)) {
      const y = (row + 0.5) * cell;
      grid.append(label(senders[row], {'x': -5, y, 'text-anchor': 'end'}),
          svg('path', {d: `M0 ${y}h-3`, class: 'tick'}));
    }
    for (const column of labelled(columnSums, cell)) {
      const x = (column + 0.5) * cell;
      grid.append(label(receivers[column], {transform: `translate(${x} -5) rotate(-90)`}),
          svg('path', {d: `M${x} 0v-3`, class: 'tick'}));
    }
    grid.append(svg('text', {'x': -9, 'y': -12, 'text-anchor': 'end', 'class': 'axis'}, 'from ↓'),
        svg('text', {'x': -9, 'y': -26, 'text-anchor': 'end', 'class': 'axis'}, 'to →'));
    const cursor = grid.appendChild(svg('rect', {class: 'chosen'}));
    const map = svg('svg', {'width': margin + width + 2, 'height': margin + height + 2,
      'viewBox': `0 0 ${margin + width + 2} ${margin + height + 2}`, 'tabindex': 0,
      'role': 'application', 'aria-label': `${measure.title} by sender and receiver. The arrow ` +
          'keys read its cells, and Enter charts a stream.'}, grid);
    this.listen(map, grid.firstChild, cursor);
    return element('figure', {}, caption, map);
  }

  /**
   * @param {Pair} [pair]
   * @return {Array<(Node|string)>}
   */
  static describe(pair) {
    if (!pair) return ['No data'];
    const [bytes, loss, waiting] = MEASURES.map((each) => each.format(each.of(pair)));
    return [`Bytes: ${bytes}`,
      `Loss: ${loss}, ${FORMATS.whole(pair.losses)} in ${counted(pair.packets, 'packet')}`,
      `Waiting: ${waiting} of its streams' time, ${FORMATS.duration(pair.waiting)}`];
  }

  /**
   * @param {SVGElement} map
   * @param {SVGElement} border
   * @param {SVGElement} cursor
   */
  listen(map, border, cursor) {
    const {senders, receivers, hosts, cell} = this;
    let at = null;
    const pairAt = () => at && this.byPlace.get(`${senders[at[0]]} ${receivers[at[1]]}`);
    const point = (row, column) => {
      at = row in senders && column in receivers ? [row, column] : null;
      cursor.setAttribute('width', at ? cell : 0);
      if (!at) return tooltip.hide();
      for (const [name, value] of [['x', column], ['y', row], ['height', 1]]) {
        cursor.setAttribute(name, value * cell);
      }
      const {right, top} = cursor.getBoundingClientRect();
      const ends = `${hosts[senders[row]].label} → ${hosts[receivers[column]].label}`;
      tooltip.show([element('b', {}, ends), ...HeatMaps.describe(pairAt())], right, top);
    };
    const pointAt = ({clientX, clientY}) => {
      const {left, top, width, height} = border.getBoundingClientRect();
      point(Math.floor(senders.length * (clientY - top) / height),
          Math.floor(receivers.length * (clientX - left) / width));
    };
    const open = () => {
      const pair = pairAt();
      if (!pair) return;
      const shown = this.charts.follow(
          {hosts: `${hosts[pair.src].address} ${hosts[pair.dst].address}`}, null);
      shown.scrollIntoView({block: 'nearest'});
      shown.querySelector('[tabindex]')?.focus({preventScroll: true});
    };
    map.addEventListener('pointermove', (event) => event.pointerType === 'touch' || pointAt(event));
    // The first tap on a cell reads it, and the second opens it.
    map.addEventListener('click', (event) => {
      const before = `${at}`;
      pointAt(event);
      if (`${at}` === before) open();
    });
    map.addEventListener('blur', () => point(-1, -1));
    map.addEventListener('keydown', (event) => {
      const step =
          {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}[event.key];
      if (event.key === 'Enter') open();
      if (!step) return;
      event.preventDefault();
      const within = (index, list) => Math.min(list.length - 1, Math.max(0, index));
      if (at) point(within(at[0] + step[0], senders), within(at[1] + step[1], receivers));
      else point(0, 0);
    });
  }
}

defineChart('pairs', (charts, /** Pairs */ data) => {
  const maps = new HeatMaps(charts, data);
  charts.addFigure({title: 'Heat map', note: data.note, draw: (width) => maps.draw(width)});
}, 50);
