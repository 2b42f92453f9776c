"""Several ranks on this host make one result, or none."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess

import numpy as np
import pydicom
import pytest
from outputs import NAMES, contents, stored, wait_for
from PIL import Image
from scipy import ndimage

SHAPE = (71, 30, 140)
METHOD = ["--size", "140,30,71", "--voxel", "1", "--precision", "exact"]
# Shared memory and loopback only, which also starts faster than a search for networks.
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader".split()
MPIRUN = ["env", "OMPI_MCA_oob_tcp_if_include=lo", *MPIRUN]  # Open MPI 5 refuses it as a flag.


@pytest.fixture(scope="module")
def scan(conebeam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster") / "scan"
    conebeam("simulate", "-o", folder, "--phantom", "asymmetric", "--views", 60, "--detector", 48)
    return folder


@pytest.fixture(scope="module")
def plain(conebeam, scan):
    conebeam("fdk", scan, *METHOD, "-o", "plain.npy", "--preview", "plain.png", cwd=scan.parent)
    return np.load(scan.parent / "plain.npy")


@pytest.fixture
def ranks_of(conebeam, scan):
    """For a command, the part of mpirun's arguments that starts some ranks."""
    if not (shutil.which("mpirun") and any(conebeam.path.parents[1].glob("**/libconebeam_mpi.so"))):
        pytest.skip("there is no MPI")
    return lambda name: lambda n, *rest, scan=scan: ["-n", n, conebeam.path, name, scan, *rest]


@pytest.fixture
def fdk(ranks_of):
    return ranks_of("fdk")


@pytest.fixture
def iterate(ranks_of):
    return ranks_of("iterate")


@pytest.fixture(autouse=True)
def no_leak_check(monkeypatch):
    """Open MPI leaks in plug-ins that it unloads, so no suppression can name them."""
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


@pytest.fixture
def mpirun(tmp_path):
    def run(*arguments, status=0):
        command = [*MPIRUN, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False
        )
        assert result.returncode == status, result.stderr
        return result.stderr

    return run


@pytest.mark.parametrize("name", NAMES)
def test_every_format(mpirun, fdk, plain, tmp_path, name):
    assert mpirun(*fdk(3, *METHOD, "-o", name)).count("wrote") == 1
    assert np.abs(stored(tmp_path / name, SHAPE) - plain).max() <= 1e-4 * plain.max()
    assert not list(tmp_path.glob(".*"))


def test_ranks_add_the_same_cone_terms(conebeam, mpirun, fdk, plain, tmp_path):
    mpirun(*fdk(2, *METHOD, "--cone-correction", "--save-settings", "job.toml", "-o", "v.npy"))
    conebeam("fdk", "job.toml", "-o", "alone.npy", cwd=tmp_path)
    shared, alone = np.load(tmp_path / "v.npy"), np.load(tmp_path / "alone.npy")
    assert np.abs(shared - alone).max() <= 1e-4 * plain.max() < 0.1 * np.abs(alone - plain).max()


def test_ranks_share_the_shifts_that_the_root_finds(conebeam, mpirun, fdk, tmp_path):
    np.savetxt(tmp_path / "t.txt", np.random.default_rng(0).normal(0, 0.5, (60, 2)))
    geometry = ["--views", 60, "--detector", 48, "--shifts", "t.txt"]
    conebeam("simulate", "-o", "moved", "--phantom", "asymmetric", *geometry, cwd=tmp_path)
    mpirun(*fdk(2, *METHOD, "--align", "--save-settings", "job.toml", "-o", "v.npy", scan="moved"))
    conebeam("fdk", "job.toml", "-o", "again.npy", cwd=tmp_path)
    again = np.load(tmp_path / "again.npy")
    assert np.abs(np.load(tmp_path / "v.npy") - again).max() <= 1e-4 * again.max()


def test_ranks_write_one_dicom_series(mpirun, fdk, plain, tmp_path):
    mpirun(*fdk(3, *METHOD, "--hu", 0.02, "-o", "ct.dicom"))
    slices = [pydicom.dcmread(path) for path in sorted((tmp_path / "ct.dicom").iterdir())]
    assert len({(s.StudyInstanceUID, s.SeriesInstanceUID) for s in slices}) == 1
    assert len({s.SOPInstanceUID for s in slices}) == SHAPE[0]
    units = np.array([s.pixel_array + s.RescaleIntercept for s in slices])
    assert np.abs(units - (50000 * plain - 1000)).max() <= 1


@pytest.mark.parametrize("options", ["v.zarr --compress", "v.mha --range -1,1"])
def test_uint16(mpirun, fdk, plain, tmp_path, options):
    mpirun(*fdk(3, *METHOD, "--dtype", "uint16", "--report", "r.json", "-o", *options.split()))
    report = json.loads((tmp_path / "r.json").read_text())
    levels = stored(tmp_path / options.split()[0], SHAPE, "<u2")
    error = np.abs(levels * report["slope"] + report["intercept"] - plain).max()
    assert error <= report["slope"] / 2 + 1e-4 * plain.max()


