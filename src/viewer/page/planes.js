// The arithmetic of planes. A place is in mm along a grid's axes, from the grid's centre.

/**
 * @typedef {import("./api.js").Grid} Grid
 * @typedef {import("./api.js").Plane} Plane
 * @typedef {{low: number, high: number, blank?: boolean}} Range The values that are shown as black
 *   and as white. A `blank` range came from a constant plane, and the next plane replaces it.
 */

/** Returns the two axes that lie in the plane perpendicular to `axis`. */
export const within = (/** @type {number} */ axis) => [axis === 0 ? 1 : 0, axis === 2 ? 1 : 2];

/** @type {(grid: Grid, axis: number, index: number) => number} */
export const placeOf = (grid, axis, index) =>
  (index - (grid.size[axis] - 1) / 2) * grid.voxel[axis];

/** @type {(grid: Grid, axis: number, place: number) => number} */
export const indexAt = (grid, axis, place) =>
  Math.min(Math.max(Math.floor(place / grid.voxel[axis] + grid.size[axis] / 2), 0),
    grid.size[axis] - 1);

/** @type {(grid: Grid, voxel: number[]) => number[]} */
export const worldOf = (grid, voxel) =>
  grid.center.map((middle, k) =>
    voxel.reduce((sum, index, a) => sum + placeOf(grid, a, index) * grid.axes[a][k], middle));

/** The world's axis that is nearest to one of a grid's, such as "+x". */
export function directionOf(/** @type {Grid} */ grid, /** @type {number} */ axis) {
  const parts = grid.axes[axis].map(Math.abs);
  const nearest = parts.indexOf(Math.max(...parts));
  return (grid.axes[axis][nearest] < 0 ? "−" : "+") + "xyz"[nearest];
}

/**
 * The sample that is nearest to a place within a plane, and its voxel.
 * @param {Plane} plane
 * @param {number} axis
 * @param {number[]} place
 */
export function sampleAt(plane, axis, place) {
  const { grid, first, step, size } = plane;
  const voxel = [plane.index, plane.index, plane.index];
  const [column, row] = within(axis).map((a, k) => {
    const index = place[k] / grid.voxel[a] + (grid.size[a] - 1) / 2;
    const nearest = Math.round((index - first[k]) / step[k]);
    voxel[a] = first[k] + nearest * step[k];
    return nearest;
  });
  const inside = column >= 0 && column < size[0] && row >= 0 && row < size[1];
  return inside ? { voxel, value: plane.samples[row * size[0] + column] } : undefined;
}

/** @type {(a: Plane, b: Plane) => Plane} */
export const difference = (a, b) =>
  ({ ...a, samples: a.samples.map((value, k) => value - b.samples[k]) });

/**
 * Returns a window for most of the samples. It ignores the minimum, which is often a fill value.
 */
export function usefulRange(/** @type {Float32Array} */ samples, symmetric = false) {
  const stride = 2 * Math.floor(samples.length / 1e5) + 1;
  const sorted = samples.filter((value, k) => k % stride === 0 && Number.isFinite(value)).sort();
  if (sorted.length === 0) return undefined;
  const rest = sorted.subarray(sorted.lastIndexOf(sorted[0]));
  const at = (/** @type {number} */ share) => rest[Math.floor(share * (rest.length - 1))];
  const [low, high] = at(0.005) < at(0.998) ? [at(0.005), at(0.998)] : [at(0), at(1)];
  const reach = Math.max(-low, high) || 1;
  if (low === high) return { low: low - Math.abs(reach), high: low + Math.abs(reach), blank: true };
  return symmetric ? { low: -reach, high: reach } : { low, high };
}

/**
 * A picture of one plane in grey, or of two in magenta and green, which add up to grey.
 * @param {Plane[]} planes
 * @param {Range[]} ranges
 */
export function paint(planes, ranges) {
  const [width, height] = planes[0].size;
  const image = new ImageData(width, height);
  const { data } = image;
  data.fill(255);
  for (let channel = 0; channel < 3; ++channel) {
    const k = channel === 1 ? planes.length - 1 : 0;
    const { samples } = planes[k];
    const { low, high } = ranges[k];
    const gain = 255 / (high - low);
    for (let i = 0; i < samples.length; ++i) data[4 * i + channel] = (samples[i] - low) * gain;
  }
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")).putImageData(image, 0, 0);
  return canvas;
}

/** Returns statistics of the finite values. The standard deviation divides by n − 1. */
export function statistics(/** @type {Float32Array} */ samples) {
  const values = samples.filter(Number.isFinite);
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return {
    count: values.length,
    mean,
    deviation: Math.sqrt(squares / (values.length - 1)),
    least: values.reduce((a, b) => Math.min(a, b), Infinity),
    greatest: values.reduce((a, b) => Math.max(a, b), -Infinity),
  };
}
