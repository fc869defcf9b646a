// Making elements. Strings only ever become text nodes.

import { PROPERTIES, morph } from "./morph.js";

// Control characters and direction marks could make one command look like another.
const DECEPTIVE = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or just the classes.
 * @param {...Child} children
 */
export function h(tag, properties = "", ...children) {
  const element = document.createElement(tag);
  if (properties) set(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, children);
  return element;
}

/** @template {HTMLElement} T @param {T} element @param {object} properties */
export function set(element, properties) {
  PROPERTIES.set(element, { ...PROPERTIES.get(element), ...properties });
  return Object.assign(element, properties);
}

/**
 * Says what an element stands for, so that no update makes it stand for something else.
 * @template {HTMLElement} T @param {string | number} key @param {T} element
 */
export function keyed(key, element) {
  element.dataset.key = String(key);
  return element;
}

/**
 * The same for one that no update touches while its key stays.
 * @template {HTMLElement} T @param {string | number} key @param {T} element
 */
export function fixed(key, element) {
  element.dataset.fixed = "true";
  return keyed(key, element);
}

/** @param {Element} element @param {Child} content */
export function fill(element, content) {
  const fragment = document.createDocumentFragment();
  for (const node of nodesOf(content)) fragment.append(node);
  element.replaceChildren(fragment);
}

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [new Text(visible(String(child)))] : [];
}

/** @param {string} text */
function visible(text) {
  return text.replace(DECEPTIVE, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/**
 * A part of a page that follows its data. `draw` makes all of its elements anew each time.
 * @template T
 * @param {string} className
 * @param {(data: T) => Child} draw
 */
export function region(className, draw) {
  const element = h("div", className);
  let shown = "";
  /** @param {T} data */
  const show = (data) => {
    const text = JSON.stringify(data);
    if (text !== shown) morph(element, nodesOf(draw(data)));
    shown = text;
  };
  return Object.assign(element, { show });
}

/**
 * Sets a custom property. The content policy forbids `style` attributes.
 * @param {HTMLElement} element @param {string} name @param {number} value
 */
export function withValue(element, name, value) {
  element.style.setProperty(`--${name}`, String(value));
  return element;
}

const ICONS = {
  overview: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  reviews: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5",
  sessions: "M3 5h18v14H3zM7 10l3 2-3 2M13 15h4",
  timeline: "M3 12h4l3-7 4 14 3-7h4",
  services: "M4 15a4 4 0 1 0 8 0a4 4 0 1 0-8 0M11 12l9-8M16 8l3 3",
  forks: "M6 4v16M6 14c0-4 12-1 12-7M16 5a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
  answers: "M7 4h10v16l-5-4-5 4z",
  plus: "M12 5v14M5 12h14",
  power: "M12 3v8M7 6.5a7.5 7.5 0 1 0 10 0",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-4",
  check: "M5 13l4 4L19 7",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5",
  theme: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 4v16M12 9l5-3M12 14l7-4M12 19l8-5",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}
