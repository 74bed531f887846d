// Sorting, searching, copying and printing. The page reads the same without them.
'use strict';

const UNIT_SCALES = {
  'ns': 1e-9, 'µs': 1e-6, 'ms': 1e-3, 'kB': 1e3, 'MB': 1e6, 'GB': 1e9, 'TB': 1e12,
  'kb/s': 1e3, 'Mb/s': 1e6, 'Gb/s': 1e9, 'Tb/s': 1e12,
};
const LEAST_ROWS_TO_SEARCH = 8;

/**
 * @param {string} text A cell such as "4,210" or "67.1 ms".
 * @return {number} Its value in base units; a cell without one sorts lowest.
 */
function quantityOf(text) {
  const [number, unit] = text.replace(/[,<>]/g, '').split(' ');
  const value = parseFloat(number) * (UNIT_SCALES[unit] ?? 1);
  return Number.isNaN(value) ? -Number.MAX_VALUE : value;
}

/**
 * Quantities sort largest first, text from A; a second click reverses that.
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortByColumn(table, heading) {
  const numeric = heading.classList.contains('n');
  const order = heading.getAttribute('aria-sort');
  const descending = order ? order === 'ascending' : numeric;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
  const collator = new Intl.Collator('en', {numeric: true});
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex]?.textContent ?? '';
    return {row, key: numeric ? quantityOf(text) : text};
  });
  const sign = descending ? -1 : 1;
  keyed.sort((a, b) => sign * (numeric ? a.key - b.key : collator.compare(a.key, b.key)));
  table.tBodies[0].replaceChildren(...keyed.map((entry) => entry.row));
}

/**
 * Shows the rows that hold every word of the query.
 * @param {HTMLTableElement} table
 * @param {string} query
 */
function searchRows(table, query) {
  const words = query.toLowerCase().split(/\s+/);
  for (const row of table.tBodies[0].rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(' ');
    row.hidden = !words.every((word) => text.includes(word));
  }
}

/** @param {HTMLTableElement} table */
function enlivenTable(table) {
  const headings = [...table.tHead.rows[0].cells];
  for (const heading of headings) {
    const button = document.createElement('button');
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener('click', () => sortByColumn(table, heading));
  }
  const listsStreams = headings.some((heading) => heading.textContent === 'QPs');
  if (table.tBodies[0].rows.length < (listsStreams ? 2 : LEAST_ROWS_TO_SEARCH)) return;
  const search = Object.assign(document.createElement('input'),
      {type: 'search', placeholder: 'Search', ariaLabel: 'Search this table'});
  search.addEventListener('input', () => searchRows(table, search.value));
  table.parentElement.before(search);
}

/** @param {HTMLElement} filter */
function addCopyButton(filter) {
  const button = Object.assign(document.createElement('button'),
      {className: 'copy', textContent: 'Copy'});
  button.addEventListener('click', async () => {
    getSelection().selectAllChildren(filter);
    try {
      await navigator.clipboard.writeText(filter.textContent);
      button.textContent = 'Copied';
    } catch {
      // Pages served over plain HTTP have no clipboard API.
      button.textContent = document.execCommand('copy') ? 'Copied' : 'Press Ctrl-C';
    }
    setTimeout(() => button.textContent = 'Copy', 1500);
  });
  filter.after(' ', button);
}

/** @param {string} hash The part of an address that names an element. */
function openLinked(hash) {
  const capture = document.getElementById(hash.slice(1))?.closest('details.capture');
  if (capture) capture.open = true;
}

document.querySelectorAll('table').forEach(enlivenTable);
document.querySelectorAll('.filter').forEach(addCopyButton);
for (const link of document.querySelectorAll('td a')) {
  link.addEventListener('click', () => openLinked(link.hash));
}
openLinked(location.hash);
addEventListener('beforeprint', () => {
  for (const capture of document.querySelectorAll('details.capture')) capture.open = true;
});
