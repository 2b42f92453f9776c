"""conebeam measure, against exact shapes and against SciPy and scikit-image."""

import json

import numpy as np
import pytest
import trimesh
from placed import by_itk, matrix_of, write_with_itk
from scipy import ndimage
from test_budgets import MIB, peak_bytes

CUBES = matrix_of(0.5 * np.eye(3), (-16, -14, -12))
BRICKS = matrix_of([[0, -0.4, 0], [0.5, 0, 0], [0, 0, -0.6]], (-14, 13, 15))  # It is left-handed.


def points_of(place, shape=(52, 58, 66)):
    return np.moveaxis(np.indices(shape)[::-1], 0, -1) @ place[:3, :3].T + place[:3, 3]


def solid(depth, noise=0.01):
    """The values of a material that lies where `depth` is above 0 mm, with a blurred edge."""
    share = np.clip(0.5 + depth / 1.2, 0, 1) + np.random.default_rng(0).normal(
        0, noise, depth.shape
    )
    return np.float32(-1000 + 1400 * share)


@pytest.fixture
def measure(conebeam, tmp_path):
    def run(values, place, *options, status=0):
        write_with_itk(tmp_path / "in.mha", values, place)
        result = conebeam("measure", "in.mha", "--json", *options, cwd=tmp_path, status=status)
        return result.stderr if status else json.loads(result.stdout)

    return run


@pytest.mark.parametrize(("place", "mesh"), [(CUBES, "m.stl"), (BRICKS, "m.ply")])
def test_a_porous_ball(measure, tmp_path, place, mesh):
    pores = {(4.1, 1, -2): 4, (-4, -3.2, 2): 3}
    distance = lambda centre: np.linalg.norm(points_of(place) - centre, axis=-1)  # noqa: E731
    depth = np.min([11 - distance(0.2), *(distance(at) - r for at, r in pores.items())], axis=0)
    found = measure(solid(depth), place, "--pores", "p.csv", "--mesh", mesh)
    assert found["threshold"] == pytest.approx(-300, abs=5)
    assert found["volume_mm3"] == pytest.approx(4 / 3 * np.pi * (11**3 - 91), rel=0.005)
    assert found["surface_mm2"] == pytest.approx(4 * np.pi * (11**2 + 25), rel=0.01)
    assert found["porosity"] == pytest.approx(91 / 11**3, rel=0.025)
    assert found["outer_diameter_mm"] == pytest.approx(22 * np.sqrt(0.75), rel=0.03)
    assert (found["pores"], found["cut_mm2"]) == (2, 0)
    table = np.genfromtxt(tmp_path / "p.csv", delimiter=",", names=True)
    for row, (centre, radius) in zip(table, pores.items(), strict=True):
        assert (row["x_mm"], row["y_mm"], row["z_mm"]) == pytest.approx(centre, abs=0.05)
        assert row["diameter_mm"] == pytest.approx(2 * radius, rel=0.01)
        assert row["sphericity"] == pytest.approx(1, abs=0.01)
    surface = trimesh.load(tmp_path / mesh)
    assert surface.is_volume
    assert (surface.volume, surface.area) == pytest.approx(
        (found["volume_mm3"], found["surface_mm2"]), rel=1e-4
    )
    assert surface.bounds.T.ravel() == pytest.approx([-10.8, 11.2] * 3, abs=0.1)


def test_the_mesh_of_pure_noise_is_closed_and_its_pores_are_scipys(measure, tmp_path):
    """Noise has every case of marching cubes, beside every other."""
    values = np.random.default_rng(1).integers(0, 9, (22, 23, 24)).astype(np.uint8)
    for threshold in (2, 4):
        found = measure(values, CUBES, "--threshold", threshold, "--smallest", 1, "--mesh", "m.stl")
        assert trimesh.load(tmp_path / "m.stl").is_volume
        voids = ndimage.label(np.pad(values < threshold, 1, constant_values=True))[1]
        assert found["pores"] == voids - 1


@pytest.mark.parametrize(
    ("normal", "wall"), [((0, 0, 1), 2.6), ((0, 1, 0), 5.2), ((0.1, 0.2, 1), 3.3), ((1, 1, 1), 4)]
)
@pytest.mark.parametrize("place", [CUBES, BRICKS])
def test_a_plate_has_its_thickness_at_any_angle(measure, tmp_path, place, normal, wall):
    height = points_of(place) @ normal / np.linalg.norm(normal) - 0.13
    found = measure(solid(wall / 2 - abs(height), noise=0), place, "--thickness", "t.mha")
    thickness = by_itk(tmp_path / "t.mha")[0]
    assert not thickness[abs(height) > wall / 2 + 0.01].any()
    assert np.median(thickness[thickness > 0]) == pytest.approx(wall, abs=0.08)
    assert found["thickness_mm"] == pytest.approx(wall, rel=0.05)


def test_a_tube_that_the_volume_cuts(measure):
    radius = np.linalg.norm(points_of(CUBES, (6, 58, 66))[..., :2], axis=-1)
    found = measure(solid(1.5 - abs(radius - 10)), CUBES)
    section = np.pi * (11.5**2 - 8.5**2)
    assert (found["volume_mm3"], found["cut_mm2"]) == pytest.approx(
        (3 * section, 2 * section), rel=0.06
    )
    assert found["volume_mm3"] == pytest.approx(3 * section, rel=0.005)
    assert (found["thickness_mm"], found["outer_diameter_mm"]) == pytest.approx((3, 23), abs=0.08)
    assert found["pores"] == 0


