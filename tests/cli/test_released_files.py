"""The files that earlier releases wrote still open whole. released/write-files made them."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from scans import read_mha

ARCHIVES = sorted((Path(__file__).parent / "released").glob("*.tar.xz"))
GRID = ["--size", "7,6,3", "--voxel", "8,9,10", "--center", "3,-2,4"]
ENDINGS = ["v.mha", "v.mhd", "v.nrrd", "v.nii", "v.nii.gz", "v.tif", "v.ome.zarr", "slices"]


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def files(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "xf", request.param], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def expected(files):
    return read_mha(files / "volumes/v.mha")


@pytest.fixture
def reread(conebeam, tmp_path):
    """Copies a volume through the command, whose mean of one voxel changes nothing."""

    def copy(path):
        conebeam("smooth", path, "--mean", 1, "--device", "cpu", "-o", tmp_path / "copy.mha")
        return read_mha(tmp_path / "copy.mha")

    return copy


def test_there_is_a_release_to_check():
    assert ARCHIVES


@pytest.mark.parametrize("kind", ["", "uint16-"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_volume_keeps_its_values_and_its_place(files, expected, reread, kind, ending):
    volume = reread(files / "volumes" / (kind + ending))
    step = np.ptp(expected.values) / 65535 if kind else 0
    np.testing.assert_allclose(volume.values, expected.values, rtol=0, atol=step)
    np.testing.assert_allclose(volume.points, expected.points, atol=1e-4)


def test_an_array_keeps_its_values(files, expected, reread):
    np.testing.assert_array_equal(reread(files / "volume.npy").values, expected.values)


def test_a_dicom_series_keeps_its_hounsfield_units_and_its_place(files, expected, reread):
    volume = reread(files / "ct.dicom")
    np.testing.assert_allclose(volume.values, 1000 * (expected.values / 0.02 - 1), atol=0.51)
    np.testing.assert_allclose(volume.points, expected.points, atol=1e-4)


def test_a_simulated_scan_gives_the_same_volume(conebeam, files, expected, tmp_path):
    options = ["--device", "cpu", "-o", tmp_path / "v.mha"]
    conebeam("fdk", files / "scan", *GRID, *options)
    volume = read_mha(tmp_path / "v.mha")
    np.testing.assert_allclose(volume.values, expected.values, atol=1e-5)
    np.testing.assert_allclose(volume.points, expected.points, atol=1e-4)


@pytest.mark.parametrize("name", ["matrices.txt", "astra.txt", "rtk.xml"])
def test_a_geometry_file_gives_the_same_rays(conebeam, files, tmp_path, name):
    options = ["--detector", "16,12", "--pixel", 16, "--format", "astra", "-o", tmp_path / "g.txt"]
    conebeam("geometry", files / name, *options)
    vectors, stored = (
        np.loadtxt(path).reshape(-1, 4, 3) for path in (tmp_path / "g.txt", files / "astra.txt")
    )
    if name == "rtk.xml":
        # RTK's (x, y, z) is our (y, z, x), and its file leaves the image's origin to the images.
        vectors, stored = vectors[:, [0, 2, 3]], np.roll(stored, -1, axis=-1)[:, [0, 2, 3]]
    np.testing.assert_allclose(vectors, stored, atol=1e-6)


@pytest.mark.parametrize("model", ["rigid", "affine", "bspline"])
def test_a_transform_moves_points_as_it_did(conebeam, files, tmp_path, model):
    options = ["--transform", files / f"{model}.tfm", "-o", tmp_path / "p.txt"]
    conebeam("warp", files / "points.txt", "--points", "--device", "cpu", *options)
    moved = np.loadtxt(files / f"{model}-points.txt")
    np.testing.assert_allclose(np.loadtxt(tmp_path / "p.txt"), moved, atol=1e-5)


def test_a_transform_warps_onto_the_grid_that_it_holds(conebeam, files, tmp_path):
    options = ["--transform", files / "bspline.tfm", "--device", "cpu", "-o", tmp_path / "w.mha"]
    conebeam("warp", files / "volumes/v.mha", *options)
    warped, stored = read_mha(tmp_path / "w.mha"), read_mha(files / "warped.mha")
    np.testing.assert_allclose(warped.values, stored.values, atol=1e-6)
    np.testing.assert_allclose(warped.points, stored.points, atol=1e-4)
