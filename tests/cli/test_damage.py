"""Every reader takes random damage with a result or a message. tests/fuzz/ goes much further."""

import random
import struct

import h5py
import lab_scans
import numpy as np
import pytest
from seeds import write_seeds


@pytest.fixture(scope="module")
def seeds(conebeam, tmp_path_factory):
    return write_seeds(tmp_path_factory.mktemp("seeds"), conebeam.path)


def damaged(data, dice):
    data, at = bytearray(data), dice.randrange(len(data))
    patch = dice.choice([b"", b"\0", b"\xff\xff\xff\x7f", b"-", b"e99", b",", dice.randbytes(2)])
    data[at : at + len(patch) if patch else None] = patch
    return data


@pytest.mark.parametrize("reader", ["images", "scan", "transform", "points"])
def test_damage_never_crashes(conebeam, seeds, tmp_path, reader):
    transform = ["--transform", seeds["spline.tfm"].path]
    like = [seeds["v.mha"].path, "--like", seeds["v.mha"].path]
    job = {
        "images": ["stats"],
        "scan": ["fdk", "--force", "--size", 4, "--device", "cpu", "-o", "v.npy"],
        "transform": ["warp", *like, "--device", "cpu", "-o", "v.npy", "--transform"],
        "points": ["warp", "--points", *transform, "-o", "moved.txt"],
    }[reader]
    for name, (kind, file, path) in seeds.items():
        if kind != reader:
            continue
        conebeam(*job, path, cwd=tmp_path)
        sound, dice = file.read_bytes(), random.Random(name)
        for trial in range(8):
            file.write_bytes(damaged(sound, dice))
            result = conebeam(*job, path, cwd=tmp_path, status=None)
            assert result.returncode in (0, 2), f"{name}, trial {trial}: {result.stderr}"
        file.write_bytes(sound)


@pytest.mark.parametrize("at", [24, 48, 52, 76])
def test_one_bit_in_the_heap_of_hdf5_strings(conebeam, tmp_path, at):
    """These make HDF5 1.10 loop for ever, or crash."""
    path = tmp_path / "scan.nxs"
    with h5py.File(path, "w") as file:
        entry = file.create_group("entry")
        entry.attrs["NX_class"] = "NXentry"
        entry["definition"] = "NXtomo"
        entry["instrument/detector/data"] = np.arange(448, dtype="u2").reshape(14, 4, 8)
        entry["instrument/detector/image_key"] = [1, 1] + [0] * 12
        entry["sample/rotation_angle"] = np.r_[0, 0, np.arange(12) * 15.0]
        entry["sample/rotation_angle"].attrs["units"] = "degree"
    data = bytearray(path.read_bytes())
    data[data.find(b"GCOL") + at] ^= 0x10
    path.write_bytes(data)
    result = conebeam("stats", path, status=None)
    if result.returncode == 0:
        assert "447" in result.stdout
    else:
        assert (result.returncode, path.name in result.stderr) == (2, True)


def test_an_hdf5_unit_that_cannot_be_read_is_not_taken_as_absent(conebeam, tmp_path):
    path = tmp_path / "scan.h5"
    with h5py.File(path, "w") as file:
        file["exchange/data"] = np.arange(384, dtype="u2").reshape(12, 4, 8)
        file["exchange/theta"] = np.radians(np.arange(12) * 15.0)
        file["exchange/theta"].attrs["units"] = "rad"
    path.write_bytes(path.read_bytes().replace(b"GCOL", b"GCOM"))
    message = conebeam("fdk", path, "-o", tmp_path / "v.npy", status=2).stderr
    assert "units of /exchange/theta is damaged" in message


@pytest.mark.parametrize("loop", ["sectors", "siblings", "children"])
def test_loops_in_an_ole_file(conebeam, tmp_path, loop):
    path = lab_scans.write_compound_file(tmp_path / "a.txrm", {"a/b": bytes(3 * 4096), "c": b"d"})
    data = bytearray(path.read_bytes())
    directory, table = (4096 * (1 + struct.unpack_from("<I", data, at)[0]) for at in (48, 76))
    # The second sector leads back to the first, or the storage "a" to itself.
    at, link = {
        "sectors": (table + 4, 0),
        "siblings": (directory + 128 + 72, 1),
        "children": (directory + 128 + 76, 1),
    }[loop]
    struct.pack_into("<I", data, at, link)
    path.write_bytes(data)
    assert "damaged" in conebeam("stats", path, status=2).stderr
