"""The signs and meanings that scanners' files leave open, and that the views decide."""

import json

import h5py
import lab_scans as lab
import numpy as np
import pytest
import tifffile
from scans import counts
from test_hdf5_fields import DETECTOR, FIXED, nxtomo
from test_lab_scanners import assert_marks, describe, reconstruct

EACH = np.arange(lab.VIEWS + 1)


def change(path, old, new):
    text = path.read_text("latin-1")
    assert old in text
    path.write_text(text.replace(old, new), "latin-1")
    return path


@pytest.fixture
def doubts(conebeam):
    def of(path, *options):
        info = json.loads(conebeam("info", path, "--json", "--device", "cpu", *options).stdout)
        return " ".join(info["warnings"])

    return of


@pytest.fixture
def assert_right(conebeam, tmp_path):
    """The marks come back with no warning, and saved settings give them again."""

    def check(path, note):
        report, settings = tmp_path / "report.json", tmp_path / "again.toml"
        volume = reconstruct(
            conebeam, path, tmp_path, "--report", report, "--save-settings", settings
        )
        assert_marks(volume)
        found = json.loads(report.read_text())
        assert found["warnings"] == []
        assert note in " ".join(found["notes"])
        again = reconstruct(conebeam, settings, tmp_path)
        np.testing.assert_allclose(again.values, volume.values, atol=1e-5)

    return check


@pytest.mark.parametrize("count", [lab.VIEWS + 1, 76])
@pytest.mark.parametrize(("truth", "note"), [("CW", "usual sense"), ("CC", "other way")])
def test_a_skyscans_sense_of_rotation(assert_right, tmp_path, count, truth, note):
    path = lab.skyscan(tmp_path, truth, count, shift=0.8)
    assert_right(change(path, f"Direction={truth}", "Direction=CW"), note)


@pytest.mark.parametrize(("line", "note"), [(26, "last row"), (14, "first row")])
def test_a_skyscans_optical_axis(assert_right, tmp_path, line, note):
    path = lab.skyscan(tmp_path, py=6 * lab.PITCH)
    assert_right(
        change(path, "(line)=23", f"(line)={line}"), f"show that it counts from the {note}"
    )


@pytest.mark.parametrize(
    ("count", "factors", "note"),
    [
        (121, (4, 4), "its shifts undo the drift, in unbinned"),
        (121, (1, -1), "its x undoes the drift and its y is the drift, in the images'"),
        (76, (-4, -4), "its shifts are the drift, in unbinned"),
    ],
)
@pytest.mark.slow
def test_a_skyscans_drift_table(assert_right, tmp_path, count, factors, note):
    x, y = np.linspace(-2, 2, count), 3 * (np.linspace(0, 1, count) ** 2 - 1 / 3)
    path = lab.skyscan(tmp_path, count=count, px=(x - 0.4) * lab.PITCH, py=(y + 3) * lab.PITCH)
    lab.write_drift(path, factors[0] * x, factors[1] * y)
    assert_right(path, note)


@pytest.mark.slow
def test_a_shaded_detector_does_not_mislead(conebeam, tmp_path):
    x = np.linspace(-2, 2, lab.VIEWS + 1)
    path = lab.skyscan(tmp_path, "CW", px=x * lab.PITCH, py=(x + 3) * lab.PITCH)
    lab.write_drift(path, 4 * x, 4 * x)
    for file in tmp_path.glob("*[0-9].tif"):
        view = tifffile.imread(file)
        view[:4] //= 3
        view[:, :7] //= 3
        tifffile.imwrite(file, view)
    notes = " ".join(describe(conebeam, path)["notes"])
    for finding in ["usual sense", "shifts undo the drift, in unbinned"]:
        assert finding in notes
    assert "first row" not in notes


def test_a_drift_that_the_images_do_not_hold_is_not_applied(assert_right, doubts, tmp_path):
    path = lab.skyscan(tmp_path)
    path.with_name("results.csv").write_text("This is no table of shifts.")
    lab.write_drift(path, 0.1 * EACH, 0.1 * EACH)
    assert_right(path, "no such drift")
    lab.write_drift(path, EACH[:50], EACH[:50])
    assert "has shifts for 50 views" in doubts(path)


