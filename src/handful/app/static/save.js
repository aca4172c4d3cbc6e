// The dialog that saves the table, the counts and the model.

import { byId, make, redraw } from "./dom.js";
import { ask, onState, refreshState, state } from "./server.js";

const PRODUCTS = {
  counts: ["Counts", "A table and a chart, for all images and for each folder."],
  table: ["Table of all images", "Your labels in one column, and the model's guesses in another."],
  model: [
    "Model and its report",
    "Trained in full on your labels, to use on new images. This can take a few minutes.",
  ],
};

const save = (products) => ask("save", { products }).then(refreshState);

function outcomeOf(product) {
  const { state: stage, files, notes, revision } = state.saved[product] ?? {};
  if (!stage) return [];
  if (stage === "waiting")
    return [make("p.quiet.row", {}, make("span.spinner"), `${state.saving ?? "Saving"}…`)];
  const link = (path, place) => make("a", { href: `saved/${product}/${place}`, target: "_blank" }, path);
  return [
    ...files.map((path, place) => make("p", {}, "Saved ", link(path, place))),
    ...notes.map((text) => make(stage === "failed" ? "p.bad" : "p.quiet", {}, text)),
    stage === "saved" &&
      revision !== state.revision &&
      make("p.bad", {}, "The labels have changed since. Save again to include that."),
  ];
}

function row([product, [title, about]]) {
  return make(
    "li",
    {},
    make("div", {}, make("h3", {}, title), make("p.quiet", {}, about)),
    make("button", { ariaLabel: `Save: ${title}`, onclick: () => save([product]) }, "Save"),
    make("div.outcome", {}, ...outcomeOf(product)),
  );
}

byId("open-save").onclick = () => byId("save").showModal();
byId("save-all").onclick = () => save(Object.keys(PRODUCTS));

onState(() => {
  byId("labels-file").textContent = state.labelsFile;
  redraw(byId("products"), [state.saved, state.saving, state.revision], () =>
    Object.entries(PRODUCTS).map(row),
  );
});
