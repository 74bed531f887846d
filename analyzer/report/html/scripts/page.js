// Starts the page, and follows its links. It comes after all other scripts.

/** @param {HTMLElement} filter */
function addCopyButton(filter) {
  const button = element('button', {className: 'copy'}, 'Copy');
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
  if (!capture || capture.open) return;
  capture.open = true;
  drawVisibleCharts();
}

/**
 * @param {HTMLElement} link Its data attributes are a Target.
 * @param {boolean} takeFocus
 */
function followToChart(link, takeFocus) {
  openLinked(link.hash);
  const charts = drawnCharts.get(document.querySelector(link.hash).closest('.capture'));
  const shown = charts.follow(link.dataset, link.closest('.finding, tr'));
  if (charts.section.contains(shown)) charts.section.scrollTop = 0;
  const tall = shown.offsetHeight > innerHeight;
  shown.scrollIntoView({block: tall && !shown.matches('.pinned') ? 'start' : 'nearest'});
  if (takeFocus) shown.querySelector('[tabindex]')?.focus({preventScroll: true});
}

/** @param {MouseEvent} event */
function onClick(event) {
  const link = event.target.closest('a');
  const finding = event.target.closest('.finding');
  if (link?.matches('.to-chart')) {
    event.preventDefault();
    followToChart(link, true);
  } else if (link) {
    openLinked(link.hash);
    // The way back from a capture leads to the row that led there.
    const back = document.getElementById(link.hash.slice(1))?.querySelector(':scope > p > .up');
    if (back) back.href = anchorOf(link.closest('.fleet tr') ?? document.getElementById('fleet'));
  } else if (finding?.querySelector('.when') && !event.target.closest('button, .evidence')) {
    // Where the charts are not beside it, a stray tap on a finding must not carry the reader off.
    const beside = getComputedStyle(finding.closest('.incident')).display === 'flex';
    const {isCollapsed, anchorNode} = getSelection();
    if ((beside || event.target.closest('h4')) && (isCollapsed || !finding.contains(anchorNode))) {
      followToChart(finding.querySelector('.when'), false);
    }
  }
}

document.querySelectorAll('.table').forEach(enlivenTable);
document.querySelectorAll('nav.contents').forEach(addSearch);
document.querySelectorAll('.filter').forEach(addCopyButton);
drawVisibleCharts();
openLinked(location.hash);

addEventListener('click', onClick);
addEventListener('hashchange', () => openLinked(location.hash));
for (const capture of document.querySelectorAll('details.capture')) {
  capture.addEventListener('toggle', drawVisibleCharts);
}
let drawnWidth = innerWidth;
addEventListener('resize', () => {
  if (drawnWidth !== innerWidth) drawVisibleCharts();
  drawnWidth = innerWidth;
});
addEventListener('beforeprint', () => {
  for (const capture of document.querySelectorAll('details.capture')) capture.open = true;
  drawVisibleCharts();
});
for (const query of ['(prefers-color-scheme: dark)', 'print']) {
  matchMedia(query).addEventListener('change', drawVisibleCharts);
}
matchMedia('print').addEventListener('change', rasterizeCharts);