def test_preview_report_and_trace(mpirun, fdk, scan, plain, tmp_path):
    outputs = ["-o", "v.npy", "--preview", "p.png", "--report", "r.json", "--trace", "t.json"]
    lines = mpirun(*fdk(2, *METHOD, *outputs, "--device", "cpu", "-v")).splitlines()
    assert len(set(lines)) == len(lines)
    pictures = [
        np.array(Image.open(p), int) for p in (tmp_path / "p.png", scan.parent / "plain.png")
    ]
    assert (np.abs(pictures[0] - pictures[1]) > 1).mean() < 1e-3

    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["ranks"], report["devices"]) == (2, ["cpu"])
    assert [
        (s["rank"], s["host"], s["first_slice"], s["slices"], s["devices"][0]["slices"])
        for s in report["shares"]
    ] == [(0, socket.gethostname(), 0, 36, 36), (1, socket.gethostname(), 36, 35, 35)]
    assert sum(part["seconds"] for part in report["parts"]) == pytest.approx(report["wall_s"])
    assert report["stages"][-1]["bytes"] == plain.nbytes
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in events if event["name"] == "backproject"}) == 2


def test_more_ranks_than_slices(mpirun, fdk, plain, tmp_path):
    outputs = ["-o", "v.npy", "--report", "r.json", "--trace", "t.json", "--preview", "p.png"]
    mpirun(*fdk(3, "--size", "140,30,1", *METHOD[2:], *outputs))
    assert np.abs(np.load(tmp_path / "v.npy")[0] - plain[35]).max() <= 1e-4 * plain.max()
    assert [s["slices"] for s in json.loads((tmp_path / "r.json").read_text())["shares"]] == [
        1,
        0,
        0,
    ]


def test_a_bad_option_is_reported_once(mpirun, fdk):
    assert mpirun(*fdk(3, "-o", "v.mha", "--filter", "best"), status=2).count("error:") == 1


def each_its_own(*jobs):
    """One rank for each job from `fdk`. Open MPI 5.0.7 crashes on its own syntax for that."""
    cases = [f"{rank}) exec {shlex.join(map(str, job[2:]))};;" for rank, job in enumerate(jobs)]
    return ["-n", len(jobs), "sh", "-c", f"case $OMPI_COMM_WORLD_RANK in {' '.join(cases)} esac"]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failing_rank_ends_the_job(conebeam, mpirun, fdk, scan, tmp_path, failing):
    broken = shutil.copytree(scan, tmp_path / "broken")
    (broken / "view_0003.tif").write_bytes(b"II*")
    conebeam("fdk", scan, "-o", "v/", cwd=tmp_path)
    before = contents(tmp_path)
    job = ["--size", 128, "--device", "reference", "-o", "v/", "--preview", "p.png"]
    ranks = [fdk(1, *job, scan=broken if rank == failing else scan) for rank in range(2)]
    messages = mpirun(*each_its_own(*ranks), status=2)
    (error,) = [line for line in messages.splitlines() if line.startswith("error:")]
    assert "view_0003.tif" in error
    assert ("rank 1 on" in error) == bool(failing)
    assert contents(tmp_path) == before


def test_ranks_with_jobs_of_their_own(mpirun, fdk, tmp_path):
    jobs = each_its_own(fdk(1, "-o", "a.npy"), fdk(1, "-o", "b.npy"))
    assert "CONEBEAM_MPI=off" in mpirun(*jobs, status=2)
    assert not any(tmp_path.iterdir())
    mpirun("-x", "CONEBEAM_MPI=off", *jobs)
    assert (tmp_path / "a.npy").read_bytes() == (tmp_path / "b.npy").read_bytes()


def test_ranks_must_agree_on_corrections(mpirun, fdk):
    jobs = each_its_own(fdk(1, "-o", "v.npy"), fdk(1, "-o", "v.npy", "--rings"))
    assert "not those of rank 0" in mpirun(*jobs, status=2)


def test_ctrl_c_leaves_nothing(fdk, tmp_path):
    job = fdk(2, "--size", 512, "--device", "reference", "-o", "v.zarr", "--report", "r.json")
    with subprocess.Popen([*MPIRUN, *map(str, job)], cwd=tmp_path) as process:
        wait_for(process, tmp_path, ".conebeam*")
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0
    assert not any(tmp_path.iterdir())


