// What an undo or an apply does with each file, in pages and with a search.

import { h, keyed, region } from "./dom.js";
import { badge, button, pathName } from "./widgets.js";

const ROWS = 100;
/** What the user must not miss comes first. */
const NOTABLE = ["conflict", "keep", "skipped", "left out"];

/** @type {Record<string, string>} */
const TONES = { restore: "allowed", merge: "allowed", create: "allowed", remove: "blocked", delete: "blocked", conflict: "blocked", keep: "approved" };

/** @typedef {FileLine & { isTicked?: boolean }} Row */

/** @param {(id: string, isTicked: boolean) => void} [onTick] */
export function planView(onTick) {
  /** @type {Row[]} */
  let rows = [];
  /** @type {string[]} */
  let phrases = [];
  let start = 0;
  const search = h("input", { type: "search", ariaLabel: "Find a file", placeholder: "Find a file", oninput: () => turnTo(0) });
  search.onkeydown = (event) => event.key !== "Enter";

  const totals = region("meta", (/** @type {[string, number][]} */ counts) =>
    counts.map(([change, count]) => badge(TONES[change] ?? "", `${change} ${count.toLocaleString()}`)));
  const list = region("plan", (/** @type {{ git: string[], page: Row[] }} */ { git, page }) => [
    git.map((phrase) => h("p", "muted", phrase)),
    page.map(({ id, path, change, note, isTicked }) => {
      /** @param {Event} event */
      const onchange = ({ target }) => target instanceof HTMLInputElement && onTick?.(id, target.checked);
      return keyed(`${id} ${isTicked === undefined && change}`, h("label", "row",
        isTicked !== undefined && h("input", { type: "checkbox", checked: isTicked, onchange }),
        badge(TONES[change] ?? "", change), h("span", "", pathName(path), note && h("small", "muted", ` ${note}`))));
    }),
  ]);
  const pager = region("row pager", (/** @type {{ first: number, total: number }} */ { first, total }) => total > ROWS && [
    h("span", "muted", `${first + 1} to ${Math.min(first + ROWS, total)} of ${total.toLocaleString()}`),
    first > 0 && button("", "Previous", () => turnTo(first - ROWS)),
    first + ROWS < total && button("", "Next", () => turnTo(first + ROWS)),
  ]);

  /** @param {number} first */
  function turnTo(first) {
    const found = rows.filter(({ path }) => path.includes(search.value.trim()));
    start = first < found.length ? first : 0;
    search.hidden = rows.length <= ROWS / 5;
    list.show({ git: phrases, page: found.slice(start, start + ROWS) });
    pager.show({ first: start, total: found.length });
  }

  return {
    element: h("div", "stack tight", totals, search, list, pager),
    /** @param {Row[]} files @param {string[]} git */
    show(files, git) {
      const isNotable = (/** @type {Row} */ row) => NOTABLE.includes(row.change) && row.isTicked === undefined;
      [rows, phrases] = [[...files.filter(isNotable), ...files.filter((row) => !isNotable(row))], git];
      totals.show([...Map.groupBy(files, ({ change }) => change)].map(([change, all]) => [change, all.length]));
      turnTo(start);
    },
  };
}

/** A list that does not change. @param {Files} files */
export function planOf(files) {
  const view = planView();
  view.show(files.listed, files.git);
  return view.element;
}
