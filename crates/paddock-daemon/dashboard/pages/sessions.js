// All sessions on record, and the latest undos.

import { startButton } from "../actions.js";
import { changed, get } from "../api.js";
import { h, keyed, region } from "../dom.js";
import { dayAndTime, duration, moment, plural, tidy, tokens } from "../format.js";
import { badge, button, card, code, empty, heading, link, select } from "../widgets.js";

const PAGE = 50;
const SHOWN_UNDOS = 5;

/** @type {[string, string][]} */
const FILTERS = [
  ["", "All sessions"], ["running", "Running"], ["changed", "Changed files"], ["blocked", "Had refusals"], ["failed", "Failed"],
];

/** @param {URLSearchParams} query The filters. They live in the address, so that it can be kept. @returns {Page} */
export function sessions(query) {
  /** The position before which each page so far begins. @type {number[]} */
  const starts = [];
  const text = h("input", { type: "search", ariaLabel: "Search", placeholder: "Search commands, projects and ids" });
  text.value = query.get("text") ?? "";
  const only = select("Show", FILTERS, query.get("only") ?? "");
  text.oninput = only.onchange = () => {
    starts.length = 0;
    history.replaceState(null, "", `#/sessions?${new URLSearchParams({ text: text.value, only: only.value })}`);
    changed();
  };
  const undos = region("", (/** @type {Undo[]} */ all) => undoList("Latest undos", all));
  const list = region("", (/** @type {{ all: PastSession[], running: LiveSession[], page: number, isSearch: boolean }} */ shown) => {
    const last = shown.all.length === PAGE && shown.all.at(-1);
    return [
      shown.all.map((session) => row(session, shown.running.find(({ id }) => id === session.id))),
      !shown.all.length && (shown.isSearch
        ? empty("search", "No session matches", "Each word must be in its command, project, profile or id.")
        : empty("sessions", "No sessions yet", "Start one here, or run ", code("paddock exec -- claude"), " in a project.")),
      h("footer", "row",
        shown.page > 0 && button("", "Newer", () => starts.pop()),
        last && button("", "Older", () => starts.push(last.position))),
    ];
  });
  return {
    title: "Sessions",
    content: [
      heading("Sessions", "Each run, with what it changed and what it was refused", startButton()),
      h("div", "stack", h("section", "card", h("header", "filters", text, only), list), undos),
    ],
    async refresh(now) {
      const [all, latest] = await Promise.all([
        /** @type {Promise<PastSession[]>} */ (get("/api/audit/sessions", { limit: PAGE, before: starts.at(-1), text: text.value, only: only.value })),
        /** @type {Promise<Undo[]>} */ (get("/api/undos")),
      ]);
      list.show({ all, running: now.sessions, page: starts.length, isSearch: !!(text.value || only.value) });
      undos.show(latest.slice(0, SHOWN_UNDOS));
    },
    onKey(event) {
      if (event.key !== "/") return;
      event.preventDefault();
      text.focus();
    },
  };
}

/** @param {PastSession} session @param {LiveSession} [live] */
function row(session, live) {
  const { created = 0, modified = 0, deleted = 0, blocked_calls = 0, fork, tokens: used } = session.end?.summary ?? {};
  const files = created + modified + deleted;
  const about = [fork ? `fork ${fork}` : tidy(session.workspace), session.profile, session.id, tokens(used ?? live?.tokens)];
  return h("a", { className: "session", href: `#/sessions/${session.id}` },
    state(session, live),
    h("span", "name", h("span", "mono what", tidy(session.command) || session.id), h("small", "muted what", about.filter(Boolean).join(" · "))),
    h("span", "row", files > 0 && badge("", plural(files, "file")), blocked_calls > 0 && badge("blocked", `${blocked_calls} blocked`)),
    h("span", "when", moment(new Date(session.started / 1000)),
      h("small", "muted", session.end && duration((session.end.time - session.started) / 1e6))));
}

/** @param {PastSession} session @param {LiveSession} [live] */
export function state({ end, command }, live) {
  if (live) return live.stopped ? badge("approved", "Stopped") : badge("allowed", "Running");
  // The proxy's sessions have no processes, and so no seat.
  if (!end) return command.startsWith("proxy token ") ? badge("observed", "Proxy") : badge("blocked", "Killed");
  if (end.summary.ended_by_user) return badge("", "Ended by you");
  if (end.summary.timed_out) return badge("approved", "Timed out");
  return end.exit_status ? badge("approved", `Exit ${end.exit_status}`) : badge("", "Finished");
}

/** @param {string} title @param {Undo[]} all */
export function undoList(title, all) {
  return all.length > 0 && card(title, null, all.map(({ id, undoes, workspace, started }) => keyed(id, h("div", "entry",
    h("span", "muted", dayAndTime(started)), h("span", "", `Of ${undoes} in ${tidy(workspace)}`),
    link(`#/sessions/${id}`, "See it, or take it back")))));
}