def test_a_build_without_mpi_refuses_several_ranks(conebeam, scan, tmp_path):
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(conebeam.path, tmp_path / "bin"), "fdk", scan, "-o", tmp_path / "v.mha"]
    library = conebeam.path.parents[1] / "lib"
    shutil.copytree(library, tmp_path / "lib", ignore=shutil.ignore_patterns("*mpi*", "conebeam"))

    def run(**variables):
        environment = os.environ | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    refused = run(SLURM_STEP_NUM_TASKS="2")
    assert (refused.returncode, "this build has no MPI" in refused.stderr) == (2, True)
    assert not (tmp_path / "v.mha").exists()
    assert run(SLURM_NTASKS="2", OMPI_COMM_WORLD_SIZE="1").returncode == 0


def test_smoothing_leaves_no_seams_between_ranks(mpirun, fdk, plain, tmp_path):
    mpirun(*fdk(3, *METHOD, "--gaussian", 2, "-o", "v.npy"))
    expected = ndimage.gaussian_filter(plain, 2)
    assert abs(np.load(tmp_path / "v.npy") - expected).max() < 1e-4 * np.ptp(expected)


COARSE = ["--size", "23,22,20", "--voxel", 8, "--precision", "exact", "--force"]


@pytest.fixture
def difference(conebeam, scan, tmp_path):
    """Between the ranks' v.npy and what one process makes on the CPU."""

    def compare(*options, scan=scan):
        conebeam("iterate", scan, *options, "--device", "cpu", "-o", "one.npy", cwd=tmp_path)
        one = np.load(tmp_path / "one.npy")
        return np.linalg.norm(np.load(tmp_path / "v.npy") - one) / np.linalg.norm(one)

    return compare


@pytest.mark.parametrize(
    "solver",
    [
        "--method sirt --iterations 3 --gaussian 1",
        "--method sart --iterations 1 --subsets 30",  # A subset has fewer views than ranks.
        "--method cgls --iterations 4 --start fdk",
        "--method tv --iterations 3",
        "--method mbir --bin 2",  # It measures the noise, and stops by itself.
    ],
)
@pytest.mark.slow
def test_ranks_on_unlike_devices_share_a_solver(mpirun, iterate, difference, tmp_path, solver):
    job = [*COARSE, *solver.split()]
    devices = ["standin:0", "reference", "cpu,standin:1"]
    outputs = ["-o", "v.npy", "--report", "r.json", "--trace", "t.json", "--preview", "p.png"]
    ranks = [iterate(1, *job, *outputs, "--device", device) for device in devices]
    assert mpirun(*each_its_own(*ranks)).count("wrote") == 1
    assert difference(*job) < 1e-4
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["ranks"], ",".join(report["devices"])) == (3, ",".join(devices))
    assert [len(share["devices"]) for share in report["shares"]] == [1, 1, 2]


def test_a_solver_with_more_ranks_than_slices(mpirun, iterate, difference):
    job = ["--size", "23,22,1", *COARSE[2:], "--confine", "--method", "cgls", "--iterations", 3]
    mpirun(*iterate(3, *job, "-o", "v.npy"))
    assert difference(*job) < 1e-4


def test_ranks_exchange_large_arrays_in_pieces(mpirun, iterate, difference):
    """The arrays are in scratch files, on a card and in memory."""
    job = ["--size", "100,101,53", "--voxel", 2, *COARSE[4:], "--every", 10, "--confine"]
    job += ["--method", "cgls", "--iterations", 2]
    places = ["--device cpu --memory 6M", "--device standin", "--device cpu"]
    ranks = [iterate(1, *job, *place.split(), "-o", "v.npy") for place in places]
    assert "scratch files" in mpirun(*each_its_own(*ranks))
    assert difference(*job) < 1e-4


@pytest.mark.parametrize("failing", [0, 2])
def test_a_failing_rank_ends_a_solver(mpirun, iterate, scan, tmp_path, failing):
    job = [*COARSE, "-o", "v/", "--report", "r.json"]
    ranks = [iterate(1, *job, *["--memory", "1K"] * (rank == failing)) for rank in range(3)]
    messages = mpirun(*each_its_own(*ranks), status=2)
    (error,) = [line for line in messages.splitlines() if line.startswith("error:")]
    assert "--memory" in error
    assert ("rank 2 on" in error) == bool(failing)
    assert not any(tmp_path.iterdir())


def test_a_solvers_ranks_must_have_one_scan(conebeam, mpirun, iterate, tmp_path):
    conebeam("simulate", "-o", "other", "--views", 60, "--detector", 48, cwd=tmp_path)
    job = [*COARSE, "-o", "v.npy"]
    ranks = each_its_own(iterate(1, *job), iterate(1, *job, scan="other"))
    assert "are not those of rank 0" in mpirun(*ranks, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_ctrl_c_ends_a_solver(iterate, tmp_path):
    job = iterate(3, *COARSE, "--method", "sirt", "--iterations", 100000, "-o", "v.zarr")
    command = [*MPIRUN, *map(str, job)]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any("residual" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode != 0
    assert not any(tmp_path.iterdir())
