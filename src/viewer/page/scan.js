// The page for a scan: a live slice, the views, the flat and the dark, and the job.

import { fromPane, get, Superseded } from "./api.js";
import { boxSection } from "./box.js";
import { Controls } from "./controls.js";
import { button, byId, facts, make, messageList, row, section, short, toggle } from "./dom.js";
import { placeOf } from "./planes.js";
import { Stage } from "./stage.js";
import { TaskView } from "./task.js";

/** @typedef {import("./api.js").Query} Query */

/** What `conebeam info` says, from the keys of its JSON. */
async function fillSheet(/** @type {HTMLElement} */ sheet, /** @type {Query} */ query) {
  sheet.replaceChildren("Looking at the scan…");
  try {
    const { grid, plan, diagnostics, notes, doubts, ...known } =
      await get("info", [fromPane("info"), ...query]);
    const { size: volume, voxel_mm, center_mm } = grid || {};
    const all = { ...known, volume, voxel_mm, center_mm, slabs: plan && plan.slabs };
    const word = (/** @type {unknown} */ value) =>
      typeof value === "number" ? short(value, 6) : String(value);
    const pairs = Object.entries(all)
      .filter(([key, value]) => value !== null && value !== undefined && key !== "warnings")
      .filter(([, value]) => !Array.isArray(value) || value.length <= 8)
      .map(([key, value]) => [key.replace(/_(mm|deg)$/, ", in $1").replace(/_/g, " "),
        [value].flat().map(word).join(", ")]);
    sheet.replaceChildren(make("h2", {}, "What is known of the scan"), facts(pairs), messageList([
      ...diagnostics.map((/** @type {Record<string, string>} */ { severity, cause, cure }) =>
        ({ kind: severity, text: `${cause}; ${cure}` })),
      ...[...doubts, ...notes].map((text) => ({ kind: "note", text })),
    ]));
  } catch (fault) {
    if (fault instanceof Superseded) return;
    const text = /** @type {Error} */ (fault).message;
    sheet.replaceChildren(messageList([{ kind: "error", text }]));
  }
}

/** The stages of the views, and of the flat and the dark. */
function detectorStages(/** @type {() => Query} */ settings) {
  /** @type {(source: string, label: string) => () => import("./stage.js").Layer[]} */
  const layer = (source, label) => () =>
    [{ label, window: source, unit: "", query: [["source", source], ...settings()] }];
  const names = { length: "pixels", indices: ["column", "row", "view"] };
  const views = new Stage(names);
  views.arrange([
    { axis: 2, layers: layer("views", "value"), title: ({ index }) => `View ${index}` },
    { axis: 1, layers: layer("integrals", "line integral"), stretched: true,
      title: ({ index }) => `Sinogram of row ${index}` },
  ]);
  const flats = new Stage(names);
  flats.arrange(["Flat", "Dark"].map((name) => ({
    axis: 2,
    layers: layer(name.toLowerCase(), "value"),
    title: ({ uniform, samples }) => uniform ? `${name}: ${short(samples[0])} throughout` : name,
  })));
  return { views, flats };
}

/** The command for the settings, and the buttons that save them and run the job. */
function jobSection(
  /** @type {string} */ folder,
  /** @type {() => Query} */ settings,
  /** @type {(busy: boolean) => void} */ onBusy,
) {
  const command = make("code", { id: "command" });
  const output = make("input", { type: "text", id: "output", value: "volume.nii" });
  const file = make("input", { type: "text", id: "settings-file", value: "settings.toml" });
  output.setAttribute("aria-label", "The volume's name");
  file.setAttribute("aria-label", "The name of the settings file");
  const task = new TaskView(onBusy);
  /** @type {(path: string, name: HTMLInputElement) => () => void} */
  const start = (path, name) => () => task.run(path, [["name", name.value], ...settings()]);
  const run = button("Reconstruct", "", "Run the whole job", start("run", output));
  run.className = "primary";
  const copy = button("Copy", "c", "Copy the command", () =>
    navigator.clipboard.writeText(command.textContent || ""));
  const fields = make("fieldset", {}, row(output, run),
    row(file, button("Save settings", "", "Save what repeats the job", start("save", file)), copy));

  let asked = 0;
  const update = async () => {
    const own = ++asked;
    const text = await get("command", [["name", output.value], ...settings()]).catch(() => "");
    // A line may not break at the dashes of an option.
    const words = String(text).split(/(-[a-z-]+)(?= )/)
      .map((word, k) => k % 2 === 1 ? make("span", {}, word) : word);
    if (own === asked) command.replaceChildren(...words);
  };
  output.oninput = update;
  const hint = make("p", { className: "hint" }, `New files go into ${folder}`);
  const element = section("Job", command, fields, task.element, hint);
  element.className = "pinned";
  return { element, fields, task, update };
}

/**
 * @param {import("./api.js").Contents} contents
 * @returns {import("./main.js").Page}
 */
