"""Every reader takes random damage with a result or a message. tests/fuzz/ goes much further."""

import random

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
        "scan": ["fdk", "--size", 4, "--device", "cpu", "-o", "v.npy"],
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
