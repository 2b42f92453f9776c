"""The fields of NXtomo and Data Exchange that change what the frames mean."""

import h5py
import lab_scans as lab
import numpy as np
import pytest
from test_lab_scanners import assert_marks, describe, reconstruct

ANGLES = 1.5 * np.arange(lab.VIEWS)
AXIS = 41.6
TRANSMISSION = np.exp(-lab.parallel_views(ANGLES, AXIS))
DETECTOR = "instrument/detector/"
FIXED = ["--axis-column", AXIS, "--axis-tilt", 0]
DARK = 100


def nxtomo(folder, fields=None, beam=None, flats=(0,), attributes=None):
    """`flats` counts the views before each flat, and `beam` is a function of that count."""
    beam = beam or (lambda _: lab.gain())
    frames = [(k, 1, 0, beam(k)) for k in flats]
    frames += [(k + 0.5, 0, ANGLES[k], beam(k + 0.5) * t) for k, t in enumerate(TRANSMISSION)]
    frames += [(-1, 2, 0, 0 * lab.gain())]
    _, keys, angles, data = zip(*sorted(frames, key=lambda frame: frame[0]), strict=True)
    usual = {
        DETECTOR + "data": (np.uint16(np.minimum(np.round(data) + DARK, 65535)), None),
        DETECTOR + "image_key": (keys, None),
        DETECTOR + "x_pixel_size": (1.0, "mm"),
        "sample/rotation_angle": (angles, "degree"),
    }
    with h5py.File(folder / "scan.nx", "w") as file:
        entry = file.create_group("entry")
        entry["definition"] = "NXtomo"
        entry.attrs.update(attributes or {})
        for name, (value, units) in (usual | (fields or {})).items():
            entry[name] = value
            if units:
                entry[name].attrs["units"] = units
    return folder / "scan.nx"


def drifting(time):
    """It fades, and its stripes grow, at a rate that changes after view 40."""
    drift = np.interp(time, [0, 40, lab.VIEWS], [0, 1, 0.3])
    return lab.gain() * (1 - 0.3 * drift + 0.1 * drift * np.sin(np.arange(lab.COLUMNS)))


@pytest.fixture(scope="module")
def steady(conebeam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("steady")
    volume = reconstruct(conebeam, nxtomo(folder), folder, *FIXED)
    assert_marks(volume)
    return volume.values


@pytest.fixture
def assert_steady(conebeam, steady, tmp_path):
    def check(path, *options):
        volume = reconstruct(conebeam, path, tmp_path, *FIXED, *options)
        np.testing.assert_allclose(volume.values, steady, atol=2e-4)

    return check


def test_flats_are_interpolated_among_their_sets(assert_steady, tmp_path):
    assert_steady(nxtomo(tmp_path, beam=drifting, flats=(0, 0, 0, 40, lab.VIEWS, lab.VIEWS)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("process/acquisition/flat_fields/flat_field_mode", [b"Both"]),
        ("exchange/theta_white", [0, 0, 180, 180]),
    ],
)
def test_data_exchange_flats_before_and_after(assert_steady, tmp_path, name, value):
    beam = [drifting(40 * (k + 0.5) / lab.VIEWS) for k in range(lab.VIEWS)]
    with h5py.File(tmp_path / "tomo.h5", "w") as file:
        file["exchange/data"] = np.float32(beam * TRANSMISSION)
        file["exchange/data_white"] = [drifting(time) for time in (0, 0, 40, 40)]
        file["exchange/theta"] = ANGLES
        file[name] = value
    assert_steady(tmp_path / "tomo.h5", "--pixel", 1)


@pytest.mark.parametrize(
    ("name", "units"), [(DETECTOR + "count_time", "s"), ("control/data", "mA")]
)
def test_each_frame_has_its_own_exposure(assert_steady, tmp_path, name, units):
    def strength(time):
        return 0.4 if time == 0 else 1 + 0.3 * np.sin(time)

    values = [0, *map(strength, [0, *(np.arange(lab.VIEWS) + 0.5)])]
    assert_steady(nxtomo(tmp_path, {name: (values, units)}, lambda t: lab.gain() * strength(t)))


def test_a_saturated_flat_is_refused(conebeam, tmp_path):
    path = nxtomo(tmp_path, beam=lambda _: 2.6 * lab.gain())
    message = conebeam("fdk", path, "-o", tmp_path / "volume.mha", status=2).stderr
    assert all(word in message for word in ["scan.nx", "saturated at 65535", "--flat"])


def test_saturation_that_the_object_never_crosses_is_harmless(assert_steady, tmp_path):
    margin = np.arange(lab.COLUMNS) < 5
    assert_steady(nxtomo(tmp_path, beam=lambda _: lab.gain() + 1e5 * margin))


@pytest.mark.parametrize("stated", [-1.9, 3.0, 50.0])
def test_the_stated_axis_is_a_first_guess(conebeam, tmp_path, stated):
    path = nxtomo(tmp_path, {DETECTOR + "x_rotation_axis_pixel_position": (stated, "pixel")})
    assert describe(conebeam, path)["axis_column"] == pytest.approx(AXIS, abs=0.15)


@pytest.mark.parametrize(
    "fields",
    [
        {"sample/x_pixel_size": (1000, "um"), DETECTOR + "x_pixel_size": (7, "mm")},
        {"instrument/source/distance": (-145, "m")},
        {
            "instrument/source/distance": (-100, "m"),
            DETECTOR + "distance": (25, "m"),
            DETECTOR + "x_pixel_size": (1.25, "mm"),
        },
    ],
)
def test_the_pitch_is_that_at_the_sample(assert_steady, tmp_path, fields):
    assert_steady(nxtomo(tmp_path, fields))


def test_a_cone_beam_magnifies_the_samples_pitch(conebeam, tmp_path):
    fields = {"sample/x_pixel_size": (1, "mm"), "instrument/source/distance": (-200, "mm")}
    path = nxtomo(tmp_path, fields | {DETECTOR + "distance": (400, "mm")})
    assert describe(conebeam, path)["pixel_mm"] == pytest.approx([3, 3])
    (tmp_path / "scan.toml").write_text("source-axis = 300\n")
    assert describe(conebeam, path)["pixel_mm"] == pytest.approx([2, 2])


@pytest.mark.parametrize("units", ["mm", None])
def test_a_beam_of_unknown_shape_is_refused(conebeam, assert_steady, tmp_path, units):
    path = nxtomo(tmp_path, {"instrument/source/distance": (-200, units)})
    message = conebeam("fdk", path, "-o", tmp_path / "volume.mha", status=2).stderr
    assert all(word in message for word in ["scan.nx", "distance", "--parallel"])
    assert_steady(path, "--parallel")


@pytest.mark.parametrize(
    ("attributes", "flag", "axes"),
    [
        ({}, "x_flipped", 2),
        ({}, "y_flipped", 1),
        ({}, (0, 0, 1), (1, 2)),
        ({"NeXus_Coordinate_System": "McStas"}, (0, 1, 0), 2),
        ({"version": 1.4}, (0, 1, 0), 1),
    ],
)
def test_flips_are_undone(assert_steady, tmp_path, attributes, flag, axes):
    path = nxtomo(tmp_path, attributes=attributes)
    with h5py.File(path, "r+") as file:
        detector = file["entry/" + DETECTOR]
        detector["data"][...] = np.flip(detector["data"][...], axes)
        if isinstance(flag, str):
            detector[flag] = True
        else:
            turn = detector.create_dataset("transformations/flip", data=180)
            turn.attrs.update(transformation_type="rotation", vector=flag, units="degree")
    assert_steady(path)
