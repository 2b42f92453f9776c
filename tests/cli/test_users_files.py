"""A job replaces only what it was told to write, and never mixes two versions of a file."""

import fcntl
import os
import shutil
import stat
import subprocess
import time

import numpy as np
import pytest

SMALL = "--views 12 --detector 16"


@pytest.fixture
def run(conebeam, tmp_path):
    """Runs a line in a folder that holds a small scan, s."""

    def run(line, **keywords):
        return conebeam(*line.split(), cwd=tmp_path, **keywords)

    run(f"simulate -o s {SMALL}")
    return run


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("job", "ours", "theirs"),
    [
        ("fdk s -o v.zarr", "v.zarr/0/0/0/0", "v.zarr/0/notes.txt"),
        ("fdk s -o v.zarr", "v.zarr/0/0/0/0", "v.zarr/0/0/0/1"),
        ("fdk s -o v.zarr", "v.zarr/0/0/0/0", "v.zarr/0/0/0/00"),
        ("fdk s -o v.zarr", "v.zarr/0/.zarray", "v.zarr/2024/.zarray"),
        ("fdk s -o v/", "v/slice_0003.tif", "v/slice_3.tif"),
        ("fdk s -o v.dicom --hu 0.02", "v.dicom/slice_0003.dcm", "v.dicom/slice_0003_marked.dcm"),
        ("fdk s -o v.dicom --hu 0.02", "v.dicom/slice_0003.dcm", "v.dicom/slice_2024.dcm"),
        (f"simulate -o s {SMALL}", "s/view_0003.tif", "s/view_2024.tif"),
    ],
)
def test_a_folder_with_a_users_file_is_not_replaced(run, tmp_path, job, ours, theirs):
    if "DICOM" in (first := run(job, status=None)).stderr and first.returncode != 0:
        pytest.skip("this build does not write DICOM")
    run(job)
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    shutil.copy(tmp_path / ours, tmp_path / theirs)
    before = files(tmp_path)
    assert "move" in run(job, status=2).stderr
    assert files(tmp_path) == before


def test_a_data_file_goes_only_with_the_header_that_names_it(run, tmp_path):
    run("fdk s -o v.mhd")
    run("fdk s -o v.mhd")
    header = tmp_path / "v.mhd"
    header.write_text(header.read_text().replace("v.raw", "v.zraw"))
    before = files(tmp_path)
    assert "v.raw" in run("fdk s -o v.mhd --filter hann", status=2).stderr
    assert files(tmp_path) == before


def test_a_simulation_keeps_a_users_list_of_angles(run, tmp_path):
    np.savetxt(tmp_path / "a.txt", np.arange(0, 360, 30))
    (tmp_path / "s/scan_angles.txt").write_text("mine")
    job = "simulate -o s --detector 16 --angles a.txt"
    assert "scan_angles.txt" in run(job, status=2).stderr
    (tmp_path / "s/scan_angles.txt").unlink()
    for line in [job, job, f"simulate -o s {SMALL}", job]:
        run(line)


def test_a_simulation_takes_the_place_of_another_in_one_step(run, tmp_path):
    earlier = (tmp_path / "s").stat().st_ino
    run("simulate -o s --views 13 --detector 16")
    assert (tmp_path / "s").stat().st_ino != earlier
    assert len(list((tmp_path / "s").iterdir())) == 14
    assert not list(tmp_path.rglob(".conebeam-*"))


def test_half_a_simulation_is_no_scan_and_can_be_redone(run, tmp_path):
    # A folder in the place of a view stops the job among its renames, as a kill would.
    (tmp_path / "s/view_0005.tif").unlink()
    (tmp_path / "s/view_0005.tif/inner").mkdir(parents=True)
    run(f"simulate -o s {SMALL}", status=1)
    assert "scan.toml" in run("fdk s -o v.npy", status=2).stderr
    shutil.rmtree(tmp_path / "s/view_0005.tif")
    run(f"simulate -o s {SMALL}")
    run("fdk s -o v.npy")


