"""One protocol for many scans, and the defaults that keep their volumes comparable."""

import csv
import json
import shutil
import subprocess
from functools import partial

import numpy as np
import pydicom
import pytest
import scans
from outputs import contents
from placed import by_itk
from pydicom.data import get_testdata_file
from scans import MARKS

OWN = "source-axis = {}\nsource-detector = 400\narc = 360\npixel = 3\ndevice = 'cpu'\n"
BODY = [((3, -2, 0), 36, 0.01), *MARKS]


def write_scan(folder, shift=0.0, stated=""):
    """A scan whose axis lies `shift` columns from the detector's middle."""
    matrices = scans.circle(np.arange(0, 360, 4), 3, 64, 32)
    matrices[:, 0] += shift * matrices[:, 2]
    folder.mkdir(parents=True)
    np.save(folder / "views.npy", scans.project(BODY, matrices, 64, 32))
    (folder / "scan.toml").write_text(OWN.format(200) + stated)


@pytest.fixture
def run(conebeam, tmp_path):
    write_scan(tmp_path / "a")
    write_scan(tmp_path / "c", shift=2)
    (tmp_path / "protocol.toml").write_text('size = 32\naxis-column = "auto"\niterations = 3')
    return partial(conebeam, cwd=tmp_path)


@pytest.fixture
def batch(run):
    return partial(run, "fdk", "--settings", "protocol.toml", "-o", "out/{name}.mha")


def table(folder):
    with (folder / "out/summary.csv").open(encoding="utf-8-sig") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def results(folder):
    return {name: row["result"] for name, row in table(folder).items()}


def test_each_scan_finds_its_own_axis_and_all_share_a_grid(run, batch, tmp_path):
    (tmp_path / "b").mkdir()
    printed = batch("a", "b", "c", status=2)
    rows = table(tmp_path)
    assert results(tmp_path) == {"a": "done", "b": "refused", "c": "done"}
    assert "no image files" in rows["b"]["message"]
    assert "1 of 3 scans" in printed.stderr
    assert [line.split()[1] for line in printed.stdout.splitlines()[1:]] == [
        "done",
        "refused",
        "done",
    ]
    assert [float(rows[name]["axis_column"]) for name in "ac"] == pytest.approx(
        [31.5, 33.5], abs=0.1
    )
    a, c = (scans.read_mha(tmp_path / f"out/{name}.mha") for name in "ac")
    assert np.array_equal(a.points, c.points)
    assert c.centroid((0, 20, 0), 7) == pytest.approx((0, 20, 0), abs=0.5)
    run("fdk", "c", "--size", 32, "--axis-column", "auto", "-o", "alone.mha")
    assert (tmp_path / "alone.mha").read_bytes() == (tmp_path / "out/c.mha").read_bytes()


@pytest.mark.parametrize("grid", [[], ["--size", "40,40,9"], ["--voxel", 2]])
def test_the_default_grid_does_not_follow_the_axis(run, grid):
    axes = [[], ["--axis-column", 34.2], ["--axis-column", 28, "--axis-tilt", 1.5]]
    grids = [json.loads(run("info", "a", "--json", *grid, *axis).stdout)["grid"] for axis in axes]
    for other in grids[1:]:
        assert (other["size"], other["voxel_mm"]) == (grids[0]["size"], grids[0]["voxel_mm"])


def test_a_rerun_skips_only_what_is_still_right(batch, tmp_path):
    batch("a", "c")
    written = (tmp_path / "out/a.mha").stat().st_mtime_ns
    batch("a", "c", "--threads", 1)
    assert results(tmp_path) == {"a": "skipped", "c": "skipped"}
    assert table(tmp_path)["c"]["axis_column"]
    assert (tmp_path / "out/a.mha").stat().st_mtime_ns == written
    for change in [(tmp_path / "c/views.npy").touch, (tmp_path / "out/c.mha").unlink]:
        change()
        batch("a", "c")
        assert results(tmp_path) == {"a": "skipped", "c": "done"}
    for again in [["--filter", "hann"], ["--filter", "hann", "--redo"]]:
        batch("a", "c", *again)
        assert results(tmp_path) == {"a": "done", "c": "done"}


def test_options_rank_the_command_line_then_the_protocol_then_the_scan(run, tmp_path):
    write_scan(tmp_path / "d", stated="size = 8\nfilter = 'hann'\ncutoff = 0.5\n")
    (tmp_path / "p.toml").write_text("size = 12\nfilter = 'cosine'")
    run("fdk", "d", "--settings", "p.toml", "--size", 16, "-o", "v.mha", "--report", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["grid"]["size"][0], report["filter"], report["cutoff"]) == (16, "cosine", 0.5)
    run("fdk", "d", "--settings", "p.toml", "--save-settings", "p.toml", "-o", "v.mha", status=2)


def test_scans_that_overlap_on_a_card_keep_their_own_volumes_and_messages(run, batch, tmp_path):
    shutil.copytree(tmp_path / "a", tmp_path / "d")
    said = batch("a", "c", "d", "--device", "standin:0").stderr.split("\nscan ")
    assert ["33.5" in part for part in said] == [False, True, False]
    run("fdk", "c", "--settings", "protocol.toml", "--device", "standin:0", "-o", "alone.mha")
    assert (tmp_path / "alone.mha").read_bytes() == (tmp_path / "out/c.mha").read_bytes()


