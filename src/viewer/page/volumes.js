// The page for one or two volumes: three linked planes, ways to compare, and phases.

import { fromPane, getPlane } from "./api.js";
import { choice, facts, make, messageList, row, section, short, toggle } from "./dom.js";
import { directionOf, usefulRange, worldOf } from "./planes.js";
import { Stage } from "./stage.js";
import { TaskView } from "./task.js";

/** @typedef {import("./api.js").Volume} Volume */

/** From this many voxels on, a plane across the slices may be slow to read. */
const LARGE = 2 ** 27;
const MILLISECONDS_A_PHASE = 150;

/** @param {Volume} volume */
function describe({ name, format, grid, spaced, phases, messages }) {
  const list = (/** @type {number[]} */ values, joint = " × ") =>
    values.map((value) => short(value)).join(joint);
  return [facts([
    ["File", name],
    ["Format", format],
    ["Voxels", list(grid.size) + (phases > 1 ? `, in ${phases} phases` : "")],
    ...(spaced ? [["Spacing", `${list(grid.voxel)} mm`]] : []),
    ...(spaced ? [["Middle", `${list(grid.center.map((mm) => +mm.toFixed(4)), ", ")} mm`]] : []),
  ]), messageList(messages)];
}

/** Whether the middle slices of two volumes have values so alike that one window suits both. */
async function haveLikeValues() {
  const ranges = await Promise.all([0, 1].map((volume) => {
    const query = { source: "volume", volume, axis: 2, at: 0, width: 64, height: 64 };
    return getPlane([fromPane(`sample ${volume}`), ...Object.entries(query)])
      .then(({ samples }) => usefulRange(samples), () => undefined);
  }));
  const [a, b] = ranges;
  if (!a || !b) return true;
  const shared = Math.min(a.high, b.high) - Math.max(a.low, b.low);
  return shared > (Math.max(a.high, b.high) - Math.min(a.low, b.low)) / 3;
}

/**
 * A slider for the phase, and a button that plays them as a loop.
 * @param {number} count
 * @param {(phase: number) => Promise<void>} go
 */
function phaseControls(count, go) {
  const slider = make("input", { type: "range", id: "phase", max: `${count - 1}`, value: "0" });
  slider.setAttribute("aria-label", "Phase");
  slider.oninput = () => go(slider.valueAsNumber);
  let loops = 0;
  const play = toggle("Play", " ", "Play the phases as a loop", async (on) => {
    for (const own = ++loops; on && own === loops;) {
      slider.valueAsNumber = (slider.valueAsNumber + 1) % count;
      const pause = new Promise((resolve) => setTimeout(resolve, MILLISECONDS_A_PHASE));
      await Promise.all([go(slider.valueAsNumber), pause]);
    }
  });
  return section("Phases", row(play, slider));
}

/**
 * @param {import("./api.js").Contents} contents
 * @returns {Promise<import("./main.js").Page>}
 */
export async function volumesPage({ volumes }) {
  const { grid, spaced } = volumes[0];
  const stage = new Stage({ length: spaced ? "mm" : "voxels" });
  const phases = Math.max(...volumes.map((volume) => volume.phases));
  const state = { mode: "A", phase: 0, maxima: false, linked: true };
  if (volumes.length > 1) Object.assign(state, { mode: "Beside", linked: await haveLikeValues() });

  /** @type {(k: number) => import("./stage.js").Layer} */
  const layer = (k) => {
    /** @type {import("./api.js").Query} */
    const query = [["source", "volume"], ["volume", k]];
    query.push(["phase", Math.floor(state.phase * volumes[k].phases / phases)]);
    if (state.maxima) query.push(["maxima", 1]);
    const window = `${state.linked ? 0 : k} ${state.maxima}`;
    return { label: volumes.length > 1 ? "AB"[k] : "value", window, unit: volumes[k].unit, query };
  };
  /** @type {(axis: number, which: number[]) => import("./stage.js").PaneSpec} */
  const pane = (axis, which) => ({
    axis,
    layers: () => which.map(layer),
    blend: () => which.length < 2 ? undefined : state.mode === "Overlay" ? "overlay" : "difference",
    slow: axis !== 2 && grid.size.reduce((a, b) => a * b) > LARGE,
    title: ({ index }) => {
      const name = directionOf(grid, axis)[1];
      const voxel = grid.size.map((size, a) => a === axis ? index : (size - 1) / 2);
      const place = +worldOf(grid, voxel)["xyz".indexOf(name)].toFixed(4);
      const where = spaced ? `${name} = ${short(place)} mm, slice ${index}` : `${name} = ${index}`;
      const both = state.mode === "Overlay" ? "A in magenta, B in green" : "A − B";
      return [
        volumes.length > 1 ? (which.length > 1 ? both : "AB"[which[0]]) : "",
        state.maxima ? `Greatest along ${name}` : where,
        phases > 1 ? `phase ${state.phase}` : "",
      ].filter(Boolean).join("  ·  ");
    },
  });
  const arrange = () => {
    const groups = { A: [[0]], B: [[1]], Beside: [[0], [1]] }[state.mode] || [[0, 1]];
    const specs = [2, 1, 0].flatMap((axis) => groups.map((which) => pane(axis, which)));
    stage.arrange(specs, groups.length > 1 ? "pairs" : "planes");
  };
  arrange();

  const task = new TaskView((busy) => (maxima.disabled = busy));
  let projected = false;
  const maxima = toggle("Maximum intensity", "m", "Show the greatest values", async (on) => {
    if (on && !projected) projected = Boolean(await task.run("maxima"));
    state.maxima = on && projected;
    maxima.setAttribute("aria-pressed", String(state.maxima));
    stage.refresh();
  });
  const side = [section("Projection", row(maxima), task.element)];

  if (phases > 1) {
    side.push(phaseControls(phases, (phase) => {
      state.phase = phase;
      return stage.refresh();
    }));
  }
  if (volumes.length > 1) {
    const modes = choice([
      ["Beside", "1", "Show the volumes one above the other"],
      ["Overlay", "2", "Show A in magenta and B in green"],
      ["Difference", "3", "Show A − B"],
      ["A", "4", "Show the first volume"],
      ["B", "5", "Show the second volume"],
    ], (mode) => {
      state.mode = mode;
      arrange();
      stage.refresh();
    });
    const linked = make("input", { type: "checkbox", id: "linked", checked: state.linked });
    linked.onchange = () => {
      state.linked = linked.checked;
      for (const each of stage.panes) each.loaded = "";
      stage.refresh();
    };
    side.push(section("Comparison", make("div", { className: "segments" }, ...modes),
      row(linked, make("label", { htmlFor: "linked", className: "grow" }, "One window for both"))));
  }
  volumes.forEach((volume, k) => {
    side.push(section(volumes.length > 1 ? `Volume ${"AB"[k]}` : "Volume", ...describe(volume)));
  });
  return { tabs: [{ label: "Volume", stage }], side };
}
