#!/usr/bin/env python3
"""Reconstruct the `small` workload with conebeam and with `plastimatch fdk`, one thread each.

Both get the same noisy scan and the same grid, from files to a file. conebeam also gets that scan
from a tilted detector, as real ones are. Needs numpy and tifffile.
"""

import argparse
import json
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import tifffile

VIEWS = 360
PIXELS = 256
PITCH = 1.6
SOURCE_AXIS = 1000
SOURCE_DETECTOR = 1500
VOXELS = 256  # Of 1 mm, along each axis.
TILT = math.radians(0.86)  # Within the detector's plane and out of it, as in `rabbit-512`.

# Below this, the two programs cannot have been given the same scan.
LEAST_CORRELATION = 0.9


@dataclass(frozen=True)
class Run:
    """A finished command."""

    output: str
    cpu_s: float
    wall_s: float


@dataclass(frozen=True)
class Timing:
    """The speed of one reconstruction."""

    gups: float
    cpu_s: float


def run(*command: object) -> Run:
    """Run a command, and exit with its output if it fails."""
    words = [str(word) for word in command]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    try:
        done = subprocess.run(
            words,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
    except OSError as error:
        sys.exit(f"cannot run {words[0]}: {error.strerror}")
    wall_s = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Run(done.stdout, cpu_s, wall_s)


def timing(finished: Run, backproject_s: float) -> Timing:
    """Take off the share of a stage's wall time for which a busy machine kept it waiting."""
    running = min(1.0, finished.cpu_s / finished.wall_s)
    return Timing(VIEWS * VOXELS**3 / (backproject_s * running) / 1e9, finished.cpu_s)


def plastimatch_geometry(angle: float) -> str:
    """Return the text file of a view: image centre, matrix, both distances and the normal."""
    cos, sin = math.cos(angle), math.sin(angle)
    middle = (PIXELS - 1) / 2
    lines: list[list[float]] = [
        [middle, middle],
        [-sin / PITCH, cos / PITCH, 0, 0],
        [0, 0, -1 / PITCH, 0],
        [-cos / SOURCE_DETECTOR, -sin / SOURCE_DETECTOR, 0, SOURCE_AXIS / SOURCE_DETECTOR],
        [SOURCE_AXIS],
        [SOURCE_DETECTOR],
        [-cos, -sin, 0],
    ]
    return "".join(" ".join(f"{number:.12g}" for number in line) + "\n" for line in lines)


def tilted_vectors(angle: float) -> npt.NDArray[np.float64]:
    """Return a view's source, detector centre, column step and row step, as ASTRA lists them."""
    outward = np.array([math.cos(angle), math.sin(angle), 0])
    across = np.array([-math.sin(angle), math.cos(angle), 0])
    up = np.array([0.0, 0, 1])
    cos, sin = math.cos(TILT), math.sin(TILT)
    across, up = cos * across + sin * up, cos * up - sin * across
    up = cos * up + sin * outward
    centre = (SOURCE_AXIS - SOURCE_DETECTOR) * outward
    return np.concatenate([SOURCE_AXIS * outward, centre, PITCH * across, -PITCH * up])


def make_scans(conebeam: Path, folder: Path) -> None:
    """Simulate both scans, and copy one for plastimatch, whose PFM starts at the top row."""
    simulate = [
        conebeam,
        "simulate",
        "--phantom=asymmetric",
        "--photons=1e6",
        f"--detector={PIXELS}",
    ]
    run(
        *simulate,
        f"--output={folder / 'upright'}",
        f"--views={VIEWS}",
        f"--pixel={PITCH}",
        f"--source-axis={SOURCE_AXIS}",
        f"--source-detector={SOURCE_DETECTOR}",
    )
    vectors = folder / "vectors.txt"
    np.savetxt(vectors, [tilted_vectors(2 * math.pi * view / VIEWS) for view in range(VIEWS)])
    run(
        *simulate,
        f"--output={folder / 'tilted'}",
        f"--geometry={vectors}",
        "--geometry-format=astra-cone",
    )
    (folder / "plastimatch").mkdir()
    for view, image in enumerate(sorted((folder / "upright").glob("*.tif"))):
        stem = folder / "plastimatch" / f"view_{view:04}"
        pixels = tifffile.imread(image).astype("<f4").tobytes()
        stem.with_suffix(".pfm").write_bytes(f"Pf\n{PIXELS} {PIXELS}\n-1\n".encode() + pixels)
        stem.with_suffix(".txt").write_text(plastimatch_geometry(2 * math.pi * view / VIEWS))


def time_conebeam(conebeam: Path, scan: Path, kernel: str) -> Timing:
    """Reconstruct with one of conebeam's CPU kernels, into a volume beside the scan."""
    report = scan.with_suffix(".json")
    finished = run(
        conebeam,
        "fdk",
        scan,
        f"--output={scan.with_suffix('.mha')}",
        f"--size={VOXELS}",
        "--voxel=1",
        "--device=cpu",
        f"--kernel={kernel}",
        "--threads=1",
        f"--report={report}",
    )
    return timing(finished, json.loads(report.read_text())["backproject_s"])


def time_plastimatch(folder: Path) -> Timing:
    """Reconstruct with plastimatch's default CPU back-projector."""
    cube = f"{VOXELS} {VOXELS} {VOXELS}"
    finished = run(
        "plastimatch",
        "fdk",
        "--input",
        folder / "plastimatch",
        "--output",
        folder / "plastimatch.mha",
        "--dim",
        cube,
        "--volume-size",
        cube,
    )
    found = re.search(r"Backprojection time = (\S+)", finished.output)
    if not found:
        sys.exit(f"plastimatch did not print its back-projection time:\n{finished.output}")
    return timing(finished, float(found[1]))


def middle_of(volume: Path) -> npt.NDArray[np.float32]:
    """Return the voxels of a float32 MetaImage that every view sees."""
    voxels = np.frombuffer(volume.read_bytes()[-4 * VOXELS**3 :], np.float32)
    inner = slice(VOXELS // 6, -(VOXELS // 6))
    return voxels.reshape(VOXELS, VOXELS, VOXELS)[inner, inner, inner].ravel()


def median(timings: list[Timing]) -> Timing:
    """Return the median of each figure."""
    return Timing(
        statistics.median(t.gups for t in timings), statistics.median(t.cpu_s for t in timings)
    )


def main() -> None:
    """Print a table of both programs' speeds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conebeam", type=Path, default=Path("build/bin/conebeam"))
    parser.add_argument(
        "--kernel", nargs="+", default=["avx2"], help="from `conebeam devices` (default: avx2)"
    )
    parser.add_argument("--repeats", type=int, default=3, help="for the medians (default: 3)")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")

    ours: dict[tuple[str, str], list[Timing]] = {
        (kernel, scan): [] for kernel in arguments.kernel for scan in ("upright", "tilted")
    }
    theirs: list[Timing] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_scans(arguments.conebeam, folder)
        # Taking turns exposes both programs to the same changes in the machine's load.
        for _ in range(arguments.repeats):
            for (kernel, scan), timings in ours.items():
                timings.append(time_conebeam(arguments.conebeam, folder / scan, kernel))
            theirs.append(time_plastimatch(folder))
        volumes = [
            middle_of(folder / f"{stem}.mha") for stem in ("upright", "tilted", "plastimatch")
        ]

    correlation = np.min(np.corrcoef(volumes))
    if not correlation >= LEAST_CORRELATION:
        sys.exit(f"the volumes differ: their least correlation is {correlation:.3f}")

    peer = median(theirs)
    rows = {"plastimatch": peer} | {f"conebeam {k}, {s}": median(t) for (k, s), t in ours.items()}
    print(f"{'':26}{'back-projection':>17}{'whole command':>21}")
    print(f"{'':26}{'GUPS':>8}{'speed-up':>9}{'CPU s':>12}{'speed-up':>9}")
    for program, row in rows.items():
        print(
            f"{program:26}{row.gups:8.3f}{row.gups / peer.gups:9.1f}"
            f"{row.cpu_s:12.2f}{peer.cpu_s / row.cpu_s:9.1f}"
        )
    print(f"The volumes' least correlation is {correlation:.4f}.")


if __name__ == "__main__":
    main()
