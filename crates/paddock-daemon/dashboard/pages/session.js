// One session, running or over. An undo has a journal too, and is shown by the same page.

import { endButton } from "../actions.js";
import { get, orNull } from "../api.js";
import { changesOf } from "../changes.js";
import { h, region } from "../dom.js";
import { dayAndTime, tidy } from "../format.js";
import { badge, card, code, heading, link } from "../widgets.js";
import { processTree } from "./overview.js";
import { state } from "./sessions.js";

/** A running session's patch is worked out afresh each time, so not at every round. */
const PATCH_MILLISECONDS = 4000;

/** @typedef {{ past: PastSession | null, isRunning: boolean, waiting: number }} About */

/** @param {string} id @returns {Page} */
export function session(id) {
  const top = region("", (/** @type {About} */ about) => drawHeading(id, about));
  const processes = region("", (/** @type {LiveSession | null} */ live) => live && card("Processes", null, processTree(live, 200)));
  const outcome = region("", drawOutcome);
  const output = region("", (/** @type {string | null} */ text) =>
    text && card("Output", null, h("div", "output", h("pre", "", withoutColours(text)))));
  const changes = changesOf(id);
  let [loadedAt, wasRunning] = [-Infinity, true];
  return {
    title: `Session ${id}`,
    content: [top, h("div", "stack", processes, changes.element, outcome, output)],
    async refresh({ sessions, questions }) {
      const live = sessions.find((own) => own.id === id) ?? null;
      if (!live && !wasRunning) return;
      const isDue = !live || performance.now() - loadedAt > PATCH_MILLISECONDS;
      const [past, printed] = await Promise.all([
        /** @type {Promise<PastSession | null>} */ (orNull(get(`/api/audit/sessions/${id}`))),
        /** @type {Promise<{ text: string | null }>} */ (get(`/api/sessions/${id}/output`)).catch(() => null),
        isDue && changes.load(),
      ]);
      top.show({ past, isRunning: !!live, waiting: questions.filter((own) => own.session_id === id).length });
      processes.show(live);
      outcome.show(past?.end?.summary ?? {});
      output.show(printed?.text ?? null);
      if (isDue) loadedAt = performance.now();
      wasRunning = !!live;
    },
  };
}

/** @param {string} id @param {About} about */
function drawHeading(id, { past, isRunning, waiting }) {
  if (!past) return heading(id, "The audit log has no such session. If this is an undo, its changes are below.");
  return heading(tidy(past.command) || id,
    h("span", "meta", state(past, isRunning), badge("", past.profile), h("span", "", tidy(past.workspace)),
      h("span", "", dayAndTime(past.started)), h("span", "mono", id)),
    waiting > 0 && link("#/reviews", badge("approved", `${waiting} waiting`)),
    h("a", { className: "button", href: `#/timeline?session=${id}` }, "Timeline"),
    isRunning && endButton(past));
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
