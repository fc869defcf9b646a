// The undo dialog. The server plans each choice of files, and carries out only the plan that is shown.

import { Problem, call } from "./api.js";
import { h } from "./dom.js";
import { planOf, planView } from "./plan.js";
import { button, dialog, link, messageOf } from "./widgets.js";

const EVERY_FILE = 1e9;

/** @param {string} id @param {number} to The first step that goes back. */
export async function askToUndo(id, to) {
  /** @param {object} more @returns {Promise<Undone>} */
  const send = (more) => call("POST", `/api/changes/${id}/undo`, { to, listed: EVERY_FILE, ...more });
  let whole = await send({ preview: true });
  if (!whole.changes_anything) {
    return dialog(whole.keeps_anything ? "Nothing can be undone" : "Nothing to undo", planOf(whole.files));
  }

  /** Whether the files in `marked` are the ones that stay, or the only ones that go back. */
  let isAllBut = true;
  /** @type {Set<string>} */
  const marked = new Set();
  /** The plan for that choice, once it is on the screen. @type {Undone | null} */
  let shown = null;
  let previews = 0;
  const choice = () => ({ [isAllBut ? "except" : "only"]: [...marked] });
  const isNothing = () => !isAllBut && !marked.size;
  const state = h("p", "muted");
  const view = planView((file, isTicked) => {
    if (isTicked === isAllBut) marked.delete(file);
    else marked.add(file);
    void preview();
  });

  /** @param {Undone | null} plan */
  function show(plan) {
    const planned = new Map(plan?.files.listed.map((file) => [file.id, file]));
    const offered = whole.files.listed.filter(({ change }) => change !== "keep" && change !== "skipped");
    const offeredIds = new Set(offered.map((file) => file.id));
    const rows = offered.map((file) =>
      ({ ...(planned.get(file.id) ?? { ...file, change: "stays", note: null }), isTicked: marked.has(file.id) !== isAllBut }));
    const others = plan?.files.listed.filter((file) => !offeredIds.has(file.id) || file !== planned.get(file.id)) ?? [];
    view.show([...rows, ...others], plan?.files.git ?? []);
    shown = plan;
    state.textContent = "Your own later edits stay. An undo can itself be undone.";
  }

  async function preview() {
    const turn = ++previews;
    shown = null;
    state.textContent = "Working out the plan…";
    try {
      const plan = isNothing() ? null : await send({ preview: true, ...choice() });
      if (turn === previews) show(plan);
    } catch (error) {
      state.textContent = messageOf(error);
    }
  }

  /** @param {boolean} isTicked */
  function tickAll(isTicked) {
    isAllBut = isTicked;
    marked.clear();
    return preview();
  }

  async function action() {
    if (isNothing() || shown?.changes_anything === false) throw new Error("Choose at least one file.");
    if (!shown) throw new Error("The plan for this choice is not there yet.");
    try {
      report(await send({ plan: shown.plan, ...choice() }), marked.size === 0);
    } catch (error) {
      if (!(error instanceof Problem) || error.status !== 409) throw error;
      whole = await send({ preview: true });
      await preview();
      throw new Error(`${messageOf(error)}. The list now shows what would happen.`, { cause: error });
    }
  }

  show(whole);
  const all = h("div", "row", button("", "All", () => tickAll(true)), button("", "None", () => tickAll(false)));
  dialog("Undo these changes?", [view.element, all, state], { label: "Undo", action });
}

/** @param {Undone} done @param {boolean} isWhole */
function report({ files, keeps_anything, undo_id }, isWhole) {
  const title = keeps_anything ? "Partly undone: some changes stay" : isWhole ? "Undone" : "The chosen files are undone";
  const wayBack = undo_id && link(`#/sessions/${undo_id}`, "Take it back");
  if (wayBack) wayBack.onclick = () => wayBack.closest("dialog")?.close();
  dialog(title, [planOf(files), wayBack && h("p", "muted", wayBack, " now, or later from the session's page.")]);
}
