// The index of a capture's streams, which is far longer than its table may be.

/**
 * @typedef {Object} StreamEntry
 * @property {number} id
 * @property {{address: string, name: string, label: string}} src
 * @property {{address: string, name: string, label: string}} dst
 * @property {?number} srcQp For iWARP, these two are TCP ports.
 * @property {number} dstQp
 * @property {boolean} iwarp
 * @property {boolean} datagrams
 * @property {number} from
 * @property {number} to
 * @property {number} packets
 * @property {number} resent
 */

/**
 * @param {HTMLElement} capture
 * @return {StreamEntry[]} By id.
 */
function streamsOf(capture) {
  const data = dataOf(capture, 'streams');
  if (!data) return [];
  if (data.entries) return data.entries;
  const hosts = data.hosts.map(([address, name, label]) => ({address, name, label}));
  const [ids, srcs, dsts, srcQps, dstQps, kinds, froms, lengths, packets, resents] =
      data.columns.map(runningSums);
  return data.entries = ids.map((id, i) => ({
    id, src: hosts[srcs[i]], dst: hosts[dsts[i]], srcQp: srcQps[i] < 0 ? null : srcQps[i],
    dstQp: dstQps[i], iwarp: kinds[i] === 1, datagrams: kinds[i] === 2,
    from: froms[i], to: froms[i] + lengths[i], packets: packets[i], resent: resents[i]}));
}

/**
 * @param {StreamEntry} stream
 * @param {number} number
 * @return {string}
 */
const endText = (stream, number) =>
  stream.iwarp ? `${number}` : `0x${number.toString(16).padStart(6, '0')}`;

/**
 * @param {StreamEntry} stream
 * @return {string}
 */
const streamLabel = (stream) => `Stream ${stream.id}: ${stream.src.label} → ${stream.dst.label}, ` +
    `${stream.iwarp ? 'port' : 'QP'} ${endText(stream, stream.dstQp)}`;

/**
 * @param {HTMLElement} capture
 * @param {StreamEntry} stream
 * @return {HTMLElement}
 */
function streamLink(capture, stream) {
  const link = element('a', {href: `#${capture.id}-charts`, className: 'to-chart'},
      streamLabel(stream));
  link.dataset.stream = stream.id;
  return link;
}
