"""OME-Zarr, uint16 volumes, and what failures leave on disk."""

import itertools
import json
import resource
import signal
import subprocess

import numpy as np
import pytest
import tifffile
import zarr
from outputs import NAMES, contents, stored, wait_for

# More than one chunk on every axis, with odd edges. An offset shows any mirrored translation.
SHAPE = (67, 131, 259)
GRID = ["--size", "259,131,67", "--voxel", "0.4,0.5,0.6", "--center", "1,-2,3"]


@pytest.fixture(scope="module")
def scan(conebeam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("storage") / "scan"
    conebeam("simulate", "-o", folder, "--phantom", "asymmetric", "--views", 16, "--detector", 48)
    return folder


@pytest.fixture(scope="module")
def fdk(conebeam, scan):
    def run(folder, *options, **keywords):
        return conebeam("fdk", scan, *GRID, "--device", "cpu", *options, cwd=folder, **keywords)

    return run


@pytest.fixture(scope="module")
def plain(fdk, scan):
    fdk(scan.parent, "-o", "plain.npy")
    return np.load(scan.parent / "plain.npy")


def halved(volume):
    even = np.pad(volume.astype(float), [(0, n % 2) for n in volume.shape], "edge")
    z, y, x = (n // 2 for n in even.shape)
    return even.reshape(z, 2, y, 2, x, 2).mean(axis=(1, 3, 5))


@pytest.mark.parametrize(
    ("name", "options"),
    [("v.zarr", ""), ("V.OME.ZARR/", "--compress"), ("v.zarr/", "--compress --dtype uint16")],
)
def test_ome_zarr(conebeam, fdk, plain, tmp_path, name, options):
    fdk(tmp_path, "-o", name, *options.split())
    group = zarr.open_group(tmp_path / name, mode="r")
    (image,) = group.attrs["multiscales"]
    assert image["version"] == "0.4"
    assert image["axes"] == [{"name": a, "type": "space", "unit": "millimeter"} for a in "zyx"]
    levels = [group[dataset["path"]] for dataset in image["datasets"]]
    assert [level.shape for level in levels] == [SHAPE, (34, 66, 130), (17, 33, 65), (9, 17, 33)]
    assert all(bool(level.compressors) == ("--compress" in options) for level in levels)

    slope, intercept = (group.attrs["conebeam"][key] for key in ("slope", "intercept"))
    integers = "uint16" in options
    values = levels[0][:] * slope + intercept
    assert np.abs(values - plain).max() <= (0.51 * slope if integers else 0)
    for level, coarser in itertools.pairwise(levels):
        assert np.abs(coarser[:] - halved(level[:])).max() <= (0.5 if integers else 1e-7)

    # A coarse voxel lies at the mean position of those that it is made of.
    voxel = np.array([0.6, 0.5, 0.4])
    first = np.array([3, -2, 1]) - voxel * (np.array(SHAPE) - 1) / 2
    for number, dataset in enumerate(image["datasets"]):
        scale, translation = dataset["coordinateTransformations"]
        assert scale == {"type": "scale", "scale": pytest.approx(voxel * 2**number)}
        middle = first + voxel * np.arange(2**number).mean()
        assert translation == {"type": "translation", "translation": pytest.approx(middle)}

    stats = json.loads(conebeam("stats", f"{tmp_path}/{name}", "--json").stdout)
    assert (stats["sum"], stats["std"]) == pytest.approx((values.sum(dtype=float), values.std()))


def test_a_zarr_opens_with_a_users_own_attributes(conebeam, fdk, plain, tmp_path):
    fdk(tmp_path, "-o", "v.zarr")
    zarr.open_group(tmp_path / "v.zarr").attrs["annotations"] = [{"x": 1.5}] * 20000
    stats = json.loads(conebeam("stats", tmp_path / "v.zarr", "--json").stdout)
    assert stats["sum"] == pytest.approx(plain.sum(dtype=float))
    zarr.open_group(tmp_path / "v.zarr").attrs["snr"] = np.nan
    assert "NaN" in conebeam("stats", tmp_path / "v.zarr", status=2).stderr


def test_a_damaged_or_foreign_zarr(conebeam, fdk, tmp_path):
    fdk(tmp_path, "-o", "v.zarr", "--compress")
    chunk = tmp_path / "v.zarr/0/0/0/1"
    chunk.write_bytes(chunk.read_bytes()[:-9])
    assert "0/0/0/1" in conebeam("stats", tmp_path / "v.zarr", status=2).stderr

    (tmp_path / "v.zarr/labels").mkdir()
    assert "labels" in fdk(tmp_path, "-o", "v.zarr", status=2).stderr
    zarr.create_group(tmp_path / "theirs.zarr", zarr_format=2).create_array("0", data=np.ones(3))
    assert "not replaced" in fdk(tmp_path, "-o", "theirs.zarr", status=2).stderr
    assert "theirs.zarr" in conebeam("stats", tmp_path / "theirs.zarr", status=2).stderr


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("limits", ["AUTO", "-0.001,0.021"])
def test_uint16(conebeam, fdk, plain, tmp_path, name, limits):
    result = fdk(tmp_path, "-o", name, "--dtype", "uint16", "--range", limits, "--report", "r.json")
    low, high = (float(plain.min()), float(plain.max())) if limits == "AUTO" else (-0.001, 0.021)
    report = json.loads((tmp_path / "r.json").read_text())
    slope = (high - low) / 65535
    assert (report["dtype"], report["range"]) == ("uint16", [low, high])
    assert (report["slope"], report["intercept"]) == pytest.approx((slope, low))
    assert f"{slope:.9g} * stored" in result.stderr
    assert ("clipped" in result.stderr) == (limits != "AUTO")

    levels = stored(tmp_path / name, SHAPE, "<u2")
    assert (levels.dtype, levels.min(), levels.max()) == (np.uint16, 0, 65535)
    assert np.abs(levels - (plain.astype(float).clip(low, high) - low) / slope).max() <= 0.5001
    if name != "v.npy":
        stats = json.loads(conebeam("stats", tmp_path / name, "--json").stdout)
        assert (stats["min"], stats["max"]) == pytest.approx((low, high))
    assert not list(tmp_path.glob(".*"))


def test_imagej_is_told_the_values(fdk, tmp_path):
    fdk(tmp_path, "-o", "v.tif", "--dtype", "uint16", "--range", "-1,5.5535")
    with tifffile.TiffFile(tmp_path / "v.tif") as file:
        assert [file.imagej_metadata[key] for key in ("cf", "c0", "c1")] == pytest.approx(
            [0, -1, 1e-4]
        )


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ("--dtype int8", "--dtype"),
        ("--range 0,1", "--dtype uint16"),
        ("--dtype uint16 --range 1,1", "--range"),
        ("--dtype uint16 --range 1", "--range"),
        ("--dtype uint16 --range 0,nan", "--range"),
        ("--dtype uint16 --range 0,1e300", "range"),
        ("--compress", ".zarr"),
        ("--trace v.mha", "--trace"),
    ],
)
def test_bad_options(fdk, tmp_path, options, word):
    assert word in fdk(tmp_path, "-o", "v.mha", *options.split(), status=2).stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["v.mhd", "v.nii.gz", "v/", "v.zarr"])
