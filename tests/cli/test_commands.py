"""What each subcommand promises to people and to scripts."""

import json
import os
import pty
import signal
import subprocess
import time

import numpy as np
import pytest
import scans
import tifffile
from scans import ORBIT, read_mha

SMALL = ["--views", 90, "--detector", "48,40"]


@pytest.fixture(scope="module")
def scan(conebeam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated") / "scan"
    conebeam("simulate", "-o", folder, *SMALL)
    return folder


@pytest.mark.parametrize("command", ["", "fdk", "info", "simulate", "stats", "bench"])
def test_help_has_examples(conebeam, command):
    assert f"Examples:\n  conebeam {command}" in conebeam(*command.split(), "--help").stdout


def test_version_and_usage(conebeam):
    assert conebeam("--version").stdout.startswith("conebeam ")
    assert "fdk" in conebeam(status=2).stderr
    assert "fbp" in conebeam("fbp", status=2).stderr


def test_a_pattern_that_the_shell_expanded(conebeam, scan, tmp_path):
    result = conebeam("fdk", *scan.glob("*.tif"), "-o", tmp_path / "v.mha", status=2)
    assert result.stderr.endswith("put a pattern in quotes\n")
    assert ".tif" not in result.stderr


@pytest.mark.parametrize(
    "options",
    [
        "--phantom asymmetric",
        "--phantom asymmetric --parallel --arc -180 --counts",
        "--phantom asymmetric --step -2.5 --axis-column 24.2 --axis-tilt 1 --photons 1e6",
    ],
)
def test_a_simulation_needs_no_more_options(conebeam, tmp_path, options):
    conebeam("simulate", "-o", tmp_path / "scan", *SMALL, *options.split())
    conebeam("fdk", tmp_path / "scan", "-o", tmp_path / "volume.npy")
    volume = np.load(tmp_path / "volume.npy")
    assert np.median(volume[volume > 0.01]) == pytest.approx(0.02, rel=0.02)


def test_simulation_keeps_a_copy_of_its_geometry_file(conebeam, tmp_path):
    np.savetxt(tmp_path / "m.txt", scans.circle(np.arange(0, 360, 5), 4, 48, 48).reshape(-1, 12))
    conebeam("simulate", "-o", "scan", "--geometry", "m.txt", "--detector", 48, cwd=tmp_path)
    (tmp_path / "m.txt").unlink()
    info = json.loads(conebeam("info", tmp_path / "scan", "--json").stdout)
    assert (info["views"], info["source_axis_mm"]) == (72, pytest.approx(200))


def test_noise_is_poisson_and_follows_the_seed(conebeam, tmp_path):
    def air(seed):
        conebeam("simulate", "-o", tmp_path, *SMALL, "--photons", 900, "--counts", "--seed", seed)
        return np.array([tifffile.imread(view)[:, 0] for view in sorted(tmp_path.glob("*.tif"))])

    first = air(1)
    assert (first.mean(), first.var()) == (
        pytest.approx(900, rel=0.01),
        pytest.approx(900, rel=0.1),
    )
    assert (air(1) == first).all()
    assert (air(2) != first).any()


def test_simulate_replaces_only_its_own_files(conebeam, tmp_path):
    (tmp_path / "view_0001.tif").write_text("measured")
    assert str(tmp_path) in conebeam("simulate", "-o", tmp_path, *SMALL, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["measured"]

    conebeam("simulate", "-o", tmp_path / "scan", *SMALL)
    (tmp_path / "scan/notes.txt").write_text("mine")
    conebeam("simulate", "-o", tmp_path / "scan", "--views", 30, "--detector", 16)
    assert len(list((tmp_path / "scan").iterdir())) == 30 + 2
    assert (tmp_path / "scan/notes.txt").read_text() == "mine"


def test_report_and_preview(conebeam, scan, tmp_path):
    grid = ["--size", "20,10,5", "--voxel", 2, "--center", "-3,0,2"]
    outputs = ["-o", "v.mha", "--report", "r.json", "--preview", "p.png"]
    result = conebeam("fdk", scan, *grid, *outputs, "--device", "cpu", "-q", cwd=tmp_path)
    assert result.stdout == result.stderr == ""
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert read_mha(tmp_path / "v.mha").points[0, 0, 0] == pytest.approx([-22, -9, -2])

    report = json.loads((tmp_path / "r.json").read_text())
    expected = {"devices": ["cpu"], "ranks": 1, "axis_column": 23.5, "axis_tilt_deg": 0}
    expected |= {"warnings": [], "bad_pixels": 0, "coverage": "full scan"}
    assert {key: report[key] for key in expected} == expected
    assert report["grid"]["size"] == [20, 10, 5]
    assert report["gups"] == pytest.approx(1000 * 90 / report["backproject_s"] / 1e9)
    assert report["wall_s"] >= report["backproject_s"]
    assert "backproject" in [stage["name"] for stage in report["stages"]]


def test_any_option_can_be_stored(conebeam, scan, tmp_path):
    stored = (scan / "scan.toml").read_text() + f"images = '{scan}'\n"
    stored += "size = [9, 8, 7]\nfilter = 'hann'\ncutoff = 0.5\noutput = 'stored.npy'\n"
    (tmp_path / "other.toml").write_text(stored)
    conebeam("fdk", tmp_path / "other.toml")
    options = ["--size", "9,8,7", "--filter", "hann", "--cutoff", 0.5]
    conebeam("fdk", scan, *options, "-o", tmp_path / "given.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "stored.npy"), np.load(tmp_path / "given.npy"))


def test_raw_counts_with_no_open_beam_value(conebeam, tmp_path):
    integrals = scans.project(scans.BIG, scans.circle(np.arange(0, 360, 4), 2, 128, 4), 128, 4)
    raw = scans.counts(integrals, 31000).astype(">u2").tobytes()
    (tmp_path / "views.raw").write_bytes(bytes(7) + raw)
    options = "--raw-size 128,4 --raw-type uint16 --raw-offset 7 --raw-big-endian --pixel 2"
    result = conebeam("fdk", "views.raw", *ORBIT, *options.split(), "-o", "v.mha", cwd=tmp_path)
    assert "I0 is taken as 31000" in result.stderr
    assert read_mha(tmp_path / "v.mha").mean((0, 0, 0), 5) == pytest.approx(0.02, rel=0.005)


def test_a_sinogram_is_a_fan_beam_scan(conebeam, tmp_path):
    views = scans.project(scans.MARKS[:2], scans.circle(np.arange(360), 1, 256, 1), 256, 1)
    tifffile.imwrite(tmp_path / "s.tif", views[:, 0])
    conebeam("fdk", "s.tif", "--sinogram", *ORBIT, "--pixel", 1, "-o", "v.mha", cwd=tmp_path)
    volume = read_mha(tmp_path / "v.mha")
    assert len(volume.values) == 1
    for centre, radius, attenuation in scans.MARKS[:2]:
        assert volume.mean(centre, radius / 2) == pytest.approx(attenuation, rel=0.01)


def test_a_headers_pitch_turns_with_its_images(conebeam, tmp_path):
    header = "NDims = 3\nDimSize = 6 4 36\nElementSpacing = 2 3 1\nElementType = MET_FLOAT\n"
    stack = f"{header}ElementDataFile = LOCAL\n".encode() + bytes(6 * 4 * 36 * 4)
    (tmp_path / "s.mha").write_bytes(stack)
    info = json.loads(
        conebeam("info", tmp_path / "s.mha", *ORBIT, "--rotate", 270, "--json").stdout
    )
    assert (info["columns"], info["rows"], info["pixel_mm"]) == (4, 6, [3, 2])


def test_info(conebeam, scan):
    info = json.loads(conebeam("info", scan, "--json", "--pixel", "2,3").stdout)
    expected = {"format": "tiff", "views": 90, "columns": 48, "rows": 40, "pixel_mm": [2, 3]}
    expected |= {"source_axis_mm": 500, "source_detector_mm": 1000, "arc_deg": 360, "warnings": []}
    assert {key: info[key] for key in expected} == expected
    assert "48 x 40 pixels" in conebeam("info", scan).stdout
    assert "misspelt.tif" in conebeam("info", scan / "misspelt.tif", status=2).stderr


def test_info_on_a_geometry_with_no_images(conebeam, data):
    info = json.loads(conebeam("info", data / "rtk-geometry/geometry_elekta.xml", "--json").stdout)
    assert (info["format"], info["views"], info["columns"]) == ("rtk", 691, None)
    assert (info["source_axis_mm"], info["source_detector_mm"]) == pytest.approx((1000, 1536))
    assert "absent" in info["warnings"][0]


def test_names_that_are_not_utf8_leave_json_valid(conebeam, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    conebeam("simulate", "-o", folder, *SMALL)
    for view in folder.glob("*.tif"):
        view.unlink()
    assert "caf\ufffd" in json.loads(conebeam("info", folder, "--json").stdout)["warnings"][0]


def test_stats(conebeam, tmp_path):
    values = np.random.default_rng(0).normal(3, 2, (4, 5, 6))
    np.save(tmp_path / "v.npy", values.astype(np.float32))
    stats = json.loads(conebeam("stats", tmp_path / "v.npy", "--json").stdout)
    assert stats["size"] == [6, 5, 4]
    for key in ["min", "max", "mean", "std", "sum"]:
        assert stats[key] == pytest.approx(getattr(values, key)(), rel=1e-6)


def test_bench(conebeam):
    (result,) = json.loads(conebeam("bench", "--device", "cpu", "--repeats", 1, "--json").stdout)
    assert (result["workload"], result["device"], result["precision"]) == ("small", "cpu", "fast")
    assert result["rmse_hu"] < 0.25
    assert min(result["gups"], result["host_to_host_s"]) > 0
    assert "micro" in conebeam("bench", "small", "mikro", status=2).stderr


def test_bench_checks_a_parallel_beam_and_the_pair(conebeam):
    parallel, pair = json.loads(
        conebeam("bench", "parallel", "pair", "--device", "cpu", "--repeats", 1, "--json").stdout
    )
    assert (parallel["workload"], pair["workload"]) == ("parallel", "pair")
    assert parallel["reduced"]
    assert 0 < parallel["rmse_hu"] < 0.02
    assert min(parallel["gups"], pair["forward_s"], pair["adjoint_s"]) > 0
    for key in ["forward_error", "adjoint_error", "dot_mismatch"]:
        assert 0 < pair[key] < 1e-5
    assert "gups" not in pair
    refusal = conebeam("bench", "pair", "--device", "reference", "--kernel", "double", status=2)
    assert "cannot be forced" in refusal.stderr


def test_bench_prints_a_table_for_arrays_on_a_card(conebeam):
    printed = conebeam("bench", "pair-rolled", "--device", "standin", "--repeats", 1).stdout
    headings, row, footnote = printed.splitlines()
    assert headings.split()[3:] == ["forward/s", "error", "adjoint/s", "error", "mismatch"]
    assert row.split()[:3] == ["pair-rolled*", "standin:0", "fast"]
    assert all(float(row.split()[column]) < 1e-5 for column in [4, 6, 7])
    assert "reduced size" in footnote


@pytest.mark.parametrize("device", ["cpu", "standin"])
def test_bench_sets_the_default_solver_beside_fdk(conebeam, device):
    printed = conebeam("bench", "lowdose", "--device", device, "--repeats", 1, "--json").stdout
    (result,) = json.loads(printed)
    assert result["reduced"]
    assert min(result["seconds"], result["fdk_s"], result["passes"]) > 0
    assert 0 < result["rmse_hu"] < result["fdk_rmse_hu"] < 30


def test_the_progress_bar_is_only_for_terminals(conebeam, scan, tmp_path):
    assert "\r" not in conebeam("fdk", scan, "-o", tmp_path / "v.mha").stderr
    ours, theirs = pty.openpty()
    subprocess.run(
        [conebeam.path, "fdk", scan, "-o", tmp_path / "v.mha"], stderr=theirs, check=True
    )
    assert b"%" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(conebeam, scan, tmp_path, interrupt):
    slow = ["--device", "reference", "--size", "256", "--report", "r.json", "--preview", "p.png"]
    with subprocess.Popen(
        [conebeam.path, "fdk", scan, *slow, "-o", "v.mha"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(interrupt, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.01)
        process.send_signal(interrupt)
    assert process.returncode == -interrupt
    assert not any(tmp_path.iterdir())
