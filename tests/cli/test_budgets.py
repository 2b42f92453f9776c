"""Jobs stay within their memory, and account for their time."""

import json
import re
import resource
import subprocess
import sys
from functools import partial

import h5py
import numpy as np
import pytest
import scans
from outputs import stored
from scans import MARKS, ORBIT
from scipy import ndimage

MIB = 2**20


def peak_bytes(*command, cwd):
    """A child's peak starts from its parent's size, so a small process stands between."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-c", script, *map(str, command)]
    return 1024 * int(subprocess.check_output(arguments, cwd=cwd).split()[-1])


@pytest.fixture(scope="module")
def scan(conebeam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("budgets") / "scan"
    conebeam("simulate", "-o", folder, "--views", 90, "--detector", 64)
    return folder


@pytest.mark.usefixtures("unsanitized")
def test_a_small_budget_changes_nothing(conebeam, tmp_path):
    views = scans.project(MARKS, scans.circle(np.arange(360), 1, 256, 64), 256, 64)
    job = [scans.write_views(tmp_path / "scan", views), *ORBIT, "--pixel", 1, "--device", "cpu"]
    job += ["--size", "256,256,251", "--voxel", "0.3,0.3,0.1", "--precision", "exact"]
    conebeam("fdk", *job, "-o", tmp_path / "whole.npy")
    split = [*job, "--memory", "16M", "-o", "split.mha", "--report", "r.json"]
    assert peak_bytes(conebeam.path, "fdk", *split, cwd=tmp_path) <= (16 + 64) * MIB

    # The third ball spans 80 slices, so a slab ends within it.
    (lane,) = json.loads((tmp_path / "r.json").read_text())["plan"]["devices"]
    assert lane["slab_slices"] < 80
    assert lane["host_bytes"] <= 16 * MIB
    whole = np.load(tmp_path / "whole.npy")
    assert whole[205, 94, 94] == pytest.approx(0.06, rel=0.02)
    assert np.abs(stored(tmp_path / "split.mha", whole.shape) - whole).max() <= 1e-4 * whole.max()


@pytest.fixture(scope="module")
def large_scan(tmp_path_factory):
    """128 MiB of views."""
    path = tmp_path_factory.mktemp("large") / "views.npy"
    np.save(path, np.ones((32, 1024, 1024), np.float32))
    yield path
    path.unlink()


@pytest.mark.parametrize("output", ["v.nii.gz", "v.zarr --compress --dtype uint16 --preview p.png"])
@pytest.mark.usefixtures("unsanitized")
@pytest.mark.slow
def test_neither_scan_nor_volume_fits(conebeam, large_scan, tmp_path, output):
    job = [large_scan, *ORBIT, "--pixel", 0.1, "--size", "320,320,400", "--device", "cpu"]
    peak = peak_bytes(
        conebeam.path, "fdk", *job, "--memory=32M", "-o", *output.split(), cwd=tmp_path
    )
    assert peak <= (32 + 64) * MIB


def test_a_budget_too_small_is_refused_with_one_that_works(conebeam, scan, tmp_path):
    job = ["fdk", scan, "--size", "512,512,8", "--device", "cpu", "-o", tmp_path / "v.mha"]
    refusal = conebeam(*job, "--memory", "100k", status=2).stderr
    assert not any(tmp_path.iterdir())
    conebeam(*job, "--memory", *re.findall(r"--memory.*at least (\d+ MiB)", refusal))


@pytest.mark.parametrize("size", ["1536", "1536b", "1.5k", "1.5 KiB", "1.5KB", "0.00146485M"])
def test_sizes(conebeam, scan, tmp_path, size):
    (tmp_path / "s.toml").write_text(
        (scan / "scan.toml").read_text() + f"images = '{scan}'\nmemory = '{size}'\n"
    )
    for options in ([scan, "--memory", size], [tmp_path / "s.toml"]):
        assert f"of {1536 / MIB:.4g} MiB is too small" in conebeam("info", *options).stdout


@pytest.mark.parametrize("size", ["0", "-1G", "G", "1,5G", "8Gx", "8iB", "nan", "1e30G"])
def test_bad_sizes(conebeam, scan, size):
    assert "--device-memory" in conebeam("info", scan, f"--device-memory={size}", status=2).stderr


def test_info_prints_the_plan(conebeam, scan):
    job = ["info", scan, "--size", 256, "--device", "cpu", "--memory", "0.015625g"]
    plan = json.loads(conebeam(*job, "--json").stdout)["plan"]
    (lane,) = plan["devices"]
    assert plan["slabs"] * lane["slab_slices"] >= 256
    assert lane["slab_slices"] * 256 * 256 * 4 < lane["host_bytes"] <= 16 * MIB
    assert f"cpu: up to {lane['slab_slices']} slices" in conebeam(*job).stdout


def test_the_times_add_up(conebeam, scan, tmp_path):
    outputs = ["-o", "v.zarr", "--report", "r.json", "--trace", "t.json", "-v"]
    result = conebeam("fdk", scan, "--size", 100, "--device", "cpu,cpu", *outputs, cwd=tmp_path)
    report = json.loads((tmp_path / "r.json").read_text())
    parts = {part["name"]: part["seconds"] for part in report["parts"]}
    assert sum(parts.values()) == pytest.approx(report["wall_s"], rel=0.02)
    assert min(parts[name] for name in ("opening", "planning", "backproject", "committing")) > 0
    assert min(parts.values()) >= -1e-9
    write = report["stages"][-1]
    assert (write["name"], write["bytes"]) == ("write", 4 * 100**3)
    assert write["bytes_per_s"] == pytest.approx(write["bytes"] / write["busy_s"])
    assert report["bottleneck"].startswith("The bottleneck is ")
    assert report["bottleneck"] in result.stderr
    assert sum(device["slices"] for device in report["shares"][0]["devices"]) == 100

    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    ends = {event["tid"]: 0 for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    for span in spans:
        assert span["ts"] >= ends[span["tid"]]
        ends[span["tid"]] = span["ts"] + span["dur"]
    assert max(ends.values()) == pytest.approx(1e6 * report["wall_s"], abs=2)
    assert sum(span["args"]["bytes"] for span in spans if span["name"] == "write") == write["bytes"]


@pytest.mark.usefixtures("unsanitized")
def test_hounsfield_units_and_the_mask_are_within_the_budget(conebeam, scan, tmp_path):
    job = [
        "--size",
        "4096,4096,4",
        "--every",
        30,
        "--hu",
        0.02,
        "--mask",
        "--memory",
        "400M",
        "--force",
    ]
    peak = peak_bytes(conebeam.path, "fdk", scan, *job, "--device=cpu", "-o", "v.mha", cwd=tmp_path)
    assert peak <= (400 + 64) * MIB
    (tmp_path / "v.mha").unlink()


def test_a_report_that_does_not_fit_keeps_the_earlier_volume(conebeam, scan, tmp_path):
    (tmp_path / "v.npy").write_text("earlier")
    job = ["--size", 4, "--device", "cpu", "-o", "v.npy", "--report", "r.json"]
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1024, 1024))
    conebeam("fdk", scan, *job, status=1, cwd=tmp_path, preexec_fn=limit)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def run_in_least_budget(conebeam, *job, cwd):
    """Runs a job with the budget that its refusal names, which it must keep to."""
    refusal = conebeam(*job, "--memory", "1k", status=2, cwd=cwd).stderr
    (least,) = map(int, re.findall(r"at least (\d+) MiB", refusal))
    assert peak_bytes(conebeam.path, *job, f"--memory={least}M", cwd=cwd) <= (least + 64) * MIB
    return least


@pytest.fixture(scope="module")
def large_detector(tmp_path_factory):
    """A parallel scan of a rod of 0.01 /mm, on 4096 x 4096 pixels. Only some rows are stored."""
    folder = tmp_path_factory.mktemp("detector")
    chords = 2 * np.sqrt(np.clip(60**2 - (0.05 * (np.arange(4096) - 2047.5)) ** 2, 0, None))
    views = np.lib.format.open_memmap(folder / "views.npy", "w+", np.uint16, (24, 4096, 4096))
    views[:, 2032:2064] = 100 + 50000 * np.exp(-0.01 * chords)
    views.flush()
    np.save(folder / "flat.npy", np.full((4096, 4096), 50100, np.uint16))
    np.save(folder / "dark.npy", np.full((4096, 4096), 100, np.uint16))
    yield folder
    for file in folder.iterdir():
        file.unlink()


@pytest.mark.parametrize(
    ("options", "most"), [("", 270), ("--bin 8", 270), ("--crop 0,2040,4096,16", 135)]
)
@pytest.mark.usefixtures("unsanitized")
def test_large_flats_are_within_the_budget(conebeam, large_detector, options, most):
    job = "fdk views.npy --flat flat.npy --dark dark.npy --parallel --pixel 0.05 --arc 180"
    job += f" --size 8,8,1 --voxel 0.1 --device cpu -o v.npy {options}"
    assert run_in_least_budget(conebeam, *job.split(), cwd=large_detector) <= most
    assert np.load(large_detector / "v.npy").mean() == pytest.approx(0.01, rel=0.02)


@pytest.mark.usefixtures("unsanitized")
def test_a_refusal_names_enough_for_every_step(conebeam, scan, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((8, 600, 600), "f4"))
    for job in (
        ["vessels", "a.npy", "--scales", 1],
        ["iterate", scan, "--start", "fdk", "--iterations", 3, "--rings"],
    ):
        run_in_least_budget(conebeam, *job, "--device", "cpu", "-o", "v.npy", cwd=tmp_path)


def test_a_virtual_dataset_does_not_keep_its_sources_open(conebeam, tmp_path):
    layout = h5py.VirtualLayout((100, 2, 2), "u2")
    for k in range(100):
        with h5py.File(tmp_path / f"{k}.dat", "w") as file:
            file["frame"] = np.full((2, 2), k + 1, "u2") + np.eye(2, dtype="u2")
        layout[k] = h5py.VirtualSource(f"{k}.dat", "frame", (2, 2))
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_virtual_dataset("exchange/data", layout)
        file["exchange/theta"] = np.arange(100.0)
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (48, 48))
    result = conebeam("stats", "scan.h5", "--json", cwd=tmp_path, preexec_fn=limit)
    assert json.loads(result.stdout)["mean"] == pytest.approx(51)


@pytest.mark.usefixtures("unsanitized")
def test_a_fine_lattice_is_within_the_budget(conebeam, tmp_path):
    blobs = ndimage.gaussian_filter(np.random.default_rng(0).random((24, 24, 24), "f4"), 2)
    np.save(tmp_path / "a.npy", blobs)
    np.save(tmp_path / "b.npy", np.roll(blobs, 1, 0))
    job = "register a.npy b.npy -o o.npy --spacing 0.35 --device cpu"
    run_in_least_budget(conebeam, *job.split(), cwd=tmp_path)


@pytest.mark.usefixtures("unsanitized")
def test_a_mask_of_millions_of_runs_is_within_the_budget(conebeam, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).integers(0, 255, (272,) * 3, "u1"))
    job = "vessels a.npy -o o.npy --scales 1 --gamma 10 --mask k.npy --smallest 9 --device cpu"
    assert run_in_least_budget(conebeam, *job.split(), cwd=tmp_path) <= 16
    measure = np.load(tmp_path / "o.npy").astype(float)
    labels, _ = ndimage.label(measure >= 0.1, np.ones((3, 3, 3)))
    kept = np.bincount(labels.ravel()) >= 9
    kept &= np.bincount(labels[measure >= 0.4], minlength=len(kept)) > 0
    assert np.array_equal(np.load(tmp_path / "k.npy"), kept[labels])
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.npy", "k.npy", "o.npy"]
