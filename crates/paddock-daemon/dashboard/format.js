// Numbers, times and paths for people.

import { h } from "./dom.js";

let home = "";

/** @param {string} folder */
export function setHome(folder) {
  home = folder;
}

/** Writes the home folder as `~`. @param {string} text */
export function tidy(text) {
  return home ? ` ${text}`.replaceAll(` ${home}/`, " ~/").slice(1) : text;
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Tokens | null | undefined} used */
export function tokens(used) {
  return used?.total ? `${used.estimated ? "about " : ""}${plural(used.total, "token")}` : "";
}

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
  return `${Math.floor(whole / 86400)}d`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23",
});

/** The time of day, or for another day its date too. @param {Date} date */
export function moment(date) {
  return (date.toDateString() === new Date().toDateString() ? CLOCK : DAY).format(date);
}

/** @param {number} time */
export function dayAndTime(time) {
  return DAY.format(time / 1000);
}

/** The time since or until `time`, which `tick` keeps current. @param {number} time */
export function distance(time) {
  const element = h("time", { className: "ticking", dateTime: new Date(time / 1000).toISOString() });
  update(element);
  return element;
}

export function tick() {
  for (const element of document.querySelectorAll("time")) if (element.className === "ticking") update(element);
}

/** @param {HTMLTimeElement} element */
function update(element) {
  const text = duration(Math.abs(Date.now() - Date.parse(element.dateTime)) / 1000);
  if (element.textContent !== text) element.textContent = text;
}
