"""Fuzzes the reader of each seed file. `scripts/sanitize fuzz` builds the target and runs this."""

import argparse
import fnmatch
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-sanitize"
sys.path.append(str(ROOT / "tests/cli"))

from seeds import Seed, write_seeds  # noqa: E402


def fuzz(name, seed, home, seconds):
    """Works on a copy of the seeds, since several can belong to one scan."""
    results = BUILD / "fuzz" / name
    (results / "corpus").mkdir(parents=True, exist_ok=True)
    shutil.copy(seed.file, results / "corpus/seed")
    with tempfile.TemporaryDirectory() as scratch, (results / "log").open("w") as log:
        copy = shutil.copytree(home, Path(scratch) / "seeds")
        own = Seed(seed.reader, *(copy / path.relative_to(home) for path in seed[1:]))
        settings = {f"FUZZ_{key.upper()}": str(value) for key, value in own._asdict().items()}
        limits = [f"-max_total_time={seconds}", "-timeout=5", "-malloc_limit_mb=1024"]
        limits += [f"-dict={Path(__file__).resolve().with_name('words.txt')}"]
        status = subprocess.call(
            [BUILD / "bin/fuzz", *limits, "-print_final_stats=1", "corpus"],
            cwd=results,
            env=os.environ | settings,
            stderr=log,
        )
    text = (results / "log").read_text(errors="replace")
    runs = re.findall(r"(?m)(?:executed_units: |^#)(\d+)(?::|$)", text) or [0]
    verdict = f"FAILED, see {results}" if status else "ok"
    print(f"{name:24}{runs[-1]:>9} inputs  {verdict}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of seeds' names, as in '*.tif'")
    parser.add_argument("--seconds", type=int, default=60, help="for each seed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [
            pool.submit(fuzz, name, seed, Path(home), arguments.seconds)
            for name, seed in write_seeds(Path(home), BUILD / "bin/conebeam").items()
            if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns)
        ]
        sound = [job.result() for job in jobs]
    sys.exit(0 if sound and all(sound) else 1)


if __name__ == "__main__":
    main()
