// What runs now, and how the day has gone.

import { endButton, startButton } from "../actions.js";
import { get } from "../api.js";
import { chart, total } from "../chart.js";
import { h, keyed, region, withValue } from "../dom.js";
import { distance, tidy, tokens } from "../format.js";
import { recordRow } from "../records.js";
import { badge, card, code, empty, heading, link } from "../widgets.js";

const STRETCH_MINUTES = 30;
const SHOWN_PROCESSES = 12;

/** @returns {Page} */
export function overview() {
  const tiles = region("tiles", drawTiles);
  const running = region("stack", drawRunning);
  const decisions = region("chart", (/** @type {Stretch[]} */ stretches) => chart(stretches, (start) => {
    location.hash = `#/timeline?since=${start}&until=${start + STRETCH_MINUTES * 60e6}`;
  }));
  const refusals = region("compact", (/** @type {AuditRecord[]} */ records) =>
    records.length ? records.map(recordRow) : empty("check", "Nothing blocked lately", "Refusals appear here with their reasons."));
  let blockedSoFar = -1;
  return {
    title: "Overview",
    content: [
      heading("Overview", "What your agents are doing on this machine", startButton()),
      tiles,
      h("div", "columns", running, h("div", "stack",
        card("Decisions", h("span", "muted", "Last 24 hours"), decisions),
        card("Latest blocked", link("#/timeline?outcome=blocked", "See all"), refusals))),
    ],
    async refresh({ sessions, questions }) {
      running.show(sessions.map((session) =>
        ({ session, waiting: questions.filter((question) => question.session_id === session.id).length })));
      /** @type {Stretch[]} */
      const stretches = await get("/api/audit/counts", { minutes: STRETCH_MINUTES, stretches: 48 });
      const [allowed, blocked] = [total(stretches, "allowed"), total(stretches, "blocked")];
      tiles.show({ running: sessions.length, waiting: questions.length, allowed, blocked });
      decisions.show(stretches);
      // Searching a large log for what is rare takes a while, so it is done only when there is news.
      if (blocked === blockedSoFar) return;
      refusals.show(blocked ? await latestBlocked(null) : []);
      blockedSoFar = blocked;
    },
  };
}

/** A slow search may return before its first match. @param {number | null} before @returns {Promise<AuditRecord[]>} */
async function latestBlocked(before) {
  /** @type {Records} */
  const { records, next } = await get("/api/audit/records", { enforcement: "blocked", limit: 6, before });
  return records.length || !next ? records : latestBlocked(next);
}

/** @param {Record<"running" | "waiting" | "allowed" | "blocked", number>} counts */
function drawTiles({ running, waiting, allowed, blocked }) {
  /** @param {string} href @param {string} label @param {number} count @param {string} [tone] */
  const tile = (href, label, count, tone = "") =>
    h("a", { className: `tile ${tone}`, href }, h("span", "muted", label), h("b", "", count.toLocaleString()));
  return [
    tile("#/sessions", "Running", running),
    tile("#/reviews", "Waiting for you", waiting, waiting ? "approved" : ""),
    tile("#/timeline?outcome=allowed", "Allowed in 24 hours", allowed),
    tile("#/timeline?outcome=blocked", "Blocked in 24 hours", blocked),
  ];
}

/** @param {{ session: LiveSession, waiting: number }[]} all */
function drawRunning(all) {
  if (!all.length) {
    return card("Running", null, empty("sessions", "No session is running",
      "Start one here, or run ", code("paddock exec -- claude"), " in a project."));
  }
  return all.map(({ session, waiting }) => keyed(session.id, card(
    [h("span", `dot ${waiting || session.stopped ? "approved" : "allowed"}`), link(`#/sessions/${session.id}`, tidy(session.workspace) || session.id)],
    [session.stopped && badge("approved", "Stopped"), waitingLink(session.id, waiting), endButton(session)],
    h("p", "meta muted", badge("", session.profile || "external"), h("span", "mono", session.id),
      h("span", "", "for ", distance(session.started)), h("span", "", tokens(session.tokens))),
    processTree(session, SHOWN_PROCESSES))));
}

/** @param {string} session @param {number} waiting */
export function waitingLink(session, waiting) {
  return waiting > 0 && link(`#/reviews?session=${session}`, badge("approved", `${waiting} waiting`));
}

/** @param {LiveSession} session @param {number} limit */
export function processTree({ processes, command }, limit) {
  if (!processes.length) return h("div", "tree mono muted", command || "No processes to show");
  const row = (/** @type {Process} */ { pid, depth, command: line }) => {
    const [program, ...rest] = tidy(line).split(" ");
    const text = h("span", "what", h("b", "", program || "(ended)"), ` ${rest.join(" ")}`);
    return keyed(pid, withValue(h("div", depth ? "child" : "", text, h("span", "muted", pid)), "depth", Math.min(depth, 10)));
  };
  return h("div", "tree mono", processes.slice(0, limit).map(row),
    processes.length > limit && h("p", "muted", `and ${processes.length - limit} more`));
}
