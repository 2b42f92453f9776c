// A control for each option that the page may set.

import { make, row, section, short } from "./dom.js";

/** @typedef {import("./api.js").Option} Option */

/**
 * Options with a slider: how far it reaches from its middle, its step, and the default.
 * One with no `middle` is centred on the value that was last typed or found.
 * @type {Record<string, {reach: number, step: number, middle?: number, usual?: number}>}
 */
const SLIDERS = {
  "axis-column": { reach: 12, step: 0.05 },
  "axis-tilt": { reach: 2, step: 0.01, usual: 0 },
  cutoff: { reach: 0.45, step: 0.01, middle: 0.55, usual: 1 },
  "ring-strength": { reach: 1.5, step: 0.05, middle: 1.5, usual: 1 },
  paganin: { reach: 500, step: 5, middle: 505 },
};
const FILTERS = "ramp|shepp-logan|cosine|hamming|hann";
const LABELS = new Map([["paganin", "Phase δ/β"], ["hu", "HU, with water of"], ["i0", "I0"]]);

/** The options that are always in sight. Those in one list stand side by side. */
const PROMINENT = {
  Geometry: ["axis-column", "axis-tilt"],
  Filter: ["filter", "cutoff"],
  Corrections: [["rings", "spots", "outliers"], "ring-strength", "beam-hardening", "scatter",
    "paganin", "energy"],
};

export class Controls {
  /**
   * @param {Option[]} options
   * @param {() => void} onEdit
   */
  constructor(options, onEdit) {
    this.onEdit = onEdit;
    /** @type {Record<string, string>} The options that the page changed, kept over a reload. */
    this.edits = JSON.parse(sessionStorage.getItem(location.pathname) || "{}");
    addEventListener("pagehide", () =>
      sessionStorage.setItem(location.pathname, JSON.stringify(this.edits)));
    /** @type {Record<string, string>} What is in force, or found, in the latest slice. */
    this.values = {};
    /** @type {Map<string, (recentre: boolean) => void>} */
    this.updates = new Map();

    const rest = new Map(options.map((option) => [option.name, option]));
    const take = (/** @type {string} */ name) => {
      const control = this.control(/** @type {Option} */ (rest.get(name)));
      rest.delete(name);
      return control;
    };
    const sections = Object.entries(PROMINENT).map(([title, names]) =>
      section(title, ...names.map((name) => typeof name === "string" ? take(name)
        : make("div", { className: "switches" }, ...name.map(take)))));
    const groups = [...new Set([...rest.values()].map(({ group }) => group))].map((group) => {
      const own = [...rest.values()].filter((option) => option.group === group);
      return Object.assign(section(group, ...own.map(({ name }) => take(name))), { open: false });
    });
    const others = Object.assign(section("All other options", ...groups), { open: false });
    this.element = make("div", {}, ...sections, others);
  }

  /** @returns {import("./api.js").Query} */
  query(edits = this.edits) {
    return Object.entries(edits).map(([name, value]) => ["set", `${name}=${value}`]);
  }

  /**
   * Changes an option. An empty text restores its value from the scan's files and the command line.
   */
  edit(/** @type {string} */ name, /** @type {string} */ text, recentre = true) {
    this.edits = { ...this.edits, [name]: text };
    if (!text) delete this.edits[name];
    if (name === "ring-strength" && text) this.edits.rings = "true";
    if (name === "rings" && text === "false") delete this.edits["ring-strength"];
    this.update(recentre);
    this.onEdit();
  }

  replace(/** @type {Record<string, string>} */ edits) {
    this.edits = edits;
    this.update(true);
    this.onEdit();
  }

  update(recentre = false) {
    for (const update of this.updates.values()) update(recentre);
  }

  /** @param {Option} option */
  control({ name, value: form, help }) {
    const text = LABELS.get(name) || name[0].toUpperCase() + name.slice(1).replace(/-/g, " ");
    const label = make("label", { htmlFor: name }, text);
    const words = name === "filter" ? FILTERS : /^[a-z\d|]+$/.test(form) ? form : "";
    const { inputs, show } = words ? this.menu(name, words.split("|"))
      : form ? this.field(name, form) : this.checkbox(name);
    const element = form ? row(label, ...inputs) : row(...inputs, label);
    element.title = `--${name}: ${help}`;
    this.updates.set(name, (recentre) => {
      element.classList.toggle("edited", name in this.edits);
      show(this.edits[name] || this.values[name] || "", recentre);
    });
    return element;
  }

  /** @typedef {{inputs: HTMLElement[], show: (text: string, recentre: boolean) => void}} Control */

  /** @type {(name: string) => Control} */
  checkbox(name) {
    const box = make("input", { type: "checkbox", id: name });
    box.onchange = () => this.edit(name, String(box.checked));
    return { inputs: [box], show: (text) => (box.checked = text === "true") };
  }

  /** @type {(name: string, words: string[]) => Control} */
  menu(name, words) {
    const all = name === "filter" ? words : ["", ...words];
    const menu = make("select", { id: name }, ...all.map((word) => make("option", {}, word)));
    menu.onchange = () => this.edit(name, menu.value);
    return { inputs: [menu], show: (text) => (menu.value = text || all[0]) };
  }

  /** @type {(name: string, form: string) => Control} */
  field(name, form) {
    const range = SLIDERS[name];
    const usual = range && range.usual !== undefined ? String(range.usual) : "";
    const placeholder = range ? usual : form.toLowerCase().replace("kev", "keV");
    const field = make("input", { type: "text", id: name, placeholder, spellcheck: false });
    field.onchange = () => this.edit(name, field.value.trim());
    const write = (/** @type {string} */ text) => {
      const exact = name in this.edits || !Number.isFinite(parseFloat(text)) || text.includes(",");
      if (document.activeElement !== field) field.value = exact ? text : short(Number(text), 7);
    };
    if (!range) return { inputs: [field], show: write };

    const slider = make("input", { type: "range", id: `${name}-slider`, step: String(range.step) });
    slider.setAttribute("aria-label", name);
    slider.oninput = () => this.edit(name, slider.value, false);
    /** @type {Control["show"]} */
    const show = (text, recentre) => {
      const value = Number((text === "auto" ? this.values[name] : text) || range.usual || 0);
      const outside = !slider.min || value < Number(slider.min) || value > Number(slider.max);
      if ((recentre || outside) && Number.isFinite(value)) {
        const middle = range.middle || Math.round(value);
        slider.min = short(middle - range.reach);
        slider.max = short(middle + range.reach);
      }
      slider.value = String(value);
      write(text);
    };
    return { inputs: [slider, field], show };
  }
}
