// Sends actions one after another, and shows each as done only once handful has it on the disk.

import { byId } from "./dom.js";
import * as grid from "./grid.js";
import * as screens from "./screen.js";
import { Conflict, Gone, ask, onState, refreshState, say, setState, state } from "./server.js";

const LAST_LOOK_MS = 250; // at a finished screen, before the next

const undoable = []; // this tab's actions, after those that were there when it opened
const redoable = [];
let queue = Promise.resolve();
let knownRevision = null; // that the cards' labels are from

export let unfinished = 0;

export async function loadHistory() {
  undoable.push(...(await ask("history")).map(([action, text]) => ({ action, text })));
  renderHistory();
}

/** Resolves to whether `work` succeeded. */
function enqueue(work, complain = (message) => say(message, true)) {
  unfinished += 1;
  queue = queue.then(async () => {
    try {
      await work();
      return true;
    } catch (error) {
      complain(error.message);
      if (!(error instanceof Gone))
        await refreshState()
          .then(refreshCards)
          .catch(() => null);
      return false;
    } finally {
      unfinished -= 1;
      renderHistory();
      grid.paint();
    }
  });
  return queue;
}

async function send(name, body) {
  const done = await ask(name, body);
  if (done.cards && done.action === knownRevision + 1) {
    update(done.cards);
    knownRevision = done.action;
  }
  setState(done.state);
  if (knownRevision !== done.action) await refreshCards();
  return done;
}

function update(fresh) {
  const byImage = new Map(fresh.map((card) => [card.id, card]));
  for (const card of [...grid.cards, ...screens.screen.anchors]) {
    const { label, origin, blind, checked } = byImage.get(card.id) ?? card;
    Object.assign(card, { label, origin, blind, checked });
  }
}

async function refreshCards() {
  const revision = state.revision;
  update(await ask("cards", { images: grid.cards.map(({ id }) => id) }));
  knownRevision = revision;
}

/** `body` is a function, since an action must start from what the one before it left. */
export function act(name, body, complain) {
  const screen = screens.screen;
  return enqueue(async () => {
    const request = body();
    const { action, text } = await send(name, request);
    undoable.push({ action, text, screen, first: request.answers?.[0].image });
    redoable.length = 0;
    say(`${text}.`);
  }, complain);
}

function howGiven(card, inBulk) {
  const { view } = screens.screen;
  const isLed = card.guess !== null || (grid.shownLabel(card) >= 0 && !card.blind);
  // A search ranks by the very words that the model guesses by, so its labels are no test of it.
  if (!isLed) return view === "words" ? "beside a guess" : "blind";
  const isGuess = view === "review" || card.origin === "guess" || (inBulk && view !== "doubtful");
  return isGuess ? "guess" : "beside a guess";
}

async function answer(cards, labelOf, { name, inBulk = false } = {}) {
  if (!cards.length || screens.dealing) return;
  const screen = screens.screen;
  const hows = cards.map((card) => howGiven(card, inBulk));
  const wasOpen = cards.some(grid.isOpen);
  for (const card of cards) card.pending = (card.pending ?? 0) + 1;
  grid.moveOn(cards);
  const isKept = await act("label", () => ({
    name,
    answers: cards.map((card, at) => ({
      image: card.id,
      label: labelOf(card),
      was: card.label,
      how: hows[at],
    })),
  }));
  for (const card of cards) card.pending -= 1;
  grid.paint();
  if (isKept && wasOpen) leaveIfFinished(screen, inBulk ? 0 : LAST_LOOK_MS);
}

function leaveIfFinished(screen, delay) {
  const isFinished = () => screen === screens.screen && !unfinished && !screen.cards.some(grid.isOpen);
  if (!isFinished()) return;
  byId("grid").ariaBusy = true;
  setTimeout(() => {
    byId("grid").ariaBusy = screens.dealing;
    if (!isFinished()) return;
    byId("viewer").close();
    if (screen.view === "random" && !state.sample.open) screens.rest();
    else screens.next();
  }, delay);
}

export const label = (cards, value) => answer(cards, () => value);
export const labelAs = (cards, name) => answer(cards, () => null, { name });

/** The cards whose guesses, or doubted labels, Enter would confirm. */
export function confirmable() {
  const isDoubted = screens.screen.view === "doubtful";
  return grid.cards.filter(
    (card) =>
      grid.isOpen(card) &&
      !card.pending &&
      card.loaded &&
      card.inSight &&
      (isDoubted || state.classById.has(card.guess)),
  );
}

export function confirm() {
  const isDoubted = screens.screen.view === "doubtful";
  return answer(confirmable(), (card) => (isDoubted ? card.label : card.guess), { inBulk: true });
}

function reverse(from, to, word) {
  return enqueue(async () => {
    const entry = from.pop();
    if (!entry) return say(`There is nothing to ${word.toLowerCase()}.`);
    try {
      to.push({ ...entry, action: (await send("undo", { action: entry.action })).action });
    } catch (error) {
      if (!(error instanceof Conflict)) from.push(entry); // as on a full disk: it can be tried again
      throw error;
    }
    say(`${word}ne: ${entry.text}.`);
    if (entry.screen?.cards.length && entry.screen !== screens.screen) {
      screens.show(entry.screen);
      await refreshCards();
    } else if (!grid.cards.length) screens.again();
    grid.moveTo(grid.cards.findIndex((card) => card.id === entry.first));
  });
}

export const undo = () => reverse(undoable, redoable, "Undo");
export const redo = () => reverse(redoable, undoable, "Redo");

function renderHistory() {
  for (const [id, stack, key] of [
    ["undo", undoable, "Backspace"],
    ["redo", redoable, "Shift+Backspace"],
  ]) {
    byId(id).disabled = !stack.length;
    byId(id).title = `${byId(id).ariaLabel}${stack.length ? `: ${stack.at(-1).text}` : ""} (${key})`;
  }
}

// Another tab has acted.
onState(() => {
  knownRevision ??= state.revision;
  if (state.revision !== knownRevision && !unfinished) enqueue(refreshCards);
});

addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
