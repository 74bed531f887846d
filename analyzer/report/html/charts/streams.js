// The packets of one stream: PSN against time, or for iWARP the TCP byte offset.

/**
 * @typedef {Object} Trace As chart_data.cpp writes it.
 * @property {boolean} thinned
 * @property {number[][]} columns Time, sequence, frame and PointKind, each as differences.
 */

/** By PointKind, for RoCE and InfiniBand, and for iWARP where that differs. */
const KINDS = [
  {label: 'data', colour: 'blue', size: 1.5},
  {label: 'ACK', colour: 'green', size: 1.5},
  {label: 'data back', colour: 'teal', size: 1.5},
  {label: 'ACK of data back', colour: 'grey', size: 1.5},
  {label: 'resent', colour: 'red'},
  {label: 'NAK', iwarpLabel: 'zero window', colour: 'amber', marks: 'rings'},
  {label: 'RNR NAK', colour: 'brown', marks: 'rings'},
  {label: 'late', colour: 'pink', size: 2.5},
];
const MOST_OPTIONS = 2000;

/**
 * @param {StreamEntry} stream
 * @return {string}
 */
const howToSeeAll = (stream) =>
  `For more, cut it out with rdmascope extract --stream ${stream.id} and chart that file.`;

/**
 * @param {StreamEntry} stream
 * @param {Trace} trace
 * @return {PlotOptions}
 */
function packetPlot(stream, {thinned, columns}) {
  const [times, sequences, frames, kinds] = columns.map(runningSums);
  const series = KINDS.map((kind) =>
    ({...kind, label: stream.iwarp && kind.iwarpLabel || kind.label, points: []}));
  kinds.forEach((kind, i) =>
    series[kind].points.push([times[i], sequences[i], `frame ${frames[i]}`]));
  const unit = stream.iwarp ? 'byte' : 'PSN';
  return {
    title: stream.iwarp ? 'TCP bytes' : 'Relative PSN',
    format: (value) => value < 0 ? '' : value < 1e7 ? FORMATS.whole(value) :
        Number.isInteger(value / 1e4) ? `${value / 1e6} M` : '',
    valueText: (value) => `${unit} ${FORMATS.whole(value)}`,
    fromZero: false,
    series: series.filter((one) => one.points.length > 0),
    note: thinned ? `Thinned to ${counted(times.length, 'packet')}. ${howToSeeAll(stream)}` : '',
  };
}

/**
 * @param {StreamEntry} stream
 * @return {PlotOptions} For a stream of which only the sums are known.
 */
const outlinePlot = (stream) => ({
  title: 'Packets so far',
  format: FORMATS.whole,
  valueText: (value) => counted(value, 'packet'),
  series: [{label: 'first and last packet', colour: 'blue', marks: 'line', size: 3,
    points: [[stream.from, Math.min(1, stream.packets)], [stream.to, stream.packets]]}],
  note: stream.packets <= 2 ? '' : stream.datagrams ? 'Datagrams are not charted one by one.' :
      `The page holds only this stream's first and last packet. ${howToSeeAll(stream)}`,
});

defineChart('streams', (charts, /** {traces: Object<string, Trace>, first: number} */ data) => {
  const streams = streamsOf(charts.capture);
  const option = (stream) => element('option', {value: stream.id}, streamLabel(stream));
  const picker = element('select', {ariaLabel: 'Stream'},
      ...streams.slice(0, MOST_OPTIONS).map(option));
  const plot = charts.addPlot({title: 'Packets of one stream', series: [], tall: true,
    controls: [picker]});
  const withId = (id) => streams.find((stream) => stream.id === Number(id));
  const choose = (stream) => {
    if (!picker.querySelector(`[value="${stream.id}"]`)) picker.append(option(stream));
    picker.value = stream.id;
    const trace = data.traces[stream.id];
    plot.change({...trace ? packetPlot(stream, trace) : outlinePlot(stream),
      band: pauseBand(charts.capture, stream.id)});
  };
  choose(withId(data.first));

  picker.addEventListener('change', () => {
    const stream = withId(picker.value);
    choose(stream);
    const inView = stream.to >= charts.view[0] && stream.from <= charts.view[1];
    if (inView) plot.draw(); else charts.showAround([stream.from, stream.to]);
  });
  charts.linkHandlers.push(({stream: id, hosts = ''}) => {
    const [src, dst] = hosts.split(' ');
    const between = (a, b) => streams.filter((one) => one.src.address === a &&
        (b === undefined || one.dst.address === b));
    const towards = () => streams.filter((one) => one.dst.address === src);
    const candidates = id !== undefined ? [withId(id)] :
        dst ? [between(src, dst), between(dst, src)].find((found) => found.length > 0) ?? [] :
        [...between(src), ...towards()];
    const stream = candidates.sort((a, b) => b.resent - a.resent || b.packets - a.packets)[0];
    if (!stream) return null;
    choose(stream);
    const margin = (stream.to - stream.from) / 20 + 1000;
    charts.view = [stream.from - margin, stream.to + margin];
    return plot.figure;
  });
}, 30);
