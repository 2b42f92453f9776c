// Puts the page together, for whatever the server has opened.

import { get } from "./api.js";
import { byId, choice, make, messageList, onKey } from "./dom.js";
import { zoom } from "./gestures.js";
import { Inspector } from "./inspector.js";
import { scanPage } from "./scan.js";
import { volumesPage } from "./volumes.js";

/**
 * @typedef {import("./stage.js").Stage} Stage
 * @typedef {{label: string, stage?: Stage, element?: HTMLElement, onShow?: () => void}} Tab
 * @typedef {{tabs: Tab[], side: HTMLElement[]}} Page
 */

/** @param {() => Stage | undefined} currentStage */
function addKeys(currentStage) {
  /** @type {(act: (pane: import("./pane.js").Pane) => void) => () => void} */
  const onActivePane = (act) => () => {
    const stage = currentStage();
    if (stage && stage.active) act(stage.active);
  };
  const steps = { arrowup: 1, arrowdown: -1, pageup: 10, pagedown: -10 };
  for (const [key, step] of Object.entries(steps)) {
    onKey(key, "", onActivePane((pane) => pane.goTo((index) => index + step)));
  }
  for (const [key, factor] of Object.entries({ "+": 1.25, "=": 1.25, "-": 0.8 })) {
    onKey(key, "", onActivePane((pane) => zoom(pane, factor)));
  }
  byId("fit").onclick = onActivePane((pane) => pane.stage.fit());
  onKey("f", "Show all of it", () => byId("fit").click());
  onKey("x", "Clear the line or the region", onActivePane(({ stage }) => {
    stage.mark = undefined;
    stage.refresh();
  }));
  const keys = /** @type {HTMLDialogElement} */ (byId("keys"));
  byId("help").onclick = () => keys.open || keys.showModal();
  onKey("?", "", () => byId("help").click());
}

/** @param {Page} page */
function show({ tabs, side }) {
  let current = tabs[0];
  const stages = tabs.flatMap(({ stage }) => stage || []);
  const inspector = new Inspector(() => current.stage);
  for (const stage of stages) stage.addEventListener("change", () => inspector.update());
  byId("side").append(inspector.element, ...side);

  const open = async (/** @type {Tab} */ tab) => {
    current = tab;
    byId("readout").textContent = "";
    byId("stages").replaceChildren(tab.stage ? tab.stage.element : tab.element || "");
    inspector.update();
    if (tab.onShow) tab.onShow();
    if (!tab.stage) return;
    // The first pane is the quickest to read, and it chooses the window.
    await tab.stage.panes[0].load();
    tab.stage.refresh();
  };
  if (tabs.length > 1) {
    const choices = tabs.map(({ label }, k) => [label, `${k + 1}`, `Show the ${label} tab`]);
    byId("tabs").append(...choice(choices, (label) =>
      open(tabs.find((tab) => tab.label === label) || current)));
  }
  byId("tools").append(...choice([
    ["Point", "p", "Drag to move the cursor, or the split"],
    ["Pan", "h", "Drag to move the picture"],
    ["Window", "w", "Drag to change the window and the level"],
    ["Line", "l", "Drag for a profile"],
    ["Region", "r", "Drag for statistics"],
    ["Box", "b", "Drag for the region of --box"],
  ], (tool) => stages.forEach((stage) => (stage.tool = tool))));
  addKeys(() => current.stage);
  open(current);
}

get("contents").then(async (/** @type {import("./api.js").Contents} */ contents) => {
  const names = contents.volumes.map(({ name }) => name).join("  and  ") || contents.name;
  document.title = `${names} – conebeam`;
  byId("name").textContent = names;
  show(contents.volumes.length > 0 ? await volumesPage(contents) : scanPage(contents));
  byId("status").textContent = "";
}).catch((/** @type {Error} */ { message: text }) => {
  byId("status").textContent = "";
  const message = messageList([{ kind: "error", text }]);
  byId("stages").append(make("div", { className: "sheet" }, message));
});
