// The frame: navigation, and the loop that keeps the page current.

import { killSwitch } from "./actions.js";
import { Problem, get, listen } from "./api.js";
import { fill, h, icon, region } from "./dom.js";
import { setHome, tick } from "./format.js";
import { overview } from "./pages/overview.js";
import { reviews } from "./pages/reviews.js";
import { services } from "./pages/services.js";
import { session } from "./pages/session.js";
import { sessions } from "./pages/sessions.js";
import { timeline } from "./pages/timeline.js";
import { button, code, empty, messageOf } from "./widgets.js";

/** @type {{ name: import("./dom.js").Icon, label: string, open: (id: string, query: URLSearchParams) => Page }[]} */
const SECTIONS = [
  { name: "overview", label: "Overview", open: overview },
  { name: "reviews", label: "Reviews", open: reviews },
  { name: "sessions", label: "Sessions", open: (id) => (id ? session(id) : sessions()) },
  { name: "timeline", label: "Timeline", open: (_, query) => timeline(query) },
  { name: "services", label: "Services", open: services },
];

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const navigation = region("", (/** @type {{ current: string, waiting: number }} */ { current, waiting }) =>
  h("nav", "", SECTIONS.map(({ name, label }) =>
    h("a", { href: `#/${name}`, ariaCurrent: name === current ? "page" : null, ariaLabel: label },
      icon(name), h("span", "label", label), name === "reviews" && waiting > 0 && h("span", "count", waiting)))));
const health = region("health label", (/** @type {string | null} */ version) =>
  [h("span", version ? "dot allowed" : "dot blocked"), version ? `Daemon ${version}` : "No connection"]);
const notices = region("", (/** @type {string[]} */ texts) => texts.map((text) => h("p", "notice", text)));

let current = "";
/** @type {Page | undefined} */
let page;
/** @type {Now | undefined} */
let now;
/** @type {WebSocket | undefined} */
let stream;
let isRefreshing = false;
let isOutdated = false;
let timer = 0;
let lastEvent = 0;

function navigate() {
  const url = new URL(location.hash.slice(1), location.origin);
  const [, name, id = ""] = url.pathname.split("/");
  const section = SECTIONS.find((own) => own.name === name);
  current = section?.name ?? "overview";
  page = (section?.open ?? overview)(id, url.searchParams);
  fill(part("page"), page.content);
  part("page").ariaBusy = "true";
  scrollTo(0, 0);
  showFrame();
  void refresh();
}

function showFrame() {
  const waiting = now?.questions.length ?? 0;
  navigation.show({ current, waiting });
  document.title = `${waiting ? `(${waiting}) ` : ""}${page?.title} · Paddock`;
}

/** One round at a time, so that an old reply never replaces a newer one. */
async function refresh() {
  isOutdated = isRefreshing;
  if (isRefreshing) return;
  isRefreshing = true;
  clearTimeout(timer);
  const shown = page;
  try {
    now = await fetchNow();
    setHome(now.status.home);
    showFrame();
    health.show(now.status.version);
    if (!stream || stream.readyState === WebSocket.CLOSED) stream = listen(refreshSoon);
    await shown?.refresh(now);
    notices.show(now.status.problems);
  } catch (error) {
    if (!report(error)) return;
  }
  if (shown === page) part("page").ariaBusy = "false";
  tick();
  isRefreshing = false;
  timer = setTimeout(refresh, isOutdated ? 0 : document.hidden ? 3000 : 1000);
}

/** A burst of events makes one round. */
function refreshSoon() {
  if (!isRefreshing && performance.now() - lastEvent > 250) void refresh();
  lastEvent = performance.now();
}

/** @returns {Promise<Now>} */
async function fetchNow() {
  const [status, { sessions }, questions] = await Promise.all([
    /** @type {Promise<Status>} */ (get("/api/server/status")),
    /** @type {Promise<{ sessions: LiveSession[] }>} */ (get("/api/ipc/sessions", { processes: "true" })),
    /** @type {Promise<Question[]>} */ (get("/api/reviews")),
  ]);
  return { status, sessions, questions };
}

/** Shows a failure, and says whether trying again can help. @param {unknown} error */
function report(error) {
  if (error instanceof Problem && [401, 403].includes(error.status)) {
    document.title = "Paddock";
    fill(document.body, h("main", "signed-out", empty("services", "You are not signed in",
      "Run ", code("paddock dashboard"), " for a link. A login lasts until the daemon stops.")));
    removeEventListener("hashchange", navigate);
    return false;
  }
  const isGone = !(error instanceof Problem);
  if (isGone) health.show(null);
  notices.show([isGone ? "The daemon does not answer, so this page is out of date. Sessions go on." : messageOf(error)]);
  return true;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  const section = SECTIONS[Number(event.key) - 1];
  if (section) location.hash = `#/${section.name}`;
  else page?.onKey?.(event);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
fill(part("side"), [
  h("a", { className: "brand", href: "#/overview" }, h("img", { src: "/icon.svg", alt: "" }), h("span", "label", "Paddock")),
  navigation,
  h("footer", "",
    Object.assign(killSwitch(), { ariaLabel: "Kill switch" }),
    h("div", "row", health, Object.assign(button("quiet", icon("theme"), switchTheme), { ariaLabel: "Switch the theme" }))),
]);
part("notices").append(notices);
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
navigate();
