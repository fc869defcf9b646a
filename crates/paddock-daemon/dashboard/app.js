// The frame: navigation, and what keeps the page current.

import { killSwitch } from "./actions.js";
import { NO_ANSWER, Problem, get } from "./api.js";
import { fill, h, icon, region } from "./dom.js";
import { moment, setHome, tick } from "./format.js";
import { follow } from "./live.js";
import { answers } from "./pages/answers.js";
import { fork, forks } from "./pages/forks.js";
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
  { name: "reviews", label: "Reviews", open: (_, query) => reviews(query) },
  { name: "sessions", label: "Sessions", open: (id, query) => (id ? session(id) : sessions(query)) },
  { name: "timeline", label: "Timeline", open: (_, query) => timeline(query) },
  { name: "services", label: "Services", open: services },
  { name: "forks", label: "Forks", open: (id) => (id ? fork(id) : forks()) },
  { name: "answers", label: "Saved answers", open: answers },
];

const GATHER_MILLISECONDS = 300;

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const navigation = region("", (/** @type {{ current: string, waiting: number }} */ { current, waiting }) =>
  h("nav", "", SECTIONS.map(({ name, label }) =>
    h("a", { href: `#/${name}`, ariaCurrent: name === current ? "page" : null, ariaLabel: label },
      icon(name), h("span", "label", label), name === "reviews" && waiting > 0 && h("span", "count", waiting)))));
const health = region("health label", (/** @type {string | null} */ version) =>
  [h("span", version ? "dot allowed" : "dot blocked"), version ? `Daemon ${version}` : "Out of date"]);
const notices = region("", (/** @type {string[]} */ texts) => texts.map((text) => h("p", "notice", text)));

let current = "";
/** @type {Page | undefined} */
let page;
/** @type {Now | undefined} */
let now;
/** When the daemon was last heard from, while it is silent. @type {Date | null} */
let lostAt = null;
let heardAt = new Date();
let failure = "";
let pending = 0;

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
  refreshNow();
}

function showFrame() {
  const waiting = now?.questions.length ?? 0;
  navigation.show({ current, waiting });
  document.title = `${lostAt ? "Out of date · " : ""}${waiting ? `(${waiting}) ` : ""}${page?.title} · Paddock`;
  document.body.classList.toggle("outdated", !!lostAt);
  health.show(lostAt ? null : now?.status.version ?? "…");
  const lost = lostAt && `The daemon does not answer, so this page shows the state of ${moment(lostAt)}. Sessions go on.`;
  notices.show(lost ? [lost] : [failure, ...now?.status.problems ?? []].filter(Boolean));
}

/**
 * Runs `work` one round at a time, so that an old reply never replaces a newer one.
 * @param {() => Promise<void>} work
 */
function inTurn(work) {
  let [isBusy, isDue] = [false, false];
  return async () => {
    isDue = true;
    if (isBusy) return;
    isBusy = true;
    while (isDue) {
      isDue = false;
      await work().catch(report);
    }
    isBusy = false;
  };
}

/** A page's own data may be slow, and must not hold up the questions. */
const refreshPage = inTurn(async () => {
  const shown = page;
  if (now) await shown?.refresh(now);
  if (shown === page) part("page").ariaBusy = "false";
  failure = "";
  showFrame();
});

const refreshAll = inTurn(async () => {
  now = await fetchNow();
  setHome(now.status.home);
  showFrame();
  void refreshPage();
});

function refreshNow() {
  clearTimeout(pending);
  pending = 0;
  void refreshAll();
}

/** A burst of events makes one round. @param {boolean} isUrgent */
function onNews(isUrgent) {
  if (isUrgent) refreshNow();
  else pending ||= setTimeout(refreshNow, GATHER_MILLISECONDS);
}

/** @param {boolean} isLive */
function onState(isLive) {
  if (isLive) heardAt = new Date();
  const wasLive = !lostAt;
  lostAt = isLive ? null : heardAt;
  if (isLive !== wasLive) showFrame();
  // A daemon that has started anew refuses the stream, and only a call tells why.
  if (!isLive) refreshNow();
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

/** @param {unknown} error */
function report(error) {
  const status = error instanceof Problem ? error.status : null;
  if (status === 401 || status === 403) {
    stopFollowing();
    removeEventListener("hashchange", navigate);
    document.title = "Paddock";
    fill(document.body, h("main", "signed-out", empty("services", "You are not signed in",
      "Run ", code("paddock dashboard"), " for a link. A login lasts until the daemon stops.")));
    return;
  }
  failure = messageOf(error);
  if (status === NO_ANSWER && !lostAt) onNews(false);
  showFrame();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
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
addEventListener("changed", refreshNow);
document.addEventListener("visibilitychange", refreshNow);
setInterval(tick, 1000);
const stopFollowing = follow(onNews, onState);
navigate();
