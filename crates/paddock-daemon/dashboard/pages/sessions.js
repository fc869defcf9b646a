// All sessions on record.

import { startButton } from "../actions.js";
import { get } from "../api.js";
import { h, region } from "../dom.js";
import { duration, moment, plural, tidy } from "../format.js";
import { badge, button, code, empty, heading } from "../widgets.js";

const PAGE = 50;

/** @returns {Page} */
export function sessions() {
  /** The position before which each page so far begins. @type {number[]} */
  const starts = [];
  const list = region("card", (/** @type {{ all: PastSession[], running: string[] }} */ { all, running }) => {
    const last = all.length === PAGE && all.at(-1);
    return [
      all.map((session) => row(session, running.includes(session.id))),
      !all.length && empty("sessions", "No sessions yet", "Start one here, or run ", code("paddock exec -- claude"), " in a project."),
      h("footer", "row",
        starts.length > 0 && button("", "Newer", () => starts.pop()),
        last && button("", "Older", () => starts.push(last.position))),
    ];
  });
  return {
    title: "Sessions",
    content: [heading("Sessions", "Each run, with what it changed and what it was refused", startButton()), list],
    async refresh(now) {
      const all = await get("/api/audit/sessions", { limit: PAGE, before: starts.at(-1) });
      list.show({ all, running: now.sessions.map(({ id }) => id) });
    },
  };
}

/** @param {PastSession} session @param {boolean} isRunning */
function row(session, isRunning) {
  const { created = 0, modified = 0, deleted = 0, blocked_calls = 0 } = session.end?.summary ?? {};
  const files = created + modified + deleted;
  return h("a", { className: "session", href: `#/sessions/${session.id}` },
    state(session, isRunning),
    h("span", "name", h("span", "mono what", tidy(session.command) || session.id),
      h("small", "muted what", [tidy(session.workspace), session.profile].filter(Boolean).join(" · "))),
    h("span", "row", files > 0 && badge("", plural(files, "file")), blocked_calls > 0 && badge("blocked", `${blocked_calls} blocked`)),
    h("span", "when", moment(new Date(session.started / 1000)),
      h("small", "muted", session.end && duration((session.end.time - session.started) / 1e6))));
}

/** @param {PastSession} session @param {boolean} isRunning */
export function state({ end, command }, isRunning) {
  if (isRunning) return badge("allowed", "Running");
  // The proxy's sessions have no processes, and so no seat.
  if (!end) return command.startsWith("proxy token ") ? badge("observed", "Proxy") : badge("blocked", "Killed");
  return end.exit_status ? badge("approved", `Exit ${end.exit_status}`) : badge("", "Finished");
}
