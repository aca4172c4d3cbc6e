// Builds elements. Strings only ever become text nodes, so no name can turn into markup.

export const byId = (id) => document.getElementById(id);

/** `tag` may carry classes, as in "span.name.cut". Properties that start with -- are styles. */
export function make(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("--")) element.style.setProperty(key, value);
    else element[key] = value;
  }
  element.append(...children.filter(Boolean));
  return element;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#i-${name}`);
  svg.append(use);
  return svg;
}

const drawnFrom = new WeakMap();

/** Fill `element` afresh only if `data` has changed, so that focus and clicks survive the page's polling. */
export function redraw(element, data, children) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  const controls = () => [...element.querySelectorAll("button, a, summary")];
  const focused = controls().indexOf(document.activeElement);
  element.replaceChildren(...children().filter(Boolean));
  controls()[focused]?.focus();
}

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun, plural = `${noun}s`) =>
  `${number(value)} ${value === 1 ? noun : plural}`;
export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
export const sureness = (confidence) => percent(Math.min(confidence, 0.99), 0);
export const hueOf = (label) => ({ "--hue": (255 + label * 137.5) % 360 });

const ENDING = 7;

/** A name that does not fit loses its middle, since related classes often differ only at the end. */
export function shortened(tag, properties, text) {
  const letters = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
  const at = letters.length > 2 * ENDING ? -ENDING : letters.length;
  const [start, end] = [letters.slice(0, at).join(""), letters.slice(at).join("")];
  return make(
    `${tag}.shortened`,
    { dir: "auto", title: text, ...properties },
    make("span", {}, start),
    end && make("span", {}, end),
  );
}

/** Lets a long name break between its words, also where underscores join them. */
export const breakable = (name) => name.split(/(?<=_)/).flatMap((word) => [word, make("wbr")]);

export const nameText = (name) => shortened("span.name", {}, name);

export const interval = (value, low, high, most = 1) =>
  make("span.interval", { "--value": value / most, "--low": low / most, "--high": high / most });