@pytest.mark.parametrize(
    ("job", "lock", "last"),
    [("fdk s -o v.mhd", ".", "v.raw"), ("simulate -o s --views 13", "s", "s/view_0012.tif")],
)
def test_jobs_take_turns_at_an_output_of_several_files(conebeam, run, tmp_path, job, lock, last):
    with open(tmp_path / lock / ".conebeam-lock", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = subprocess.Popen([conebeam.path, *job.split()], cwd=tmp_path)
        time.sleep(0.5)
        assert not (tmp_path / last).exists()
    assert process.wait(60) == 0
    assert (tmp_path / last).exists()
    assert not list(tmp_path.rglob(".conebeam-*"))


@pytest.mark.parametrize("name", ["v.mha", "v.mhd", "v.nii.gz", "v.zarr", "v/"])
def test_an_output_keeps_its_permissions(run, tmp_path, name):
    run(f"fdk s -o {name} --report r.json")
    modes = {p: 0o710 if p.is_dir() else 0o600 for p in tmp_path.glob("[vr]*")}
    for path, mode in modes.items():
        path.chmod(mode)
    run(f"fdk s -o {name} --report r.json")
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in modes} == modes


@pytest.mark.parametrize("name", ["v.mha", "v.zarr"])
def test_a_link_stays_a_link(run, tmp_path, name):
    (tmp_path / "disk").mkdir()
    (tmp_path / name).symlink_to(f"disk/{name}")
    for _ in range(2):
        run(f"fdk s -o {name}")
        assert (tmp_path / name).is_symlink()
        run(f"stats disk/{name}")


def test_a_linked_header_is_not_parted_from_its_voxels(run, tmp_path):
    run("fdk s -o v.mhd")
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk/v.mhd").symlink_to("../v.mhd")
    assert "is a link" in run("fdk s -o disk/v.mhd", status=2).stderr
    (tmp_path / "disk/v.raw").symlink_to("../v.raw")
    run("fdk s -o disk/v.mhd --size 4")
    assert (tmp_path / "v.raw").stat().st_size == 4 * 4**3


def test_every_data_file_of_a_series_is_guarded(run, tmp_path):
    header = "NDims = 2\nDimSize = 4 4\nElementType = MET_UCHAR\nElementDataFile = {}\n"
    (tmp_path / "p0.mhd").write_bytes(header.format("LOCAL").encode() + bytes(16))
    (tmp_path / "p1.mhd").write_text(header.format("one.npy"))
    (tmp_path / "one.npy").write_bytes(bytes(16))
    assert "the input" in run("smooth p*.mhd --mean 3 -o one.npy", status=2).stderr


@pytest.mark.parametrize("closed", [[2], [0, 2], [0, 1, 2]])
def test_closed_streams_leave_the_output_alone(run, tmp_path, closed):
    job = "iterate s --size 2 --iterations 30 -o"
    run(f"{job} open.npy")
    run(f"{job} closed.npy", preexec_fn=lambda: [os.close(stream) for stream in closed])
    assert (tmp_path / "closed.npy").read_bytes() == (tmp_path / "open.npy").read_bytes()


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("v.tif", "v.tif"),
        ("v.mhd", "v.raw"),
        ("v/", "v/slice_0007.tif"),
        ("v.zarr", "v.zarr/0/0/0/0"),
    ],
)
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.slow
def test_an_input_that_changes_is_refused(conebeam, run, tmp_path, name, part, in_place):
    run(f"fdk s -o {name}")
    # The lock holds the job between opening its input and reading it.
    with open(tmp_path / ".conebeam-lock", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        job = [conebeam.path, "smooth", name, "--mean", "3", "-o", "out.mhd"]
        process = subprocess.Popen(job, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        while process.poll() is None and not list(tmp_path.glob("*.partial")):
            time.sleep(0.01)
        time.sleep(0.05)
        path = tmp_path / part
        if in_place:
            path.write_bytes(path.read_bytes())
        else:
            os.replace(shutil.copy2(path, tmp_path / "copy"), path)
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 2
    assert f"{part}: has changed" in said
    assert not list(tmp_path.glob("out.*"))
