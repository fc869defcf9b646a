// One session, running or over. An undo has a journal too, and is shown by the same page.

import { endButton } from "../actions.js";
import { get, orNull } from "../api.js";
import { changesOf } from "../changes.js";
import { h, region } from "../dom.js";
import { dayAndTime, tidy, tokens } from "../format.js";
import { badge, card, code, heading, link } from "../widgets.js";
import { processTree, waitingLink } from "./overview.js";
import { state, undoList } from "./sessions.js";

/** @typedef {{ past: PastSession | null, undo?: Undo, live?: LiveSession, waiting: number }} About */

/** @param {string} id @returns {Page} */
export function session(id) {
  const top = region("", (/** @type {About} */ about) => drawHeading(id, about));
  const processes = region("", (/** @type {LiveSession | null} */ live) => live && card("Processes", null, processTree(live, 200)));
  const undos = region("", (/** @type {Undo[]} */ all) => undoList("Undos", all));
  const outcome = region("", drawOutcome);
  const output = region("", (/** @type {string | null} */ text) =>
    text && card("Output", null, h("div", "output", h("pre", "", withoutColours(text)))));
  const changes = changesOf(id);
  /** What the changes were loaded for. Those of a session that is over move only with an undo. */
  let loadedFor = "";
  return {
    title: `Session ${id}`,
    // What comes and goes stands last, so that nothing moves under the pointer.
    content: [top, h("div", "stack", changes.element, undos, outcome, output, processes)],
    async refresh({ sessions, questions }) {
      const live = sessions.find((own) => own.id === id);
      const [past, printed, allUndos] = await Promise.all([
        /** @type {Promise<PastSession | null>} */ (orNull(get(`/api/audit/sessions/${id}`))),
        /** @type {Promise<{ text: string | null }>} */ (get(`/api/sessions/${id}/output`)).catch(() => null),
        /** @type {Promise<Undo[]>} */ (get("/api/undos")),
      ]);
      const waiting = questions.filter((own) => own.session_id === id).length;
      top.show({ past, live, waiting, undo: allUndos.find((undo) => undo.id === id) });
      processes.show(live ?? null);
      undos.show(allUndos.filter((undo) => undo.undoes === id));
      outcome.show(past?.end?.summary ?? {});
      output.show(printed?.text ?? null);
      const reason = live ? "" : `after ${allUndos[0]?.id}`;
      if (!reason || reason !== loadedFor) await changes.load();
      loadedFor = reason;
    },
  };
}

/** @param {string} id @param {About} about */
function drawHeading(id, { past, undo, live, waiting }) {
  if (undo) {
    return heading("An undo", h("span", "meta", link(`#/sessions/${undo.undoes}`, `of ${undo.undoes}`),
      h("span", "", tidy(undo.workspace)), h("span", "", dayAndTime(undo.started)), "“Undo all” takes it back."));
  }
  if (!past) return heading(id, "The audit log has no such session.");
  const { fork, tokens: used } = past.end?.summary ?? {};
  return heading(tidy(past.command) || id,
    h("span", "meta", state(past, live), badge("", past.profile), fork && badge("observed", `Fork ${fork}`),
      h("span", "", tidy(past.workspace)), h("span", "", dayAndTime(past.started)), h("span", "mono", id),
      h("span", "", tokens(used ?? live?.tokens))),
    waitingLink(id, waiting),
    h("a", { className: "button", href: `#/timeline?session=${id}` }, "Timeline"),
    live && endButton(past));
}

/** @param {Summary} summary */
function drawOutcome({ blocked = [], hosts = [] }) {
  return h("div", "stack",
    blocked.length > 0 && card("Blocked", null, blocked.map(({ action, reason, remedy }) =>
      h("div", "refusal", h("span", "mono", tidy(action)), h("span", "muted", reason),
        remedy && h("span", "muted", "To allow it: ", code(remedy))))),
    hosts.length > 0 && card("Hosts reached", null, h("p", "meta", hosts.map(code))));
}

/** @param {string} text */
function withoutColours(text) {
  return text.replace(/\p{Cc}(?<![\n\t])\[[\d;?]*[A-Za-z]/gu, "").replace(/\r\n?/g, "\n");
}
