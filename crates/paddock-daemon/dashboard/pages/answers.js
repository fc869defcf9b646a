// The answers that were saved for projects and profiles.

import { call, get } from "../api.js";
import { h, keyed, region } from "../dom.js";
import { tidy } from "../format.js";
import { badge, button, card, dialog, empty, facts, heading, pathName, toast } from "../widgets.js";

/** @returns {Page} */
export function answers() {
  const list = region("stack", (/** @type {SavedAnswer[]} */ all) => all.length
    ? [...Map.groupBy(all, ({ scope }) => scope)].map(([scope, own]) => keyed(scope, card(`In the ${tidy(scope)}`, null, own.map(row))))
    : h("section", "card", empty("answers", "No answer is saved", "“Always in this project” and “Always allow” save one.")));
  return {
    title: "Saved answers",
    content: [heading("Saved answers", "What your agents may do without asking again"), list],
    refresh: async () => list.show(await get("/api/rules")),
  };
}

/** @param {SavedAnswer} answer */
function row({ id, scope, key, entry }) {
  const action = async () => {
    await call("DELETE", `/api/rules/${id}`);
    toast(`Forgot ${tidy(entry)}.`);
  };
  const ask = () => dialog("Forget this answer?", facts([["Holds in", tidy(scope)], [key, tidy(entry)]]), { label: "Forget", action });
  return keyed(id, h("div", "entry", badge("", key), pathName(tidy(entry)), button("danger", "Forget", ask)));
}
