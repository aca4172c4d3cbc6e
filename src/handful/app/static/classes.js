// The list of classes at the side, and the dialog that renames, merges or removes one.

import { act, label, labelAs } from "./actions.js";
import { breakable, byId, counted, hueOf, icon, make, number, redraw } from "./dom.js";
import { find } from "./finder.js";
import * as grid from "./grid.js";
import { open } from "./screen.js";
import { JUNK, SKIPPED, onState, state } from "./server.js";

export const DIGITS = [..."1234567890"];
let edited = null;

export function chooseFor(cards, text = "") {
  if (!cards.length) return addClass(text);
  const choose = ({ id, name }) => (id === undefined ? labelAs(cards, name) : label(cards, id));
  find({
    title: `Label ${cards.length > 1 ? counted(cards.length, "image") : "this image"} as`,
    text,
    choose,
  });
}

function addClass(text = "") {
  find({ title: "Add a class", text, addsFirst: true, choose: ({ name }) => act("add", () => ({ name })) });
}

/** A click labels the selection or, without one, shows the class's images. */
function pick(id) {
  if (grid.selected().length) label(grid.selected(), id);
  else open("labelled", { label: id });
}

function row({ key, name, count, onclick }, dot, edit) {
  const parts = [
    make("kbd", {}, key),
    dot,
    make("span.name", { dir: "auto", title: name }, ...breakable(name)),
    make("span.number", {}, number(count)),
  ];
  return make("li.class", {}, make("button.pick", { onclick }, ...parts), edit);
}

function classRow(each, place) {
  const editing = {
    ariaLabel: `Edit ${each.name}`,
    title: "Rename, merge or remove",
    onclick: () => edit(each),
  };
  const dot = make("span.dot", hueOf(each.id));
  return row(
    { ...each, key: DIGITS[place], onclick: () => pick(each.id) },
    dot,
    make("button.edit", editing, icon("edit")),
  );
}

function edit(each) {
  edited = each;
  byId("editor-name").value = each.name;
  byId("editor-error").textContent = "";
  byId("editor-note").textContent =
    `Removing it takes the label off ${counted(each.count, "image")}. Each of these can be undone.`;
  byId("merge").disabled = state.classes.length < 2;
  byId("editor").showModal();
  byId("editor-name").select();
}

async function change(name, details) {
  const complain = (message) => (byId("editor-error").textContent = message);
  if (await act(name, () => ({ label: edited.id, ...details }), complain)) byId("editor").close();
}

byId("new-class").onclick = () => (grid.selected().length ? chooseFor(grid.selected()) : addClass());
byId("remove").onclick = () => change("remove");
byId("merge").onclick = () =>
  find({
    title: `Merge “${edited.name}” into`,
    without: edited.id,
    mayAdd: false,
    choose: ({ id }) => change("merge", { into: id }),
  });
byId("rename").onsubmit = (event) => {
  event.preventDefault();
  change("rename", { name: byId("editor-name").value });
};

onState(() => {
  byId("no-classes").hidden = state.classes.length > 0;
  const shown = state.classes.map(({ id, name, count }) => ({ id, name, count }));
  redraw(byId("classes"), shown, () => shown.map(classRow));
  redraw(byId("marks"), [state.skipped, state.junk, state.unreadable], () => [
    row({ key: ".", name: "Skipped", count: state.skipped, onclick: () => pick(SKIPPED) }),
    row({ key: "-", name: "Junk", count: state.junk, onclick: () => pick(JUNK) }),
    state.unreadable > 0 &&
      row({ name: "Unreadable", count: state.unreadable, onclick: () => open("unreadable") }),
  ]);
});
