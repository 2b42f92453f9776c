"""What each correction adds to the whole command, from cached 16-bit TIFFs to TIFF slices."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

# The views, the detector's side in pixels, its pitch and the voxel, as `conebeam bench` has them.
WORKLOADS = {"micro": (1440, 1024, 0.4, 0.25), "small": (360, 256, 1.6, 1.0)}

JOBS = {
    "plain": "",
    "rings and outliers": "--rings --outliers",
    "rings and spots": "--rings --spots",
    "auto": "--auto",
    "auto, with rings and spots": "--auto --rings --spots",
    "Paganin, 0.2 pixels": "--paganin 1000 --energy 20",
    "Paganin, 4 pixels": "--paganin 700000 --energy 20",
    "Paganin, 30 pixels": "--paganin 39000000 --energy 20",
    "binned by 2": "--bin 2",
    "cone correction": "--cone-correction",
}


def simulate(conebeam: str, workload: str, scan: str) -> list[str]:
    """Write a workload's scan, and return the options that give its grid."""
    views, side, pitch, voxel = WORKLOADS[workload]
    geometry = f"--views {views} --detector {side} --pixel {pitch} "
    geometry += "--source-axis 1000 --source-detector 1500 --counts --photons 50000 --quiet"
    subprocess.run([conebeam, "simulate", "-o", scan, *geometry.split()], check=True)
    return ["--size", str(side), "--voxel", str(voxel)]


def seconds_of(command: list[str], output: Path) -> float:
    shutil.rmtree(output, ignore_errors=True)
    start = time.perf_counter()
    subprocess.run([*command, "-o", f"{output}/", "--quiet"], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--conebeam", default="build/bin/conebeam")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scan = f"{folder}/scan"
        fdk = [arguments.conebeam, "fdk", scan, "--device", arguments.device]
        fdk += simulate(arguments.conebeam, arguments.workload, scan)

        # The jobs take turns, so that a busy moment on the host does not fall on one of them.
        times: dict[str, list[float]] = {name: [] for name in JOBS}
        for _ in range(arguments.repeats):
            for name, options in JOBS.items():
                times[name].append(seconds_of(fdk + options.split(), Path(folder) / "volume"))
    plain = statistics.median(times["plain"])
    for name, runs in times.items():
        median = statistics.median(runs)
        print(f"{name:28}{median:6.2f} s{median / plain:6.2f} times the plain job")


if __name__ == "__main__":
    main()