export function scanPage({ options, folder }) {
  const controls = new Controls(options, () => refresh());
  const settings = () => controls.query();
  const { views, flats } = detectorStages(settings);
  const sheet = make("div", { className: "sheet" });
  const notes = make("div", { id: "notes" });
  const doubts = make("div", { id: "doubts", className: "banner" });
  /** @type {Record<string, string>} The edits on the left of a split view. */
  let before = {};
  /** @type {Record<string, string>} What puts the left side's grid where the right side's is. */
  let centring = {};
  /** @type {Record<string, string>} The edits that Auto has made. */
  let found = {};
  let split = false;

  /** @type {(label: string, edits: Record<string, string>) => import("./stage.js").Layer} */
  const layer = (label, edits) => {
    const isHu = () => edits.hu || (!("hu" in controls.edits) && controls.values.hu);
    const query = /** @type {Query} */ ([["source", "slice"], ...controls.query(edits)]);
    const perLength = () => slice.names.length === "mm" ? "/mm" : "/unit";
    return { label, query, window: isHu() ? "HU" : "slice", get unit() {
      return isHu() ? "HU" : perLength();
    } };
  };
  const beforeInPlace = () => {
    const { box } = controls.edits;
    const others = Object.entries(before)
      .filter(([name]) => name !== "box" && !(box && ["size", "center"].includes(name)));
    return { ...Object.fromEntries(others), ...(box ? { box } : centring) };
  };
  const slice = new Stage({ length: "mm" });
  slice.arrange([{
    axis: 2,
    layers: () => split ? [layer("before", beforeInPlace()), layer("after", controls.edits)]
      : [layer("value", controls.edits)],
    blend: () => split ? "split" : undefined,
    title: ({ grid, index }) =>
      `Slice ${index}, ${short(placeOf(grid, 2, index), 4)} ${slice.names.length} from the middle`,
    onLoad: (planes, milliseconds) => {
      const { grid, values = {}, messages = [], columns = 1, device, spaced, posed } =
        planes[planes.length - 1];
      const isMoved = (/** @type {number} */ mm, /** @type {number} */ k) =>
        Math.abs(mm - planes[0].grid.center[k]) > grid.voxel[k] / 10;
      if (grid.center.some(isMoved)) centring = { center: grid.center.join(",") };
      slice.names.length = spaced ? "mm" : "units";
      for (const input of fields.querySelectorAll("[id^=axis-]")) {
        input.toggleAttribute("disabled", posed);
      }
      controls.values = { "axis-column": posed ? "" : `${(columns - 1) / 2}`, ...values };
      controls.update();
      doubts.replaceChildren(messageList(messages.filter(({ kind }) => kind === "doubt")));
      notes.replaceChildren(messageList(messages.filter(({ kind }) => kind !== "doubt")));
      byId("status").textContent = `${Math.round(milliseconds)} ms on ${device}`;
    },
  }]);
  slice.panes[0].element.append(doubts);

  const setBusy = (/** @type {boolean} */ busy) => {
    for (const each of [actions, fields, job.fields]) each.disabled = busy;
    byId("status").textContent = busy ? "New pictures wait until the job has ended" : "";
  };
  const job = jobSection(folder, settings, setBusy);
  const search = new TaskView(setBusy);
  const auto = button("Auto", "a", "Find the axis and the corrections by --auto", async () => {
    const own = Object.entries(controls.edits).filter(([name, text]) => found[name] !== text);
    const task = await search.run("auto", controls.query(Object.fromEntries(own)));
    if (!task) return;
    found = Object.fromEntries(Object.entries(task.found)
      .filter(([name]) => !own.some(([typed]) => typed === name)));
    const said = section("What Auto found", messageList(task.messages));
    search.outcome.append(Object.assign(said, { open: false }));
    if (!split) before = controls.edits;
    controls.replace(task.found);
  });
  auto.className = "primary";
  const compare = toggle("Compare", "s", "Split the slice into before and after", (on) => {
    split = on;
    refresh();
  });
  const keep = button("Keep", "k", "Make these settings the \"before\" of the split", () => {
    before = controls.edits;
    refresh();
  });
  const undo = button("Revert", "", "Go back to the first settings", () => controls.replace({}));
  const actions = make("fieldset", {}, row(auto, compare, keep, undo));
  const fields = make("fieldset", {}, boxSection(slice, controls), controls.element);

  function refresh() {
    for (const stage of [slice, views, flats]) stage.refresh();
    if (sheet.isConnected) fillSheet(sheet, settings());
    job.update();
  }
  job.update();
  get("task").then((task) => task.running && job.task.run("task"));

  return {
    tabs: [
      { label: "Slice", stage: slice },
      { label: "Views", stage: views },
      { label: "Flats", stage: flats },
      { label: "Info", element: sheet, onShow: () => fillSheet(sheet, settings()) },
    ],
    side: [make("div", { className: "actions" }, actions, search.element), fields,
      section("Notes", notes), job.element],
  };
}