@pytest.mark.parametrize("offset", [2.5, -2.5])
def test_a_skyscans_post_alignment(assert_right, tmp_path, offset):
    path = lab.skyscan(tmp_path)
    copy = path.read_text() + f"[Reconstruction]\nPostalignment={offset}\n"
    path.with_name("bone_7um_rec.log").write_text(copy)
    assert_right(path, "put the axis at column 46.00")


def test_a_skyscans_voxel_size_comes_before_its_cameras_pitch(conebeam, tmp_path):
    path = change(lab.skyscan(tmp_path), "(um)=500.0", "(um)=504.0")
    assert describe(conebeam, path)["pixel_mm"] == pytest.approx([2, 2])


@pytest.mark.parametrize("key", ["DetectorOffsetX", "DetectorOffsetY", "ObjectRoll", "ObjectTilt"])
def test_a_nikon_field_with_the_other_sign(assert_right, tmp_path, key):
    fields = {"ObjectOffsetX": 5.5, "DetectorOffsetX": 3, "DetectorOffsetY": -8}
    fields |= {"ObjectRoll": 1.5, "ObjectTilt": 2}
    fields[key] *= -1
    path = lab.nikon(tmp_path, fields, sx=-5.5, px=3 - 5.5, py=8, in_plane=1.5, out_of_plane=-2)
    note = key if key == "DetectorOffsetY" else f"{key} is '{fields[key]}': the views show that it"
    assert_right(path, note + " has the other sign")


@pytest.mark.parametrize(
    ("name", "titles", "line", "listed"),
    [
        (
            "_ctdata.txt",
            "Projections\tFrames\tExposure(ms)\n120\t1\t708.00\nProjection\tAngle(deg)\tTime(s)",
            "{}\t{:08.4f}\t2.83",
            lambda angles: angles - 20,
        ),
        ("part 1.ang", "Proj: Angle(deg)", "{}: {:.4f}", lambda angles: angles),
        ("part 1.ang", "Proj: Angle(deg)", "{}: {:.4f}", lambda angles: angles[::-1]),
    ],
    ids=["ctdata", "ang", "reversed"],
)
def test_nikons_angle_files(assert_right, doubts, tmp_path, name, titles, line, listed):
    jitter = 12 * np.sin(np.radians(3 * EACH / 2)) ** 2
    path = lab.nikon(tmp_path, {}, jitter)
    lines = [line.format(k, angle) for k, angle in enumerate(listed(20 + 3 * EACH + jitter), 1)]
    (tmp_path / name).write_text("\n".join([titles, *lines]))
    assert_right(path, name)
    (tmp_path / name).write_text("\n".join([titles, *lines[:70]]))
    assert "has 70 angles" in doubts(path)
    assert name not in doubts(path, "--step", -3)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("key", "pose", "note"),
    [
        ("DetectorRot", {"in_plane": 2}, ""),
        ("Tilt", {"in_plane": 2}, ""),
        ("Tilt", {"out_of_plane": 2}, "show that the axis leans"),
    ],
)
def test_waygates_rotation_and_tilt(assert_right, tmp_path, sign, key, pose, note):
    assert_right(lab.waygate(tmp_path, fields={key: 2 * sign}, **pose), note)


def test_a_waygate_roll_is_measured_although_the_column_is_given(conebeam, tmp_path):
    path = lab.waygate(tmp_path, fields={"DetectorRot": 2}, in_plane=2)
    column = describe(conebeam, path)["axis_column"]
    assert_marks(reconstruct(conebeam, path, tmp_path, "--axis-column", column))


def test_a_waygate_tilt_that_the_views_cannot_explain(doubts, tmp_path):
    path = lab.waygate(tmp_path, fields={"Tilt": 12})
    assert "Tilt is '12': the views do not show whether" in doubts(path)


def test_mirrored_waygate_images(assert_right, tmp_path):
    path = lab.waygate(tmp_path, step=-3)
    assert_right(change(path, "FreeRay", "MirrorX=1\nFreeRay"), "the other way")


