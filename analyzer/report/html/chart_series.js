// Turns a capture's timeline into the series of its charts. Data comes in nanoseconds from the
// capture's start, and is drawn in seconds.
'use strict';

/**
 * @typedef {Object} ChartData As chart_data.cpp writes it. A column has a value for each of
 *     `binStarts`, or is empty if all are 0.
 * @property {number} startMs
 * @property {number} startNs
 * @property {number} duration
 * @property {number} binWidth
 * @property {number[]} binStarts
 * @property {number[]} newBytes
 * @property {number[]} resentBytes
 * @property {number[]} ceMarks
 * @property {number[]} cnps
 * @property {number[]} latencySamples
 * @property {number[]} latencySum
 * @property {number[]} latencyMost
 * @property {number[][]} pauses
 * @property {{id: number, thinned: boolean, points: number[]}[]} streams Four numbers a point:
 *     time, sequence, kind and frame.
 */

/**
 * @typedef {Object} Interval Some consecutive bins.
 * @property {number} start In seconds.
 * @property {number} seconds
 * @property {number} first
 * @property {number} end
 */

/**
 * @typedef {Object} Series
 * @property {string} label
 * @property {string} colour The name of a CSS variable.
 * @property {function(Interval): ?number} [value]
 * @property {Object} [options] For dygraphs.
 */

const NANOS = 1e9;
const PRIORITY_COLOURS =
    ['grey', 'teal', 'green', 'purple', 'blue', 'amber', 'pink', 'brown', 'red'];

/**
 * @param {number} value
 * @param {string[]} units Each a thousand times the last.
 * @return {string}
 */
function withUnit(value, units) {
  if (value === 0) return '0';
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; ++unit) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[unit]}`.trim();
}

/** @type {Object<string, function(number): string>} */
const FORMATS = {
  rate: (bits) => withUnit(bits, ['b/s', 'kb/s', 'Mb/s', 'Gb/s', 'Tb/s']),
  duration: (nanos) => withUnit(nanos, ['ns', 'µs', 'ms', 's']),
  frequency: (count) => withUnit(count, ['/s', 'k/s', 'M/s', 'G/s']),
  whole: (number) => Number.isInteger(number) ? number.toLocaleString('en') : '',
};

/**
 * @param {number[]} sorted
 * @param {number} value
 * @return {number} The index of the first item that is not below `value`.
 */
function lowerBound(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1; else high = middle;
  }
  return low;
}

/**
 * @param {number[]} column
 * @param {Interval} interval
 * @return {number}
 */
const sumOver = (column, {first, end}) => column.slice(first, end).reduce((a, b) => a + b, 0);

/**
 * Groups the bins in view so that each interval holds enough packets for a rate to mean something.
 * @param {ChartData} data
 * @param {number[]} view From and to, in seconds.
 * @return {Interval[]}
 */
function intervalsIn(data, [from, to]) {
  const {binStarts, binWidth} = data;
  const busyBins = lowerBound(binStarts, to * NANOS) - lowerBound(binStarts, from * NANOS);
  const wanted = Math.min(240, Math.max(60, busyBins / 6));
  const width = binWidth * Math.ceil((to - from) * NANOS / wanted / binWidth);
  const intervals = [];
  const firstIndex = Math.floor((from * NANOS - binStarts[0]) / width);
  for (let index = firstIndex; index <= firstIndex + wanted + 1; ++index) {
    const start = binStarts[0] + index * width;
    intervals.push({start: start / NANOS, seconds: width / NANOS,
      first: lowerBound(binStarts, start), end: lowerBound(binStarts, start + width)});
  }
  return intervals;
}

/**
 * @param {ChartData} data
 * @return {{title: string, format: function(number): string, series: Series[]}[]} The charts that
 *     are made from bins, with the series that have anything to show.
 */
function binnedCharts(data) {
  const rate = (label, colour, column, scale = 1) => column.length === 0 ? [] : [{
    label, colour, options: {stepPlot: true, fillGraph: true},
    value: (interval) => scale * sumOver(column, interval) / interval.seconds,
  }];
  const latency = (label, colour, value) => data.latencySamples.length === 0 ? [] : [{
    label, colour, options: {drawPoints: true, pointSize: 1.5},
    value: (interval) => sumOver(data.latencySamples, interval) > 0 ? value(interval) : null,
  }];
  return [
    {title: 'Goodput', format: FORMATS.rate, series: [
      ...rate('new data', 'blue', data.newBytes, 8),
      ...rate('resent', 'red', data.resentBytes, 8)]},
    {title: 'ACK latency', format: FORMATS.duration, series: [
      ...latency('worst', 'amber',
          ({first, end}) => data.latencyMost.slice(first, end).reduce((a, b) => Math.max(a, b), 0)),
      ...latency('mean', 'green',
          (each) => sumOver(data.latencySum, each) / sumOver(data.latencySamples, each))]},
    {title: 'CE marks and CNPs', format: FORMATS.frequency, series: [
      ...rate('CE marks', 'amber', data.ceMarks), ...rate('CNPs', 'teal', data.cnps)]},
    {title: 'Pause frames', format: FORMATS.frequency, series: data.pauses.flatMap(
        (column, priority) => rate(priority === 8 ? 'all priorities' : `priority ${priority}`,
            PRIORITY_COLOURS[priority], column))},
  ];
}

/**
 * A NAK is a ring, so that the resend that it draws shows through it. dygraphs calls this.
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

/** @type {Series[]} By PointKind. */
const POINT_SERIES = [
  ['data', 'blue', 1.5], ['ACK', 'green', 1.5], ['resent', 'red', 2],
  ['NAK', 'amber', 4, {drawPointCallback: drawRing}], ['late', 'purple', 2.5],
].map(([label, colour, pointSize, shape]) =>
  ({label, colour, options: {strokeWidth: 0, drawPoints: true, pointSize, ...shape}}));
