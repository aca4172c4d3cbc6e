// Asks for screenfuls of images, and shows them or says why there are none.

import { byId, counted, make, number, redraw } from "./dom.js";
import * as grid from "./grid.js";
import { Gone, NO_LABEL, ask, onState, refreshState, state } from "./server.js";
import { VIEWS, advice } from "./views.js";

const SIDES = [68, 94, 132, 190, 280];
const LARGEST_FILLING_SIDE = 170;
const MOST_CARDS = 400;
const GAP = 8;
const CAPTION = 27; // with the gap below it
const LOOK_ALIKE_SCREENS = 2; // nothing is confirmed there, so it may scroll

/** What is shown. Undo goes back to one of these. */
export let screen = { view: "alike", label: null, anchors: [], passed: [], cards: [] };
export let dealing = true;
export const events = { changed() {} };
let latest = 0;

export function open(view, { label = null, anchors = [], words } = {}) {
  return deal({ view, label, anchors, words, passed: [] });
}

/** The next screen of this view. Cards that were left as they are do not come back until it is opened again. */
export function next() {
  const { view, label, anchors, words, passed, cards } = screen;
  const left = cards.filter((card) => view === "labelled" || card.label === NO_LABEL || grid.isOpen(card));
  const matches = cards.filter(
    (card) => view === "like" && card.label >= 0 && card.label === anchors[0].label,
  );
  return deal({
    view,
    label,
    words,
    anchors: [...anchors, ...matches],
    passed: [...passed, ...left.map(({ id }) => id)],
  });
}

export const again = () => deal(screen);

/** A moment's rest after the random sample, which would otherwise go on without end. */
export const rest = () => show({ ...screen, cards: [], rested: true });

export function show(shown) {
  latest += 1;
  [screen, dealing] = [shown, false];
  layOut();
  grid.show(screen.cards, screen.view);
  render();
}

async function deal({ view, label, anchors, words, passed }) {
  const seen = { read: state.read, seenModel: state.model?.scored };
  const asked = { view, label, anchors, words, passed, cards: [], ...seen };
  if (view === "counts") return show(asked);
  const turn = (latest += 1);
  if (view !== screen.view) grid.show([], view);
  [screen, dealing] = [
    {
      ...asked,
      cards: grid.cards,
      shownLabel: label ?? (view === screen.view && view === "review" ? screen.shownLabel : null),
    },
    true,
  ];
  render();
  const { columns, rows } = room(SIDES[byId("size").value]);
  const count = Math.min(
    VIEWS[view].most ?? MOST_CARDS,
    columns * rows * (view === "alike" ? LOOK_ALIKE_SCREENS : 1),
  );
  try {
    const request = { view, label, words, passed, count, anchors: anchors.map(({ id }) => id) };
    const { label: shownLabel, ...dealt } = await ask("screen", request);
    if (turn === latest) show({ ...asked, ...dealt, shownLabel, label: label === shownLabel ? label : null });
    if (!dealt.cards.length) await refreshState();
  } catch (error) {
    if (turn === latest) show({ ...asked, failure: error });
  }
}

function room(side) {
  const [width, height] = [byId("stage").clientWidth - 42, byId("stage").clientHeight - 4];
  const rowsAt = (columns) => Math.floor(height / ((width + GAP) / columns - GAP + CAPTION));
  // The cards shrink a little if another row then fits.
  const fewest = Math.max(1, Math.floor((width + GAP) / (side + GAP)));
  const columns = fewest > 5 && rowsAt(fewest + 1) > rowsAt(fewest) ? fewest + 1 : fewest;
  return { columns, rows: Math.max(1, rowsAt(columns)), rowsAt };
}

/** Few images are made as large as still fits. */
export function layOut() {
  let { columns, rowsAt } = room(SIDES[byId("size").value]);
  const fewest = room(LARGEST_FILLING_SIDE).columns;
  while (columns > fewest && (columns - 1) * rowsAt(columns - 1) >= screen.cards.length) columns -= 1;
  byId("grid").style.setProperty("--columns", columns);
}

/** What an empty screen says, and what Enter does there. */
export function emptiness() {
  const { needs, empty } = VIEWS[screen.view];
  const { view, text } = advice();
  const onward = view === screen.view ? null : { text, run: () => open(view) };
  const isReading = state.read < state.total && !state.problems.length;
  if (screen.failure) {
    return {
      title: "These images could not be fetched",
      text: screen.failure.message,
      go: { text: "Try again", run: again },
    };
  }
  if (screen.rested) {
    const text = `It holds ${counted(state.sample.size, "image")}. More would narrow the intervals of the error and of the counts.`;
    const more = { text: "Draw more", run: again };
    return { title: "The random sample is done", text, go: onward ?? more, other: onward && more };
  }
  if (needs && state.problems.length && !state.model) {
    return {
      title: "The model is not at work",
      text: "The notice at the side says why. You can still label in Look-alikes and the random sample.",
    };
  }
  if (needs === "model" && !state.model) {
    if (state.learning && state.classes.filter((each) => each.count || state.readsWords).length > 1)
      return { title: "The model is learning…", waits: true };
    return {
      title: "There is no model yet",
      text: `${state.readsWords ? "Add" : "Label a few images of"} two classes, and it starts to guess.`,
      go: onward,
    };
  }
  if (screen.passed.length) {
    const { view, label, anchors, words } = screen;
    return {
      title: "That was the last screen",
      go: onward,
      other: { text: "Start over", run: () => open(view, { label, anchors, words }) },
    };
  }
  if (needs && isReading && state.open) {
    return {
      title: "Still reading your images…",
      text: `${number(state.read)} of ${number(state.total)} so far.`,
      waits: true,
    };
  }
  return { title: empty[0], text: empty[1], go: onward };
}

function render() {
  const isEmpty = !screen.cards.length && screen.view !== "counts";
  byId("grid").ariaBusy = dealing;
  byId("empty").hidden = !isEmpty;
  if (isEmpty) {
    const { title, text, waits, go, other } = dealing ? { waits: true } : emptiness();
    const button = (tag, action) => action && make(tag, { onclick: action.run }, action.text);
    redraw(byId("empty"), [screen.view, title, text, waits, go, other], () => [
      waits && make("div.spinner", { role: "progressbar", ariaLabel: "Loading" }),
      title && make("h2", {}, title),
      text && make("p", {}, text),
      make("div.row", {}, button("button", other), button("button.primary", go)),
    ]);
  }
  events.changed();
}

// An empty screen has nothing under the pointer, so it may fill by itself.
onState((before) => {
  if (!before) return;
  const hasNews =
    (screen.model ?? null) !== (state.model?.revision ?? null) ||
    screen.read < state.read ||
    screen.seenModel !== state.model?.scored;
  const mayFill = VIEWS[screen.view].needs && !screen.cards.length && !screen.failure && !dealing;
  if ((mayFill && hasNews) || (screen.failure instanceof Gone && !dealing)) again();
  else render();
});
