// A collective job: its ranks against time, its bandwidth, and who waits for whom.

/**
 * @typedef {Object} JobMember
 * @property {string} label
 * @property {string} host
 * @property {boolean} blamed
 * @property {boolean} inView
 * @property {number[]} spans A start, a length and a kind for each.
 */

/**
 * @typedef {Object} JobData As job_chart.cpp writes it.
 * @property {JobMember[]} members
 * @property {number} memberCount
 * @property {Array<Array<(number|string)>>} arrows The waiter, the awaited, a weight and its words.
 * @property {number} arrowCount
 * @property {boolean} standsStill The arrows are the waits when the capture ends.
 * @property {number[][]} rates
 * @property {number[]} extent From its first packet to its last.
 */

/**
 * @param {JobMember} member
 * @return {{label: string, spans: LaneSpan[]}}
 */
function laneOf({label, host, spans}) {
  return {label, spans: Array.from({length: spans.length / 3}, (_, index) => {
    const [from, length, kind] = spans.slice(3 * index, 3 * index + 3);
    return {from, to: from + length, kind, note: host};
  })};
}

/**
 * Members stand on a circle, and an arrow bends to its right, so that two opposite ones stay apart.
 * @param {JobData} data
 * @param {number} width
 * @return {SVGElement}
 */
function drawWaits({members, arrows}, width) {
  const size = Math.min(width, members.length > 32 ? 640 : 440);
  const radius = size / 2 - 72;
  const dot = Math.max(1.5, Math.min(9, 2.2 * radius / members.length));
  const angleOf = (index) => 2 * Math.PI * index / members.length - Math.PI / 2;
  const placeOf = (index, out = 0) =>
    [Math.cos(angleOf(index)), Math.sin(angleOf(index))].map((part) => part * (radius + out));
  const toward = ([x, y], [toX, toY], distance) => {
    const share = distance / Math.hypot(toX - x, toY - y);
    return [x + share * (toX - x), y + share * (toY - y)];
  };
  const heaviest = Math.max(1, ...arrows.map((arrow) => arrow[2]));
  const graph = svg('svg', {'width': size, 'height': size, 'role': 'group', 'aria-label': 'Waits',
    'viewBox': `${-size / 2} ${-size / 2} ${size} ${size}`});

  for (const [waiter, awaited, weight, words] of [...arrows].reverse()) {
    const [from, to] = [placeOf(waiter), placeOf(awaited)];
    const bend = [(from[0] + to[0]) / 2 - (to[1] - from[1]) / 7, (from[1] + to[1]) / 2 + (to[0] - from[0]) / 7];
    const room = Math.hypot(to[0] - from[0], to[1] - from[1]) - 2 * dot;
    const thickness = 1 + 2.5 * weight / heaviest;
    const head = Math.min(5 + 2 * thickness, room / 2);
    const [start, tip, base] = [toward(from, bend, dot), toward(to, bend, dot), toward(to, bend, dot + head)];
    const across = [(base[1] - tip[1]) / 2, (tip[0] - base[0]) / 2];
    const colour = `var(--${members[awaited].blamed ? 'red' : 'grey'})`;
    graph.append(svg('g', {'opacity': (0.3 + 0.7 * weight / heaviest).toFixed(2),
      'data-tip': `${members[waiter].label} ${words}\nfrom ${members[awaited].label}`},
    svg('path', {'d': `M${start} Q${bend} ${base}`, 'fill': 'none', 'stroke': colour,
      'stroke-width': thickness}),
    svg('path', {'fill': colour, 'd': `M${tip} L${base[0] + across[0]},${base[1] + across[1]} ` +
        `L${base[0] - across[0]},${base[1] - across[1]}Z`})));
  }

  const stride = Math.ceil(members.length / 24);
  const isNearBlamed = (index) => members.some((other, at) =>
    other.blamed && at !== index && Math.abs(at - index) < stride);
  members.forEach(({label, host, blamed, inView}, index) => {
    const [cx, cy] = placeOf(index);
    const colour = `var(--${blamed ? 'red' : 'blue'})`;
    graph.append(svg('circle', {cx, cy, 'r': blamed ? Math.max(dot, 5) : dot, 'stroke': colour,
      'fill': inView ? colour : 'var(--page)', 'tabindex': blamed || members.length <= 32 ? 0 : -1,
      'data-tip': [label, host, ...inView ? [] : ['Not wholly in view']].join('\n')}));
    if (!blamed && (index % stride !== 0 || isNearBlamed(index))) return;
    const [x, y] = placeOf(index, dot + 9);
    graph.append(svg('text', {x, y, 'font-size': 11, 'dominant-baseline': 'middle',
      'fill': blamed ? colour : 'var(--faint)', 'font-weight': blamed ? 'bold' : 'normal',
      'text-anchor': Math.abs(x) < radius / 8 ? 'middle' : x > 0 ? 'start' : 'end'}, label));
  });
  return graph;
}

defineChart('job', (charts, /** JobData */ data) => {
  const some = (shown, all, noun) => shown < all ? ` It shows ${shown} of ${counted(all, noun)}.` : '';
  const [start, end] = data.extent;
  // A capture that runs on in silence would squeeze the job into a sliver.
  if (4 * (end - start) < charts.whole[1]) charts.view = [start, end + (end - start) / 5];
  charts.addLanes({title: 'Ranks', lanes: data.members.map(laneOf),
    kinds: [{label: 'sending', colour: 'blue'}, {label: 'keeping the job waiting', colour: 'red'}],
    note: 'A blank is a wait or a compute gap.' + some(data.members.length, data.memberCount, 'rank')});
  if (data.rates.length > 1) {
    charts.addPlot({title: 'Bus bandwidth', format: FORMATS.rate,
      series: [{label: 'collective', colour: 'teal', marks: 'dots', points: data.rates}]});
  }
  if (data.arrows.length === 0) return;
  charts.addFigure({title: 'Waits', draw: (width) => drawWaits(data, width),
    note: 'An arrow leads from a rank to the one that it ' + (data.standsStill ?
        'waits for when the capture ends.' : 'waited for, and is the bolder the longer that took.') +
        ' A culprit is red.' + some(data.arrows.length, data.arrowCount, 'wait')});
}, 5);
