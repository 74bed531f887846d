// Finds rows, findings and streams by name, address or QP.

/**
 * @param {string} text
 * @return {string[]} Its words in lower case, and hex numbers without leading zeros.
 */
const wordsOf = (text) => text.toLowerCase().split(/[\s,;()→"]+/)
    .map((word) => word.replace(/^:(?=\d+$)|(?<!:)[.:]$/, '').replace(/^0x0+(?=.)/, '0x'))
    .filter(Boolean);

/**
 * @param {string} text
 * @return {string} Its words between spaces, with each hex number in decimal too.
 */
function searchable(text) {
  const words = wordsOf(text);
  const decimals = words.filter((word) => /^0x[\da-f]{1,6}$/.test(word)).map(Number);
  return ` ${words.join(' ')} ${decimals.join(' ')} `;
}

/**
 * A word that some item holds whole must be held whole, so that 10.0.0.1 does not bring up
 * 10.0.0.17. Any other may be part of a word.
 * @param {string[]} items From searchable().
 * @param {string} query "qp 18" and "qpn=18" ask for a QP only.
 * @return {boolean[]} Whether each holds every word.
 */
function matches(items, query) {
  const asked = query.replace(/\bqpn?\s*[=:#]?\s*(0x[\da-f]+|\d+)\b/gi,
      (_, number) => ` 0x${Number(number).toString(16)} `);
  const needles = wordsOf(asked).map((word) => {
    const isHeld = (needle) => items.some((item) => item.includes(needle));
    const spellings = [` ${word} `];
    if (/^[\da-f]{2,6}$/.test(word)) spellings.push(` 0x${word.replace(/^0+(?=.)/, '')} `);
    // A QP or an IPv4 address is whole already, and names nothing else.
    const isComplete = /^(0x[\da-f]+|\d+(\.\d+){3})$/.test(word);
    return spellings.find(isHeld) ?? (isComplete ? spellings[0] : word);
  });
  return items.map((item) => needles.every((needle) => item.includes(needle)));
}

/**
 * @param {HTMLElement} capture
 * @param {string} query
 * @return {StreamEntry[]}
 */
function findStreams(capture, query) {
  const streams = streamsOf(capture);
  const found = matches(streams.map((stream) => {
    const ends = [stream.srcQp, stream.dstQp].filter((end) => end !== null);
    return stream.words ??= searchable(`stream ${stream.id} ${stream.src.label} ` +
        `${stream.dst.label} ${ends.map((end) => endText(stream, end)).join(' ')}`);
  }), query);
  return streams.filter((_, index) => found[index]);
}

/**
 * @param {HTMLElement} capture
 * @param {StreamEntry[]} streams
 * @param {number} [most]
 * @return {HTMLElement[]} A line for each of the first few.
 */
function streamResults(capture, streams, most = 20) {
  const lines = streams.slice(0, most).map((one) => element('li', {}, streamLink(capture, one)));
  if (streams.length <= most) return lines;
  return [...lines, element('li', {className: 'aside'},
      `And ${counted(streams.length - most, 'more stream')}. Add a host or a QP to the search.`)];
}

/**
 * @param {HTMLElement} scope A capture, or the overview of a fleet.
 * @param {string} query
 * @return {HTMLElement[]} A line for each place that has a match. Its tables are filtered too.
 */
function searchScope(scope, query) {
  const line = (target, text) => element('li', {}, element('a', {href: `#${target.id}`}, text));
  const tables = [...scope.querySelectorAll('.table')].flatMap((section) => {
    const rows = filterTable(section, query, true);
    const title = section.querySelector('h3').textContent;
    return rows > 0 ? [line(section, `${title}: ${counted(rows, 'row')}`)] : [];
  });
  if (query.trim() === '') return [];
  const findings = [...scope.querySelectorAll('.finding')];
  const textsOf = (finding, selector) =>
    [...finding.querySelectorAll(selector)].map((part) => part.textContent).join(' ');
  const found = matches(findings.map((finding) =>
    searchable(`${textsOf(finding, 'h4, p, .culprit')} ${finding.dataset.words ?? ''}`)), query);
  const lines = [
    ...findings.filter((_, index) => found[index]).slice(0, 10)
        .map((finding) => line(finding, textsOf(finding, 'h4, .subject'))),
    ...tables, ...streamResults(scope, findStreams(scope, query))];
  for (const capture of scope.matches('.fleet') ? document.querySelectorAll('.capture') : []) {
    const streams = findStreams(capture, query);
    if (streams.length === 0) continue;
    lines.push(element('li', {}, capture.querySelector('summary').firstChild.textContent,
        element('ul', {}, ...streamResults(capture, streams, 3))));
  }
  const unindexed = dataOf(scope, 'streams')?.unindexed;
  if (unindexed) {
    lines.push(element('li', {className: 'aside'}, `${counted(unindexed, 'quiet stream')} did ` +
        'not fit this page. To chart one, run rdmascope again with --host or --qp.'));
  }
  return lines.length > 0 ? lines : [element('li', {className: 'aside'}, 'Nothing matches.')];
}

/** @param {HTMLElement} contents The table of contents of a capture or a fleet. */
function addSearch(contents) {
  const results = element('ul', {className: 'results', ariaLive: 'polite'});
  const input = element('input',
      {type: 'search', placeholder: 'Name, address or QP', ariaLabel: 'Search the report'});
  input.addEventListener('input', () =>
    results.replaceChildren(...searchScope(contents.parentElement, input.value)));
  input.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter') return;
    (results.querySelector('.to-chart') ?? results.querySelector('a'))?.click();
  });
  contents.append(input);
  contents.after(results);
}
