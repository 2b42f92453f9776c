"""Saved settings repeat a job, and one scan.toml serves every job."""

import json
from functools import partial

import lab_scans as lab
import linac_files as linac
import numpy as np
import pytest
import scans
import tomllib
from outputs import contents

ANGLES = np.arange(60) * 6.0
COLUMNS, ROWS, SHIFT = 64, 24, 1.75
ORBIT = [*scans.ORBIT, "--pixel", 4]
DRIFT = 1 + 0.1 * np.sin(np.radians(ANGLES))
SMALL = ["--size", "20,20,6", "--device", "cpu"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def integrals():
    """Views whose axis lies SHIFT columns past the middle."""
    matrices = [
        m + SHIFT * np.outer([1, 0, 0], m[2]) for m in scans.circle(ANGLES, 4, COLUMNS, ROWS)
    ]
    return scans.project(scans.BIG + scans.MARKS, matrices, COLUMNS, ROWS)


@pytest.fixture
def scan(integrals, tmp_path):
    """A folder of counts from a source that drifts."""
    scans.write_views(tmp_path / "scan", scans.counts(integrals, 50000 * DRIFT[:, None, None]))
    return tmp_path / "scan"


@pytest.fixture
def repeat(conebeam, tmp_path):
    """Runs a job, and then its settings from another folder. Returns those settings."""

    def run(command, *job):
        (tmp_path / "elsewhere").mkdir()
        conebeam(command, *job, "-o", "a.npy", "--save-settings", "job.toml", "--report", "a.json")
        before = contents(tmp_path)
        again = conebeam(command, "../job.toml", "-o", "b.npy", cwd=tmp_path / "elsewhere")
        assert "was found" not in again.stderr
        first, second = np.load("a.npy"), np.load("elsewhere/b.npy")
        assert np.ptp(first) > 0
        np.testing.assert_array_equal(second, first)
        (tmp_path / "elsewhere/b.npy").unlink()
        assert contents(tmp_path) == before
        settings = tomllib.loads((tmp_path / "job.toml").read_text())
        assert "auto" not in settings.values()
        return settings

    return run


def test_found_values_replace_auto(repeat, scan, tmp_path):
    found = ["--axis-column", "auto", "--axis-tilt", "auto", "--i0", "auto", "--range", "auto"]
    settings = repeat("fdk", "scan", *ORBIT, *found, "--dtype", "uint16", "--rings")
    assert settings["axis-column"] == pytest.approx((COLUMNS - 1) / 2 + SHIFT, abs=0.1)
    assert settings["axis-tilt"] == pytest.approx(0, abs=0.2)
    factors = np.loadtxt(settings["i0-factors"], delimiter=",", skiprows=1)[:, 1]
    assert settings["i0"] * factors == pytest.approx(50000 * DRIFT, rel=1e-3)

    report = json.loads((tmp_path / "a.json").read_text())
    assert (settings["size"], settings["range"]) == (report["grid"]["size"], report["range"])
    del settings["version"]
    settings["i0-factors"] = str(tmp_path / "job.i0.csv")
    assert report["settings"] == {key.replace("-", "_"): value for key, value in settings.items()}


def test_a_quick_look_with_an_estimated_i0(repeat, scan):
    look = ["--crop", "2,4,60,16", "--bin", 2, "--every", 2, "--axis-column", "auto"]
    settings = repeat("fdk", "scan/*.tif", *ORBIT, *look, "--hu", 0.02, "--mask", "--median", 3)
    assert settings["i0"] == pytest.approx(50000, rel=0.1)


def test_a_solver(repeat, scan):
    settings = repeat("iterate", "scan", *ORBIT, *SMALL, "--method", "sart", "--subsets", 3)
    assert (settings["method"], settings["iterations"]) == ("sart", 10)


@pytest.mark.parametrize("method", ["mbir", "tv"])
def test_a_solver_that_tunes_itself(repeat, scan, method):
    settings = repeat(
        "iterate", "scan", *ORBIT, *SMALL, "--axis-column", "auto", "--method", method
    )
    assert {"iterations", "start", "nonnegative"} <= set(settings)
    assert ("strength" if method == "mbir" else "tv-weight") in settings


def test_sinograms(repeat, integrals):
    np.save("sinograms.npy", integrals.transpose(1, 0, 2).astype(np.float32))
    repeat("fdk", "sinograms.npy", "--sinogram", *ORBIT, *SMALL, "--axis-column", "auto")


@pytest.mark.parametrize("job", ["views.npy --geometry g.txt", "g.txt --images views.npy"])
def test_a_geometry_file(conebeam, repeat, integrals, job):
    np.save("views.npy", integrals.astype(np.float32))
    conebeam("geometry", "views.npy", *ORBIT, "--format", "astra", "-o", "g.txt")
    repeat("fdk", *job.split(), *SMALL)


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (lab.nikon_new, "--axis-column auto --axis-tilt auto"),
        (lab.skyscan, "--i0 auto"),
        (lab.waygate_with_table, "--bin 2"),
        (lab.zeiss, "--every 2"),
        (lab.data_exchange, "--i0 auto"),
        (lab.nxtomo, "--first-angle 30"),
        (partial(linac.write_obi, direction=1), "--pixel 5 --patient-position hfs"),
        (partial(linac.write_truebeam, direction=-1), "--i0 auto --axis-column auto"),
        (partial(linac.write_xvi, direction=1), ""),
        (partial(linac.write_plastimatch, direction=1), ""),
    ],
)
def test_a_scanners_own_files(repeat, tmp_path, write, options):
    (tmp_path / "scan").mkdir()
    repeat("fdk", write(tmp_path / "scan").relative_to(tmp_path), *SMALL, *options.split())


