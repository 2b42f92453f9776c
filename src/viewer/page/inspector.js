// The side bar's window, histogram and measurements, for the active pane of a stage.

import { Superseded } from "./api.js";
import { boxOfMark } from "./box.js";
import { button, clearContext, facts, make, row, section, short } from "./dom.js";
import { sampleAt, statistics, usefulRange } from "./planes.js";

/**
 * @typedef {import("./pane.js").Shown} Shown
 * @typedef {import("./stage.js").Stage} Stage
 * @typedef {NonNullable<Stage["mark"]>} Mark
 */

const COLOURS = ["#8a93a2", "#5fb4e5"];

/** Draws the counts on a logarithmic scale, and highlights the window's range. */
function drawHistogram(
  /** @type {HTMLCanvasElement} */ canvas,
  /** @type {Float32Array} */ samples,
  /** @type {import("./planes.js").Range} */ { low, high },
) {
  const context = clearContext(canvas);
  const { clientWidth: width, clientHeight: height } = canvas;
  const counts = new Float64Array(Math.floor(width / 3));
  const [first, span] = [low - (high - low) / 4, 1.5 * (high - low)];
  for (const value of samples) counts[Math.floor((value - first) / span * counts.length)] += 1;
  const tallest = Math.log1p(Math.max(...counts));
  context.fillStyle = "#5fb4e51c";
  context.fillRect(width / 6, 0, 2 * width / 3, height);
  context.fillStyle = COLOURS[0];
  counts.forEach((count, k) => {
    const bar = 0.8 * height * Math.log1p(count) / tallest;
    context.fillRect(k * width / counts.length, height - bar, 2, bar);
  });
  Object.assign(context, { fillStyle: "#d5dae2", textAlign: "center", font: "10px system-ui" });
  context.fillText(short(low, 3), width / 6, 11);
  context.fillText(short(high, 3), 5 * width / 6, 11);
}

/** @type {(mark: Mark, shown: Shown[]) => Node[]} */
function describeLine({ pane, from, to }, shown) {
  const { size } = shown[0].plane;
  const count = 2 * Math.max(...size);
  const curves = shown.map(({ plane }) => Float32Array.from({ length: count }, (_, k) => {
    const place = from.map((start, a) => start + (to[a] - start) * k / (count - 1));
    return (sampleAt(plane, pane.spec.axis, place) || { value: NaN }).value;
  }));
  const { least, greatest } = statistics(Float32Array.from(curves.flatMap((curve) => [...curve])));
  const chart = make("canvas", { className: "chart", title: "From the line's marked end" });
  requestAnimationFrame(() => {
    const context = clearContext(chart);
    const { clientWidth: width, clientHeight: height } = chart;
    curves.forEach((curve, layer) => {
      context.strokeStyle = COLOURS[layer + 2 - curves.length];
      context.beginPath();
      curve.forEach((value, k) => context.lineTo(width * k / (count - 1),
        height - 4 - (height - 8) * (value - least) / (greatest - least || 1)));
      context.stroke();
    });
  });
  const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
  return [chart, facts([["Length", `${short(length, 4)} ${pane.stage.names.length}`],
    ["Values", `${short(least)} to ${short(greatest)} ${shown[0].layer.unit}`]])];
}

/** @type {(mark: Mark, shown: Shown[]) => Node[]} */
function describeRegion({ pane, from, to }, shown) {
  const { size, voxel } = shown[0].plane.grid;
  const misses = pane.axes.some((a, k) =>
    from[k] * to[k] > 0 && Math.min(Math.abs(from[k]), Math.abs(to[k])) > size[a] * voxel[a] / 2);
  if (misses) return [new Text("The region holds no voxels.")];
  return shown.map(({ layer, plane }) => {
    const { count, mean, deviation, least, greatest } = statistics(plane.samples);
    const ranges = pane.axes.map((_, k) =>
      `${plane.first[k]} to ${plane.first[k] + (plane.size[k] - 1) * plane.step[k]}`);
    const thinned = Math.max(...plane.step) > 1 ? `, in steps of ${plane.step.join(" and ")}` : "";
    return facts([
      ...(shown.length > 1 ? [["Of", layer.label]] : []),
      ["Mean", `${short(mean)} ${layer.unit}`],
      ["Deviation", short(deviation)],
      ["Range", `${short(least)} to ${short(greatest)}`],
      ["Voxels", `${count}, from ${ranges.join(" and ")}${thinned}`],
    ]);
  });
}

