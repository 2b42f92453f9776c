// A pane shows one plane. It fetches the plane, and converts between screen pixels and mm.

import { fromPane, getPlane, Superseded } from "./api.js";
import { make } from "./dom.js";
import { drawPane } from "./drawing.js";
import { followGestures } from "./gestures.js";
import { difference, indexAt, paint, placeOf, usefulRange, within } from "./planes.js";

/**
 * @typedef {import("./api.js").Plane} Plane
 * @typedef {import("./api.js").Query} Query
 * @typedef {import("./stage.js").Layer} Layer
 * @typedef {{layer: Layer, plane: Plane}} Shown
 */

/** A request that is no longer wanted is aborted once it has taken this many milliseconds. */
const PATIENCE = 1000;

/** The pixels across and down that are left for a pane's labels. */
const MARGINS = [24, 64];

let panesMade = 0;

export class Pane {
  /**
   * @param {import("./stage.js").Stage} stage
   * @param {import("./stage.js").PaneSpec} spec
   */
  constructor(stage, spec) {
    this.stage = stage;
    this.spec = spec;
    this.axes = within(spec.axis);
    /** The third axis of a volume points up. */
    this.down = spec.axis !== 2 && !stage.names.indices ? -1 : 1;
    this.name = String(++panesMade);
    /** @type {Shown[]} */
    this.shown = [];
    /** @type {import("./api.js").Grid | undefined} */
    this.grid = undefined;
    /** @type {Promise<void> | undefined} */
    this.loading = undefined;
    this.extent = [1, 1];
    this.loaded = "";
    this.painted = { key: "", of: this.shown, pictures: [make("canvas")] };

    this.canvas = make("canvas");
    this.title = make("h3");
    this.message = make("p", {}, "Loading…");
    this.slider = make("input", { type: "range", hidden: true, title: "Slice" });
    this.element = make("section", { className: "pane" },
      this.canvas, this.title, this.message, this.slider);
    this.observer = new ResizeObserver(() => {
      this.draw();
      if (this.loaded) this.load();
    });
    this.observer.observe(this.element);
    followGestures(this);
  }

  remove() {
    this.observer.disconnect();
    this.element.remove();
  }

  get blend() {
    return this.spec.blend ? this.spec.blend() : undefined;
  }

  get screen() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  /** The screen pixels per mm, across and down. */
  get scales() {
    const fits = this.screen.map((size, k) => Math.max(size - MARGINS[k], 1) / this.extent[k]);
    const isHairline = this.stage.names.indices && fits[1] > 50 * fits[0];
    const [across, down] = this.spec.stretched || isHairline ? fits
      : fits.map(() => Math.min(...fits));
    return [across * this.stage.zoom, down * this.stage.zoom * this.down];
  }

  toScreen(/** @type {number[]} */ place) {
    const { scales, screen } = this;
    return this.axes.map((a, k) => screen[k] / 2 + (place[k] - this.stage.middle[a]) * scales[k]);
  }

  toPlace(/** @type {number[]} */ pixel) {
    const { scales, screen } = this;
    return this.axes.map((a, k) => this.stage.middle[a] + (pixel[k] - screen[k] / 2) / scales[k]);
  }

  /** Moves the cursor to a slice. */
  goTo(/** @type {(index: number) => number} */ choose) {
    const { grid, stage, spec: { axis } } = this;
    if (!grid) return;
    const index = choose(indexAt(grid, axis, stage.cursor[axis]));
    stage.cursor[axis] = placeOf(grid, axis, Math.min(Math.max(index, 0), grid.size[axis] - 1));
    stage.refresh();
  }

  /**
   * A query for each layer, of the box between two places.
   * @param {number[][]} corners An empty list means the whole plane.
   * @param {number[]} pixels
   * @returns {Query[]}
   */
  queries(corners, pixels, name = this.name) {
    const { axis } = this.spec;
    /** @type {Query} */
    const where = [["axis", axis], ["at", this.stage.cursor[axis]]];
    where.push(["width", pixels[0]], ["height", pixels[1]]);
    for (const k of corners.length > 0 ? [0, 1] : []) {
      const ends = corners.map((corner) => corner[k]);
      where.push([`${"uv"[k]}0`, Math.min(...ends)], [`${"uv"[k]}1`, Math.max(...ends)]);
    }
    return this.spec.layers()
      .map((layer, k) => [fromPane(`${name} ${k}`), ...where, ...layer.query]);
  }

