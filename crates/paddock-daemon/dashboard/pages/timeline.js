// The audit log: a chart, a search, and records as they come.

import { get } from "../api.js";
import { chart } from "../chart.js";
import { fill, h, region } from "../dom.js";
import { recordRow } from "../records.js";
import { button, card, empty, heading, messageOf, select, toast } from "../widgets.js";

const PAGE = 50;
const MAX_ROWS = 2000;

/** @type {Record<string, { label: string, minutes: number, stretches: number }>} */
const RANGES = {
  hour: { label: "Last hour", minutes: 1, stretches: 60 },
  day: { label: "Last 24 hours", minutes: 20, stretches: 72 },
  week: { label: "Last 7 days", minutes: 120, stretches: 84 },
  month: { label: "Last 30 days", minutes: 720, stretches: 60 },
};

/** @type {Record<string, { label: string, policy?: string, enforcement?: string }>} */
const OUTCOMES = {
  "": { label: "Any outcome" },
  blocked: { label: "Blocked", enforcement: "blocked" },
  approved: { label: "Approved", policy: "queue", enforcement: "allowed" },
  observed: { label: "Observed", enforcement: "not_enforced" },
  allowed: { label: "Allowed", policy: "allow" },
};

/** @type {[string, string][]} */
const ACTIONS = [
  ["", "Any action"], ["ProcessSpawn", "Programs"], ["FileRead", "Reads"], ["FileWrite", "Writes"],
  ["FileDelete", "Deletions"], ["NetConnect", "Connections"], ["HttpRequest", "HTTP requests"],
  ["ServiceCall", "Service calls"], ["Event", "Events"],
];

/** @param {Record<string, { label: string }>} table @returns {[string, string][]} */
const labels = (table) => Object.entries(table).map(([key, { label }]) => [key, label]);

/** @param {URLSearchParams} query The filters. They live in the address, so that it can be kept. @returns {Page} */
export function timeline(query) {
  const range = select("Range", labels(RANGES), query.get("range") ?? "day");
  const outcome = select("Outcome", labels(OUTCOMES), query.get("outcome") ?? "");
  const action = select("Action", ACTIONS, query.get("action") ?? "");
  const text = h("input", { type: "search", ariaLabel: "Search", placeholder: "Search paths, commands, hosts and reasons" });
  text.value = query.get("text") ?? "";
  const [since, until] = [timeInput("From"), timeInput("To")];
  const [chips, results] = [h("div", "row"), h("div")];
  let search = searchFor(query, results);
  let typing = 0;

  /** @param {Record<string, string | number>} values */
  function filter(values) {
    for (const [key, value] of Object.entries(values)) {
      if (value) query.set(key, String(value));
      else query.delete(key);
    }
    if (!results.isConnected) return;
    history.replaceState(null, "", `#/timeline?${query}`);
    search = searchFor(query, results);
    search.refresh().catch((error) => toast(messageOf(error), "blocked"));
    showChips();
  }

  function showChips() {
    const session = query.get("session");
    fill(chips, [
      session && button("chip", `Session ${session} ×`, () => filter({ session: "" })),
      (query.has("since") || query.has("until")) && button("chip", "Any time ×", () => filter({ since: "", until: "" })),
    ]);
    for (const [input, key] of /** @type {const} */ ([[since, "since"], [until, "until"]])) {
      if (input !== document.activeElement) input.value = localTime(Number(query.get(key)));
    }
  }

  const width = () => (RANGES[range.value]?.minutes ?? 1) * 60e6;
  const decisions = region("chart", (/** @type {Stretch[]} */ stretches) =>
    chart(stretches, (start) => filter({ since: start, until: start + width() })));
  const count = async () => {
    const { minutes, stretches } = RANGES[range.value] ?? {};
    decisions.show(await get("/api/audit/counts", { minutes, stretches }));
  };
  range.onchange = () => {
    filter({ range: range.value });
    void count();
  };
  outcome.onchange = () => filter({ outcome: outcome.value });
  action.onchange = () => filter({ action: action.value });
  since.onchange = until.onchange = () =>
    filter({ since: Date.parse(since.value) * 1000, until: Date.parse(until.value) * 1000 });
  text.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => filter({ text: text.value }), 200);
  };
  showChips();

  return {
    title: "Timeline",
    content: [
      heading("Timeline", "What was tried, what policy said, and what was enforced"),
      h("div", "stack", card("Decisions of all sessions", range, decisions),
        h("section", "card", h("header", "filters", text, outcome, action,
          h("div", "row", h("label", "row", "From", since), h("label", "row", "to", until), chips)), results)),
    ],
    refresh: async () => void (await Promise.all([count(), search.refresh()])),
    onKey(event) {
      if (event.key !== "/") return;
      event.preventDefault();
      text.focus();
    },
  };
}

