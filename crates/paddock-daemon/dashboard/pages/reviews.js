// The queue of questions, answered by mouse or by the same keys as in the terminal.

import { call } from "../api.js";
import { h, region } from "../dom.js";
import { distance, tidy } from "../format.js";
import { badge, button, code, dialog, empty, facts, field, heading, link, toast } from "../widgets.js";

/** @type {Record<string, [key: string, label: string, tone: string]>} */
const ANSWERS = {
  allow: ["a", "Allow", "allowed"],
  remember: ["l", "Always allow", ""],
  project: ["p", "Always in this project", ""],
  widen: ["s", "Widen", ""],
  widen_in_project: ["w", "Widen, always in this project", ""],
  mask: ["m", "Give a masked copy", ""],
  any_public_host: ["g", "Any public host", ""],
  deny: ["d", "Deny", "blocked"],
  terminate: ["t", "Deny and end", ""],
};

/** An answer that comes sooner after a question appears was meant for the one before it. */
const READING_MILLISECONDS = 600;

/** @returns {Page} */
export function reviews() {
  /** @type {Question[]} */
  let questions = [];
  /** @type {LiveSession[]} */
  let sessions = [];
  let chosen = "";
  let chosenAt = 0;

  const list = region("queue", (/** @type {{ all: Question[], id: string }} */ { all, id }) =>
    all.map((question) => button(question.id === id ? "chosen" : "", [
      h("span", "row", priority(question), h("small", "muted", distance(question.expires), " left")),
      h("span", "mono what", question.wants),
      h("small", "muted what", question.who),
    ], () => choose(question.id))));
  const detail = region("question", (/** @type {Question | null} */ question) => question
    ? drawQuestion(question, sessions.find(({ id }) => id === question.session_id), answer)
    : h("section", "card", empty("check", "Nothing is waiting for you",
      "Questions from all sessions appear here. A session without a terminal asks only with ", code("--wait-for-review"), ".")));

  /** @param {string} id */
  function choose(id) {
    if (id !== chosen) [chosen, chosenAt] = [id, performance.now()];
    list.show({ all: questions, id });
    detail.show(questions.find((question) => question.id === id) ?? null);
  }

  /** @param {Question} question @param {Choice} choice */
  async function answer(question, choice) {
    if (performance.now() - chosenAt < READING_MILLISECONDS) return;
    await call("POST", `/api/reviews/${question.id}`, { answer: choice.answer });
    toast(`Answered: ${choice.effect}.`);
  }

  return {
    title: "Reviews",
    content: [
      heading("Reviews", ["Each call waits until you answer. ", h("span", "keys", h("kbd", "", "j"), " and ", h("kbd", "", "k"), " move.")]),
      h("div", "reviews", list, detail),
    ],
    refresh(now) {
      ({ questions, sessions } = now);
      choose((questions.find(({ id }) => id === chosen) ?? questions[0])?.id ?? "");
    },
    onKey({ key, repeat }) {
      const step = { j: 1, k: -1 }[key];
      const next = step && questions[questions.findIndex(({ id }) => id === chosen) + step];
      if (next) choose(next.id);
      else if (!repeat) [...detail.querySelectorAll("button")].find((own) => own.ariaKeyShortcuts === key)?.click();
    },
  };
}

/** @param {Question} question */
function explain(question) {
  const message = h("input", { required: true, maxLength: 500 });
  const content = [h("pre", "wants", question.wants), field("Tell it why", message, "The agent reads this in the command's output.")];
  dialog("Deny", content, {
    label: "Deny and send",
    async action() {
      await call("POST", `/api/reviews/${question.id}`, { answer: "deny", message: message.value });
      toast("Denied, with your message.");
    },
  });
}

/** @param {Question} question */
function priority(question) {
  return badge({ Low: "", Medium: "approved" }[question.priority] ?? "blocked", question.priority);
}

/**
 * @param {Question} question
 * @param {LiveSession | undefined} session
 * @param {(question: Question, choice: Choice) => Promise<void>} answer
 */
function drawQuestion(question, session, answer) {
  const choices = question.choices.map((choice) => {
    const [key, label, tone] = ANSWERS[choice.answer] ?? ["", choice.answer, ""];
    const content = [h("kbd", "", key), h("b", "", label), h("span", "muted", choice.effect)];
    return Object.assign(button(`choice ${tone}`, content, () => answer(question, choice)), { ariaKeyShortcuts: key });
  });
  return h("section", "card",
    h("p", "row", priority(question),
      link(`#/sessions/${question.session_id}`, tidy(session?.workspace ?? "") || question.session_id),
      h("span", "muted end", "Denied in ", distance(question.expires))),
    h("p", "", h("b", "", question.who), " wants to"),
    h("pre", "wants", question.wants),
    h("ul", "why", question.why.map((reason) => h("li", "", reason))),
    h("div", "choices", choices, Object.assign(button("choice", [
      h("kbd", "", "e"), h("b", "", "Explain"), h("span", "muted", "deny, and tell it why"),
    ], () => explain(question)), { ariaKeyShortcuts: "e" })),
    facts(question.details));
}