export class Inspector {
  /** @param {() => Stage | undefined} currentStage */
  constructor(currentStage) {
    this.currentStage = currentStage;
    this.heading = new Text("Window");
    this.histogram = make("canvas", { className: "chart", title: "The values that are shown" });
    this.level = make("input", { type: "text", id: "level" });
    this.width = make("input", { type: "text", id: "width" });
    this.typing = false;
    this.level.onfocus = this.width.onfocus = () => (this.typing = true);
    this.level.onblur = this.width.onblur = () => (this.typing = false);
    this.level.onchange = this.width.onchange = () => {
      const [level, half] = [Number(this.level.value), Number(this.width.value) / 2];
      this.setWindow((shown, isLast) =>
        isLast ? { low: level - half, high: level + half } : undefined);
    };
    const reset = button("Reset", "0", "Choose the window from what is shown", () =>
      this.setWindow(({ layer, plane }) =>
        usefulRange(plane.samples, layer.window === "difference")));
    this.results = make("div", { id: "measures" });
    this.measures = section("Measurement", this.results);
    const named = (/** @type {string} */ name, /** @type {HTMLInputElement} */ input) =>
      [make("label", { htmlFor: input.id, className: "brief" }, name), input];
    this.element = make("div", {},
      section(this.heading, this.histogram,
        row(...named("Level", this.level), ...named("Width", this.width), reset)),
      this.measures);
    this.measures.hidden = true;
    this.measured = "";
    this.queued = false;
  }

  /** @param {(shown: Shown, isLast: boolean) => import("./planes.js").Range | undefined} choose */
  setWindow(choose) {
    const stage = this.currentStage();
    const all = stage && stage.active ? stage.active.shown : [];
    for (const shown of all) {
      const range = choose(shown, shown === all[all.length - 1]);
      if (stage && range) stage.setWindow(shown.layer.window, range);
    }
  }

  /** Schedules an update of the side bar before the next frame. */
  update() {
    if (this.queued) return;
    this.queued = true;
    requestAnimationFrame(() => {
      this.queued = false;
      const stage = this.currentStage();
      this.element.hidden = !stage;
      if (!stage) return;
      const [shown] = stage.active ? stage.active.shown.slice(-1) : [];
      const range = shown && stage.windows.get(shown.layer.window);
      if (range) {
        const { label } = shown.layer;
        this.heading.data = label === "value" ? "Window" : `Window: ${label}`;
        drawHistogram(this.histogram, shown.plane.samples, range);
        // Do not overwrite a field while the user is typing in it.
        if (!this.typing) {
          this.level.value = short((range.low + range.high) / 2, 4);
          this.width.value = short(range.high - range.low, 4);
        }
      }
      this.measure(stage.mark);
    });
  }

  /** Measures a line or region at the voxels' resolution, however coarse the picture is. */
  async measure(/** @type {Mark | undefined} */ mark) {
    this.measures.hidden = !mark;
    if (!mark) return;
    if (mark.tool === "Box") {
      this.measured = "";
      const box = mark.pane.stage.names.length === "mm" && boxOfMark(mark);
      return void this.results.replaceChildren(make("code", {}, box ? `--box ${box}` : ""));
    }
    const queries = mark.pane.queries([mark.from, mark.to], [1e9, 1e9], "mark");
    const wanted = JSON.stringify([queries, mark.tool, mark.from, mark.pane.blend]);
    if (wanted === this.measured || this.results.getAttribute("aria-busy") === "true") return;
    if (mark.pane.loading) return void mark.pane.loading.then(() => this.update());
    this.results.setAttribute("aria-busy", "true");
    try {
      const shown = await mark.pane.fetch(queries);
      const describe = mark.tool === "Line" ? describeLine : describeRegion;
      this.results.replaceChildren(...describe(mark, shown));
      this.measured = wanted;
    } catch (fault) {
      if (fault instanceof Superseded) return;
      this.results.replaceChildren(/** @type {Error} */ (fault).message);
      this.measured = wanted;
    } finally {
      this.results.setAttribute("aria-busy", "false");
      this.update();
    }
  }
}
