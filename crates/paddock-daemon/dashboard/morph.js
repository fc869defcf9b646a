// Brings what is on the page up to date in place, so that focus, scroll, selections and clicks last.

/** What each element was made with. What the user has changed since is not in here. @type {WeakMap<Node, object>} */
export const PROPERTIES = new WeakMap();

/**
 * Gives `parent` children like `wanted`, and keeps those that it has wherever it can.
 * @param {Node} parent @param {Node[]} wanted
 */
export function morph(parent, wanted) {
  const present = Map.groupBy([...parent.childNodes].reverse(), identity);
  const nodes = wanted.map((node) => {
    const old = present.get(identity(node))?.pop();
    return old ? update(old, node) : node;
  });
  for (const unused of present.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** A button or link never turns into another one under the pointer. @param {Node} node */
function identity(node) {
  if (node instanceof HTMLElement && node.dataset.key) return `key ${node.dataset.key}`;
  if (node instanceof HTMLButtonElement) return `button ${node.textContent}`;
  return node instanceof HTMLAnchorElement ? `link ${node.href}` : node.nodeName;
}

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
  } else if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    if (!old.dataset.fixed) updateElement(old, fresh);
  } else {
    morph(old, [...fresh.childNodes]);
    if (old instanceof SVGPathElement && fresh instanceof SVGPathElement) old.setAttribute("d", fresh.getAttribute("d") ?? "");
  }
  return old;
}

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function updateElement(old, fresh) {
  const [before, after] = [PROPERTIES.get(old) ?? {}, PROPERTIES.get(fresh) ?? {}];
  for (const name of Object.keys({ ...before, ...after })) {
    const isNew = name === "checked" || Reflect.get(before, name) !== Reflect.get(after, name);
    if (isNew) Reflect.set(old, name, Reflect.get(fresh, name));
  }
  PROPERTIES.set(old, after);
  if (old.style.cssText !== fresh.style.cssText) old.style.cssText = fresh.style.cssText;
  morph(old, [...fresh.childNodes]);
}
