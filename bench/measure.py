"""Times `conebeam measure` on three kinds of object, from a file to all of its outputs."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def casting(x: Floats, y: Floats, z: Floats) -> Floats:
    """Return the depth within a thick ball that has a sparse lattice of pores, in voxels."""
    ball = 0.45 * x.size - np.sqrt(x * x + y * y + z * z)
    pores = np.sqrt(sum((axis % 90 - 45) ** 2 for axis in (x, y, z))) - 5
    return np.asarray(np.minimum(ball, pores))


def tube(x: Floats, y: Floats, z: Floats) -> Floats:
    """Return the depth within a tilted tube, whose wall is 30 voxels thick."""
    return np.asarray(15 - abs(np.sqrt((x + 0.1 * z) ** 2 + y * y) - 0.35 * x.size))


def foam(x: Floats, y: Floats, z: Floats) -> Floats:
    """Return roughly the depth within a foam that fills the volume, with cells of 31 voxels."""
    return np.asarray(4 * (np.sin(x / 5) + np.sin(y / 5) + np.sin(z / 5) + 0.5))


def time_object(command: str, depth: Callable[..., Floats], side: int, folder: Path) -> None:
    """Measure one object with blurred edges and 5% noise, and print the seconds."""
    axis = np.arange(side, dtype=np.float32) - (side - 1) / 2
    values = np.clip(0.5 + depth(axis, axis[:, None], axis[:, None, None]) / 2.5, 0, 1)
    values += 0.05 * np.random.default_rng(0).standard_normal(values.shape, np.float32)
    np.save(folder / "v.npy", values)
    outputs = ["--pores", "p.csv", "--thickness", "t.mha", "--mesh", "m.ply"]
    job = [command, "measure", "v.npy", "--voxel", "1", "--json", "--quiet", *outputs]
    start = time.perf_counter()
    found = json.loads(subprocess.check_output(job, cwd=folder))
    seconds = time.perf_counter() - start
    print(f"{depth.__name__:8}{seconds:6.1f} s, {found['thickness_mm']:.2f} voxels thick")


def main() -> None:
    """Time each object once."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="build/bin/conebeam")
    parser.add_argument("--size", type=int, default=512)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for depth in (casting, tube, foam):
            time_object(str(Path(arguments.command).resolve()), depth, arguments.size, Path(folder))


if __name__ == "__main__":
    main()
