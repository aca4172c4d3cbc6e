// The page's views, in the order of their tabs, and which is the best one to go to next.

import { state } from "./server.js";

const ALL_DONE = ["Every image has an answer", "Your counts are ready, and so are the results to save."];

export const VIEWS = {
  alike: {
    name: "Look-alikes",
    about: "Click or drag across images of one kind. Then type a class name, or press its number.",
    empty: ALL_DONE,
  },
  random: {
    name: "Random sample",
    about: "Drawn at random and shown without a guess. Answer every one: only these test the model.",
    empty: ["Every image is in the sample", "There is nothing left to draw."],
    badge: () => state.sample.open,
  },
  worth: {
    name: "Worth labelling",
    about:
      "The model learns most from these. Label them, or put the wrong guesses right and confirm the rest.",
    empty: ALL_DONE,
    needs: "features",
  },
  review: {
    name: "Review",
    about: "Point at each wrong one and press its number, or select several. Then confirm the rest.",
    empty: [
      "No guesses are left to review",
      "The model's guesses for unlabelled images appear here, by class.",
    ],
    badge: () => state.waiting.review,
    needs: "model",
  },
  unsure: {
    name: "Unsure",
    about: "The model wavers on these. Most of its mistakes are among them.",
    empty: ["The model is unsure of none", "It can still be wrong. Review shows all of its guesses."],
    badge: () => state.waiting.unsure,
    needs: "model",
  },
  unfamiliar: {
    name: "Unfamiliar",
    about: "Unlike anything labelled so far. They may be a new class, or junk.",
    empty: ["Nothing looks unfamiliar", "Images that are unlike all the labelled ones would appear here."],
    badge: () => state.waiting.unfamiliar,
    needs: "model",
  },
  doubtful: {
    name: "Doubtful",
    about: "The model can hardly believe these labels. Look again, and change those that were slips.",
    empty: ["No label looks doubtful", "Labels that the model can hardly believe would appear here."],
    badge: () => state.waiting.doubtful,
    most: 12, // so that each is large, with room for its label and the guess
    needs: "model",
  },
  labelled: {
    name: "Labelled",
    about: "Your answers, the latest first. Select any to change them.",
    empty: ["Nothing here yet", "The images that you label appear here, so that you can look them over."],
  },
  counts: {
    name: "Counts",
    about: "How many images each class has: your labels, and an estimate for the rest.",
  },
  like: {
    about: "The closest look-alikes first. Label any that match, and the next screen learns from them.",
    empty: ["No more look-alikes", "Every unlabelled image that has been read so far has been shown."],
    needs: "features",
  },
  words: {
    about: "The images that fit your words best come first. Label any that match.",
    empty: ["No more images", "Every unlabelled image that has been read so far has been shown."],
    needs: "features",
  },
  unreadable: {
    about: "These files could not be read. They are left out of the model and the counts.",
    most: 12,
    empty: ["Every file could be read", ""],
  },
};

export const TABS = Object.keys(VIEWS).filter((view) => VIEWS[view].name);

const ENOUGH_PER_CLASS = 5;
const ENOUGH_DRAWN = 96;
const LABELS_PER_DRAWN = 6;

export function advice() {
  const used = state.classes.filter((each) => each.count);
  const labelled = used.reduce((sum, each) => sum + each.count, 0);
  if (used.length < 2 && state.open && !state.model) return { view: "alike", text: "Name two classes" };
  if (state.sample.open) return { view: "random", text: "Label the random sample" };
  if (!state.open) return { view: "counts", text: "See the counts" };
  if (state.sample.size < Math.min(ENOUGH_DRAWN, labelled / LABELS_PER_DRAWN))
    return { view: "random", text: "Grow the random sample" };
  if (labelled < Math.max(48, ENOUGH_PER_CLASS * used.length))
    return { view: "worth", text: "Teach the model" };
  return { view: "review", text: "Review the guesses" };
}
