// What a pane's canvas shows: its pictures, the cursor, any mark, and a scale.

import { clearContext, short } from "./dom.js";
import { directionOf, placeOf } from "./planes.js";

/**
 * @typedef {import("./pane.js").Pane} Pane
 * @typedef {CanvasRenderingContext2D} Context
 */

const ACCENT = "#5fb4e5";
const MARK = "#e5b85f";
const TEXT = "#d5dae2";

/** @type {(context: Context, from: number[], to: number[]) => void} */
function line(context, from, to) {
  context.beginPath();
  context.moveTo(from[0], from[1]);
  context.lineTo(to[0], to[1]);
  context.stroke();
}

/** @type {(context: Context, text: string, x: number, y: number, align: CanvasTextAlign) => void}*/
function label(context, text, x, y, align) {
  context.save();
  Object.assign(context, { textAlign: align, fillStyle: TEXT, strokeStyle: "#000", lineWidth: 3 });
  context.lineJoin = "round";
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
  context.restore();
}

/** @type {(context: Context, pane: Pane) => void} */
function drawPictures(context, pane) {
  const [width, height] = pane.screen;
  pane.pictures.forEach((picture, k) => {
    const { grid, first, step } = pane.shown[k].plane;
    const corner = pane.axes.map((a, j) => placeOf(grid, a, first[j] - step[j] / 2));
    const [x, y] = pane.toScreen(corner);
    const [across, down] = pane.axes.map((a, j) => step[j] * grid.voxel[a] * pane.scales[j]);
    context.save();
    if (k > 0) {
      context.beginPath();
      context.rect(pane.stage.divider * width, 0, width, height);
      context.clip();
      context.clearRect(0, 0, width, height);
    }
    // Once voxels are large on the screen, they are drawn as squares, with no interpolation.
    context.imageSmoothingEnabled = Math.min(across, Math.abs(down)) < 6;
    context.transform(across, 0, 0, down, x, y);
    context.drawImage(picture, 0, 0);
    context.restore();
  });
}

/** @type {(context: Context, pane: Pane) => void} */
function drawDivider(context, pane) {
  const [width, height] = pane.screen;
  const x = Math.round(pane.stage.divider * width) + 0.5;
  context.strokeStyle = ACCENT;
  line(context, [x, 0], [x, height]);
  label(context, pane.shown[0].layer.label, x - 10, 44, "right");
  label(context, pane.shown[1].layer.label, x + 10, 44, "left");
}

/** @type {(context: Context, pane: Pane) => void} */
function drawCursor(context, pane) {
  const [width, height] = pane.screen;
  const place = pane.axes.map((a) => pane.stage.cursor[a]);
  const [x, y] = pane.toScreen(place).map((pixel) => Math.floor(pixel) + 0.5);
  const gap = 10;
  context.strokeStyle = `${ACCENT}70`;
  line(context, [0, y], [x - gap, y]);
  line(context, [x + gap, y], [width, y]);
  line(context, [x, 0], [x, y - gap]);
  line(context, [x, y + gap], [x, height]);
}

/** @type {(context: Context, pane: Pane) => void} */
function drawMark(context, pane) {
  const { mark } = pane.stage;
  if (!mark || mark.pane !== pane) return;
  const [from, to] = [pane.toScreen(mark.from), pane.toScreen(mark.to)];
  context.strokeStyle = context.fillStyle = MARK;
  context.lineWidth = 1.5;
  if (mark.tool !== "Line") {
    context.strokeRect(from[0], from[1], to[0] - from[0], to[1] - from[1]);
  } else {
    line(context, from, to);
    context.fillRect(from[0] - 2.5, from[1] - 2.5, 5, 5);
  }
}

/** Draws a scale bar of 1, 2 or 5 times a power of ten, and the directions of the axes. */
function drawScale(/** @type {Context} */ context, /** @type {Pane} */ pane) {
  const [width, height] = pane.screen;
  const { names } = pane.stage;
  const most = Math.min(width / 5, 140) / pane.scales[0];
  const decade = 10 ** Math.floor(Math.log10(most));
  const length = decade * ([5, 2].find((factor) => factor * decade <= most) || 1);
  context.fillStyle = "#000";
  context.fillRect(11, height - 16, length * pane.scales[0] + 2, 5);
  context.fillStyle = TEXT;
  context.fillRect(12, height - 15, length * pane.scales[0], 3);
  label(context, `${short(length)} ${names.length}`, 12, height - 22, "left");

  const { grid } = pane.shown[0].plane;
  const [across, down] = pane.axes.map((a) =>
    names.indices ? names.indices[a] : directionOf(grid, a));
  const ways = `${across} →   ${down} ${pane.down > 0 ? "↓" : "↑"}`;
  label(context, ways, width - 12, height - 12, "right");
}

/** @param {Pane} pane */
export function drawPane(pane) {
  const context = clearContext(pane.canvas);
  if (pane.shown.length === 0) return;
  drawPictures(context, pane);
  if (pane.blend === "split" && pane.shown.length > 1) drawDivider(context, pane);
  if (pane.stage.panes.some(({ spec }) => spec.axis !== pane.spec.axis)) drawCursor(context, pane);
  drawMark(context, pane);
  drawScale(context, pane);
}
