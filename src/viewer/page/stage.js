// Panes that share a cursor, a zoom and their windows.

import { make } from "./dom.js";
import { Pane } from "./pane.js";

/**
 * @typedef {import("./api.js").Plane} Plane
 * @typedef {import("./planes.js").Range} Range
 *
 * @typedef {object} Layer
 * @property {string} label
 * @property {string} window The name of the window in which it is shown.
 * @property {string} unit
 * @property {import("./api.js").Query} query
 *
 * @typedef {object} PaneSpec
 * @property {number} axis The axis that is perpendicular to the pane.
 * @property {() => Layer[]} layers One, or two with a `blend`.
 * @property {(plane: Plane) => string} title
 * @property {() => "overlay" | "difference" | "split" | undefined} [blend]
 * @property {(planes: Plane[], milliseconds: number) => void} [onLoad]
 * @property {boolean} [stretched] It fills the pane, whatever its shape.
 * @property {boolean} [slow] A coarse picture is fetched first.
 */

/** A stage fires "change" when anything that it shows has changed, and "marked" after a drag. */
export class Stage extends EventTarget {
  /** @param {{length: string, indices?: string[]}} names The unit, and any names of the axes. */
  constructor(names) {
    super();
    this.names = names;
    this.element = make("div", { className: "stage" });
    /** @type {Pane[]} */
    this.panes = [];
    /** @type {Pane | undefined} */
    this.active = undefined;
    this.cursor = [0, 0, 0];
    this.middle = [0, 0, 0];
    this.zoom = 1;
    this.divider = 0.5;
    this.tool = "Point";
    /** @type {Map<string, Range>} */
    this.windows = new Map();
    /** @type {{pane: Pane, tool: string, from: number[], to: number[]} | undefined} */
    this.mark = undefined;
  }

  /** @param {PaneSpec[]} specs */
  arrange(specs, layout = "") {
    for (const pane of this.panes) pane.remove();
    this.panes = specs.map((spec) => new Pane(this, spec));
    this.element.className = `stage ${layout}`;
    this.element.append(...this.panes.map((pane) => pane.element));
    this.mark = undefined;
    this.activate(this.panes[0]);
  }

  /** The keys and the side bar act on the active pane. */
  activate(/** @type {Pane} */ pane) {
    if (pane === this.active) return;
    this.active = pane;
    for (const each of this.panes) each.element.classList.toggle("active", each === pane);
    this.dispatchEvent(new Event("change"));
  }

  /** Draws the planes that are loaded, and fetches any others that are now needed. */
  async refresh() {
    for (const pane of this.panes) pane.draw();
    this.dispatchEvent(new Event("change"));
    await Promise.all(this.panes.map((pane) => pane.load()));
  }

  /**
   * @param {string} name
   * @param {Range} range
   */
  setWindow(name, range) {
    if (range.low < range.high) this.windows.set(name, range);
    this.refresh();
  }

  fit() {
    this.middle = [0, 0, 0];
    this.zoom = 1;
    this.refresh();
  }
}