def cone_beam_nxtomo(folder, sense, marks=lab.MARKS):
    angles = 3.0 * EACH[:-1]
    views = counts(lab.rtk_views(-angles, px=2.6, marks=marks)[..., ::-1], 50000)
    fields = {
        DETECTOR + "data": (np.uint16([np.full_like(views[0], 50000), *views]), None),
        DETECTOR + "image_key": ([1] + [0] * lab.VIEWS, None),
        DETECTOR + "x_pixel_size": (lab.PITCH, "mm"),
        DETECTOR + "distance": (200, "mm"),
        "instrument/source/distance": (-200, "mm"),
        "sample/rotation_angle": ([0, *(sense * angles)], "degree"),
    }
    return nxtomo(folder, fields)


@pytest.mark.parametrize(("sense", "note"), [(1, "usual sense"), (-1, "other way")])
def test_an_nxtomo_cone_beams_sense_of_rotation(assert_right, tmp_path, sense, note):
    assert_right(cone_beam_nxtomo(tmp_path, sense), note)


def test_a_round_object_is_right_in_either_sense(doubts, tmp_path):
    assert doubts(cone_beam_nxtomo(tmp_path, 1, [((0, 0, 0), 15, 0.02)]), "--axis-tilt", 0) == ""


def test_views_that_show_nothing_leave_a_doubt(doubts, tmp_path):
    path = cone_beam_nxtomo(tmp_path, 1, [])
    with h5py.File(path, "r+") as file:
        frames = file["entry/" + DETECTOR + "data"]
        frames[1:] = np.random.default_rng(1).poisson(50000, frames[1:].shape)
    assert "do not show whether the object turned" in doubts(path, *FIXED)
    assert doubts(path, *FIXED, "--step", 3) == ""


def without_theta(folder):
    with h5py.File(lab.data_exchange(folder), "r+") as file:
        del file["exchange/theta"]
    return folder


def with_near_source(folder):
    with h5py.File(lab.data_exchange(folder), "r+") as file:
        file["measurement/instrument/source/distance"] = -0.3
    return folder


def nxtomo_with(name, value):
    return lambda folder: nxtomo(folder, {name: (value, None)})


@pytest.mark.parametrize(
    ("write", "words", "cure"),
    [
        (without_theta, "no /exchange/theta", ["--step", 1.5]),
        (with_near_source, "may be a cone", ["--parallel"]),
        (nxtomo_with(DETECTOR + "x_pixel_size", 1.0), "no known units", ["--pixel", 1]),
        (nxtomo_with("instrument/source/distance", 9.0), "no known units", ["--parallel"]),
        (
            nxtomo_with("sample/rotation_angle", np.radians(1.5 * np.arange(122))),
            "radians",
            ["--step", 1.5],
        ),
        (
            lambda folder: change(lab.skyscan(folder), "Correction=ON", "Correction=OFF"),
            "Flat Field Correction",
            ["--i0", 58000],
        ),
    ],
)
def test_a_doubt_goes_with_the_option_that_cures_it(doubts, tmp_path, write, words, cure):
    path = write(tmp_path)
    assert words in doubts(path)
    assert words not in doubts(path, *cure)


@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.slow
def test_a_real_short_scan_shows_its_sense_and_its_central_row(conebeam, data, tmp_path, sense):
    """Its source is level with row 74.5, and it turns as a SkyScan's does for CC."""
    files = sorted((data / "bones-short-scan/projections").iterdir())
    views = [tifffile.imread(file)[:130] for file in files[::sense]]
    lab.write_series(tmp_path, "bones{:04}.tif", 0, views)
    acquisition = {
        "Number Of Files": 300,
        "Optical Axis (line)": 65 - 10 * sense,
        "Object to Source (mm)": 490,
        "Camera to Source (mm)": 980,
        "Image Pixel Size (um)": 1000,
        "Reference Intensity": 240,
        "Rotation Step (deg)": 0.8,
        "Rotation Direction": "CW",
    }
    path = lab.write_ini(tmp_path / "bones.log", {"Acquisition": acquisition})
    notes = conebeam("info", path, "--device", "cpu").stdout
    assert "show that the object turned " + ("the other" if sense > 0 else "in the usual") in notes
    assert "show that it counts from the " + ("last" if sense > 0 else "first") in notes
