// Goodput with the pauses that stop it, ACK latency, and congestion signals.

/**
 * @typedef {Object} Traffic As chart_data.cpp writes it. A column has a value for each of `times`,
 *     or is empty if all are 0.
 * @property {number} binWidth
 * @property {number[]} times When each bin starts.
 * @property {number[]} newBytes
 * @property {number[]} resentBytes
 * @property {number[]} ceMarks
 * @property {number[]} cnps
 * @property {number[]} latencySamples
 * @property {number[]} latencySum
 * @property {number[]} latencyMost
 */

/** @typedef {{start: number, width: number, first: number, end: number}} Interval Some bins. */

/**
 * @param {number[]} column
 * @param {Interval} interval
 * @return {number}
 */
const sumOver = (column, {first, end}) => column.slice(first, end).reduce((a, b) => a + b, 0);

/**
 * Groups the bins in view so that each interval holds enough packets for a rate to mean something.
 * @param {Traffic} data
 * @param {number[]} view
 * @return {Interval[]}
 */
function intervalsIn({times, binWidth}, [from, to]) {
  const busyBins = lowerBound(times, to) - lowerBound(times, from);
  const wanted = Math.min(240, Math.max(60, busyBins / 6));
  const width = binWidth * Math.ceil((to - from) / wanted / binWidth);
  const intervals = [];
  const firstIndex = Math.floor((from - times[0]) / width);
  for (let index = firstIndex; index <= firstIndex + wanted + 2; ++index) {
    const start = times[0] + index * width;
    intervals.push(
        {start, width, first: lowerBound(times, start), end: lowerBound(times, start + width)});
  }
  return intervals;
}

/**
 * @param {Traffic} data
 * @param {Array<Array>} kinds A label, a colour and a column each.
 * @param {number} scale
 * @return {Series[]} Rates a second, of those that ever happened.
 */
const rates = (data, kinds, scale) => kinds.filter(([, , column]) => column.length > 0)
    .map(([label, colour, column]) => ({label, colour, marks: 'steps',
      points: (view) => intervalsIn(data, view).map((each) => [each.start,
        scale * NANOS * sumOver(column, each) / each.width,
        `mean over ${FORMATS.duration(each.width)}`])}));

defineChart('traffic', (charts, /** Traffic */ data) => {
  const series = rates(data,
      [['new data', 'blue', data.newBytes], ['resent', 'red', data.resentBytes]], 8);
  if (series.length === 0) return;
  charts.addPlot({title: 'Goodput', format: FORMATS.rate, series, band: pauseBand(charts.capture)});
}, 10);

defineChart('traffic', (charts, /** Traffic */ data) => {
  const latency = (label, colour, value) => ({label, colour, marks: 'line',
    points: (view) => intervalsIn(data, view).map((each) => {
      const samples = sumOver(data.latencySamples, each);
      return [each.start + each.width / 2, samples > 0 ? value(each, samples) : null,
        `of ${counted(samples, 'ACK')} in ${FORMATS.duration(each.width)}`];
    })});
  if (data.latencySamples.length > 0) {
    charts.addPlot({title: 'ACK latency', format: FORMATS.duration, series: [
      latency('worst', 'amber', ({first, end}) => Math.max(...data.latencyMost.slice(first, end))),
      latency('mean', 'green', (each, samples) => sumOver(data.latencySum, each) / samples)]});
  }
  const series = rates(data, [['CE marks', 'amber', data.ceMarks], ['CNPs', 'teal', data.cnps]], 1);
  if (series.length > 0) {
    charts.addPlot({title: 'CE marks and CNPs', format: FORMATS.frequency, series});
  }
}, 40);