/** @param {string} ariaLabel */
function timeInput(ariaLabel) {
  return h("input", { type: "datetime-local", ariaLabel });
}

/** As such an input takes it. @param {number} time */
function localTime(time) {
  const date = new Date(time / 1000);
  return time > 0 ? new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString().slice(0, 16) : "";
}

/**
 * One search. It has elements of its own, so its late replies cannot disturb the next one.
 * @param {URLSearchParams} query @param {HTMLElement} results
 */
function searchFor(query, results) {
  const { policy, enforcement } = OUTCOMES[query.get("outcome") ?? ""] ?? {};
  const named = Object.fromEntries(["session", "action", "text", "since", "until"].map((key) => [key, query.get(key)]));
  const filters = { ...named, policy, enforcement, limit: PAGE };
  const [rows, footer] = [h("div"), h("footer", "row")];
  const jump = button("jump", "Show newer records", restart);
  jump.hidden = true;
  fill(results, [jump, rows, footer]);
  /** The last position that has been searched. @type {number | undefined} */
  let newest;
  /** Where the next older page begins. @type {number | null | undefined} */
  let oldest;
  let isBusy = false;
  const more = button("", "Older", () => oldest && older(oldest));

  /** A slow search returns early, so this goes on until it has a page. @param {number} [before] */
  async function older(before) {
    /** @type {number | null | undefined} */
    let next = before;
    for (let found = 0; next !== null && found < PAGE && rows.isConnected;) {
      /** @type {Records} */
      const page = await get("/api/audit/records", { ...filters, before: next });
      if (next === undefined) newest = page.last;
      rows.append(...page.records.map(recordRow));
      found += page.records.length;
      next = page.next;
      if (!more.isConnected) fill(footer, h("span", "muted", "Searching…"));
    }
    oldest = next;
    if (oldest && more.isConnected) return;
    fill(footer, oldest ? more : !rows.hasChildNodes() &&
      empty("search", "No records match", "Routine file access is recorded only if audit.completeness says so."));
  }

  /** Nothing moves under records that the user is at. */
  function isBeingRead() {
    const selection = getSelection();
    const isSelected = selection && !selection.isCollapsed && rows.contains(selection.anchorNode);
    return isSelected || rows.getBoundingClientRect().top < 0 || rows.matches(":hover, :focus-within, :has([open])");
  }

  async function restart() {
    jump.hidden = true;
    rows.replaceChildren();
    await older();
  }

  async function newer() {
    /** @type {Records} */
    const page = await get("/api/audit/records", { ...filters, after: newest });
    // More has come than one page holds, and a gap must not pass for the whole.
    const needsRestart = page.next || rows.childElementCount > MAX_ROWS;
    if (isBeingRead()) return void (jump.hidden &&= !page.records.length);
    if (needsRestart && page.records.length) return restart();
    jump.hidden = true;
    if (page.records.length && !rows.hasChildNodes()) footer.replaceChildren();
    rows.prepend(...page.records.map(recordRow));
    newest = page.last;
  }

  return {
    async refresh() {
      if (isBusy) return;
      isBusy = true;
      await (newest === undefined ? older() : newer()).finally(() => (isBusy = false));
    },
  };
}
