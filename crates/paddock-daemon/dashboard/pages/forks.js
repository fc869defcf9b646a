// Forks: the list, and one fork with its patch.

import { call, get } from "../api.js";
import { h, keyed, region } from "../dom.js";
import { dayAndTime, plural, tidy } from "../format.js";
import { FILES_PER_PAGE, patchView } from "../patch.js";
import { planOf } from "../plan.js";
import { badge, button, card, code, dialog, empty, facts, heading, link, toast } from "../widgets.js";

/** @returns {Page} */
export function forks() {
  const list = region("card", (/** @type {Fork[]} */ all) => all.length ? all.map(row)
    : empty("forks", "There is no fork", code("paddock exec --fork NAME -- claude"), " gives an agent a copy of its own."));
  return {
    title: "Forks",
    content: [heading("Forks", "Private copies of a workspace, for agents that work side by side"), list],
    refresh: async () => list.show(await get("/api/forks")),
  };
}

/** @param {Fork} fork */
function row({ id, name, workspace, created, running, ports }) {
  return keyed(id, h("a", { className: "session", href: `#/forks/${id}` },
    running ? badge("allowed", "Running") : badge("", "Idle"),
    h("span", "name", h("b", "", name), h("small", "muted what", tidy(workspace))),
    h("span", "row", ports.map(([port, real]) => badge("", `${port} on ${real}`))),
    h("span", "when", dayAndTime(created))));
}

/** @param {string} id @returns {Page} */
export function fork(id) {
  const top = region("", (/** @type {Fork | null} */ about) => about
    ? heading(`Fork ${about.name}`,
      h("span", "meta", tidy(about.workspace), link(`#/sessions?${new URLSearchParams({ text: about.path })}`, "Its sessions")),
      button("danger", "Drop", () => askToDrop(about)), button("primary", "Apply", () => askToApply(about)))
    : heading("This fork is gone", link("#/forks", "See all forks")));
  const notes = region("meta notes", (/** @type {string[]} */ phrases) => phrases.map((phrase) => h("span", "muted", phrase)));
  const patch = patchView(load);
  const changes = card("Changes", null, notes, patch.element);

  async function load() {
    /** @type {PatchPage & { files: Files }} */
    const page = await get(`/api/forks/${id}`, { offset: patch.offset(), limit: FILES_PER_PAGE });
    notes.show(page.files.git);
    patch.show(page);
  }

  return {
    title: "Fork",
    content: [top, changes],
    async refresh() {
      /** @type {Fork[]} */
      const all = await get("/api/forks");
      const about = all.find((own) => own.id === id) ?? null;
      top.show(about);
      changes.hidden = !about;
      if (about) await load();
    },
  };
}

/** @param {Fork} fork */
async function askToApply({ id, name, workspace }) {
  /** @type {Planned} */
  const { files, plan, changes_anything, conflicts, run_later } = await call("POST", `/api/forks/${id}/apply`);
  if (!changes_anything) return dialog("Nothing to apply", planOf(files));
  const consent = (/** @type {string} */ text) => h("label", "row", h("input", { type: "checkbox", required: true }), text);
  const action = async () => {
    /** @type {Planned} */
    const done = await call("POST", `/api/forks/${id}/apply`, { plan });
    const outcome = done.conflicts ? `Applied, with ${plural(done.conflicts, "conflict")} for you to settle. ` : "Applied. ";
    toast([outcome, link(`#/sessions/${done.undo_id}`, "Take it back")]);
  };
  dialog(`Apply ${name} to ${tidy(workspace)}?`, [
    planOf(files),
    conflicts > 0 && consent(`Go ahead despite ${plural(conflicts, "conflict")}, with markers in text`),
    run_later.length > 0 && [facts(run_later), consent("Allow these to run by themselves, outside any session")],
  ], { label: "Apply", action });
}

/** @param {Fork} fork */
async function askToDrop({ id, name, workspace }) {
  /** @type {Planned} */
  const { files, plan } = await call("POST", `/api/forks/${id}/drop`);
  const action = async () => {
    await call("POST", `/api/forks/${id}/drop`, { plan });
    toast(`Dropped fork ${name}.`);
    location.hash = "#/forks";
  };
  const isLoss = files.total > 0 || files.git.length > 0;
  dialog(`Drop ${name} of ${tidy(workspace)}?`,
    isLoss ? [h("p", "", "The workspace lacks this work, which would be lost:"), planOf(files)] : h("p", "", "The workspace has all its work."),
    { label: "Drop", tone: "alarm", action });
}
