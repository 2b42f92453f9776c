"""Measured scans against the values and pictures that come with them."""

import json

import numpy as np
import pytest
from scans import read_mha

# The owner's files have the axis horizontal. A quarter turn puts +z at the top, rows become
# columns, and the axis at row 88.05 - 0.0155 (column - 87) leans to higher columns as rows grow.
CYLINDER = (
    "cylinder-benchtop/projections",
    "--rotate 90 --source-axis 308.7 --source-detector 457.7 --pixel 0.74052 --step -1 "
    "--axis-column 88.05 --axis-tilt 0.888 --i0 50000 --size 175,175,65 --voxel 0.5",
)
BONES = (
    "bones-short-scan/projections",
    "--source-axis 490 --source-detector 980 --pixel 2 --step 0.8 --axis-column 75.1 --i0 240 "
    "--size 150,150,61 --voxel 1",
)


@pytest.fixture(scope="module")
def reconstruct(conebeam, data, device, tmp_path_factory):
    def run(scan, options, *more):
        output = tmp_path_factory.mktemp("real") / "volume.mha"
        conebeam("fdk", data / scan, *options.split(), *more, "--device", device, "-o", output)
        return read_mha(output)

    return run


@pytest.fixture(scope="module")
def cylinder(reconstruct):
    return reconstruct(*CYLINDER)


@pytest.fixture(scope="module")
def bones(reconstruct):
    return reconstruct(*BONES)


@pytest.fixture(scope="module")
def tooth(reconstruct, data):
    return reconstruct(
        "tooth-parallel/projections.tif",
        "--parallel --pixel 1 --arc 180 --axis-column 295.8 "
        "--size 400,400,1 --voxel 1 --center 0,0,0.5",
        *("--flat", data / "tooth-parallel/flats.tif", "--dark", data / "tooth-parallel/darks.tif"),
    )


def plane(volume, z):
    """The values, x and y of the slice at a height."""
    (index,) = np.flatnonzero(np.isclose(volume.points[:, 0, 0, 2], z))
    return volume.values[index], volume.points[index, ..., 0], volume.points[index, ..., 1]


def likeness(volume, z, picture, window, radius):
    """The correlation of a slice with a picture that has y upwards, within a radius."""
    with pytest.importorskip("PIL.Image").open(picture) as image:
        expected = np.asarray(image.convert("L"))[::-1]
    values, x, y = plane(volume, z)
    inside = np.hypot(x, y) < radius
    return np.corrcoef(np.clip(values, *window)[inside], expected[inside])[0, 1]


@pytest.mark.parametrize(("z", "mean"), [(0, 0.0191), (-12.5, 0.0078), (16, 0.0073)])
def test_cylinder_values(cylinder, z, mean):
    values, x, y = plane(cylinder, z)
    radius = np.hypot(x, y)
    assert values[(radius > 5) & (radius < 20)].mean() == pytest.approx(mean, rel=0.05)
    assert abs(values[(radius > 31) & (radius < 38)].mean()) < 0.001


def test_cylinder_bead(cylinder):
    values, x, y = plane(cylinder, -12.5)
    peak = values.argmax()
    assert values.flat[peak] == pytest.approx(0.285, rel=0.05)
    assert (x.flat[peak], y.flat[peak]) == pytest.approx((-7, -6.5), abs=0.51)


@pytest.mark.parametrize(("z", "name"), [(0, "z0mm"), (-12.5, "z-12.5mm"), (16, "z+16mm")])
def test_cylinder_pictures(cylinder, data, z, name):
    picture = data / f"cylinder-benchtop/reference_{name}.png"
    assert likeness(cylinder, z, picture, (-0.005, 0.04), 40) > 0.95


@pytest.mark.parametrize(("z", "voxels", "mean"), [(0, 860, 0.036), (-30, 536, 0.049)])
def test_bones_values(bones, z, voxels, mean):
    values, x, y = plane(bones, z)
    bone = values[(values > 0.02) & (np.hypot(x, y) < 70)]
    assert bone.size == pytest.approx(voxels, rel=0.05)
    assert bone.mean() == pytest.approx(mean, rel=0.05)


@pytest.mark.parametrize(("z", "name"), [(0, "z0"), (-30, "z-30"), (25, "z+25")])
def test_bones_pictures(bones, data, z, name):
    picture = data / f"bones-short-scan/reference_{name}.png"
    assert likeness(bones, z, picture, (-0.005, 0.065), 70) > 0.98


def test_tooth_values(tooth):
    values = tooth.values
    assert values.sum() == pytest.approx(287, rel=0.05)
    assert (values > 0.0025).sum() == pytest.approx(44000, rel=0.05)
    assert np.median(values[(values > 0.0025) & (values < 0.006)]) == pytest.approx(
        0.0047, rel=0.05
    )
    assert np.median(values[values > 0.006]) == pytest.approx(0.0077, rel=0.05)


def test_tooth_picture(tooth, data):
    picture = data / "tooth-parallel/reference_row0.png"
    assert likeness(tooth, 0.5, picture, (-0.002, 0.010), 200) > 0.98


def test_a_sinogram_of_sixty_degrees_gets_a_warning(conebeam, data):
    options = "--sinogram --source-axis 410.66 --source-detector 553.74 --pixel 0.2 --step 0.5"
    result = conebeam("info", data / "htc2022-fan-limited/sinogram.tif", *options.split(), "--json")
    info = json.loads(result.stdout)
    assert (info["views"], info["columns"], info["rows"]) == (121, 560, 1)
    assert info["coverage"] == "limited angle"
    assert info["warnings"]


@pytest.mark.parametrize(
    "scan",
    [
        "zeiss-txrm",
        "htc2022-fan-limited/sinogram.tif --sinogram --source-axis 410.66 "
        "--source-detector 553.74 --pixel 0.2 --step 0.5",
    ],
)
def test_an_incomplete_scan_is_refused_by_fdk_and_taken_by_a_solver(conebeam, data, tmp_path, scan):
    job = [*scan.split(), "--bin", 4, "-o", tmp_path / "volume.npy"]
    assert "conebeam iterate" in conebeam("fdk", *job, cwd=data, status=2).stderr
    conebeam("iterate", *job, "--iterations", 10, cwd=data)
    assert np.load(tmp_path / "volume.npy").max() > 0.01


def test_the_cylinders_open_beam_is_found_between_the_rods_of_its_holder(conebeam, data):
    options = CYLINDER[1].replace("--i0 50000", "").split()
    found = json.loads(conebeam("info", data / CYLINDER[0], *options, "--json").stdout)
    (note,) = [note for note in found["notes"] if "I0 is taken as" in note]
    assert 49000 < float(note.split("taken as ")[1].split()[0]) < 52000
    assert not found["doubts"]
