// Making and finding elements. Users' text enters the page only as text nodes and attribute values.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function shape(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * An element that the templates are known to have.
 * @template {Element} Found
 * @param {string} selector
 * @param {new () => Found} kind
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`The page lacks ${selector}.`);
  return element;
}

/** @param {string} text @param {() => void} onclick */
export function button(text, onclick) {
  return make("button", { type: "button", onclick }, text);
}

/** @param {string} name @param {string} type @param {string} text */
export function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  make("a", { href, download: name }).click();
}

/** Null if it cannot be loaded. @param {string} source @returns {Promise<HTMLImageElement | null>} */
export function loaded(source) {
  return new Promise((resolve) => {
    const image = make("img", { onload: () => resolve(image), onerror: () => resolve(null), src: source });
  });
}
