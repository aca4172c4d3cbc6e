// What surrounds the images: the progress, the tabs, the heading and the bar of actions.

import { confirm, confirmable, label } from "./actions.js";
import { chooseFor } from "./classes.js";
import { renderCounts } from "./counts.js";
import { byId, counted, make, number, redraw } from "./dom.js";
import * as grid from "./grid.js";
import * as screens from "./screen.js";
import { JUNK, NO_LABEL, SKIPPED, nameOf, state } from "./server.js";
import { TABS, VIEWS, advice } from "./views.js";

const BY_FOLDER = 1;
const SHOWN_ANCHORS = 5;
const short = new Intl.NumberFormat("en", { notation: "compact" });

const tabs = TABS.map((view) => {
  const tab = make(
    "button",
    { onclick: () => screens.open(view) },
    VIEWS[view].name,
    VIEWS[view].badge && make("span.badge.number"),
  );
  tab.dataset.view = view;
  return tab;
});
byId("tabs").append(...tabs);

export function moreLike(cards) {
  byId("viewer").close();
  if (cards.length) screens.open("like", { anchors: cards });
}

/** What Enter does just now. */
export function mainAction() {
  const { view, cards, waiting, shownLabel } = screens.screen;
  if (screens.dealing || view === "counts") return null;
  if (!cards.length) return screens.emptiness().go;
  const count = confirmable().length;
  if (count && view === "doubtful")
    return { text: `Keep ${counted(count, "label")}`, run: confirm, confirms: true };
  if (count && view === "review")
    return { text: `Confirm ${number(count)} as ${nameOf(shownLabel)}`, run: confirm, confirms: true };
  if (count) return { text: `Confirm ${counted(count, "guess", "guesses")}`, run: confirm, confirms: true };
  const open = cards.filter(grid.isOpen);
  if (open.some((card) => !card.loaded && card.guess !== null) || cards.some((card) => card.pending))
    return null;
  if (view === "random" && open.length) return null; // each needs an answer
  return !["labelled", "unreadable"].includes(view) || waiting > cards.length
    ? { text: "Next images", run: screens.next }
    : null;
}

export function renderBar() {
  const chosen = grid.selected();
  byId("tools").hidden = !chosen.length;
  byId("selected").textContent = `${number(chosen.length)} selected`;
  byId("clear").hidden = chosen.every((card) => grid.shownLabel(card) === NO_LABEL);
  const action = grid.cards.length ? mainAction() : null;
  byId("go").hidden = !action;
  byId("go").firstChild.textContent = action?.text;
  byId("go").classList.toggle("primary", Boolean(action?.confirms));
  byId("pass").hidden = !action?.confirms;
}

function choices() {
  const { view, label, shownLabel } = screens.screen;
  const of = (key) =>
    state.classes
      .filter((each) => each[key] || each.id === (shownLabel ?? label))
      .map((each) => [each.id, `${each.name} (${number(each[key])})`]);
  if (view === "counts")
    return [
      "Samples",
      label ?? "",
      [
        ["", "All images together"],
        [BY_FOLDER, "Each folder apart"],
      ],
    ];
  if (view === "review" && state.model) return ["Guessed class", shownLabel ?? label, of("waiting")];
  if (view === "labelled")
    return [
      "Class",
      label ?? "",
      [["", "All answers"], ...of("count"), [SKIPPED, "Skipped"], [JUNK, "Junk"]],
    ];
  return [];
}

function renderHeading() {
  const { view, cards, model, rough, anchors } = screens.screen;
  const sought = anchors.slice(0, SHOWN_ANCHORS).map((card) => grid.pictureOf(card, "small"));
  redraw(byId("anchors"), sought, () =>
    sought.map((src) => make("img", { src, alt: "Looking for more like this" })),
  );
  byId("about").textContent = VIEWS[view].about;
  byId("size-control").hidden = view === "counts";
  const [name, value, options] = choices();
  const select = byId("choice");
  select.hidden = !options?.length;
  // Redrawing would disturb a list that is open.
  if (options && !(select.matches(":focus") && select.value === String(value))) {
    redraw(select, options, () => options.map(([value, text]) => make("option", { value }, text)));
    Object.assign(select, { ariaLabel: name, value });
  }
  const hasGuesses = VIEWS[view].needs && !["like", "words"].includes(view);
  const news =
    rough && cards.every(({ id }) => id < state.read)
      ? "Sort better"
      : hasGuesses && state.model && model !== state.model.revision && "Use fresh guesses";
  Object.assign(byId("refresh"), { hidden: !news || !cards.length || screens.dealing, textContent: news });
}

function renderProgress() {
  const { total, read, open, unreadable, title } = state;
  const done = total - open - unreadable;
  document.title = `${title} · handful`;
  byId("title").textContent = title;
  const reading =
    read < total && !state.problems.length ? ` · ${state.reading ?? `${number(read)} read`}` : "";
  byId("progress-text").textContent = `${number(done)} of ${number(total)} answered${reading}`;
  byId("progress-done").style.setProperty("--value", done / (total - unreadable));
  byId("progress-read").style.setProperty("--value", read < total ? read / total : 0);
}

export function renderFrame() {
  const { view, label } = screens.screen;
  for (const tab of tabs) {
    tab.ariaCurrent = tab.dataset.view === view;
    const count = VIEWS[tab.dataset.view].badge?.();
    if (count === undefined) continue;
    tab.lastChild.textContent = count < 1000 ? count : short.format(count);
    tab.lastChild.classList.toggle("none", !count);
  }
  const step = advice();
  Object.assign(byId("advice"), { hidden: step.view === view, textContent: `${step.text} →` });
  for (const id of ["search", "search-key", "search-help"]) byId(id).hidden = !state.readsWords;
  renderProgress();
  renderHeading();
  renderBar();
  renderCounts(view === "counts", label === BY_FOLDER);
}

byId("advice").onclick = () => screens.open(advice().view);
byId("search").onsubmit = (event) => {
  event.preventDefault();
  const words = byId("words").value.trim();
  if (!words) return;
  grid.focus();
  screens.open("words", { words });
};
// Listeners, since an `onkeydown` that returns false would cancel the key.
byId("words").addEventListener("keydown", ({ key }) => key === "Escape" && grid.focus());
byId("refresh").onclick = screens.again;
byId("go").onclick = ({ detail }) => detail < 2 && mainAction()?.run(); // a double click confirms one screen
byId("pass").onclick = screens.next;
byId("deselect").onclick = grid.selectNone;
byId("choose").onclick = () => chooseFor(grid.selected());
byId("like").onclick = () => moreLike(grid.selected());
byId("viewer-choose").onclick = () => chooseFor([grid.cards[grid.cursor]]);
byId("viewer-like").onclick = () => moreLike([grid.cards[grid.cursor]]);
for (const [id, value] of Object.entries({ skip: SKIPPED, junk: JUNK, clear: NO_LABEL })) {
  byId(id).onclick = () => label(grid.selected(), value);
}

let isChosenByPointer = false;
byId("choice").onpointerdown = () => (isChosenByPointer = true);
byId("choice").addEventListener("keydown", () => (isChosenByPointer = false));
byId("choice").onchange = ({ target }) => {
  if (isChosenByPointer) grid.focus();
  screens.open(screens.screen.view, { label: target.value === "" ? null : Number(target.value) });
};
