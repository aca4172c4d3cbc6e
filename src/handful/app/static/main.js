// Starts the page, and keeps it in step with handful.

import { loadHistory, redo, undo } from "./actions.js";
import { byId } from "./dom.js";
import { renderBar, renderFrame } from "./frame.js";
import * as grid from "./grid.js";
import * as screens from "./screen.js";
import { Gone, onState, refreshState, say, state } from "./server.js";
import { openViewer, renderViewer } from "./viewer.js";
import { advice } from "./views.js";
import "./keys.js";
import "./notices.js";
import "./save.js";
import "./trust.js";

const BUSY_POLL_MS = 150;
const IDLE_POLL_MS = 1000;
let timer = null;

async function poll() {
  try {
    await refreshState();
  } catch (error) {
    if (!(error instanceof Gone)) say(error.message, true);
    timer = setTimeout(poll, IDLE_POLL_MS);
  }
}

onState((before) => {
  clearTimeout(timer);
  const isWaiting = state.learning || Object.values(state.saved).some((each) => each.state === "waiting");
  timer = setTimeout(poll, isWaiting ? BUSY_POLL_MS : IDLE_POLL_MS);
  if (before) return grid.paint();
  loadHistory();
  screens.open(state.model || state.classes.length > 1 ? advice().view : "alike");
  say("Every label is kept as you give it. Press ? for help.");
});

screens.events.changed = renderFrame;
grid.events.open = openViewer;
grid.events.changed = () => {
  renderBar();
  renderViewer();
};

byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("open-help").onclick = () => byId("help").showModal();
byId("size").value = localStorage.getItem("size") ?? 1;
byId("size").onchange = ({ target }) => {
  localStorage.setItem("size", target.value);
  screens.again();
};
addEventListener("resize", screens.layOut);

for (const dialog of document.querySelectorAll("dialog:not(#gone)")) {
  dialog.onclick = ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    const isOutside = target === dialog && (x < left || x > right || y < top || y > bottom);
    if (isOutside || target.closest("[data-close]")) dialog.close();
  };
}

// A click leaves the focus with the images, so that Enter does not press that button again.
addEventListener("mousedown", (event) => {
  if (!event.target.closest("button") || event.target.closest("dialog:not(#viewer)")) return;
  event.preventDefault();
  if (!byId("viewer").open) grid.focus();
});
for (const id of ["tabs", "bar", "empty", "advice"]) byId(id).addEventListener("click", grid.focus, true);

grid.focus();
poll();
