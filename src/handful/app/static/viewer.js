// One image, large and in its true proportions, with the heat map of where the model looks.

import { byId, make, redraw, sureness } from "./dom.js";
import * as grid from "./grid.js";
import { state } from "./server.js";

const LINGER_MS = 300; // a heat map is costly, so none is made for an image that is only leafed past
const dialog = byId("viewer");
let openings = 0;

export function openViewer() {
  if (!grid.cards.length || dialog.open) return;
  openings += 1;
  dialog.showModal();
  dialog.focus();
  renderViewer();
}

function figure(source, description, waiting, caption, delay = 0) {
  const status = make("p", {}, make("span.spinner"), ` ${waiting}`);
  const image = make("img", { alt: description, onload: () => status.remove() });
  image.onerror = () => {
    image.remove();
    status.replaceChildren("This cannot be shown.");
  };
  setTimeout(() => image.isConnected && dialog.open && (image.src = source), delay);
  return make("figure", {}, status, image, caption && make("figcaption", {}, caption));
}

export function renderViewer() {
  const card = grid.cards[grid.cursor];
  if (!dialog.open) return;
  if (!card) return dialog.close();
  byId("viewer-name").textContent = byId("viewer-name").title = card.name;
  byId("heat-control").hidden = !state.model;
  const withHeat = Boolean(state.model) && byId("heat").checked;
  redraw(byId("viewer-pictures"), [card.id, withHeat, state.look, openings], () => [
    figure(grid.pictureOf(card, "large"), card.name, "Opening…"),
    withHeat &&
      figure(
        `${grid.pictureOf(card, "heat")}&model=${state.model.revision}`,
        "Heat map",
        "Finding where the model looks…",
        "Where the model looks",
        LINGER_MS,
      ),
  ]);
  const chips = grid.chipsOf(card);
  const isGuess = chips.at(-1)?.classList.contains("guess");
  const remark = isGuess ? `${sureness(card.confidence)} sure` : !chips.length && "No label yet";
  byId("viewer-label").replaceChildren(...chips, make("span.quiet.cut", {}, remark));
}

byId("heat").onchange = renderViewer;
byId("viewer-back").onclick = () => grid.move(-1, 0);
byId("viewer-on").onclick = () => grid.move(1, 0);
