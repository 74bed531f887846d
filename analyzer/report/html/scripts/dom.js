// Makes elements. Strings become text nodes, so nothing from a capture is ever read as markup.

/**
 * @param {string} tag
 * @param {Object} properties
 * @param {...(Node|string)} children
 * @return {HTMLElement}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Object<string, (string|number)>} attributes
 * @param {...(Node|string)} children
 * @return {SVGElement}
 */
function svg(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {string} name A colour of report.css.
 * @return {string} Its present value, for a canvas. Elements can use `var(--name)`.
 */
const cssColour = (name) => getComputedStyle(document.body).getPropertyValue('--' + name).trim();

/**
 * @param {{label: string, colour: string, marks: (string|undefined)}} kind
 * @param {string} [text]
 * @return {HTMLElement} A sample of a mark, followed by its name.
 */
function swatch({label, colour, marks}, text = label) {
  return element('span', {},
      element('i', {className: `swatch ${marks ?? ''}`, style: `color:var(--${colour})`}), text);
}

let anchorsMade = 0;

/**
 * @param {HTMLElement} target It gets an id if it has none.
 * @return {string} What a link to it needs.
 */
const anchorOf = (target) => `#${target.id ||= `place-${++anchorsMade}`}`;

/** @type {WeakMap<HTMLElement, Object>} */
const parsedData = new WeakMap();

/**
 * @param {HTMLElement} capture
 * @param {string} name
 * @return {?Object} What the report holds under that name for the capture.
 */
function dataOf(capture, name) {
  const script = capture.querySelector(`script[data-chart="${name}"]`);
  if (script && !parsedData.has(script)) parsedData.set(script, JSON.parse(script.textContent));
  return script && parsedData.get(script);
}
