"""Solvers whose arrays do not fit in memory, or on a card."""

import json
import os
import re
import resource
import signal
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scans
from scans import BIG, MARKS, ORBIT
from test_budgets import MIB, peak_bytes

GRID = ["--size", "88,88,40", "--voxel", 1]
SMALL = ["--memory", "2M"]


def write_scan(folder, columns, pixel):
    poses = scans.circle(np.arange(0, 360, 10), pixel, columns, 48)
    views = scans.project(BIG + MARKS, poses, columns, 48)
    return [scans.write_views(folder, views), *ORBIT, "--pixel", pixel]


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return write_scan(tmp_path_factory.mktemp("scratch"), 128, 1.5)


@pytest.fixture(autouse=True)
def _no_tmpdir(monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)


def compare(conebeam, folder, job, limits):
    """Runs a job with and without some limits. Returns the notes of the limited run."""
    job = ["iterate", *job, "--precision", "exact", "--force", "--report", "r.json"]
    conebeam(*job, "--device", "cpu", "-o", "whole.npy", cwd=folder)
    free = json.loads((folder / "r.json").read_text())
    conebeam(*job, *limits, "-o", "split.npy", cwd=folder)
    limited = json.loads((folder / "r.json").read_text())
    whole, split = np.load(folder / "whole.npy"), np.load(folder / "split.npy")
    assert np.abs(split - whole).max() <= 1e-3 * np.abs(whole).max()
    assert limited["residuals"] == pytest.approx(free["residuals"], rel=1e-3)
    assert "scratch" not in " ".join(free["notes"])
    assert sorted(path.name for path in folder.iterdir()) == ["r.json", "split.npy", "whole.npy"]
    return " ".join(limited["notes"])


@pytest.mark.parametrize(
    "options",
    [
        "--method mbir",
        "--method sirt --start fdk --hu 0.02 --mask",
        "--method sart --rings",
        "--method cgls --nonnegative",
        "--method tv",
        "--method cgls --size 30,20,9 --voxel 0.6 --center 5,-20,3 --confine --memory 300k",
    ],
)
def test_scratch_files_change_nothing(conebeam, scan, tmp_path, options):
    options, *own = options.split(" --memory ")
    job = [*scan, *([] if own else GRID), "--iterations", 3, *options.split()]
    limits = ["--device", "cpu", *(["--memory", *own] if own else SMALL)]
    assert "MiB of scratch files" in compare(conebeam, tmp_path, job, limits)


@pytest.mark.parametrize("method", ["mbir", "sart", "tv"])
def test_truncated_views(conebeam, tmp_path_factory, tmp_path, method):
    scan = write_scan(tmp_path_factory.mktemp("truncated"), 56, 1.5)
    job = [*scan, "--size", "40,30,20", "--voxel", 1, "--iterations", 2, "--method", method]
    notes = compare(conebeam, tmp_path, job, ["--device", "cpu", *SMALL])
    assert "scratch files" in notes
    assert "truncated" in notes


@pytest.mark.parametrize(
    ("limits", "on_disk", "passes"),
    [
        ("--device-memory 1M", False, True),
        ("--memory 2M", True, False),
        ("--memory 2M --device-memory 1M", True, True),
    ],
)
def test_on_a_card(conebeam, scan, tmp_path, limits, on_disk, passes):
    job = [*scan, *GRID, "--iterations", 2, "--method", "mbir"]
    notes = compare(conebeam, tmp_path, job, ["--device", "standin:0", *limits.split()])
    assert ("scratch files" in notes, "pass through" in notes) == (on_disk, passes)


def test_on_two_devices(conebeam, scan, tmp_path):
    job = [*scan, *GRID, "--iterations", 2, "--method", "cgls"]
    limits = ["--device", "standin:0,standin:1", *SMALL]
    assert "scratch files" in compare(conebeam, tmp_path, job, limits)


@pytest.mark.usefixtures("unsanitized")
@pytest.mark.slow
def test_neither_scan_nor_volume_fits(conebeam, tmp_path):
    """Each is over four times the budget, and together with the solver's own they take 285 MiB."""
    np.save(tmp_path / "views.npy", np.ones((64, 1040, 128), np.float32))
    job = ["iterate", "views.npy", "--parallel", "--pixel", 1, "--arc", 180, "--confine", "--force"]
    job += ["--size", "96,96,1040", "--voxel", 1, "--method", "tv", "--iterations", 1]
    job += ["--device", "cpu", "--memory", "8M", "-o", "v.npy"]
    assert peak_bytes(conebeam.path, *job, cwd=tmp_path) <= (8 + 64) * MIB
    volume = np.load(tmp_path / "v.npy")
    assert volume[10].max() > 0
    assert np.abs(volume[10:-10] - volume[10]).max() <= 1e-4 * volume.max()
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing(conebeam, scan, tmp_path, stop):
    job = ["iterate", *scan, *GRID, *SMALL, "--method", "sirt", "--iterations", 100000]
    with subprocess.Popen(
        [conebeam.path, *map(str, job), "--device", "cpu", "-o", "v.mha", "--report", "r.json"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        said = ""
        for line in process.stderr:
            said += line
            if "iteration 1" in line:
                break
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        process.send_signal(stop)
        process.communicate()
    assert process.returncode == -stop
    assert re.search(r"scratch files in (.*),", said)[1] in maps
    assert not list(tmp_path.iterdir())


def test_a_disk_without_room_is_an_error(conebeam, scan, tmp_path):
    job = ["iterate", *scan, "--device", "cpu", "-o", "v.zarr"]
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100000, 100000))
    said = conebeam(*job, *GRID, *SMALL, status=1, cwd=tmp_path, preexec_fn=limit).stderr
    assert "a temporary file in" in said
    assert not list(tmp_path.iterdir())


def test_a_folder_in_memory_is_passed_over(conebeam, scan, tmp_path, monkeypatch):
    if "/dev/shm tmpfs" not in Path("/proc/mounts").read_text():
        pytest.skip("/dev/shm is not in memory")
    monkeypatch.setenv("TMPDIR", "/dev/shm")
    job = [*scan, *GRID, *SMALL, "--method", "cgls", "--iterations", 1, "--device", "cpu"]
    said = conebeam("iterate", *job, "-o", tmp_path / "v.npy").stderr
    assert "scratch files" in said
    assert "/dev/shm" not in said
