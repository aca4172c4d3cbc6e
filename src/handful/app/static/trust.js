// The model's error with its interval, and whether more labels would help.

import { byId, counted, interval, make, percent, redraw } from "./dom.js";
import { open } from "./screen.js";
import { onState, state } from "./server.js";
import { advice } from "./views.js";

const OUTLOOKS = {
  falling: "More labels would probably help.",
  level: "More labels would help little.",
  low: "Few mistakes are left. More labels would mainly make this surer.",
};
const UNCLEAR = "Too early to tell whether more labels would help.";

function parts({ model, learning, sample, readsWords }) {
  if (!model)
    return [
      make(
        "p",
        {},
        learning && state.classes.length > 1
          ? "The first model is on its way."
          : `Not known yet. The model starts once two classes have ${readsWords ? "names" : "labels"}.`,
      ),
    ];
  if (!model.error) {
    const remedy = sample.open
      ? `Answer the ${counted(sample.open, "image")} of the random sample.`
      : "It takes more images drawn at random.";
    return [make("p", {}, `${model.byNames ? "It goes by the class names alone. " : ""}Not tested yet. ${remedy}`)];
  }
  const { estimate, low, high } = model.error;
  const meaning =
    "The share of new images that it gets wrong, with every class counting equally, and a 95% interval.";
  return [
    make(
      "p.figures",
      { title: meaning },
      make("span.figure", {}, percent(estimate, 0)),
      `likely ${percent(low, 0)} to ${percent(high, 0)}`,
    ),
    interval(estimate, low, high),
    make(
      "p",
      {},
      `Tested on ${counted(model.tested, "image")}. `,
      model.beatsGuessing ? (OUTLOOKS[model.outlook] ?? UNCLEAR) : "It may be no better than guessing.",
    ),
    model.skipped > 0 && make("p", {}, `The interval allows for ${counted(model.skipped, "skipped image")}.`),
    model.brought > 0 &&
      make("p", {}, "Labels that you brought are part of the test. If they are clear cases, it flatters."),
    model.mostlyGuesses && make("p", {}, "Confirmed guesses are no test, so this may overstate it."),
    model.advice && make("p", {}, model.advice),
  ];
}

byId("test-more").onclick = () => open("random");

onState(() => {
  const { model, learning, sample } = state;
  byId("learning").hidden = !learning;
  byId("test-more").hidden = !model || advice().view === "random" || sample.size === state.total;
  redraw(byId("error"), [model, learning, sample, state.readsWords], () => parts(state));
});
