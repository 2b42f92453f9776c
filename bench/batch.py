"""A batch against separate commands, from cached 16-bit TIFFs to TIFF slices."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from corrections import WORKLOADS, simulate


def seconds_of(commands: list[list[str]], folder: Path) -> float:
    """Run some commands in turn, into an empty folder `out`, and return their time together."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--conebeam", default="build/bin/conebeam")
    parser.add_argument("--scans", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    program = str(Path(arguments.conebeam).resolve())
    names = [f"scan{k}" for k in range(arguments.scans)]

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        fdk = [program, "fdk", *simulate(program, arguments.workload, f"{folder}/{names[0]}")]
        for name in names[1:]:
            shutil.copytree(folder / names[0], folder / name, copy_function=os.link)
        ways = {
            "separate": [[*fdk, name, "-o", f"out/{name}/"] for name in names],
            "batch": [[*fdk, *names, "-o", "out/{name}/"]],
        }
        times: dict[str, list[float]] = {way: [] for way in ways}
        for _ in range(arguments.repeats):
            for way, commands in ways.items():
                times[way].append(seconds_of(commands, folder))
                print(f"{way:10}{times[way][-1]:6.2f} s", flush=True)
    ratio = statistics.median(times["batch"]) / statistics.median(times["separate"])
    print(f"The batch takes {ratio:.2f} times as long.")


if __name__ == "__main__":
    main()
