// Shades the times at which pauses held a plot's traffic.

/**
 * @typedef {Object} PauseLane One device's pauses of one priority, from pause_chart.cpp.
 * @property {string} label
 * @property {number[]} periods Three numbers each: the time since the last one ended, its length,
 *     and the time in it that was not paused, where short pauses were merged.
 * @property {boolean} holdsData
 * @property {number[]} streams Those that it held.
 */

/**
 * @param {PauseLane} lane
 * @return {Span[]} From, to, and the share that was paused.
 */
function pauseSpans(lane) {
  if (lane.spans) return lane.spans;
  lane.spans = [];
  for (let i = 0, end = 0; i < lane.periods.length; i += 3) {
    const [gap, length, free] = lane.periods.slice(i, i + 3);
    lane.spans.push([end + gap, end += gap + length, 1 - free / length]);
  }
  return lane.spans;
}

/**
 * @param {HTMLElement} capture
 * @param {number} [stream] Without one, every pause that held RDMA data counts.
 * @return {?Band}
 */
function pauseBand(capture, stream) {
  const lanes = (dataOf(capture, 'pauses')?.lanes ?? []).filter((lane) =>
    stream === undefined ? lane.holdsData : runningSums(lane.streams).includes(stream));
  if (lanes.length === 0) return null;
  const pausedShare = (lane, from, to) => pauseSpans(lane).reduce((sum, [start, end, share]) =>
    sum + share * Math.max(0, Math.min(to, end) - Math.max(from, start)), 0) / (to - from);
  return {label: 'paused', colour: 'purple', spans: lanes.flatMap(pauseSpans),
    describe(from, to) {
      const shares = lanes.map((lane) => pausedShare(lane, from, to));
      const most = Math.max(...shares);
      return most > 0 ?
          `paused ${FORMATS.percent(most)} of the time: ${lanes[shares.indexOf(most)].label}` : null;
    }};
}
