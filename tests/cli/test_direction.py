"""The sense of rotation, and what --auto makes of the axis, on scans made with numpy."""

import json

import lab_scans as lab
import numpy as np
import pytest
from scans import circle, project
from test_calibration import CONE, PARALLEL, describe, grain_views, reconstruct, saved
from test_lab_scanners import assert_marks
from test_lab_scanners import reconstruct as reconstruct_marks

FIND = ["--direction", "auto"]
SMALL = ["--size", "32,32,5", "--voxel", 1.5]


def cone(distance):
    return [*("--source-axis", distance, "--source-detector", 2 * distance), *CONE[4:]]


def notes(info):
    return " ".join(info["notes"])


@pytest.mark.parametrize(
    ("step", "views", "column", "distance", "rows"),
    [
        pytest.param(6, 60, 66.8, 500, np.s_[:], id="full"),
        pytest.param(-3, 70, 60.25, 500, np.s_[:], id="short"),
        pytest.param(6, 60, 17.4, 500, np.s_[:], id="offset"),
        pytest.param(-6, 60, 66.8, 2000, np.s_[:], id="weak cone"),
        pytest.param(3, 70, 66.8, 500, np.s_[47:49], id="fan"),
    ],
)
@pytest.mark.slow
def test_the_sense_is_found_with_the_axis(conebeam, tmp_path, step, views, column, distance, rows):
    images = grain_views(step * np.arange(views), column, 0, distance)[:, rows]
    scan = [saved(tmp_path, "views.npy", images), *cone(distance), *FIND, "--axis-column", "auto"]
    for sign in (1, -1):
        info = describe(conebeam, *scan, "--step", sign * step)
        assert (info["reversed"], info["warnings"]) == (sign < 0, [])
        assert info["axis_column"] == pytest.approx(column, abs=0.1)


@pytest.fixture(scope="module")
def backwards(tmp_path_factory):
    """A scan that turns by -6 degrees a view, about a displaced and tilted axis."""
    views = grain_views(-6 * np.arange(60), 66.8, 1)
    return [saved(tmp_path_factory.mktemp("backwards"), "views.npy", views), *CONE]


def test_reversing_equals_negating(conebeam, backwards, tmp_path):
    def volume(*options):
        return reconstruct(conebeam, tmp_path, *backwards, *SMALL, *options).values

    expected = volume("--step", -6, "--first-angle", 30)
    np.savetxt(tmp_path / "angles.txt", 6 * np.arange(60) - 30)
    for angles in (["--arc", 360, "--first-angle", 30], ["--angles", tmp_path / "angles.txt"]):
        assert volume(*angles, "--direction", "reversed") == pytest.approx(expected, abs=1e-6)


def test_auto_saves_what_it_found(conebeam, backwards, tmp_path):
    report, settings = tmp_path / "report.json", tmp_path / "again.toml"
    options = ["--step", 6, "--auto", "--report", report, "--save-settings", settings]
    found = reconstruct(conebeam, tmp_path, *backwards, *SMALL, *options)
    said = json.loads(report.read_text())
    assert said["reversed"]
    assert said["settings"]["direction"] == "reversed"
    assert said["settings"]["axis_column"] == pytest.approx(66.8, abs=0.1)
    assert said["settings"]["axis_tilt"] == pytest.approx(1, abs=0.05)
    assert "auto" not in said["settings"]
    assert reconstruct(conebeam, tmp_path, settings).values == pytest.approx(found.values, abs=1e-6)


def test_options_win_over_auto(conebeam, backwards):
    options = ["--step", 6, "--direction", "given", "--axis-tilt", 0.5, "--auto"]
    info = describe(conebeam, *backwards, *options)
    assert (info["reversed"], info["axis_tilt_deg"]) == (False, 0.5)
    assert info["axis_column"] == pytest.approx(66.8, abs=0.3)


@pytest.mark.parametrize(("step", "views"), [(6, 60), (3, 70)], ids=["full", "short"])
def test_auto_leaves_a_centred_axis_alone(conebeam, tmp_path, step, views):
    scan = saved(tmp_path, "views.npy", grain_views(step * np.arange(views), 63.5, 0))
    info = describe(conebeam, scan, *CONE, "--step", step, "--auto")
    assert (info["axis_column"], info["axis_tilt_deg"], info["reversed"]) == (63.5, 0, False)
    assert info["warnings"] == []


