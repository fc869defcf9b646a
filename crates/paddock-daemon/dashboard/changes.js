// A session's changes: its steps, its patch, and undo.

import { call, get, orNull } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { plural, tidy } from "./format.js";
import { badge, button, card, dialog, empty, link, toast } from "./widgets.js";

/** Longer patches are drawn only when they are opened. */
const OPEN_LINES = 600;

/** @param {string} id */
export function changesOf(id) {
  const element = h("div");
  let from = 1;
  let shown = "";

  async function load() {
    /** @type {Changes | null} */
    const changes = await orNull(get(`/api/changes/${id}`, { from }));
    const text = JSON.stringify([changes, from]);
    if (text !== shown) fill(element, draw(changes));
    shown = text;
  }

  /** @param {Changes | null} changes */
  function draw(changes) {
    if (!changes?.steps.length) {
      return card("Changes", null, empty("check", "No changes on record", "Nothing was changed, or the journal has been evicted."));
    }
    const first = changes.steps.find((step) => step.number >= from) ?? changes.steps[0];
    const steps = changes.steps.map((step) =>
      button(`step ${step === first ? "chosen" : ""} ${step.number < from ? "earlier" : ""}`, [
        h("span", "number", step.number),
        h("span", "mono", stepName(step.label)),
        h("small", "muted", stepSummary(step)),
      ], () => {
        from = step.number;
        return load();
      }));
    const undo = () => askToUndo(id, from, () => load());
    const label = first === changes.steps[0] ? "Undo all" : `Undo from step ${from}`;
    let room = OPEN_LINES;
    // The note that a file has changed again comes before its patch.
    const patches = changes.patch.replace(/^# .*\n(diff --git .*\n)/gm, "$1changed again\n");
    const files = patches.split(/^(?=diff --git )/m).filter((patch) => patch.startsWith("diff")).map((patch) => {
      const lines = patch.trimEnd().split("\n");
      room -= lines.length;
      return file(lines, room >= 0);
    });
    return card("Changes",
      button("", [icon("undo"), label], undo),
      h("div", "changes", h("div", "steps", steps), h("div", "files",
        files.length ? files : empty("check", "No patch", "From this step on, no source file has changed."),
        changes.truncated && h("p", "muted", "The patch is cut here. `paddock diff` shows all of it."))));
  }

  return { element, load };
}

/** @param {Changes["steps"][number]} step */
function stepSummary({ undone, files }) {
  return [undone && "undone", files.total && plural(files.total, "file"), ...files.git.slice(0, 2)].filter(Boolean).join(", ");
}

/** Agents run nearly everything through a shell, which tells no step from another. @param {string} label */
function stepName(label) {
  const script = /^\S*\/(?:ba|z|da)?sh -l?c '(.*?)'?$/.exec(label)?.[1];
  return tidy(script?.replaceAll("'\\''", "'") ?? label);
}

/** @param {string[]} lines One file's patch. @param {boolean} open */
function file(lines, open) {
  // The first line holds the name twice, and a name may hold anything.
  const names = (lines[0] ?? "").slice("diff --git a/".length);
  const moved = ["rename from ", "rename to "].map((words) => lines.find((line) => line.startsWith(words))?.slice(words.length));
  const name = moved[0] ? moved.join(" → ") : names.slice(0, (names.length - " b/".length) / 2);
  const start = lines.findIndex((line) => line.startsWith("@@"));
  const [head, body] = start < 0 ? [lines, lines.slice(1)] : [lines.slice(0, start), lines.slice(start)];
  const count = (/** @type {string} */ sign) => body.filter((line) => line.startsWith(sign)).length;
  const has = (/** @type {string} */ words) => head.some((line) => line.startsWith(words));
  const content = h("div", "diff mono", open && diff(body));
  const summary = h("summary", "", h("span", "mono what", name),
    has("new file") && badge("allowed", "New"), has("deleted file") && badge("blocked", "Deleted"),
    has("new mode") && badge("", "Mode changed"), has("changed again") && badge("approved", "Changed since"),
    h("span", "added", `+${count("+")}`), h("span", "removed", `−${count("-")}`));
  const ontoggle = () => content.hasChildNodes() || fill(content, diff(body));
  return h("details", { className: "file", open, ontoggle }, summary, content);
}

/** @param {string[]} lines */
function diff(lines) {
  let [before, after] = [0, 0];
  return lines.map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const kind = { "+": "added", "-": "removed", " ": "same" }[line.charAt(0)] ?? "note";
    const [left, right] = [["removed", "same"].includes(kind) && before++, ["added", "same"].includes(kind) && after++];
    return h("div", kind, h("span", "", left), h("span", "", right), h("span", "", line));
  });
}

/** @param {string} id @param {number} to @param {() => Promise<void>} onDone */
async function askToUndo(id, to, onDone) {
  /** @type {Undone} */
  const { files, changes_anything } = await call("POST", `/api/changes/${id}/undo`, { to, preview: true });
  const boxes = new Map(files.listed.filter(({ change }) => change !== "keep" && change !== "skipped")
    .map(({ path }) => [path, h("input", { type: "checkbox", checked: true })]));
  const unlisted = files.total - files.listed.length;
  const plan = h("div", "plan",
    files.listed.map(({ path, change, note }) => h("label", "row", boxes.get(path),
      badge({ restore: "allowed", merge: "allowed", remove: "blocked" }[change] ?? "", change), h("span", "mono", path),
      note && h("span", "muted", note))),
    unlisted > 0 && h("p", "muted", `and ${unlisted} more`),
    files.git.map((phrase) => h("p", "muted", phrase)));
  if (!changes_anything) return dialog("Nothing to undo", plan);
  const action = async () => {
    const chosen = [...boxes].filter(([, box]) => box.checked).map(([path]) => path);
    const isAll = chosen.length === boxes.size;
    // To the API no paths means all, and a folder means all beneath it.
    const isWhole = (/** @type {string} */ path) =>
      !path.endsWith("/") || [...boxes].every(([other, box]) => box.checked || !other.startsWith(path));
    const paths = isAll ? [] : chosen.filter(isWhole);
    if (!isAll && !paths.length) throw new Error("Choose at least one file.");
    /** @type {Undone} */
    const { undo_id, keeps_anything } = await call("POST", `/api/changes/${id}/undo`, { to, paths });
    toast([keeps_anything ? "Partly undone: some changes stay. " : "Undone. ", undo_id && link(`#/sessions/${undo_id}`, "Take it back")]);
    await onDone();
  };
  dialog("Undo these changes?", [plan, h("p", "muted", "Your own later edits stay. An undo can itself be undone.")],
    { label: "Undo", action });
}
