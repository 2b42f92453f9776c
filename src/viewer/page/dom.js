// The page's elements. Text only ever goes into text nodes, so no name or header can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {(Node | string)[]} children */
export const row = (...children) => make("div", { className: "row" }, ...children);

/**
 * @param {string | Node} title
 * @param {(Node | string)[]} children
 */
export function section(title, ...children) {
  return make("details", { open: true }, make("summary", {}, title), ...children);
}

/**
 * A list of names and values.
 * @param {string[][]} pairs
 */
export function facts(pairs) {
  const items = pairs.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);
  return make("dl", { className: "facts" }, ...items);
}

/** @param {import("./api.js").Message[]} messages */
export function messageList(messages) {
  const sentence = (/** @type {import("./api.js").Message} */ { kind, text }) =>
    make("li", { className: kind }, kind === "doubt" ? `In doubt: ${text}` : text);
  return make("ul", { className: "messages" }, ...messages.map(sentence));
}

/** Formats a number with at most `digits` significant digits. */
export function short(/** @type {number} */ value, digits = 5) {
  return Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : "none";
}

/** @type {Map<string, () => void>} */
const shortcuts = new Map();

/**
 * @param {string} key As KeyboardEvent names it, in lower case.
 * @param {string} help What the list of keys says of it, if anything.
 * @param {() => void} action
 */
export function onKey(key, help, action) {
  shortcuts.set(key, action);
  const name = key === " " ? "Space" : key.toUpperCase();
  if (help) byId("shortcuts").append(make("dt", {}, name), make("dd", {}, help));
}

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const action = shortcuts.get(event.key.toLowerCase());
  const owned = event.key.length > 1 || event.key === " " ? "input, select" : "[type=text], select";
  const pressed = event.key === " " && target.matches("button, summary");
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches(owned) || pressed) return;
  event.preventDefault();
  action();
});

/**
 * A button that a key also presses.
 * @param {string} label
 * @param {string} key
 * @param {string} help
 * @param {() => void} action
 */
export function button(label, key, help, action) {
  const title = key ? `${help} (${key === " " ? "Space" : key.toUpperCase()})` : help;
  const element = make("button", { title, onclick: action }, label);
  if (key) onKey(key, help, () => element.click());
  return element;
}

/**
 * A button that stays down until it is pressed again.
 * @param {string} label
 * @param {string} key
 * @param {string} help
 * @param {(on: boolean) => void} onChange
 */
export function toggle(label, key, help, onChange) {
  const element = button(label, key, help, () => {
    const on = element.getAttribute("aria-pressed") !== "true";
    element.setAttribute("aria-pressed", String(on));
    onChange(on);
  });
  return element;
}

/**
 * Buttons of which one is down, at first the first.
 * @param {string[][]} choices The label, the key and the help of each.
 * @param {(label: string) => void} onChoice
 */
export function choice(choices, onChoice) {
  const buttons = choices.map(([label, key, help]) =>
    button(label, key, help, () => {
      mark(label);
      onChoice(label);
    }));
  function mark(/** @type {string} */ label) {
    for (const each of buttons) {
      each.setAttribute("aria-pressed", String(each.textContent === label));
    }
  }
  mark(choices[0][0]);
  return buttons;
}

/** Gives a canvas the screen's resolution. Its context is clear, and counts in CSS pixels. */
export function clearContext(/** @type {HTMLCanvasElement} */ canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return context;
}
