// The cards on the screen, the selection and the cursor. No card ever moves or leaves while it is shown.

import { byId, hueOf, icon, make, shortened, sureness } from "./dom.js";
import { NO_LABEL, nameOf, state } from "./server.js";

const element = byId("grid");
const selection = new Set(); // of places among the cards
const elements = new Map();
let view = null;
let anchor = 0; // where a range starts
let sweep = null;
let isPointing = false; // the pointer put the cursor where it is, and the keys did not

export let cards = [];
export let cursor = 0;
export const events = { changed() {}, open() {} };

// Only a guess that has really been in sight can be confirmed.
const sight = new IntersectionObserver(
  (entries) => {
    for (const { target, intersectionRatio } of entries) target.card.inSight ||= intersectionRatio >= 0.5;
    events.changed();
  },
  { threshold: 0.5 },
);

/** An image of the random sample is asked for afresh if its label came with a guess in sight. */
export const shownLabel = (card) => (card.drawn && !card.blind ? NO_LABEL : card.label);

export function isOpen(card) {
  if (card.failed || card.unreadable || view === "labelled") return false;
  return view === "doubtful" ? card.label >= 0 && !card.checked : shownLabel(card) === NO_LABEL;
}

export const selected = () => [...selection].sort((a, b) => a - b).map((place) => cards[place]);
export const targets = () => (selection.size ? selected() : cards.slice(cursor, cursor + 1));
export const pictureOf = (card, kind) => `images/${card.id}/${kind}?look=${state.look}`;
export const focus = () => element.focus({ preventScroll: true });

export function show(dealt, ofView) {
  [cards, view, anchor, sweep, isPointing] = [dealt, ofView, 0, null, false];
  cursor = Math.max(0, cards.findIndex(isOpen));
  selection.clear();
  elements.clear();
  sight.disconnect();
  element.replaceChildren(...cards.map(build));
  element.scrollTop = 0;
  paint();
}

function build(card, place) {
  const image = make("img", { alt: "", draggable: false });
  image.onload = () => {
    card.loaded = true;
    events.changed();
  };
  image.onerror = () => {
    card.failed = true;
    image.replaceWith(
      make("p.cause", { title: card.unreadable ?? "" }, card.unreadable ?? "Cannot be shown"),
    );
    paint();
  };
  const flag =
    view === "worth" && card.drawn
      ? "random"
      : card.status === "unfamiliar" && view !== "unfamiliar" && "unfamiliar";
  const box = make(
    "div.card",
    { id: `image-${card.id}`, role: "option", card, place, image },
    make("div.picture", {}, image, flag && make("span.flag", {}, flag)),
    make("span.zoom", { title: "Open large (Shift+Space)" }, icon("zoom")),
    make("div.caption"),
  );
  box.dataset.name = card.name;
  elements.set(card, box);
  sight.observe(box);
  return box;
}

export function chipsOf(card) {
  const label = shownLabel(card);
  const chip = (kind, of, text, title = text) =>
    shortened(`span.chip.${kind}`, { ...hueOf(of), title }, text);
  const chips = label === NO_LABEL ? [] : [chip(label >= 0 ? "given" : "mark", label, nameOf(label) ?? "…")];
  const guess = isOpen(card) && nameOf(card.guess);
  if (guess)
    chips.push(chip("guess", card.guess, `${guess}?`, `Guess: ${guess}, ${sureness(card.confidence)}`));
  return chips;
}

export function paint() {
  for (const [card, box] of elements) {
    const source = pictureOf(card, "small");
    if (box.image.getAttribute("src") !== source) box.image.src = source;
    box.classList.toggle("done", view !== "labelled" && !isOpen(card));
    box.classList.toggle("failed", Boolean(card.failed));
    box.classList.toggle("pending", Boolean(card.pending));
    box.classList.toggle("cursor", box.place === cursor);
    box.ariaSelected = selection.has(box.place);
    const chips = chipsOf(card);
    const description = [card.name, ...chips.map((chip) => chip.title)].join(", ");
    if (box.ariaLabel === description) continue;
    box.ariaLabel = description;
    box.lastChild.replaceChildren(
      ...(chips.length ? chips : [shortened("span.file", {}, card.name.split("/").pop())]),
    );
  }
  element.setAttribute("aria-activedescendant", elements.get(cards[cursor])?.id ?? "");
  events.changed();
}

export function moveTo(place, extend = false) {
  if (!cards[place]) return;
  if (extend && !selection.size) anchor = cursor;
  if (extend) for (const each of between(anchor, cursor)) selection.delete(each);
  if (extend) for (const each of between(anchor, place)) selection.add(each);
  else anchor = place;
  [cursor, isPointing] = [place, false];
  elements.get(cards[place]).scrollIntoView({ block: "nearest" });
  paint();
}

export function move(across, down, extend) {
  const columns = Number(element.style.getPropertyValue("--columns"));
  moveTo(cursor + across + down * columns, extend);
}

/** Lets go of the selection. Unless the pointer holds it, the cursor goes to the next image without an answer. */
export function moveOn(answered) {
  const stays = isPointing && answered.includes(cards[cursor]) && !byId("viewer").open;
  selection.clear();
  const start = cards.indexOf(answered.at(-1)) + 1;
  const next = [...cards.slice(start), ...cards].find((card) => isOpen(card) && !card.pending);
  if (next && !stays) moveTo(cards.indexOf(next));
  else paint();
}

export function toggle(place = cursor) {
  if (cards[place] && !selection.delete(place)) selection.add(place);
  anchor = place;
  paint();
}

export function selectAll() {
  const open = cards.filter(isOpen);
  for (const card of open.length ? open : cards) selection.add(cards.indexOf(card));
  paint();
}

export function selectNone() {
  selection.clear();
  paint();
}

const between = (a, b) => Array.from({ length: Math.abs(a - b) + 1 }, (_, step) => Math.min(a, b) + step);
const placeAt = (event) => document.elementFromPoint(event.clientX, event.clientY)?.closest(".card")?.place;

element.addEventListener("pointerdown", (event) => {
  const place = placeAt(event);
  sweep = place === undefined || event.button ? null : { start: place, before: [...selection], swept: false };
});

element.addEventListener("pointermove", (event) => {
  const place = placeAt(event);
  // Browsers also report a move when the cards change under a pointer that is at rest.
  if (place === undefined || !(event.movementX || event.movementY || event.buttons)) return;
  isPointing = true;
  if (place === cursor) return;
  cursor = place;
  if (sweep && event.buttons && (sweep.swept ||= place !== sweep.start)) {
    selection.clear();
    for (const each of [...sweep.before, ...between(sweep.start, place)]) selection.add(each);
    anchor = sweep.start;
  }
  paint();
});

element.addEventListener("pointerleave", () => (isPointing &&= byId("finder").open));

element.addEventListener("click", (event) => {
  const place = event.target.closest(".card")?.place;
  if (place === undefined || sweep?.swept) return;
  cursor = place;
  if (event.target.closest(".zoom")) return events.open();
  if (!event.shiftKey || !selection.size) return toggle(place);
  for (const each of between(anchor, place)) selection.add(each);
  paint();
});

element.addEventListener("dblclick", (event) => event.target.closest(".card") && events.open());
