// A patch, a page of files at a time.

import { fill, fixed, h, region } from "./dom.js";
import { badge, button, empty, pathName } from "./widgets.js";

export const FILES_PER_PAGE = 100;
/** Files past this many lines start closed. */
const OPEN_LINES = 600;
const LINES_AT_ONCE = 2000;

/** @param {() => Promise<void>} load Fetches the page at `offset()`, and hands it to `show`. */
export function patchView(load) {
  /** Where each page so far begins. */
  let offsets = [0];
  /** The files that the user has opened or closed. @type {Map<string, boolean>} */
  const opened = new Map();
  const offset = () => offsets.at(-1) ?? 0;

  /** @param {number[]} wanted */
  async function turnTo(wanted) {
    offsets = wanted;
    await load();
    element.scrollIntoView({ block: "nearest" });
  }

  const element = region("files", (/** @type {PatchPage & { first: number }} */ { patch, next, total, first }) => {
    let room = OPEN_LINES;
    // The note that a file has changed again comes before its patch.
    const patches = patch.replace(/^# .*\n(diff --git .*\n)/gm, "$1changed again\n");
    const files = patches.split(/^(?=diff --git )/m).filter((text) => text.startsWith("diff")).map((text) => {
      const lines = text.replace(/\n$/, "").split("\n");
      room -= lines.length;
      return fixed(digest(text), file(lines, room >= 0, opened));
    });
    const pager = () => (first > 0 || next) && h("div", "row pager",
      h("span", "muted", `Files ${first + 1} to ${next ?? total} of ${total.toLocaleString()}`),
      first > 0 && button("", "Previous files", () => turnTo(offsets.slice(0, -1))),
      next && button("", "Next files", () => turnTo([...offsets, next])));
    return [pager(), files.length ? files : empty("check", "No patch", "No source file has changed here."), files.length > 3 && pager()];
  });

  return {
    element,
    offset,
    rewind: () => (offsets = [0]),
    show: (/** @type {PatchPage} */ { patch, next, total }) => element.show({ patch, next, total, first: offset() }),
  };
}

/** @param {string} text */
function digest(text) {
  let sum = 0;
  for (let at = 0; at < text.length; at++) sum = (Math.imul(sum, 16777619) ^ text.charCodeAt(at)) | 0;
  return `${text.slice(0, text.indexOf("\n"))} ${text.length} ${sum}`;
}

/** @param {string[]} lines One file's patch. @param {boolean} isShort @param {Map<string, boolean>} opened */
function file(lines, isShort, opened) {
  // The first line holds the name twice, and a name may hold anything.
  const names = (lines[0] ?? "").slice("diff --git a/".length);
  const moved = ["rename from ", "rename to "].map((words) => lines.find((line) => line.startsWith(words))?.slice(words.length));
  const name = moved[0] ? moved.join(" → ") : names.slice(0, (names.length - " b/".length) / 2);
  const start = lines.findIndex((line) => line.startsWith("@@"));
  const [head, body] = start < 0 ? [lines, lines.slice(1)] : [lines.slice(0, start), lines.slice(start)];
  const count = (/** @type {string} */ sign) => body.filter((line) => line.startsWith(sign)).length;
  const has = (/** @type {string} */ words) => head.some((line) => line.startsWith(words));
  const open = opened.get(name) ?? isShort;
  const content = h("div", "diff mono", open && diff(body));
  const summary = h("summary", "", pathName(name),
    has("new file") && badge("allowed", "New"), has("deleted file") && badge("blocked", "Deleted"),
    has("new mode") && badge("", "Mode changed"), has("changed again") && badge("approved", "Changed since"),
    h("span", "added", `+${count("+")}`), h("span", "removed", `−${count("-")}`));
  const details = h("details", { className: "file", open }, summary, content);
  details.ontoggle = () => {
    opened.set(name, details.open);
    if (!content.hasChildNodes()) fill(content, diff(body));
  };
  return details;
}

/** @param {string[]} lines @returns {HTMLElement[]} */
function diff(lines, before = 0, after = 0) {
  const rows = lines.slice(0, LINES_AT_ONCE).map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const kind = { "+": "added", "-": "removed", " ": "same" }[line.charAt(0)] ?? "note";
    const [left, right] = [["removed", "same"].includes(kind) && before++, ["added", "same"].includes(kind) && after++];
    return h("div", kind, h("span", "", left), h("span", "", right), h("span", "", line));
  });
  const rest = lines.slice(LINES_AT_ONCE);
  const more = button("more", `Show more of the ${rest.length.toLocaleString()} lines left`, () =>
    more.replaceWith(...diff(rest, before, after)));
  return rest.length ? [...rows, more] : rows;
}
