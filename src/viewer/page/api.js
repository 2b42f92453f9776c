// Requests to the server, and the types of its answers.

/**
 * @typedef {[string, string | number][]} Query
 * @typedef {{size: number[], voxel: number[], center: number[], axes: number[][]}} Grid
 * @typedef {{kind: string, text: string}} Message
 * @typedef {{group: string, name: string, value: string, help: string}} Option
 * @typedef {{name: string, format: string, grid: Grid, spaced: boolean, phases: number,
 *   unit: string, messages: Message[]}} Volume
 * @typedef {{name: string, folder: string, volumes: Volume[], options: Option[]}} Contents
 * @typedef {{running: boolean, cancelled: boolean, progress: number, messages: Message[],
 *   error: string, written: string[], found: Record<string, string>}} Task
 */

/**
 * Evenly spaced voxels of one plane of a grid.
 * @typedef {object} Plane
 * @property {Grid} grid
 * @property {number} index Along the axis across the plane.
 * @property {number[]} first The first voxel's indices within the plane.
 * @property {number[]} step
 * @property {number[]} size
 * @property {Float32Array} samples
 * @property {Record<string, string>} [values] For a live slice, the options in force.
 * @property {Message[]} [messages] Likewise, what the job says.
 * @property {string} [device] Likewise.
 * @property {number} [columns] Likewise, those of the detector.
 * @property {boolean} [spaced] Likewise, whether lengths are in mm.
 * @property {boolean} [posed] Likewise, whether files give each view's pose, and so the axis.
 * @property {boolean} [uniform] A flat or a dark is one number, and no image.
 */

/**
 * The server drops a request when a later one names the same pane, so each open page puts this
 * random prefix on the names of its panes.
 */
const PAGE = Math.random().toString(36).slice(2);

/** @type {(name: string | number) => [string, string]} */
export const fromPane = (name) => ["pane", `${PAGE} ${name}`];

/** The server has dropped a request in favour of a later one. */
export class Superseded extends Error {}

/**
 * @param {string} path
 * @param {Query} query
 * @param {RequestInit} how
 */
async function request(path, query, how) {
  const text = query.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
  const response = await fetch(`${path}?${text}`, how).catch((fault) => {
    if (fault.name === "AbortError") throw new Superseded();
    throw new Error("The viewer does not answer. Has it been stopped, or the tunnel closed?");
  });
  if (response.status === 409) throw new Superseded();
  if (!response.ok) throw new Error((await response.text()) || response.statusText);
  return response;
}

/**
 * @param {string} path
 * @param {Query} query
 */
export async function get(path, query = [], method = "GET") {
  return (await request(path, query, { method })).json();
}

/**
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Plane>}
 */
export async function getPlane(query, signal) {
  const bytes = await (await request("plane", query, { signal })).arrayBuffer();
  const length = new DataView(bytes).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)));
  return { ...header, samples: new Float32Array(bytes, 4 + length) };
}

/**
 * Follows the server's task to its end.
 * @param {Task} task
 * @param {(task: Task) => void} onProgress
 */
export async function follow(task, onProgress) {
  while (task.running) {
    onProgress(task);
    await new Promise((resolve) => setTimeout(resolve, 100));
    task = await get("task");
  }
  return task;
}
