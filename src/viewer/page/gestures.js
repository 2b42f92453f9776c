// What the pointer does in a pane.

import { byId, short } from "./dom.js";
import { indexAt, placeOf, sampleAt, worldOf } from "./planes.js";

/**
 * @typedef {import("./pane.js").Pane} Pane
 * @typedef {(pixel: number[]) => void} Drag
 */

/** Zooms about a pixel, which stays where it is. */
export function zoom(/** @type {Pane} */ pane, /** @type {number} */ factor, pixel = [NaN]) {
  const { stage } = pane;
  const fixed = Number.isNaN(pixel[0]) ? pane.screen.map((size) => size / 2) : pixel;
  const before = pane.toPlace(fixed);
  stage.zoom = Math.min(Math.max(stage.zoom * factor, 0.25), 256);
  const after = pane.toPlace(fixed);
  pane.axes.forEach((a, k) => (stage.middle[a] += before[k] - after[k]));
  stage.refresh();
}

/**
 * For each tool, what a drag from a pixel does.
 * @type {Record<string, (pane: Pane, start: number[]) => Drag>}
 */
const drags = {
  Point: (pane) => (pixel) => {
    const { grid, stage } = pane;
    if (pane.blend === "split") stage.divider = Math.min(Math.max(pixel[0] / pane.screen[0], 0), 1);
    pane.toPlace(pixel).forEach((place, k) => {
      const axis = pane.axes[k];
      if (grid) stage.cursor[axis] = placeOf(grid, axis, indexAt(grid, axis, place));
    });
  },
  Pan: (pane, start) => {
    const held = pane.toPlace(start);
    return (pixel) => pane.toPlace(pixel).forEach((place, k) => {
      pane.stage.middle[pane.axes[k]] += held[k] - place;
    });
  },
  Window: (pane, start) => {
    const { windows } = pane.stage;
    const before = new Map(windows);
    return (pixel) => pane.shown.forEach(({ layer }) => {
      const { low, high } = before.get(layer.window) || { low: 0, high: 1 };
      const half = (high - low) / 2 * 2 ** ((pixel[0] - start[0]) / 150);
      const level = (low + high) / 2 + (high - low) * (pixel[1] - start[1]) / 400;
      windows.set(layer.window, { low: level - half, high: level + half });
    });
  },
  Line: (pane, start) => marking(pane, start, "Line"),
  Region: (pane, start) => marking(pane, start, "Region"),
  Box: (pane, start) => marking(pane, start, "Box"),
};

/** @type {(pane: Pane, start: number[], tool: string) => Drag} */
function marking(pane, start, tool) {
  const from = pane.toPlace(start);
  return (pixel) => (pane.stage.mark = { pane, tool, from, to: pane.toPlace(pixel) });
}

/** @type {(pane: Pane, pixel: number[]) => string} */
function readout(pane, pixel) {
  const { names } = pane.stage;
  const found = pane.shown.map(({ plane }) => sampleAt(plane, pane.spec.axis, pane.toPlace(pixel)));
  const last = found[found.length - 1];
  if (!last || !pane.grid) return "";
  const { voxel } = last;
  const { indices } = names;
  const parts = indices ? voxel.map((index, a) => `${indices[a]} ${index}`)
    : [`voxel ${voxel.join(", ")}`];
  if (names.length === "mm") {
    const decimals = Math.max(2 - Math.ceil(Math.log10(Math.min(...pane.grid.voxel))), 1);
    parts.push(`${worldOf(pane.grid, voxel).map((mm) => mm.toFixed(decimals)).join(", ")} mm`);
  }
  pane.shown.forEach(({ layer }, k) => {
    const sample = found[k];
    if (sample) parts.push(`${layer.label} ${short(sample.value, 6)} ${layer.unit}`.trim());
  });
  return parts.join("      ");
}

/** @param {Pane} pane */
export function followGestures(pane) {
  const { canvas, stage } = pane;
  const pixelOf = (/** @type {MouseEvent} */ event) => [event.offsetX, event.offsetY];
  /** @type {Drag | undefined} */
  let drag;
  /** @type {number[] | undefined} */
  let hovered;
  let scrolled = 0;
  const tell = () => hovered && (byId("readout").textContent = readout(pane, hovered));
  const move = (/** @type {MouseEvent} */ event) => {
    hovered = pixelOf(event);
    tell();
    if (!drag) return;
    drag(hovered);
    stage.refresh();
  };

  stage.addEventListener("change", tell);
  canvas.onpointerdown = (event) => {
    const pans = event.button === 1 || event.shiftKey;
    drag = drags[event.button === 2 ? "Window" : pans ? "Pan" : stage.tool](pane, pixelOf(event));
    canvas.setPointerCapture(event.pointerId);
    stage.activate(pane);
    move(event);
  };
  canvas.onpointermove = move;
  canvas.onlostpointercapture = () => {
    drag = undefined;
    stage.dispatchEvent(new Event("marked"));
  };
  canvas.onpointerleave = () => {
    hovered = undefined;
    byId("readout").textContent = "";
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.ondblclick = () => {
    stage.element.classList.toggle("single");
    stage.refresh();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    stage.activate(pane);
    if (event.ctrlKey) return zoom(pane, 2 ** (-event.deltaY / 300), pixelOf(event));
    // A touch pad sends many small steps, and a wheel one large one.
    scrolled += event.deltaY;
    if (Math.abs(scrolled) < 40) return;
    pane.goTo((index) => index - Math.sign(scrolled));
    scrolled = 0;
  };
  pane.slider.oninput = () => pane.goTo(() => pane.slider.valueAsNumber);
}
