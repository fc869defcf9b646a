// The queue of questions, answered by mouse or by the same keys as in the terminal.

import { call } from "../api.js";
import { h, keyed, region, set } from "../dom.js";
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

/** An answer that comes sooner after a question has appeared by itself was not meant for it. */
const READING_MILLISECONDS = 600;

/** One that has expired and is asked again keeps its id. @param {Question} question */
const keyOf = ({ id, expires }) => `${id} ${expires}`;

/** @param {URLSearchParams} query With `session`, only that session's questions. @returns {Page} */
export function reviews(query) {
  const session = query.get("session");
  /** @type {Question[]} */
  let questions = [];
  /** It stays the chosen one when it ends, so that no other takes its place unasked. @type {Question | null} */
  let chosen = null;
  let readAt = 0;
  /** The questions that were answered here, each with whether that is complete. @type {Map<string, boolean>} */
  const answered = new Map();

  const list = region("queue", (/** @type {{ all: Question[], key: string | null }} */ { all, key }) =>
    all.map((question) => keyed(keyOf(question), button(keyOf(question) === key ? "chosen" : "", [
      h("span", "row", priority(question), h("small", "muted", distance(question.expires), " left")),
      h("span", "mono what", question.wants),
      h("small", "muted what", `${project(question)} · ${question.who}`),
    ], () => choose(question, 0)))));
  const detail = region("question", (/** @type {{ question: Question | null, isOpen: boolean, left: number }} */ { question, isOpen, left }) => {
    if (question && isOpen) return keyed(keyOf(question), drawQuestion(question, answer));
    const pick = left > 0 && "Choose another from the list.";
    return h("section", "card", question && !answered.get(keyOf(question))
      ? empty("reviews", "That question is gone", code(question.wants), " was answered elsewhere, or has expired. ", pick)
      : empty("check", left ? "Answered" : "Nothing is waiting for you", pick ||
        ["Questions from all sessions appear here. A session without a terminal asks only with ", code("--wait-for-review"), "."]));
  });
  const position = () => questions.findIndex((question) => chosen && keyOf(question) === keyOf(chosen));

  /** @param {Question | null} question @param {number} reading */
  function choose(question, reading) {
    [chosen, readAt] = [question, performance.now() + reading];
    draw();
    list.querySelector(".chosen")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function draw() {
    list.show({ all: questions, key: chosen && keyOf(chosen) });
    const isBeingAnswered = chosen && answered.get(keyOf(chosen)) === false;
    detail.show({ question: chosen, isOpen: position() >= 0 || !!isBeingAnswered, left: questions.length });
  }

  /** @param {Question} question @param {object} body */
  async function answer(question, body) {
    if (performance.now() < readAt) throw new Error("This question has only just appeared. Read it, and answer again.");
    answered.set(keyOf(question), false);
    try {
      /** @type {{ outcome: string }} */
      const { outcome } = await call("POST", `/api/reviews/${question.id}`, { ...body, expires: question.expires });
      answered.set(keyOf(question), true);
      toast(outcome);
    } catch (error) {
      answered.delete(keyOf(question));
      throw error;
    }
  }

  return {
    title: "Reviews",
    content: [
      heading("Reviews", session
        ? [`Only those of session ${session}. `, link("#/reviews", "Show all")]
        : ["Each call waits until you answer. ", h("span", "keys", h("kbd", "", "j"), " and ", h("kbd", "", "k"), " move.")]),
      h("div", "reviews", list, detail),
    ],
    refresh(now) {
      questions = now.questions.filter((question) => !session || question.session_id === session);
      const isDone = chosen && position() < 0 && answered.get(keyOf(chosen));
      const next = questions.find((question) => !chosen || isDone && question.session_id === chosen.session_id);
      if (next || isDone && !questions.length) choose(next ?? null, READING_MILLISECONDS);
      else draw();
    },
    onKey({ key, repeat }) {
      const step = { j: 1, k: -1 }[key];
      const next = step && questions[position() < 0 ? 0 : position() + step];
      if (next) choose(next, 0);
      else if (!repeat) [...detail.querySelectorAll("button")].find((own) => own.ariaKeyShortcuts === key)?.click();
    },
  };
}

/** @param {Question} question */
function project({ workspace, session_id }) {
  return workspace.split("/").pop() || session_id;
}

/** @typedef {(question: Question, body: object) => Promise<void>} Answer */

/** @param {Question} question @param {Answer} answer */
function explain(question, answer) {
  const message = h("input", { required: true, maxLength: 500 });
  const content = [h("pre", "wants", question.wants), field("Tell it why", message, "The agent reads this in the command's output.")];
  dialog("Deny", content, { label: "Deny and send", action: () => answer(question, { answer: "deny", message: message.value }) });
}

/** @param {Question} question */
function priority(question) {
  return badge({ Low: "", Medium: "approved" }[question.priority] ?? "blocked", question.priority);
}

/** @param {Question} question @param {Answer} answer */
function drawQuestion(question, answer) {
  const choices = question.choices.map((choice) => {
    const [key, label, tone] = ANSWERS[choice.answer] ?? ["", choice.answer, ""];
    const content = [h("kbd", "", key), h("b", "", label), h("span", "muted", choice.effect)];
    return set(button(`choice ${tone}`, content, () => answer(question, { answer: choice.answer })), { ariaKeyShortcuts: key });
  });
  return h("section", "card",
    h("p", "row", priority(question),
      link(`#/sessions/${question.session_id}`, tidy(question.workspace) || question.session_id),
      h("span", "muted end", "Denied in ", distance(question.expires))),
    h("p", "", h("b", "", question.who), " wants to"),
    h("pre", "wants", question.wants),
    h("ul", "why", question.why.map((reason) => h("li", "", reason))),
    h("div", "choices", choices, set(button("choice", [
      h("kbd", "", "e"), h("b", "", "Explain"), h("span", "muted", "deny, and tell it why"),
    ], () => explain(question, answer)), { ariaKeyShortcuts: "e" })),
    facts(question.details));
}
