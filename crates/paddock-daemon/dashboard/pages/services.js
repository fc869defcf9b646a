// Services with their budgets, and the proxy's tokens.

import { call, get } from "../api.js";
import { h, icon, keyed, region, withValue } from "../dom.js";
import { dayAndTime, distance, plural } from "../format.js";
import { badge, button, card, code, dialog, empty, facts, field, heading, select, toast } from "../widgets.js";

const EXAMPLE = `[services.tracker]
url = "https://api.example.com"
credential = "tracker_token"
allow = ["GET /v1/*"]
budget = { per_hour = 200 }`;

/** @type {Record<number, string>} */
const WINDOWS = { 60: "Last minute", 3600: "Last hour", 86400: "Last day" };

/** @returns {Page} */
export function services() {
  const list = region("services", (/** @type {Service[]} */ all) => all.length ? all.map(drawService) : h("section", "card",
    empty("services", "No service is set up", "An agent uses a service under your rules, and never sees its credential. ",
      "Add one to config.toml:", h("pre", "", EXAMPLE))));
  const tokens = region("", (/** @type {{ all: Token[], known: string[], proxy: string }} */ { all, known, proxy }) =>
    card("Proxy tokens", known.length > 0 && button("", [icon("plus"), "New token"], () => askForToken(known)),
      h("p", "meta muted", "Agents that run elsewhere call", code(`${proxy}/u/<service>/…`)),
      all.length ? family(all, null, 0) : empty("services", "No live tokens", "Make one here, or with ", code("paddock token create"), ".")));
  return {
    title: "Services",
    content: [heading("Services", "APIs that agents use without seeing a credential"), h("div", "stack", list, tokens)],
    async refresh({ status }) {
      const [services, all] = await Promise.all([
        /** @type {Promise<Service[]>} */ (get("/api/services")),
        /** @type {Promise<Token[]>} */ (get("/api/tokens")),
      ]);
      list.show(services);
      tokens.show({ all, known: services.map(({ name }) => name), proxy: status.proxy });
    },
  };
}

/** @param {Service} service */
function drawService({ name, settings, open, budgets }) {
  /** @param {string} tone @param {string} label @param {Rule[]} all */
  const rules = (tone, label, all) => all.length > 0 && [badge(tone, label), h("span", "meta", all.map((rule) =>
    code(typeof rule === "string" ? rule : [rule.action, ...(rule.targets ?? [])].join(" "))))];
  const meters = budgets.map(({ seconds, limit, used }) => {
    const share = limit ? Math.min(1, used / limit) : 1;
    const tone = share >= 1 ? "blocked" : share >= 0.8 ? "approved" : "allowed";
    return h("div", "budget", h("span", "muted", WINDOWS[seconds]),
      h("span", "", h("b", "", used.toLocaleString()), ` of ${limit.toLocaleString()}`),
      h("div", "meter", withValue(h("i", tone), "share", share)));
  });
  return card(name, [!open && badge("approved", "Outside its schedule"), badge("", settings.kind)],
    h("p", "meta muted", h("span", "mono", settings.url)),
    meters.length ? meters : h("p", "budget muted", "No budget"),
    h("div", "rules", rules("allowed", "Allow", settings.allow), rules("approved", "Ask", settings.ask), rules("blocked", "Deny", settings.deny)));
}

/**
 * Each token, followed by those delegated from it.
 * @param {Token[]} all @param {number | null} parent @param {number} depth @returns {Child}
 */
function family(all, parent, depth) {
  return all.filter((token) => token.parent === parent).map((token) => {
    const action = async () => {
      /** @type {{ revoked: number }} */
      const { revoked } = await call("DELETE", `/api/tokens/${encodeURIComponent(token.name)}?id=${token.id}`);
      toast(`Revoked ${plural(revoked, "token")}.`);
    };
    const warning = () => [
      facts([["Name", token.name], ["Made", dayAndTime(token.created)], ["Services", token.services.join(", ")]]),
      h("p", "", "It stops working, with all that were delegated from it."),
    ];
    const revoke = () => dialog("Revoke this token?", warning(), { label: "Revoke", tone: "alarm", action });
    const row = h("div", "token", h("b", "", depth > 0 && h("span", "muted", "↳ "), token.name),
      h("span", "meta", token.services.map((name) => badge("", name)), token.rules && badge("observed", "Narrowed")),
      h("span", "muted", token.expires ? [distance(token.expires), " left"] : "No expiry"), button("danger", "Revoke", revoke));
    return [keyed(token.id, withValue(row, "depth", depth)), family(all, token.id, depth + 1)];
  });
}

/** @param {string[]} known */
function askForToken(known) {
  const name = h("input", { name: "name", required: true, placeholder: "ci" });
  const life = select("Lifetime", [["3600", "1 hour"], ["28800", "8 hours"], ["604800", "7 days"]], "28800");
  const boxes = known.map((service) => h("input", { type: "checkbox", value: service, checked: known.length === 1 }));
  const action = async () => {
    const services = boxes.filter((box) => box.checked).map((box) => box.value);
    /** @type {{ token: string }} */
    const { token } = await call("POST", "/api/tokens", { name: name.value, services, ttl_seconds: Number(life.value) });
    dialog("Copy the token now", [h("pre", "wants secret", token), h("p", "muted", "Only its hash is kept, so it is shown this once.")]);
  };
  dialog("New token", [field("Name", name), field("Lifetime", life), boxes.map((box) => h("label", "row", box, box.value))],
    { label: "Create", action });
}
