// The keyboard. Letters always spell a class, so every command is a digit, a sign or a special key.

import { label, redo, undo } from "./actions.js";
import { DIGITS, chooseFor } from "./classes.js";
import { byId } from "./dom.js";
import { mainAction, moreLike } from "./frame.js";
import * as grid from "./grid.js";
import * as screens from "./screen.js";
import { JUNK, NO_LABEL, SKIPPED, say, state } from "./server.js";
import { openViewer } from "./viewer.js";
import { TABS } from "./views.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MARKS = { ".": SKIPPED, "-": JUNK, Delete: NO_LABEL };

function turnView(step) {
  screens.open(TABS.at((TABS.indexOf(screens.screen.view) + step) % TABS.length));
}

function labelByDigit(cards, digit) {
  const chosen = state.classes[DIGITS.indexOf(digit)];
  if (chosen) label(cards, chosen.id);
  else say(`No class has the number ${digit} yet. Type a name to add one.`, true);
}

function commandFor({ key, shiftKey, ctrlKey, metaKey, altKey, target }) {
  const isLarge = byId("viewer").open;
  const cards = isLarge ? [grid.cards[grid.cursor]] : grid.targets();
  // Ctrl with Alt is AltGr, which many keyboards need for a sign or a letter.
  if (metaKey || (ctrlKey && !altKey))
    return { z: shiftKey ? redo : undo, y: redo, a: grid.selectAll }[key.toLowerCase()];
  if (key === "Backspace") return shiftKey ? redo : undo;
  if (key === "Enter" || key === " ") {
    if (target.matches("button, a, summary, [type=checkbox]")) return null;
    if (isLarge) return () => byId("viewer").close();
    if (key === " ") return grid.cards.length && (shiftKey ? openViewer : () => grid.toggle());
    if (grid.selected().length) return () => chooseFor(cards);
    return shiftKey ? grid.cards.length && screens.next : mainAction()?.run;
  }
  if (key in ARROWS) {
    if (altKey || target.matches("[type=range]") || !grid.cards.length) return null;
    return () => {
      if (!isLarge) grid.focus();
      grid.move(...ARROWS[key], shiftKey && !isLarge);
    };
  }
  if (key in MARKS) return () => label(cards, MARKS[key]);
  if (DIGITS.includes(key)) return () => labelByDigit(cards, key);
  if (/^\p{L}$/u.test(key)) return () => chooseFor(cards, key);
  return {
    "/": () => chooseFor(cards),
    "+": () => moreLike(cards),
    "=": () => moreLike(cards),
    "*": () => (isLarge ? byId("heat").click() : openViewer()),
    "[": () => turnView(-1),
    "]": () => turnView(1),
    "#": state.readsWords && (() => byId("words").select()),
    "?": () => byId("help").showModal(),
    Escape: isLarge ? null : grid.selectNone,
  }[key];
}

addEventListener("keydown", (event) => {
  const isElsewhere = document.querySelector("dialog[open]:not(#viewer)") || event.defaultPrevented;
  const isChoosing =
    event.target === byId("words") || (event.target.matches("select") && !DIGITS.includes(event.key));
  const command = state && !isElsewhere && !isChoosing && commandFor(event);
  if (!command) return;
  event.preventDefault();
  // A key that is held down must not label, confirm or undo again and again.
  if (!event.repeat || event.key in ARROWS) command();
});
