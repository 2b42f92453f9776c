"""--box and --like, the ticks of pictures, info for volumes, and convert."""

import json
from functools import partial

import numpy as np
import pytest
import scans
from outputs import NAMES
from PIL import Image
from placed import by_itk, matrix_of, write_with_itk
from scans import MARKS, ORBIT
from scipy import ndimage
from scipy.spatial.transform import Rotation
from test_budgets import MIB, peak_bytes

NOISE = np.random.default_rng(0).normal(size=(12, 16, 20)).astype(np.float32)
PLACE = matrix_of(np.diag([0.5, 1, 2]), (10, -20, 30))
TURNED = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()


@pytest.fixture
def run(conebeam, tmp_path):
    write_with_itk(tmp_path / "noise.mha", NOISE, PLACE)
    return partial(conebeam, cwd=tmp_path)


@pytest.fixture
def fdk(run, tmp_path):
    np.save(
        tmp_path / "views.npy",
        scans.project(MARKS, scans.circle(np.arange(0, 360, 3), 2, 96, 48), 96, 48),
    )
    return partial(run, "fdk", "views.npy", *ORBIT, "--pixel", 2, "--device", "cpu")


@pytest.mark.parametrize(
    ("how", "voxel"), [([], 1), (["--voxel", 0.5], 0.5), (["--size", "10,8,7"], 2)]
)
def test_a_box_is_reconstructed_where_it_lies(fdk, tmp_path, how, voxel):
    fdk("--box", "-20,0,-18,-2,1,15", *how, "-o", "v.mha")
    volume = scans.read_mha(tmp_path / "v.mha")
    assert volume.points[0, 0, 0] - voxel / 2 == pytest.approx((-20, -18, 1))
    assert volume.points[-1, -1, -1] + voxel / 2 == pytest.approx((0, -2, 15))
    assert volume.centroid((-10, -10, 8), 6.5) == pytest.approx((-10, -10, 8), abs=0.1)


@pytest.mark.parametrize("axes", [np.diag([-1, 1, -1]), np.eye(3)[[2, 0, 1]], TURNED])
def test_like_takes_any_grid_and_the_settings_repeat_it(run, fdk, tmp_path, axes):
    place = matrix_of(1.1 * axes, np.array([-10, -10, 8]) - 1.1 * np.array([9, 8, 6]) @ axes)
    write_with_itk(tmp_path / "grid.nrrd", NOISE, place)
    fdk("--like", "grid.nrrd", "-o", "v.mha", "--save-settings", "s.toml")
    assert by_itk(tmp_path / "v.mha")[1] == pytest.approx(place)
    volume = scans.read_mha(tmp_path / "v.mha")
    assert volume.centroid((-10, -10, 8), 5.5) == pytest.approx((-10, -10, 8), abs=0.1)
    run("fdk", "s.toml", "-o", "again.mha")
    assert (tmp_path / "again.mha").read_bytes() == (tmp_path / "v.mha").read_bytes()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--box 5,-5,0,1,0,1", "x falls"),
        ("--box 1,2,3", "6 numbers"),
        ("--box 0,1,0,1,0,1 --center 0", "contradict"),
        ("--box 0,1,0,1,0,1 --size 2 --voxel 1", "contradict"),
        ("--box 0,5,0,5,100,110", "field of view"),
        ("--like views.npy", "no voxel size"),
        ("--like noise.mha -o noise.mha", "would replace"),
    ],
)
def test_a_bad_region_is_refused(fdk, options, cause):
    output = [] if "-o" in options.split() else ["-o", "v.mha"]
    assert cause in fdk(*options.split(), *output, status=2).stderr


def test_a_figures_ticks_and_window(run, tmp_path):
    """A voxel at x = 14 and y = -10 mm must lie above one tick, and beside another."""
    values = np.full((3, 16, 20), 0.25, np.float32)
    values[1, 10, 8] = 0.75
    write_with_itk(tmp_path / "spot.mha", values, PLACE)
    run("convert", "spot.mha", "--slice", "z=32", "--range", "0,1", "-o", "figure.png")
    picture = np.array(Image.open(tmp_path / "figure.png"))
    rows, columns = np.nonzero(picture == 64)
    assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == (320, 512)
    y, x = (side.mean() for side in np.nonzero(picture == 191))
    assert np.abs(np.flatnonzero(picture[rows.max() + 3] == 255) - x).min() <= 1
    assert np.abs(np.flatnonzero(picture[:, columns.min() - 3] == 255) - y).min() <= 1


def test_range_fixes_a_previews_window_and_leaves_the_volume(fdk, tmp_path):
    fdk("-o", "plain.mha")
    fdk("-o", "v.mha", "--preview", "p.png", "--range", "-0.06,0.06")
    assert (tmp_path / "v.mha").read_bytes() == (tmp_path / "plain.mha").read_bytes()
    greys = np.bincount(np.array(Image.open(tmp_path / "p.png")).ravel())
    assert 33 + greys[33:].argmax() in (127, 128)


def test_info_describes_a_volume(run):
    found = json.loads(run("info", "noise.mha", "--json").stdout)
    assert (found["kind"], found["grid"]["size"]) == ("volume", [20, 16, 12])
    assert found["box_mm"] == pytest.approx([9.75, 19.75, -20.5, -4.5, 29, 53])
    assert (found["min"], found["max"]) == (NOISE.min(), NOISE.max())
    assert "9.75,19.75,-20.5,-4.5,29,53" in run("info", "noise.mha").stdout


