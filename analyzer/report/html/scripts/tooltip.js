// The one box that says what is under the pointer, the finger or the keyboard's cursor.

const tooltip = {
  box: document.body.appendChild(
      element('div', {id: 'tooltip', role: 'tooltip', ariaLive: 'polite', hidden: true})),

  /**
   * @param {Array<(Node|string)>} lines
   * @param {number} x In the viewport.
   * @param {number} y
   */
  show(lines, x, y) {
    const {box} = this;
    box.replaceChildren(...lines.map((line) => element('div', {}, line)));
    box.hidden = false;
    box.style.left = '0';
    const {width, height} = box.getBoundingClientRect();
    const room = document.documentElement.clientWidth;
    const left = x + 14 + width < room ? x + 14 : Math.max(4, x - 14 - width);
    // Above the pointer, where a finger does not cover it.
    const top = y - 14 - height > 0 ? y - 14 - height : y + 20;
    Object.assign(box.style, {left: `${left + scrollX}px`, top: `${top + scrollY}px`});
  },

  hide() {
    this.box.hidden = true;
  },
};

/**
 * Any element with a `data-tip` shows it, a line for each line.
 * @param {(PointerEvent|FocusEvent)} event
 */
function showTipOf({target, clientX, clientY}) {
  const marked = target.closest?.('[data-tip]');
  if (!marked) return;
  const {left, top, width} = marked.getBoundingClientRect();
  tooltip.show(marked.dataset.tip.split('\n'), clientX ?? left + width / 2, clientY ?? top);
}

// A finger leaves as it lifts, so its tip stays until the next touch.
addEventListener('pointerdown', () => tooltip.hide(), true);
addEventListener('pointerout', (event) => event.pointerType === 'touch' || tooltip.hide());
addEventListener('focusout', (event) => event.target.matches?.('[data-tip]') && tooltip.hide());
addEventListener('keydown', (event) => event.key === 'Escape' && tooltip.hide());
for (const type of ['pointermove', 'pointerup', 'focusin']) addEventListener(type, showTipOf);
