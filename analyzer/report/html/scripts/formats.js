// Numbers as people read them, in the units of the text report.

const NANOS = 1e9;

/**
 * @param {number} value
 * @param {string[]} units Each a thousand times the last.
 * @return {string}
 */
function withUnit(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; ++unit) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[unit]}`;
}

/** @type {Object<string, function(number): string>} */
const FORMATS = {
  rate: (bits) => withUnit(bits, ['b/s', 'kb/s', 'Mb/s', 'Gb/s', 'Tb/s']),
  bytes: (bytes) => withUnit(bytes, ['B', 'kB', 'MB', 'GB', 'TB']),
  duration: (nanos) => withUnit(nanos, ['ns', 'µs', 'ms', 's']),
  frequency: (count) => withUnit(count, ['/s', 'k/s', 'M/s', 'G/s']),
  percent: (share) => `${Number((100 * share).toPrecision(share < 0.1 ? 2 : 3))}%`,
  whole: (number) => Number.isInteger(number) ? number.toLocaleString('en') : '',
};

/**
 * @param {number} count
 * @param {string} noun
 * @return {string} "1 stream", "4,210 streams"
 */
const counted = (count, noun) => `${FORMATS.whole(count)} ${noun}${count === 1 ? '' : 's'}`;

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
 * @param {number[]} steps A column that was written as differences, to save room.
 * @return {number[]}
 */
function runningSums(steps) {
  let sum = 0;
  return steps.map((step) => sum += step);
}