@pytest.mark.parametrize("dtype", ["float32", "int16", "uint8"])
def test_a_chain_of_formats_is_exact(run, tmp_path, dtype):
    values = (NOISE * 30).astype(dtype)
    if dtype == "float32":
        values[0, 0, :3] = np.nan, -0.0, np.inf
    last = write_with_itk(tmp_path / "first.mha", values, PLACE)
    for name in [*NAMES, "last.mha"]:
        run("convert", last, "-o", name)
        last = name
    assert by_itk(tmp_path / "last.mha")[0].tobytes() == values.tobytes()


def test_a_box_crops_exactly(run, tmp_path):
    run("convert", "noise.mha", "--box", "11,14.2,-30,-15,33,40", "-o", "v.nrrd")
    values, place = by_itk(tmp_path / "v.nrrd")
    assert np.array_equal(values, NOISE[2:6, :6, 2:9])
    assert place[:3, 3] == pytest.approx((11, -20, 34))
    assert (
        "misses"
        in run("convert", "noise.mha", "--box", "0,1,0,1,0,1", "-o", "v.nii", status=2).stderr
    )


def test_coarser_voxels_are_means(run, tmp_path):
    run("convert", "noise.mha", "--voxel", "2,2,6", "-o", "v.mha")
    values, place = by_itk(tmp_path / "v.mha")
    assert values == pytest.approx(NOISE.reshape(4, 3, 8, 2, 5, 4).mean((1, 3, 5)), abs=1e-6)
    assert place[:3, 3] == pytest.approx((10.75, -19.5, 32))


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("axes", [TURNED, -np.eye(3)[[2, 0, 1]]])
def test_any_finer_grid_agrees_with_scipy(run, tmp_path, axes, order):
    place = matrix_of(0.43 * axes, np.array([14, -9, 41]) - 0.43 * np.full(3, 15) @ axes)
    write_with_itk(tmp_path / "grid.mha", np.zeros((30, 31, 32), np.uint8), place)
    run(
        "convert",
        "noise.mha",
        "--like",
        "grid.mha",
        "--outside",
        9,
        *["--labels"][order:],
        "-o",
        "v.mha",
    )
    indices = np.indices((30, 31, 32))[::-1].reshape(3, -1)
    at = (np.linalg.solve(PLACE, place) @ np.vstack([indices, np.ones(indices.shape[1])]))[2::-1]
    inside = np.all((at > -0.5) & (at < np.array(NOISE.shape)[:, None] - 0.5), axis=0)
    expected = np.where(inside, ndimage.map_coordinates(NOISE, at, order=order, mode="nearest"), 9)
    assert 0.2 < inside.mean() < 0.95
    assert np.mean(np.abs(by_itk(tmp_path / "v.mha")[0].ravel() - expected) < 1e-5) > 0.999


def test_other_types(run, tmp_path):
    run("convert", "noise.mha", "--dtype", "uint8", "--range", "-1,2", "-o", "bytes.mha")
    assert (
        np.abs(by_itk(tmp_path / "bytes.mha")[0] - np.clip(85 * (NOISE + 1), 0, 255)).max() <= 0.501
    )
    run("convert", "bytes.mha", "--dtype", "int16", "-o", "wider.mha")
    assert np.array_equal(by_itk(tmp_path / "wider.mha")[0], by_itk(tmp_path / "bytes.mha")[0])
    run("convert", "noise.mha", "--dtype", "uint16", "-o", "scaled.nii")
    assert by_itk(tmp_path / "scaled.nii")[0] == pytest.approx(NOISE, abs=1e-4)
    write_with_itk(tmp_path / "large.mha", np.full((2, 2, 2), 2**24 + 1, np.int32), PLACE)
    assert "16777215" in run("convert", "large.mha", "-o", "v.mha", status=2).stderr


def test_voxel_states_a_size_that_the_input_lacks(run, tmp_path):
    np.save(tmp_path / "bare.npy", NOISE)
    assert "1 mm" in run("convert", "bare.npy", "-o", "v.mha").stderr
    assert (
        "--voxel"
        in run("convert", "bare.npy", "--box", "0,1,0,1,0,1", "-o", "v.mha", status=2).stderr
    )
    run("convert", "bare.npy", "--voxel", 0.05, "-o", "v.mha")
    values, place = by_itk(tmp_path / "v.mha")
    assert np.array_equal(values, NOISE)
    assert np.diag(place)[:3] == pytest.approx(0.05)


@pytest.mark.usefixtures("unsanitized")
def test_a_volume_that_is_turned_on_its_side_streams(conebeam, tmp_path):
    values = np.arange(280**3, dtype=np.uint32).astype(np.float32).reshape(280, 280, 280)
    write_with_itk(tmp_path / "large.mha", values, np.eye(4))
    write_with_itk(tmp_path / "grid.mha", values.astype(np.uint8), matrix_of(np.eye(3)[[0, 2, 1]]))
    job = ["convert", "large.mha", "--like", "grid.mha", "-o", "v.npy", "--memory", "16M"]
    assert peak_bytes(conebeam.path, *job, cwd=tmp_path) <= (16 + 64) * MIB
    assert np.array_equal(np.load(tmp_path / "v.npy"), values.transpose(1, 0, 2))
