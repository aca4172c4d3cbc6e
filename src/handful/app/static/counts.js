// Each class's count and share, with its interval, for all images or for each folder.

import { byId, counted, hueOf, interval, make, nameText, number, percent } from "./dom.js";
import { ask, state } from "./server.js";

const OPEN_FOLDERS = 3;
const panel = byId("counts");
const closedOrOpened = new Map();
let shownFor = null;
let fetching = false;

function table(rows) {
  const most = Math.max(...rows.map((row) => row.high), 0.01);
  const titles = ["Class", "Count", "Share", "95% interval", ""];
  const line = ({ class_name: name, count, share, low, high }) => {
    const known = state.classes.find((each) => each.name === name);
    return make(
      "tr",
      {},
      make(
        "th",
        { scope: "row" },
        make(
          known ? "div.row" : "div.row.quiet",
          {},
          known && make("span.dot", hueOf(known.id)),
          nameText(name),
        ),
      ),
      make("td", {}, make("b", {}, number(count))),
      make("td", {}, percent(share)),
      make("td.quiet", {}, `${percent(low)} to ${percent(high)}`),
      make("td", {}, interval(share, low, high, most)),
    );
  };
  const head = make("tr", {}, ...titles.map((title) => make("th", { scope: "col" }, title)));
  return make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows.map(line)));
}

/** Its table is made only when it is opened: there may be thousands of folders. */
function folder([name, rows], place) {
  const total = rows.reduce((sum, row) => sum + row.count, 0);
  const box = make(
    "details.sample",
    {},
    make("summary", {}, make("bdi", {}, name), make("span.quiet", {}, ` · ${counted(total, "image")}`)),
  );
  const fill = () => box.open && box.children.length < 2 && box.append(table(rows));
  box.open = closedOrOpened.get(name) ?? place < OPEN_FOLDERS;
  box.ontoggle = () => {
    closedOrOpened.set(name, box.open);
    fill();
  };
  fill();
  return box;
}

function remarks({ images, remarks }) {
  const readable = state.total - state.unreadable;
  const partly = `So far, these are the counts of ${number(images)} of the ${number(readable)} images. The others are on their way.`;
  return [images < readable && make("p.notice", {}, partly), make("p.quiet", {}, remarks.join(" "))].filter(
    Boolean,
  );
}

/** While a large pool is being read, it is counted again each time the part with guesses has grown by a tenth. */
const stageOf = (scored) =>
  scored < state.total - state.unreadable ? Math.floor(10 * Math.log1p(scored)) : "all";

export async function renderCounts(isShown, byFolder) {
  panel.hidden = !isShown;
  const wanted = JSON.stringify([
    isShown,
    byFolder,
    state.model?.revision,
    stageOf(state.model?.scored ?? 0),
  ]);
  if (fetching || wanted === shownFor) return;
  shownFor = wanted;
  if (!isShown) return panel.replaceChildren();
  if (!panel.children.length) panel.append(make("p.quiet", {}, make("span.spinner"), " Counting…"));
  fetching = true;
  try {
    const counts = await ask("counts", { by_folder: byFolder });
    if (!counts)
      return panel.replaceChildren(
        make("p.notice", {}, "Counts need a model. Label a few images of two classes, and they appear here."),
      );
    const samples = byFolder
      ? [...Map.groupBy(counts.rows, (row) => row.sample)].map(folder)
      : [make("div.sample", {}, table(counts.rows))];
    panel.replaceChildren(...remarks(counts), ...samples);
  } catch (error) {
    panel.replaceChildren(make("p.notice.problem", {}, error.message));
  } finally {
    fetching = false;
  }
}