def round_views():
    integrals = project([((0, 0, 3), 15, 0.03)], circle(6 * np.arange(60), 1, 96, 32), 96, 32)
    return np.random.default_rng(0).poisson(10000 * np.exp(-integrals)).astype(np.uint16)


@pytest.mark.parametrize(
    ("views", "beam", "why"),
    [
        (lambda: grain_views(6 * np.arange(60), 63.5, 0, 1e5), PARALLEL, "only mirrors"),
        (lambda: grain_views(6 * np.arange(60), 63.5, 0, 1e5), cone(1e5), "so narrow"),
        (round_views, cone(200), "round about the axis"),
        (lambda: np.full((60, 16, 64), 10000, np.uint16), CONE, "featureless"),
    ],
    ids=["parallel", "narrow", "round", "empty"],
)
def test_a_sense_that_does_not_show_is_not_guessed(conebeam, tmp_path, views, beam, why):
    scan = [saved(tmp_path, "views.npy", views()), *beam, "--step", -6]
    assert why in conebeam("fdk", *scan, *FIND, "-o", tmp_path / "v.mha", status=2).stderr
    info = describe(conebeam, *scan, "--auto")
    assert why in notes(info)
    assert (info["reversed"], info["doubts"]) == (False, [])


def test_auto_passes_over_a_limited_arc(conebeam, tmp_path):
    scan = saved(tmp_path, "views.npy", grain_views(3 * np.arange(30), 66.8, 0))
    info = describe(conebeam, scan, *CONE, "--step", 3, "--auto")
    assert "the axis stays at column 63.50: the arc is too short" in notes(info)


def test_auto_doubts_an_axis_that_it_cannot_find(conebeam, tmp_path):
    scan = saved(tmp_path, "views.npy", grain_views(6 * np.arange(60), 3, 0))
    info = describe(conebeam, scan, *CONE, "--step", 6, "--auto")
    assert "the axis was not found" in " ".join(info["doubts"])


def test_a_geometry_file_stays(conebeam, backwards, tmp_path):
    poses = tmp_path / "poses.txt"
    np.savetxt(poses, circle(6 * np.arange(60), 1, 128, 96).reshape(-1, 12))
    scan = [backwards[0], "--geometry", poses, "--i0", 10000]
    for direction in ("auto", "reversed"):
        assert "--geometry" in conebeam("info", *scan, "--direction", direction, status=2).stderr
    assert "a file gives the pose of every view" in notes(describe(conebeam, *scan, "--auto"))


@pytest.mark.parametrize("stated", ["CC", "CW"])
def test_a_scanners_sense_is_checked(conebeam, tmp_path, stated):
    truth = "CW" if stated == "CC" else "CC"
    path = lab.skyscan(tmp_path, truth, shift=0.8)
    path.write_text(path.read_text().replace(f"Direction={truth}", f"Direction={stated}"))
    settings = tmp_path / "again.toml"
    assert_marks(reconstruct_marks(conebeam, path, tmp_path, *FIND, "--save-settings", settings))
    assert 'direction = "reversed"' in settings.read_text()
    assert_marks(reconstruct_marks(conebeam, settings, tmp_path))


@pytest.mark.parametrize(("stated", "note"), [(2.1, "the axis stays at"), (-3, "was found at")])
@pytest.mark.slow
def test_auto_checks_a_scanners_axis(conebeam, tmp_path, stated, note):
    path = lab.nikon(tmp_path, {"ObjectOffsetX": stated}, sx=-2, px=-2)
    info = describe(conebeam, path, "--auto")
    assert note in notes(info)
    path = lab.nikon(tmp_path, {"ObjectOffsetX": 2}, sx=-2, px=-2)
    assert info["axis_column"] == pytest.approx(describe(conebeam, path)["axis_column"], abs=0.2)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("scan", "options", "step"),
    [
        (
            "cylinder-benchtop",
            "--rotate 90 --source-axis 308.7 --source-detector 457.7 --pixel 0.74052 --i0 50000",
            -1,
        ),
        ("bones-short-scan", "--source-axis 490 --source-detector 980 --pixel 2 --i0 240", 0.8),
    ],
    ids=["cylinder", "bones"],
)
def test_real_scans(conebeam, data, scan, options, step, sign):
    folder = data / scan / "projections"
    info = describe(conebeam, folder, *options.split(), "--step", sign * step, *FIND)
    assert info["reversed"] == (sign < 0)
