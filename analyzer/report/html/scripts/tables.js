// Sorts and filters tables.

const UNIT_SCALES = {
  'ns': 1e-9, 'µs': 1e-6, 'ms': 1e-3, 'min': 60, 'h': 3600,
  'kB': 1e3, 'MB': 1e6, 'GB': 1e9, 'TB': 1e12,
  'kb/s': 1e3, 'Mb/s': 1e6, 'Gb/s': 1e9, 'Tb/s': 1e12,
};
/** From the mildest. */
const STANDINGS = ['ok', 'pass', 'healthy', 'accepted', 'note', 'held up', 'cannot tell',
  'unproven', 'warning', 'warnings', 'FAIL', 'error', 'errors', 'unreadable'];
const LEAST_ROWS_TO_SEARCH = 8;

/**
 * @param {string} text A cell such as "4,210", "≥ 67.1 ms", "0x000012 → 0x000011" or "warning".
 * @return {?number} What it starts with, in base units; null for an address, a date or a name.
 */
function quantityOf(text) {
  if (STANDINGS.includes(text)) return STANDINGS.indexOf(text);
  const hex = text.match(/^(?:\? → )?(0x[\da-f]+)/);
  if (hex) return Number(hex[1]);
  const [, number, unit] =
      text.match(/^[<>≤≥~+]? ?(-?\d[\d,]*(?:\.\d+)?)(?:%|$| ([^\s,]*))/) ?? [];
  return number ? Number(number.replaceAll(',', '')) * (UNIT_SCALES[unit] ?? 1) : null;
}

/**
 * Quantities sort largest first, text from A; a second click reverses that. Empty cells go last.
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortByColumn(table, heading) {
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex]?.textContent ?? '';
    return {row, text, value: quantityOf(text), empty: text === '' || text === '-'};
  });
  const numeric = 2 * keyed.filter((cell) => cell.value !== null).length >
      keyed.filter((cell) => !cell.empty).length;
  const order = heading.getAttribute('aria-sort');
  const descending = order ? order === 'ascending' : numeric;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
  const collator = new Intl.Collator('en', {numeric: true});
  const isLast = (cell) => numeric ? cell.value === null : cell.empty;
  keyed.sort((a, b) => isLast(a) - isLast(b) ||
      (descending ? -1 : 1) * (numeric ? a.value - b.value : collator.compare(a.text, b.text)));
  table.tBodies[0].replaceChildren(...keyed.map((entry) => entry.row));
}

/**
 * Shows only the rows that match. Counts and measures are not searched, so that a QP in decimal
 * does not bring up every row with as many packets.
 * @param {HTMLElement} section
 * @param {string} query
 * @param {boolean} [fromOutside] The query was not typed in the table's own box.
 * @return {number} How many rows match.
 */
function filterTable(section, query, fromOutside = false) {
  const rows = [...section.querySelector('tbody').rows];
  const found = matches(rows.map((row) => row.words ??= searchable(
      [...row.querySelectorAll('td:first-child, td:not(.n)')].map((cell) => cell.textContent)
          .join(' ') + ` ${row.dataset.words ?? ''}`)), query);
  const count = found.filter(Boolean).length;
  const input = section.querySelector('input');
  // A table without a box would not show why its rows are gone.
  if (!input) return count;
  if (fromOutside) input.value = query;
  rows.forEach((row, index) => row.hidden = !found[index]);

  let lines = [];
  if (section.matches('.streams') && query.trim() !== '') {
    const capture = section.closest('.capture');
    const listed = new Set(rows.map((row) => Number(row.cells[0].textContent)));
    lines = streamResults(capture, findStreams(capture, query).filter(({id}) => !listed.has(id)));
  }
  if (count + lines.length === 0) lines = [element('li', {className: 'aside'}, 'No row matches.')];
  section.querySelector('.results').replaceChildren(...lines);
  return count;
}

/** @param {HTMLElement} section */
function enlivenTable(section) {
  const table = section.querySelector('table');
  for (const heading of table.tHead.rows[0].cells) {
    heading.append(element('button', {}, ...heading.childNodes));
    heading.addEventListener('click', () => sortByColumn(table, heading));
  }
  const leastRows = section.matches('.streams') ? 2 : LEAST_ROWS_TO_SEARCH;
  if (table.tBodies[0].rows.length < leastRows) return;
  const input = element('input',
      {type: 'search', placeholder: 'Search', ariaLabel: 'Search this table'});
  input.addEventListener('input', () => filterTable(section, input.value));
  table.parentElement.before(input);
  table.parentElement.after(element('ul', {className: 'results'}));
}
