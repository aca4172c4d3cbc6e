// What has gone wrong, what was decided, and labels that the page could take over.

import { act } from "./actions.js";
import { byId, make, number, redraw } from "./dom.js";
import { again } from "./screen.js";
import { ask, onState, refreshState, state } from "./server.js";

const dismissed = new Set();
const button = (tag, text, onclick) => make(tag, { onclick }, text);
const notice = (tag, title, text, ...buttons) =>
  make(tag, {}, title && make("b", {}, title), make("p", {}, text), make("div.row", {}, ...buttons));

function problem(text) {
  return notice(
    "div.notice.problem",
    "Something failed",
    text,
    button("button", "Try again", () => ask("retry").then(refreshState)),
  );
}

function offer({ id, source, kind, classes, examples }) {
  const names =
    examples.join(", ") + (classes > examples.length ? ` and ${number(classes - examples.length)} more` : "");
  const reply = (accept) => async () =>
    (await act("offer", () => ({ offer: id, accept }))) && accept && again();
  const [title, text] = {
    folders: [
      "Are these folders your classes?",
      `“${source}” holds ${names}. Say no if they are places or days.`,
    ],
    labels: ["Take labels from a table?", `“${source}” has labels for images that have none here.`],
    guesses: [
      "Take these guesses as labels?",
      `“${source}” holds a model's results. Take them only if someone has checked them.`,
    ],
  }[kind];
  return notice(
    "div.notice",
    title,
    text,
    button("button", "Yes, use them", reply(true)),
    button("button", "No", reply(false)),
  );
}

function note(text) {
  const dismiss = () => {
    dismissed.add(text);
    render();
  };
  return notice("div.notice", null, text, button("button.link", "Dismiss", dismiss));
}

function render() {
  const { problems, offers } = state;
  const notes = state.notes.filter((text) => !dismissed.has(text));
  redraw(byId("notices"), [problems, offers, notes], () => [
    ...problems.map(problem),
    ...offers.map(offer),
    ...notes.map(note),
  ]);
}

onState(render);