def test_thickness_is_that_of_the_largest_ball(measure, tmp_path):
    """A ball of 40 voxels across, whose medial axis is thinned out, with a rod of 6 on it."""
    points = points_of(CUBES)
    ball = 10 - np.linalg.norm(points - (-4.1, 0.2, 0.3), axis=-1)
    rod = np.minimum(1.5 - np.linalg.norm(points[..., 1:] - 0.1, axis=-1), points[..., 0])
    found = measure(solid(np.maximum(ball, rod)), CUBES, "--thickness", "t.mha")
    thickness = by_itk(tmp_path / "t.mha")[0]
    assert thickness[ball > 0.1] == pytest.approx(20, abs=0.5)
    assert thickness[(rod > 0.1) & (ball < -2.5)] == pytest.approx(3, abs=0.4)
    assert found["thickness_max_mm"] == thickness.max()


def test_what_cannot_be_measured_is_refused(conebeam, measure, tmp_path):
    dice = np.random.default_rng(2)
    noise = dice.normal(100, 3, (40, 40, 40))
    ramp = np.indices(noise.shape).sum(0) + noise
    for values in [
        np.float32(noise),
        noise.astype(np.uint8),
        np.float32(ramp),
        np.ones((4, 4, 4), np.float32),
    ]:
        assert "no two materials" in measure(values, CUBES, "--mesh", "m.stl", status=2)
    assert "no material" in measure(np.float32(noise), CUBES, "--threshold", 500, status=2)
    assert ".stl" in measure(np.float32(noise), CUBES, "--mesh", "m.obj", status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["in.mha"]
    np.save(tmp_path / "bare.npy", noise)
    assert "--voxel" in conebeam("measure", "bare.npy", cwd=tmp_path, status=2).stderr


def test_a_fill_is_no_material_and_a_third_one_is_refused(measure):
    radius = np.linalg.norm(points_of(CUBES), axis=-1)
    values = np.where(radius < 12, solid(8 - radius), np.float32(-3024))
    assert measure(values, CUBES)["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.01)
    values += 2 * (solid(4.5 - radius, noise=0) + 1000)
    assert "more than two materials" in measure(values, CUBES, status=2)


def test_the_real_cylinder_agrees_with_its_radial_profiles(conebeam, data, tmp_path):
    """The wall's two faces are found along rays from the axis, with no segmentation."""
    scan = "--rotate 90 --source-axis 308.7 --source-detector 457.7 --pixel 0.74052 --step -1"
    scan += " --i0 50000 --axis-column 88.05 --axis-tilt 0.888"
    scan += " --box -32,32,-32,32,4,14 --voxel 0.5 -o v.mha"
    conebeam("fdk", data / "cylinder-benchtop/projections", *scan.split(), cwd=tmp_path)
    outputs = ["--json", "--thickness", "t.mha", "--mesh", "m.stl"]
    found = json.loads(conebeam("measure", "v.mha", *outputs, cwd=tmp_path).stdout)
    radii, angles = np.arange(20, 31, 0.02), np.radians(np.arange(0, 360, 5))[:, None]
    rays = 63.5 + 2 * radii * np.array([np.sin(angles), np.cos(angles)])
    profiles = np.concatenate(
        [ndimage.map_coordinates(image, rays, order=1) for image in by_itk(tmp_path / "v.mha")[0]]
    )
    tops = profiles.argmax(1)[:, None]
    air = profiles < np.median(profiles.max(1)) / 2
    outer = np.where(air & (radii > radii[tops]), radii, np.inf).min(1)
    inner = np.where(air & (radii < radii[tops]), radii, 0).max(1)
    thickness = by_itk(tmp_path / "t.mha")[0]
    in_wall = np.hypot(*(np.indices(thickness.shape)[1:] - 63.5)) > 2 * 23
    wall = np.median(thickness[in_wall & (thickness > 0)])
    # The largest sphere favours the places where noise thickens the wall.
    assert found["outer_diameter_mm"] == pytest.approx(2 * outer.mean(), abs=0.15)
    assert wall == pytest.approx(np.median(outer - inner), abs=0.3)
    assert trimesh.load(tmp_path / "m.stl").is_volume


def test_a_small_object_in_noisy_air_and_a_box(measure):
    points = points_of(CUBES)
    values = solid(3 - np.linalg.norm(points - (5, 0, 0), axis=-1), noise=0.08)
    values[0, 0, 0], values[1, 1, 1] = 1e9, np.nan
    assert measure(values, CUBES)["volume_mm3"] == pytest.approx(36 * np.pi, rel=0.05)
    half = measure(values, CUBES, "--box", "5.1,12,-5,5,-5,5", "--threshold", -300)
    assert half["box_mm"][:2] == pytest.approx((5.25, 8), abs=0.2)


@pytest.mark.usefixtures("unsanitized")
def test_a_small_budget_changes_nothing(conebeam, tmp_path):
    waves = [np.sin(axis / 5, dtype=np.float32) for axis in np.ogrid[:150, :250, :250]]
    write_with_itk(tmp_path / "foam.mha", sum(waves), CUBES)
    job = ["measure", "foam.mha", "--threshold", 0.8, "--pores"]
    conebeam(*job, "a.csv", "--thickness", "a.npy", cwd=tmp_path)
    small = [*job, "b.csv", "--thickness", "b.npy", "--memory", "20M", "-q"]
    assert peak_bytes(conebeam.path, *small, cwd=tmp_path) <= (20 + 64) * MIB
    for ending in ("csv", "npy"):
        assert (tmp_path / f"a.{ending}").read_bytes() == (tmp_path / f"b.{ending}").read_bytes()