  /**
   * Fetches the layers, and takes their difference if that is what is shown.
   * @param {Query[]} queries
   * @param {AbortSignal} [signal]
   * @returns {Promise<Shown[]>}
   */
  async fetch(queries, signal) {
    const layers = this.spec.layers();
    const { blend } = this;
    const planes = await Promise.all(queries.map((query) => getPlane(query, signal)));
    if (blend !== "difference") return planes.map((plane, k) => ({ layer: layers[k], plane }));
    const layer = { ...layers[0], label: "difference", window: "difference" };
    return [{ layer, plane: difference(planes[0], planes[1]) }];
  }

  /** Returns the queries for the visible area, at `share` times the screen's resolution. */
  wanted(share = 1) {
    const { screen } = this;
    const whole = !this.grid || (this.stage.zoom === 1 && !this.stage.middle.some(Boolean));
    const corners = whole ? [] : [this.toPlace([0, 0]), this.toPlace(screen)];
    return this.queries(corners, screen.map((pixels) => pixels * share * devicePixelRatio));
  }

  /** Fetches until the pane shows what is wanted, however often that changes on the way. */
  load() {
    if (!this.loading) {
      this.loading = this.catchUp().finally(() => {
        this.loading = undefined;
        this.element.setAttribute("aria-busy", "false");
      });
    }
    return this.loading;
  }

  async catchUp() {
    const key = () => JSON.stringify([this.wanted(), this.blend]);
    while (this.canvas.clientWidth > 0 && key() !== this.loaded) {
      this.element.setAttribute("aria-busy", "true");
      const wanted = key();
      const began = performance.now();
      const controller = new AbortController();
      const watch = setInterval(() => {
        if (key() !== wanted && performance.now() - began > PATIENCE) controller.abort();
      }, 100);
      try {
        if (this.spec.slow) this.show(await this.fetch(this.wanted(0.1), controller.signal), began);
        if (key() !== wanted) continue;
        this.show(await this.fetch(this.wanted(), controller.signal), began);
        this.loaded = wanted;
      } catch (fault) {
        if (fault instanceof Superseded || controller.signal.aborted) continue;
        this.fail(/** @type {Error} */ (fault).message);
        this.loaded = wanted;
      } finally {
        clearInterval(watch);
      }
    }
  }

  /**
   * @param {Shown[]} shown
   * @param {number} began
   */
  show(shown, began) {
    const { stage, spec } = this;
    const { plane } = shown[shown.length - 1];
    this.shown = shown;
    this.grid = plane.grid;
    // A live slice's grid follows its axis, but the picture must keep still as a control moves.
    const extent = this.axes.map((a) => plane.grid.size[a] * plane.grid.voxel[a]);
    const resized = extent.some((mm, k) => Math.abs(Math.log(mm / this.extent[k])) > 0.2);
    if (resized || !this.title.textContent) this.extent = extent;
    this.loaded = "";
    for (const { layer, plane: { samples } } of shown) {
      const known = stage.windows.get(layer.window);
      const range = (!known || known.blank) && usefulRange(samples, layer.window === "difference");
      if (range) stage.windows.set(layer.window, range);
    }
    const slices = plane.grid.size[spec.axis];
    const value = indexAt(plane.grid, spec.axis, stage.cursor[spec.axis]);
    Object.assign(this.slider, { max: slices - 1, value, hidden: slices < 2 });
    if (spec.onLoad) spec.onLoad(shown.map((each) => each.plane), performance.now() - began);
    this.title.textContent = spec.title(plane);
    this.message.textContent = "";
    this.element.classList.remove("failed");
    this.draw();
    stage.dispatchEvent(new Event("change"));
  }

  /** Shows an error. The old picture is removed, so that nobody takes it for the new one. */
  fail(/** @type {string} */ message) {
    this.shown = [];
    this.message.textContent = message;
    this.element.classList.add("failed");
    this.draw();
    this.stage.dispatchEvent(new Event("change"));
  }

  /** The pictures to draw: one for each side of a split, or else one for all layers. */
  get pictures() {
    const { shown } = this;
    const planes = shown.map(({ plane }) => plane);
    const ranges = shown.map(({ layer }) =>
      this.stage.windows.get(layer.window) || { low: 0, high: 1 });
    const key = JSON.stringify([ranges, this.blend]);
    if (key !== this.painted.key || shown !== this.painted.of) {
      const pictures = this.blend === "overlay" ? [paint(planes, ranges)]
        : planes.map((plane, k) => paint([plane], [ranges[k]]));
      this.painted = { key, of: shown, pictures };
    }
    return this.painted.pictures;
  }

  draw() {
    if (this.canvas.clientWidth > 0) drawPane(this);
  }
}