def test_an_axis_that_was_found_unasked_is_saved(repeat, tmp_path):
    (tmp_path / "scan").mkdir()
    settings = repeat("fdk", lab.skyscan(tmp_path / "scan", shift=2.3), *SMALL)
    assert abs(settings["axis-column"] - (lab.COLUMNS - 1) / 2) == pytest.approx(2.3, abs=0.1)


def test_the_scans_stored_outputs_are_not_written_again(conebeam, repeat, scan):
    (scan / "scan.toml").write_text('output = "v.zarr"\ncompress = true\npreview = "p.png"\n')
    repeat("fdk", "scan", *ORBIT, *SMALL)
    assert "-o is missing" in conebeam("fdk", "job.toml", status=2).stderr


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("scan", "scan/scan.toml", "would replace the input"),
        ("job.toml", "job.toml", "would replace the input"),
        ("job.toml", "scan/scan.toml", "would replace the input"),
        ("scan", "job.txt", "must end in .toml"),
        ("scan", "absent/job.toml", "absent"),
    ],
)
def test_settings_replace_no_input(conebeam, scan, tmp_path, source, target, cause):
    (scan / "scan.toml").write_text("i0 = 50000\n")
    conebeam("fdk", "scan", *ORBIT, *SMALL, "-o", "a.npy", "--save-settings", "job.toml")
    before = contents(tmp_path)
    job = [source, *ORBIT, "-o", "b.npy", "--save-settings", target]
    assert cause in conebeam("fdk", *job, status=2).stderr
    assert contents(tmp_path) == before


def test_factors_undo_a_drift(conebeam, scan, integrals):
    np.savetxt("factors.txt", DRIFT)
    np.save("steady.npy", integrals.astype(np.float32))
    conebeam("fdk", "steady.npy", *ORBIT, *SMALL, "-o", "a.npy")
    exposure = ["--i0", 50000, "--i0-factors", "factors.txt"]
    conebeam("fdk", "scan", *ORBIT, *SMALL, *exposure, "-o", "b.npy")
    assert np.load("b.npy") == pytest.approx(np.load("a.npy"), abs=2e-5)


