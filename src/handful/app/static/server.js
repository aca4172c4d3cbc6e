// Talks to handful, and holds the latest state that it has sent.

import { byId } from "./dom.js";

export const NO_LABEL = -1;
export const SKIPPED = -2;
export const JUNK = -3;

export let state = null;
const listeners = [];

export class Gone extends Error {}
export class Conflict extends Error {}

export async function ask(name, body = {}) {
  const response = await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(body) }).catch(
    () => null,
  );
  // A new run on the same port has a new token, and refuses this page.
  if (!response || response.status === 403) {
    if (!byId("gone").open) byId("gone").showModal();
    throw new Gone("That was not kept, since handful has stopped.");
  }
  byId("gone").close();
  const failure = { error: "Something unexpected went wrong. The terminal has the details." };
  const answer = await response.json().catch(() => failure);
  if (!response.ok) throw new (response.status === 409 ? Conflict : Error)(answer.error);
  return answer;
}

export function onState(listener) {
  listeners.push(listener);
}

export function setState(fresh) {
  if (state && fresh.revision < state.revision) return; // overtaken by the answer to an action
  const before = state;
  state = fresh;
  state.classById = new Map(state.classes.map((each) => [each.id, each]));
  for (const listener of listeners) listener(before);
}

export const refreshState = async () => setState(await ask("state"));
export const nameOf = (label) =>
  ({ [SKIPPED]: "Skipped", [JUNK]: "Junk" })[label] ?? state.classById.get(label)?.name;

/** The line in the bar at the bottom. */
export function say(text, isBad = false) {
  Object.assign(byId("said"), { textContent: text, title: text, className: isBad ? "bad" : "" });
}
