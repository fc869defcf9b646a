// The pieces that all pages are made of.

import { changed } from "./api.js";
import { h, icon } from "./dom.js";

/** @param {string} title @param {Child} subtitle @param {...Child} actions */
export function heading(title, subtitle, ...actions) {
  return h("header", "heading", h("div", "", h("h1", "", title), h("p", "muted", subtitle)), h("div", "row", actions));
}

/** @param {Child} title @param {Child} aside @param {...Child} content */
export function card(title, aside, ...content) {
  return h("section", "card", h("header", "", h("h2", "", title), h("div", "row", aside)), content);
}

/** @param {import("./dom.js").Icon} name @param {string} title @param {...Child} advice */
export function empty(name, title, ...advice) {
  return h("div", "empty", icon(name), h("strong", "", title), h("p", "muted", advice));
}

/** @param {string} tone @param {Child} text */
export function badge(tone, text) {
  return h("span", `badge ${tone}`, text);
}

/** @param {Child} text */
export function code(text) {
  return h("code", "", text);
}

/** @param {string} href @param {...Child} content */
export function link(href, ...content) {
  return h("a", { href }, content);
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  return h("dl", "facts", pairs.map(([name, value]) => !!value && [h("dt", "", name), h("dd", "", value)]));
}

/**
 * A button that waits for its action, and reports a failure.
 * @param {string} className @param {Child} label @param {() => unknown} action
 */
export function button(className, label, action) {
  /** @param {Event} event */
  const onclick = async ({ currentTarget: element }) => {
    // To disable it would take the focus from it.
    if (!(element instanceof Element) || element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(messageOf(error), "blocked");
    }
    element.ariaBusy = "false";
    changed();
  };
  return h("button", { className, type: "button", onclick }, label);
}

/** A path that wraps where it does not fit. @param {string} path */
export function pathName(path) {
  return h("span", "mono path", path);
}

/** @param {string} label @param {[string, string][]} options Each a value and its text. @param {string} chosen */
export function select(label, options, chosen = "") {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { ariaLabel: label }, items);
}

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  return h("label", "field", h("span", "", label), control, hint && h("small", "muted", hint));
}

/** @param {Child} text @param {string} [tone] */
export function toast(text, tone = "") {
  const element = h("div", `toast ${tone}`, text);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), 5000 + 40 * element.textContent.length);
}

/**
 * A modal form. It stays open, and shows the cause, if `action` fails.
 * @param {string} title
 * @param {Child} content
 * @param {{ label: string, tone?: string, action: () => unknown }} [submit]
 */
export function dialog(title, content, submit) {
  const failure = h("p", { className: "failure", role: "alert" });
  const cancel = h("button", { type: "button", onclick: () => element.close() }, submit ? "Cancel" : "Close");
  const confirm = h("button", submit?.tone ?? "primary", submit?.label);
  const form = h("form", "", h("h2", "", title), content, failure, h("footer", "row", cancel, submit && confirm));
  const element = h("dialog", { ariaLabel: title, onclose: () => element.remove() }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.ariaBusy === "true") return;
    confirm.ariaBusy = "true";
    try {
      await submit?.action();
      element.close();
    } catch (error) {
      failure.textContent = messageOf(error);
    }
    confirm.ariaBusy = "false";
    changed();
  };
  document.body.append(element);
  element.showModal();
}

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}
