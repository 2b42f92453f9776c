// The region of --box, which the user draws in a pane.

import { button, make, row, section, short } from "./dom.js";
import { indexAt, placeOf } from "./planes.js";

/**
 * @typedef {import("./api.js").Grid} Grid
 * @typedef {import("./stage.js").Stage} Stage
 * @typedef {number[][]} Spans Two places along each of a grid's axes, in mm from its centre.
 */

/** @type {(grid: Grid) => Spans} */
const wholeSpans = (grid) =>
  grid.size.map((count, a) => [-0.5, 0.5].map((side) => side * count * grid.voxel[a]));

/** @type {(grid: Grid, spans: Spans) => string} The value of --box, which is in world mm. */
function boxText(grid, spans) {
  const decimals = Math.max(1 - Math.floor(Math.log10(Math.min(...grid.voxel))), 0);
  const ends = grid.center.flatMap((middle, k) => [Math.min, Math.max].map((pick) =>
    spans.reduce((sum, span, a) => sum + pick(...span.map((mm) => mm * grid.axes[a][k])), middle)));
  return ends.map((mm) => short(Number(mm.toFixed(decimals)), 9)).join(",");
}

/** Returns the --box of a rectangle in a pane, through all slices. A click gives no box. */
export function boxOfMark(/** @type {NonNullable<Stage["mark"]>} */ { pane, from, to }) {
  const { grid } = pane;
  if (!grid || pane.axes.some((a, k) => Math.abs(to[k] - from[k]) < grid.voxel[a])) return "";
  const spans = wholeSpans(grid);
  pane.axes.forEach((a, k) => (spans[a] = [from[k], to[k]]));
  return boxText(grid, spans);
}

/**
 * The buttons that limit a scan's box along the axis. A box that is drawn is applied at once.
 * @param {Stage} stage
 * @param {import("./controls.js").Controls} controls
 */
export function boxSection(stage, controls) {
  const apply = (/** @type {string} */ box) => {
    const others = Object.entries(controls.edits)
      .filter(([name]) => !["box", "size", "center"].includes(name));
    Object.assign(stage, { mark: undefined, middle: [0, 0, 0], zoom: 1 });
    controls.replace(Object.fromEntries(box ? [...others, ["box", box]] : others));
  };
  stage.addEventListener("marked", () => {
    const box = stage.mark && stage.mark.tool === "Box" && boxOfMark(stage.mark);
    if (box) apply(box);
  });
  /** @type {(end: number) => () => void} */
  const endHere = (end) => () => {
    const { grid } = stage.panes[0];
    if (!grid) return;
    const spans = wholeSpans(grid);
    const here = placeOf(grid, 2, indexAt(grid, 2, stage.cursor[2]));
    spans[2][end] = here + (end - 0.5) * grid.voxel[2];
    stage.cursor[2] = here - (spans[2][0] + spans[2][1]) / 2;
    apply(boxText(grid, spans));
  };
  return section("Region",
    make("p", { className: "hint" }, "Draw it with the Box tool, then choose its end slices."),
    row(button("First slice", "", "Start the box at this slice", endHere(0)),
      button("Last slice", "", "End the box at this slice", endHere(1)),
      button("Clear", "", "Go back to the whole volume", () => apply(""))));
}
