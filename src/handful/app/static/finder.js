// Finds a class by a few letters of its name, or offers to add one.

import { byId, hueOf, make, number } from "./dom.js";
import { state } from "./server.js";

const MOST_SHOWN = 100;
const [INSIDE, SLIP] = [3, 4]; // the last ranks
const [dialog, input, list] = ["finder", "finder-text", "finder-list"].map(byId);
let options = [];
let current = 0;
let task = null;
let isInDoubt = false;

const plain = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();
const exact = (text) => text.normalize().toLowerCase().replace(/\s+/g, " ").trim();

/** `choose` gets a class, or `{ name }` alone for a new one. */
export function find({ title, text = "", without = null, mayAdd = true, addsFirst = false, choose }) {
  task = { without, mayAdd, addsFirst, choose };
  byId("finder-title").textContent = title;
  input.value = text;
  dialog.showModal();
  search();
}

/** Whether one letter added, dropped, changed or swapped would make `typed` the start of `name`. */
function isSlip(typed, name) {
  const at = [...typed].findIndex((letter, place) => letter !== [...name][place]);
  if (typed.length < 4 || at < 0 || /\d/.test(typed[at])) return false;
  const [rest, wanted] = [typed.slice(at), name.slice(at)];
  const mended = [
    rest.slice(1),
    wanted[0] + rest,
    wanted[0] + rest.slice(1),
    rest[1] + rest[0] + rest.slice(2),
  ];
  return mended.some((each) => each && wanted.startsWith(each));
}

/** Whether `text` may be a class of its own: "crab" beside "crab larva", "male" beside "female", "type B". */
function mayDiffer({ name, rank }, text) {
  const [whole, typed] = [plain(name), plain(text)];
  if (rank === SLIP) return / \S{1,3}$/.test(typed);
  return rank === INSIDE || (whole !== typed && ` ${whole} `.includes(` ${typed} `));
}

/** Lower is better, and null is no match. */
function rankOf(name, text) {
  const [whole, typed] = [plain(name), plain(text)];
  const words = plain(name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")).split(" ");
  const rank = [
    exact(name) === exact(text),
    whole.startsWith(typed),
    typed.split(" ").every((part) => words.some((word) => word.startsWith(part))),
    whole.includes(typed),
    isSlip(typed, whole),
  ].indexOf(true);
  return rank < 0 ? null : rank;
}

function search() {
  const text = input.value.trim();
  const ranked = state.classes
    .map((each) => ({ ...each, rank: rankOf(each.name, text) }))
    .filter((each) => each.rank !== null && each.id !== task.without)
    .sort((a, b) => a.rank - b.rank);
  options = ranked.slice(0, MOST_SHOWN);
  // A new class comes last, so that a slip of the fingers finds the old one.
  if (task.mayAdd && text && ranked[0]?.rank !== 0)
    options[task.addsFirst ? "unshift" : "push"]({ name: text });
  list.replaceChildren(...options.map(row));
  point(0);
  isInDoubt = task.mayAdd && !task.addsFirst && ranked.length > 0 && mayDiffer(ranked[0], text);
}

function row(option, place) {
  const parts =
    option.id === undefined
      ? [make("span.name.new", {}, `Add the class “${option.name}”`)]
      : [
          make("span.dot", hueOf(option.id)),
          make("span.name", { dir: "auto" }, option.name),
          make("span.number.quiet", {}, number(option.count)),
        ];
  return make("li", { id: `option-${place}`, role: "option", onclick: () => pick(option) }, ...parts);
}

function point(place) {
  isInDoubt = false;
  byId("finder-doubt").textContent = "";
  current = (place + options.length) % options.length;
  for (const [at, item] of [...list.children].entries()) item.ariaSelected = at === current;
  list.children[current]?.scrollIntoView({ block: "nearest" });
  input.setAttribute("aria-activedescendant", list.children[current]?.id ?? "");
}

function enter() {
  if (!isInDoubt) return pick(options[current]);
  isInDoubt = false;
  byId("finder-doubt").textContent = `Enter again for “${options[0].name}”, or ↑ and Enter for a new class.`;
}

function pick(option) {
  dialog.close();
  task.choose(option);
}

input.addEventListener("input", search);
input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) point(current + step);
  else if (event.key === "Enter" && !event.isComposing && options.length) enter();
  else return;
  event.preventDefault();
});