@pytest.mark.parametrize(
    ("factors", "i0", "cause"),
    [
        (DRIFT[1:], 50000, "factors.txt has 59 factors"),
        (DRIFT - 1, 50000, "factors.txt: the factor of view 0"),
        (np.outer(DRIFT, [1, 2]), 50000, "factors.txt: has 2 columns"),
        (np.arange(1, 61), 50000, "the factors seem to be missing"),
        (DRIFT, "auto", "contradict"),
    ],
)
def test_bad_factors_are_refused(conebeam, scan, factors, i0, cause):
    np.savetxt("factors.txt", factors)
    job = ["scan", *ORBIT, "--i0", i0, "--i0-factors", "factors.txt", "-o", "v.npy"]
    assert cause in conebeam("fdk", *job, status=2).stderr


def test_one_scan_toml_serves_fdk_and_iterate(conebeam, scan):
    job = ["scan", *ORBIT, *SMALL, "--i0", 50000]
    solver = ["--method", "cgls", "--iterations", 2]
    conebeam("fdk", *job, "--filter", "hann", "-o", "fdk.npy")
    conebeam("iterate", *job, *solver, "-o", "cgls.npy")
    (scan / "scan.toml").write_text('filter = "hann"\nmethod = "tv"\ntv-weight = 2\n')

    assert "not used: --method, --tv-weight" in conebeam("fdk", *job, "-o", "v.npy").stderr
    np.testing.assert_array_equal(np.load("v.npy"), np.load("fdk.npy"))
    said = conebeam("iterate", *job, *solver, "-o", "v.npy").stderr
    assert "not used: --filter, --tv-weight" in said
    np.testing.assert_array_equal(np.load("v.npy"), np.load("cgls.npy"))
    refused = conebeam("iterate", *job, "--filter", "hann", "-o", "v.npy", status=2)
    assert "--start fdk" in refused.stderr


@pytest.mark.parametrize(
    "stored", ["iterations = 3", "relaxation = 0.5", "nonnegative = false", 'start = "fdk"']
)
def test_stored_settings_that_name_no_method_mean_sirt(conebeam, scan, stored):
    job = ["scan", *ORBIT, *SMALL, "--i0", 50000, "--force"]
    job += [] if "iterations" in stored else ["--iterations", 3]
    given = "--" + stored.replace(" ", "").replace('"', "")
    conebeam("iterate", *job, given, "--method", "sirt", "-o", "sirt.npy")
    (scan / "scan.toml").write_text(f"{stored}\nsubsets = 5\ntv-weight = 2\n")

    said = conebeam("iterate", *job, "-o", "v.npy").stderr
    assert "which means sirt; --method mbir" in said
    assert "not used: --subsets, --tv-weight" in said
    np.testing.assert_array_equal(np.load("v.npy"), np.load("sirt.npy"))
    said = conebeam("iterate", *job, "--method", "tv", "-o", "v.npy").stderr
    assert "tv: weight 2" in said
    assert "means sirt" not in said


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("relaxation = 0.5\niterations = 2", ["--strength", 2]),
        ("iterations = 2", ["--photons", 50000]),
        ("iterations = 2\nstrength = 2\nsubsets = 3", []),
        ("subsets = 3\ntv-weight = 2", ["--iterations", 2]),
    ],
)
def test_other_settings_leave_the_default_method(conebeam, scan, stored, given):
    (scan / "scan.toml").write_text(stored)
    said = conebeam("iterate", "scan", *ORBIT, *SMALL, *given, "--force", "-o", "v.npy").stderr
    assert "mbir: weight" in said
    assert "2 passes" in said
    assert "means sirt" not in said


def test_the_report_has_each_diagnostic_once(conebeam, scan, tmp_path):
    job = "scan --parallel --pixel 2 --arc 100 --dtype uint16 --range 0,0.001 --force".split()
    said = conebeam("fdk", *job, *SMALL, "-o", "v.npy", "--report", "r.json").stderr
    report = json.loads((tmp_path / "r.json").read_text())
    found = report["diagnostics"]
    assert report["warnings"] == [f"{item['cause']}; {item['cure']}" for item in found]
    for cause, cure, severity in [
        ("is too short", "iterate", "doubt"),
        ("was clipped", "--range", "warning"),
    ]:
        (item,) = [item for item in found if cause in item["cause"]]
        assert (item["severity"], cure in item["cure"]) == (severity, True)
        assert said.count(cause) == 1
