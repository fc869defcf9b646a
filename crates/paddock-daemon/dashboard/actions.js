// What an operator can do to sessions, from any page.

import { call, get } from "./api.js";
import { h, icon } from "./dom.js";
import { dayAndTime, plural, tidy } from "./format.js";
import { button, code, dialog, facts, field, select, toast } from "./widgets.js";

export function startButton() {
  return button("primary", [icon("plus"), "Start a session"], askToStart);
}

async function askToStart() {
  /** @type {string[]} */
  const names = await get("/api/profiles");
  const command = h("input", { name: "command", required: true, placeholder: 'claude -p "Fix the failing test"' });
  const folder = h("input", { name: "folder", required: true, placeholder: "~/code/project" });
  folder.value = localStorage.getItem("folder") ?? "";
  const options = names.map((name) => /** @type {[string, string]} */ ([name, name]));
  const profile = select("Profile", [["", "Chosen by the command"], ...options]);
  const confined = h("input", { type: "checkbox" });
  const action = async () => {
    /** @type {{ session_id: string }} */
    const started = await call("POST", "/api/sessions", {
      command: words(command.value),
      folder: folder.value.trim(),
      profile: profile.value || null,
      workspace_only: confined.checked,
    });
    localStorage.setItem("folder", folder.value);
    location.hash = `#/sessions/${started.session_id}`;
  };
  dialog("Start a session", [
    field("Command", command, "It gets no terminal and no shell. Its questions come to this dashboard."),
    field("Folder", folder),
    field("Profile", profile),
    h("label", "row", confined, "Deny files outside the workspace without asking"),
  ], { label: "Start", action });
}

/** Splits a line as a shell would, and expands nothing. @param {string} line */
function words(line) {
  const word = /(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+/g;
  if (line.replace(word, "").trim()) throw new Error("A quote is not closed.");
  const quoting = /\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"/g;
  return (line.match(word) ?? []).map((text) =>
    text.replace(quoting, (_, escaped, single, double) => escaped ?? single ?? double.replace(/\\(["\\$`])/g, "$1")));
}

/** @param {Session} session */
export function endButton(session) {
  const action = async () => {
    await call("POST", `/api/ipc/sessions/${session.id}/kill`);
    toast(`Ended session ${session.id}.`);
  };
  const warning = () => [
    facts([["Project", tidy(session.workspace)], ["Command", code(tidy(session.command))],
      ["Started", dayAndTime(session.started)], ["Session", session.id]]),
    h("p", "", "It is killed at once, with all that it started."),
  ];
  return button("danger", "End", () => dialog("End this session?", warning(), { label: "End", tone: "alarm", action }));
}

export function killSwitch() {
  const action = async () => {
    /** @type {{ sessions: number, tokens: number }} */
    const stopped = await call("POST", "/api/kill-switch");
    toast(`Ended ${plural(stopped.sessions, "session")} and revoked ${plural(stopped.tokens, "token")}.`);
  };
  const warning = h("p", "", "Every session ends and every proxy token is revoked, with their open streams. ",
    "Changes to files stay, and can still be undone.");
  return button("danger kill-switch", [icon("power"), h("span", "label", "Kill switch")], () =>
    dialog("Stop everything?", warning, { label: "Stop everything", tone: "alarm", action }));
}
