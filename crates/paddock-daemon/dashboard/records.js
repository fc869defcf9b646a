// One record of the audit log, as a row that opens.

import { fill, fixed, h } from "./dom.js";
import { moment, tidy } from "./format.js";
import { badge, code, facts, link } from "./widgets.js";

/** @param {AuditRecord} record */
export function recordRow(record) {
  const body = h("div", "body");
  const summary = h("summary", "",
    h("time", "muted", moment(new Date(record.time))),
    outcome(record),
    h("span", "what mono", tidy(record.summary)),
    h("span", "muted who", record.count > 1 && `×${record.count} `, record.process?.program?.split("/").pop()));
  return fixed(record.position, h("details", { className: "record", ontoggle: () => fill(body, details(record)) }, summary, body));
}

/** Only a real refusal reads "blocked". @param {AuditRecord} record */
function outcome({ kind, enforcement, policy }) {
  if (kind !== "decision") return badge("", "Event");
  if (enforcement === "blocked") return badge("blocked", "Blocked");
  if (enforcement === "not_enforced") return badge("observed", "Observed");
  return policy === "queue" ? badge("approved", "Approved") : badge("allowed", "Allowed");
}

/** @param {AuditRecord} record */
function details(record) {
  return facts([
    ["Reason", record.reason],
    ["To allow it", record.remedy && code(record.remedy)],
    ["Policy", record.kind === "decision" && `${record.policy}, score ${record.score.toFixed(1)}`],
    ["Rule", record.rule],
    ["Review", record.review],
    ["Program", record.process?.program],
    ["Session", link(`#/sessions/${record.session_id}`, record.session_id)],
    ["Action", h("pre", "", JSON.stringify(record.action, null, 2))],
  ]);
}
