// The audit log: a chart, a search, and records as they come.

import { get } from "../api.js";
import { chart } from "../chart.js";
import { fill, h, region } from "../dom.js";
import { dayAndTime } from "../format.js";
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
    const [session, since, until] = ["session", "since", "until"].map((key) => query.get(key));
    fill(chips, [
      session && button("chip", `Session ${session} ×`, () => filter({ session: "" })),
      Number(since) > 0 && Number(until) > 0 &&
        button("chip", `${dayAndTime(Number(since))} to ${dayAndTime(Number(until))} ×`, () => filter({ since: "", until: "" })),
    ]);
  }

  const width = () => (RANGES[range.value]?.minutes ?? 1) * 60e6;
  const decisions = region("chart", (/** @type {Stretch[]} */ stretches) =>
    chart(stretches, (since) => filter({ since, until: since + width() })));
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
        h("section", "card", h("header", "filters", text, outcome, action, chips), results)),
    ],
    refresh: async () => void (await Promise.all([count(), search.refresh()])),
    onKey(event) {
      if (event.key !== "/") return;
      event.preventDefault();
      text.focus();
    },
  };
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
  fill(results, [rows, footer]);
  /** The last position that has been searched. @type {number | undefined} */
  let newest;
  let isBusy = false;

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
      fill(footer, h("span", "muted", "Searching…"));
    }
    const start = next;
    fill(footer, start ? button("", "Older", () => older(start)) : !rows.hasChildNodes() &&
      empty("search", "No records match", "Routine file access is recorded only if audit.completeness says so."));
  }

  async function newer() {
    /** @type {Records} */
    const page = await get("/api/audit/records", { ...filters, after: newest });
    // More has come than one page holds, and a gap must not pass for the whole.
    if (page.next || rows.childElementCount > MAX_ROWS) {
      rows.replaceChildren();
      return older();
    }
    if (page.records.length && !rows.hasChildNodes()) footer.replaceChildren();
    rows.prepend(...page.records.map(recordRow));
    newest = page.last;
  }

  return {
    async refresh() {
      // Nothing moves under a record that is being read.
      if (isBusy || rows.querySelector("[open]")) return;
      isBusy = true;
      await (newest === undefined ? older() : newer()).finally(() => (isBusy = false));
    },
  };
}
