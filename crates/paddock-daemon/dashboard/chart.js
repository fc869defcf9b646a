// Decisions over time. Routine calls outnumber the rest by far, so they get a scale of their own.

import { h, withValue } from "./dom.js";
import { dayAndTime } from "./format.js";
import { empty } from "./widgets.js";

/** @type {Record<Outcome, string>} */
const NAMES = { allowed: "Allowed", approved: "Approved", blocked: "Blocked", observed: "Observed" };

/** @param {Stretch[]} stretches @param {Outcome} outcome */
export function total(stretches, outcome) {
  return stretches.reduce((sum, stretch) => sum + stretch[outcome], 0);
}

/** @param {Stretch[]} stretches @param {(start: number) => void} onPick */
export function chart(stretches, onPick) {
  const marks = [0, 1, 2, 3].map((quarter) => stretches[Math.floor((stretches.length * quarter) / 4)]);
  const outcomes = /** @type {Outcome[]} */ (Object.keys(NAMES));
  if (outcomes.every((outcome) => !total(stretches, outcome))) {
    return empty("timeline", "No decisions in this time", "Programs, connections and all that is not routine are counted here.");
  }
  return [
    lane(stretches, ["allowed"], onPick),
    lane(stretches, ["blocked", "approved", "observed"], onPick),
    h("div", "axis", marks.map((mark) => mark && h("span", "", dayAndTime(mark.start)))),
    h("div", "legend", outcomes.map((outcome) =>
      h("span", "", h("span", `dot ${outcome}`), NAMES[outcome], h("b", "", total(stretches, outcome).toLocaleString())))),
  ];
}

/** @param {Stretch[]} stretches @param {Outcome[]} outcomes @param {(start: number) => void} onPick */
function lane(stretches, outcomes, onPick) {
  const highest = Math.max(1, ...stretches.map((stretch) => outcomes.reduce((sum, own) => sum + stretch[own], 0)));
  const step = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / step) * step;
  /** @param {Stretch} stretch */
  const bar = (stretch) => {
    const title = [dayAndTime(stretch.start), ...outcomes.map((own) => `${NAMES[own]}: ${stretch[own]}`)].join("\n");
    return h("div", { className: "bar", title, onclick: () => onPick(stretch.start) },
      outcomes.map((own) => stretch[own] > 0 && withValue(h("i", own), "share", stretch[own] / top)));
  };
  const ariaLabel = `${outcomes.map((own) => NAMES[own]).join(", ")} over time`;
  return h("div", { className: "lane", role: "img", ariaLabel },
    h("span", "scale", top.toLocaleString(undefined, { notation: "compact" })), stretches.map(bar));
}
