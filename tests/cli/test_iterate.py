"""`conebeam iterate` and `conebeam project`."""

import json

import numpy as np
import pytest
import scans
from PIL import Image
from scans import BIG, MARKS, ORBIT, read_mha
from test_real_scans import CYLINDER

POSES = scans.circle(np.arange(0, 360, 8), 4, 48, 24)
GRID = ["--size", "44,44,12", "--voxel", 2]


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iterate")
    counts = scans.counts(scans.project(BIG + MARKS, POSES, 48, 24))
    counts[3, 12, 20] = 0
    return [scans.write_views(folder, counts), *ORBIT, "--pixel", 4, "--i0", 50000]


def test_it_takes_the_options_of_fdk(conebeam, scan, device, tmp_path):
    outputs = ["-o", "v.mha", "--report", "r.json", "--trace", "t.json", "--preview", "p.png"]
    options = ["--hu", 0.04, "--mask", "--beam-hardening", "0,2", "--outliers", "--device", device]
    solver = ["--method", "CGLS", "--iterations", 8, "--start", "fdk", "--filter", "hann"]
    said = conebeam("iterate", *scan, *GRID, *outputs, *options, *solver, cwd=tmp_path).stderr
    assert read_mha(tmp_path / "v.mha").mean((0, -20, 0), 8) == pytest.approx(0, abs=20)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["method"], report["devices"], len(report["residuals"])) == ("cgls", [device], 8)
    assert report["bad_pixels"] >= 1
    assert f"iteration 8: residual {report['residuals'][-1]:.5g}" in said
    assert f"cgls: 8 passes, residual {report['residuals'][-1]:.5g}" in said
    assert (report["start"], report["nonnegative"], report["weight"]) == ("fdk", False, None)
    assert (tmp_path / "t.json").read_text().count('"iteration"') == 8


@pytest.mark.parametrize("method", ["sart", "cgls"])
def test_slices_thinner_than_the_rows_all_hold_the_object(conebeam, scan, tmp_path, method):
    grid = ["--size", "44,44,7", "--voxel", "2,2,0.4", "--method", method]
    conebeam("iterate", *scan, *grid, "-o", tmp_path / "v.mha")
    volume = read_mha(tmp_path / "v.mha")
    patch = np.hypot(volume.points[0, ..., 0], volume.points[0, ..., 1] + 20) < 8
    assert volume.values[:, patch].mean(axis=1) == pytest.approx([0.02] * 7, rel=0.03)


def test_opencl_leaves_it_to_the_cpu(conebeam, scan, tmp_path):
    if "opencl:0" not in conebeam("devices").stdout:
        pytest.skip("there is no opencl:0")
    job = ["--iterations", 1, "--device", "opencl", "-o", tmp_path / "v.mha"]
    assert "run on the CPU" in conebeam("iterate", *scan, *GRID, *job).stderr


@pytest.mark.parametrize(
    "option",
    [
        "--method art",
        "--iterations 0",
        "--subsets 4 --method sirt",
        "--strength 0",
        "--photons 9 --method cgls",
        "--truncation",
        "--memory 1K",
    ],
)
def test_bad_options_are_named(conebeam, scan, tmp_path, option):
    result = conebeam("iterate", *scan, *option.split(), "-o", tmp_path / "v.mha", status=2)
    assert option.split()[0] in result.stderr
    assert not list(tmp_path.iterdir())


def test_tv_beats_fdk_on_every_eighth_view(conebeam, data, device, tmp_path):
    def run(command, *options):
        scan = [data / CYLINDER[0], *CYLINDER[1].replace(",65", ",5").split(), "--device", device]
        conebeam(command, *scan, *options, "-o", tmp_path / "v.npy")
        return np.load(tmp_path / "v.npy")

    full = run("fdk")
    tv = run("iterate", "--every", 8, "--method", "tv", "--iterations", 40)
    assert np.linalg.norm(tv - full) < 0.7 * np.linalg.norm(run("fdk", "--every", 8) - full)


def test_tv_finds_more_of_the_disc_than_fdk_in_sixty_degrees(conebeam, data, tmp_path):
    folder = data / "htc2022-fan-limited"
    truth = Image.open(folder / "htc2022_ta_full_recon_fbp_seg.png").convert("L").resize((128, 128))
    options = "--sinogram --source-axis 410.66 --source-detector 553.74 --pixel 0.2 --step 0.5 "
    options += "--first-angle -90 --bin 4 --size 128,128,1 --voxel 0.59328"

    def likeness(command, *more):
        conebeam(
            command, folder / "sinogram.tif", *options.split(), *more, "-o", tmp_path / "v.npy"
        )
        return np.corrcoef(np.load(tmp_path / "v.npy")[0, ::-1].ravel(), np.ravel(truth))[0, 1]

    assert likeness("iterate", "--method", "tv", "--nonnegative") > max(
        likeness("fdk", "--force") + 0.1, 0.75
    )


def test_a_truncated_scan_of_seven_views_needs_no_force(conebeam, data, tmp_path):
    scan = data / "zeiss-txrm/txrm_test_chip_tomo.txrm"
    conebeam("iterate", scan, "--bin", 8, "-o", tmp_path / "v.npy")


@pytest.fixture(scope="module")
def voxels(tmp_path_factory):
    """Two balls in voxels of 0.5 mm, as a file with no header."""
    points = (np.stack(np.indices((60, 120, 120))[::-1], axis=-1) - [59.5, 59.5, 29.5]) / 2
    balls = [((12, 0, 0), 14, 0.02), ((-8, 15, 5), 9, 0.04)]
    path = tmp_path_factory.mktemp("project") / "balls.npy"
    values = sum(
        mu * np.clip(2 * (r - np.linalg.norm(points - c, axis=-1)) + 0.5, 0, 1)
        for c, r, mu in balls
    )
    np.save(path, values.astype(np.float32))
    return path, balls


def test_radiographs_are_the_analytic_ones(conebeam, voxels, device, tmp_path):
    path, balls = voxels
    job = [
        *ORBIT,
        "--views",
        45,
        "--detector",
        "48,24",
        "--pixel",
        4,
        "--voxel",
        0.5,
        "--device",
        device,
    ]
    conebeam("project", path, *job, "-o", tmp_path / "views.npy")
    # The voxels are finer than the pixels, so each pixel is the mean over its area.
    rays = scans.project(balls, scans.circle(np.arange(0, 360, 8), 1, 192, 96), 192, 96)
    expected = rays.reshape(-1, 24, 4, 48, 4).mean(axis=(2, 4))
    assert np.abs(np.load(tmp_path / "views.npy") - expected).sum() < 0.01 * expected.sum()

    np.save(tmp_path / "hu.npy", 1000 * (np.load(path) / 0.02 - 1))
    conebeam("project", tmp_path / "hu.npy", "--hu", 0.02, *job, "-o", tmp_path / "scan")
    conebeam("fdk", tmp_path / "scan", *GRID, "-o", tmp_path / "v.mha")
    for centre, _, attenuation in balls:
        assert read_mha(tmp_path / "v.mha").mean(centre, 5) == pytest.approx(attenuation, rel=0.03)


def test_project_spares_its_input(conebeam, voxels):
    assert "would replace" in conebeam("project", voxels[0], "-o", voxels[0], status=2).stderr
