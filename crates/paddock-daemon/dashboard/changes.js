// A session's changes: its steps and its patch.

import { get, orNull } from "./api.js";
import { h, icon, keyed, region } from "./dom.js";
import { plural, tidy } from "./format.js";
import { FILES_PER_PAGE, patchView } from "./patch.js";
import { askToUndo } from "./undo.js";
import { button, card, empty } from "./widgets.js";

/** @typedef {{ all: Step[], chosen: number | null }} Steps */

/** @param {string} id */
export function changesOf(id) {
  /** The step whose patch is shown, or all. @type {number | null} */
  let chosen = null;
  let loads = 0;
  const patch = patchView(load);

  const undo = region("row", (/** @type {number | null} */ step) =>
    button("", [icon("undo"), step ? `Undo from step ${step} on` : "Undo all"], () => askToUndo(id, step ?? 1)));
  const steps = region("steps", (/** @type {Steps} */ { all, chosen }) => [
    stepButton(null, chosen, "All steps", plural(all.length, "step")),
    all.map((step) => stepButton(step.number, chosen, tidy(step.label), stepSummary(step))),
  ]);
  const some = card("Changes", undo, h("div", "changes", steps, patch.element));
  const none = card("Changes", null, empty("check", "No changes on record", "Nothing was changed, or the journal has been evicted."));
  some.hidden = none.hidden = true;

  /** @param {number | null} number @param {number | null} current @param {string} title @param {string} summary */
  function stepButton(number, current, title, summary) {
    const content = [h("span", "number", number ?? "∗"), h("span", { className: "mono", title }, title), h("small", "muted", summary)];
    return keyed(number ?? "all", button(`step ${number === current ? "chosen" : ""}`, content, () => {
      chosen = number;
      patch.rewind();
      return load();
    }));
  }

  async function load() {
    const turn = ++loads;
    /** @type {Changes | null} */
    const changes = await orNull(get(`/api/changes/${id}`,
      { from: chosen, to: chosen, offset: patch.offset(), limit: FILES_PER_PAGE, listed: 0 }));
    if (turn !== loads) return;
    some.hidden = !changes?.steps.length;
    none.hidden = !some.hidden;
    if (!changes) return;
    undo.show(chosen);
    steps.show({ all: changes.steps, chosen });
    patch.show(changes);
  }

  return { element: h("div", "", some, none), load };
}

/** @param {Step} step */
function stepSummary({ undone, files }) {
  return [undone && "undone", files.total && plural(files.total, "file"), ...files.git.slice(0, 2)].filter(Boolean).join(", ");
}