def test_an_interrupted_batch_keeps_what_is_finished(conebeam, batch, tmp_path):
    job = [conebeam.path, "iterate", "a", "c", "--iterations", "100000", "--method", "sirt"]
    batch("a")
    before = contents(tmp_path)
    with subprocess.Popen(
        [*job, "-o", "out/{name}.mha"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as process:
        next(line for line in process.stderr if line.startswith(b"iteration"))
        process.terminate()
        process.communicate()
    assert process.returncode != 0
    assert contents(tmp_path) == before


def test_iterate_takes_a_batch(run, tmp_path):
    job = ["--settings", "protocol.toml", "--method", "cgls", "--size", 12, "--force"]
    run("iterate", "a", "c", *job, "-o", "out/{name}/v.mha", "--report", "out/{name}/r.json")
    assert json.loads((tmp_path / "out/c/r.json").read_text())["iterations"] == 3


def test_saved_settings_do_not_carry_one_scan_into_another(run, tmp_path):
    run(
        "fdk",
        "a",
        "--axis-column",
        "auto",
        "--size",
        32,
        "-o",
        "a.mha",
        "--save-settings",
        "s.toml",
    )
    run("fdk", "c", "--settings", "s.toml", "-o", "out/{name}.mha")
    assert float(table(tmp_path)["c"]["axis_column"]) == pytest.approx(33.5, abs=0.1)
    assert not np.array_equal(by_itk(tmp_path / "a.mha")[0], by_itk(tmp_path / "out/c.mha")[0])


def test_saved_settings_leave_each_scan_its_open_beam_and_patient(run, tmp_path):
    for name, beam in [("a", 50000), ("c", 35000)]:
        np.save(
            tmp_path / name / "views.npy",
            scans.counts(np.load(tmp_path / name / "views.npy"), beam),
        )
    patient = [
        "--patient-from",
        get_testdata_file("CT_small.dcm"),
        "--hu",
        0.02,
        "--axis-column",
        "auto",
    ]
    run("fdk", "a", *patient, "-o", "a.dicom", "--save-settings", "s.toml")
    run("fdk", "a", "c", "--settings", "s.toml", "-o", "out/{name}.dicom")
    assert float(table(tmp_path)["c"]["i0"]) == pytest.approx(35000, rel=0.01)
    assert pydicom.dcmread(tmp_path / "out/c.dicom/slice_0000.dcm").PatientID == ""
    assert len(json.loads(run("stats", "out", "--json").stdout)) == 2
    (tmp_path / "out/c.dicom/slice_0003.dcm").write_bytes(b"")
    run("fdk", "a", "c", "--settings", "s.toml", "-o", "out/{name}.dicom", status=None)
    assert results(tmp_path)["a"] == "skipped" != results(tmp_path)["c"]


def test_names_stay_text_and_stay_apart(batch, tmp_path):
    names = ["=1+1", "007", 'x,"y"', "één", "p/scan", "q/scan"]
    for name in names:
        shutil.copytree(tmp_path / "a", tmp_path / name)
    batch(*names, "--axis-column", 31.5)
    assert set(table(tmp_path)) == {"'=1+1", "'007", 'x,"y"', "één", "p_scan", "q_scan"}


def test_nothing_of_the_users_is_replaced(run, batch, tmp_path):
    batch("a")
    shutil.copytree(tmp_path / "c", tmp_path / "other/a")
    volume = (tmp_path / "out/a.mha").read_bytes()
    assert "--redo" in batch("other/a", status=2).stderr
    assert (tmp_path / "out/a.mha").read_bytes() == volume
    (tmp_path / "out/summary.csv").write_text("my notes")
    before = contents(tmp_path)
    assert "--summary" in batch("a", "c", status=2).stderr
    assert "{name}" in run("fdk", "a", "c", "-o", "v.mha", status=2).stderr
    assert "{name}" in batch("a", "c", "--preview", "p.png", status=2).stderr
    assert "once" in batch("a", "./a/", status=2).stderr
    assert "one of the scans" in run("fdk", "a", "c", "-o", "{name}/", status=2).stderr
    assert contents(tmp_path) == before


def test_images_bring_their_own_scan_toml(run, tmp_path):
    (tmp_path / "empty").mkdir()
    write_scan(tmp_path / "d", shift=2, stated="axis-column = 33.5")
    run("fdk", "d", "-o", "own.mha")
    assert "d/scan.toml" in run("fdk", "empty", "--images", "d", "-o", "v.mha").stderr
    assert (tmp_path / "v.mha").read_bytes() == (tmp_path / "own.mha").read_bytes()
    (tmp_path / "a/scan.toml").write_text(OWN.format(250))
    assert (
        "disagree on source-axis"
        in run("fdk", "a", "--images", "d", "-o", "v.mha", status=2).stderr
    )
    run("fdk", "a", "--images", "d", "--source-axis", 200, "-o", "v.mha")
    assert (tmp_path / "v.mha").read_bytes() == (tmp_path / "own.mha").read_bytes()


def test_stats_gives_a_row_for_each_volume(run, batch, tmp_path):
    batch("a", "c", "--preview", "out/{name}.png")
    means = [by_itk(tmp_path / f"out/{name}.mha")[0].mean(dtype=float) for name in "ac"]
    for inputs in [["out"], ["out/*.mha"], ["out/a.mha", "out/c.mha"]]:
        rows = json.loads(run("stats", *inputs, "--json").stdout)
        assert [row["file"] for row in rows] == ["out/a.mha", "out/c.mha"]
        assert [row["mean"] for row in rows] == pytest.approx(means)
    assert len(run("stats", "out").stdout.splitlines()) == 3
    for name in "12":
        shutil.copy(tmp_path / "out/a.mha", tmp_path / f"v{name}.mha")
    assert "separate volumes" in run("convert", "v*.mha", "-o", "x.nii", status=2).stderr