@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_a_failed_write_keeps_the_earlier_output(fdk, tmp_path, name, dtype):
    options = ["-o", name, "--dtype", dtype, "--preview", "p.png", "--report", "r.json"]
    fdk(tmp_path, *options, "--filter", "hann")
    before = contents(tmp_path)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    assert "writing failed" in fdk(tmp_path, *options, status=1, preexec_fn=limit_file_size).stderr
    assert contents(tmp_path) == before


@pytest.fixture
def on_a_small_disk(conebeam, scan, tmp_path):
    """Runs a script on a 12 MB disk, with fdk as "$@"."""

    def run(script):
        mount = f"mount -t tmpfs -o size=12m disk . && cd '{tmp_path}' && "
        fdk = [conebeam.path, "fdk", scan, *GRID, "-q"]
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount + script, "sh", *fdk]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    if run("true").returncode != 0:
        pytest.skip("a small disk cannot be mounted here")
    return run


@pytest.mark.parametrize("output", ["v.nii.gz", "v.zarr", "v.mha --dtype uint16", "v.mha", "v/"])
def test_too_little_space_is_found_first(on_a_small_disk, output):
    # The floats alone take 9 MB, and the first three need more than that.
    other = "head -c 4M /dev/zero >other" if output in ("v.mha", "v/") else ":>other"
    result = on_a_small_disk(f'{other}; "$@" -o {output}; echo $?; ls -A')
    assert "but its disk has" in result.stderr
    assert result.stdout == "1\nother\n"


@pytest.mark.parametrize("name", ["v.mha", "v/"])
def test_a_disk_that_fills_up_meanwhile(on_a_small_disk, name):
    result = on_a_small_disk(
        f'{{ "$@" --device reference -o {name} & '
        'until [ -n "$(ls -A)" ]; do :; done; kill -STOP $!; cat /dev/zero >other; '
        "kill -CONT $!; wait $!; echo $?; ls -A; }"
    )
    assert name in result.stderr
    assert result.stdout == "1\nother\n"


def test_a_failed_read_keeps_the_earlier_output(conebeam, tmp_path):
    conebeam("simulate", "-o", "scan", "--views", 16, "--detector", 48, cwd=tmp_path)
    conebeam("fdk", "scan", "-o", "v.zarr", cwd=tmp_path)
    (tmp_path / "scan/view_0015.tif").write_bytes(b"II*")
    before = contents(tmp_path)
    assert "view_0015" in conebeam("fdk", "scan", "-o", "v.zarr", cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_the_commit(conebeam, fdk, scan, tmp_path, stop):
    fdk(tmp_path, "-o", "v.zarr")
    before = contents(tmp_path)
    with subprocess.Popen(
        [conebeam.path, "fdk", scan, "--size=384", "--threads=1", "--compress", "-o", "v.zarr"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(process, tmp_path, ".*/1/0/0/0")  # The first chunk of the pyramid.
        process.send_signal(stop)
    assert process.returncode == -stop
    hidden = list(tmp_path.glob(".*"))
    assert len(hidden) == (stop == signal.SIGKILL)
    assert not list(tmp_path.glob(".*/**/.z*"))
    assert contents(tmp_path / "v.zarr").items() <= before.items()
    assert before.keys() <= set(tmp_path.rglob("*"))


@pytest.mark.parametrize("name", ["v.mha", "v/"])
def test_what_a_killed_run_leaves_is_hidden(conebeam, scan, tmp_path, name):
    command = [conebeam.path, "fdk", scan, "--device", "reference", "--size", "384", "-o", name]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_for(process, tmp_path, ".*")
        process.kill()
    assert [path.match(".conebeam-*.partial") for path in tmp_path.iterdir()] == [True]
