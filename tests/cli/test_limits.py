"""Input past the limits, and decompression bombs, are refused by name within 1 GiB.

`pytest --durations=0` shows how long each refusal takes.
"""

import gzip
import os
import re
import resource
import struct
import zlib
from functools import cache, partial

import h5py
import lab_scans
import numpy as np
import pydicom
import pytest
import seeds
import tifffile
from linac_files import save
from pydicom.uid import RLELossless

GIB = 1 << 30
SETTINGS = "source-axis = 200\nsource-detector = 400\npixel = 1\n"


@cache
def zeros(mebibytes, header=b"\x78\x9c"):
    """A deflate stream that lacks only its end."""
    packer = zlib.compressobj(9, wbits=-15)
    return header + (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)) * mebibytes


def mha(size, data=b"", more=""):
    fields = f"DimSize = {size}\nElementType = MET_UCHAR\n{more}ElementDataFile = LOCAL\n"
    return fields.encode() + data


def packed_mha(size, mebibytes):
    return mha(size, zeros(mebibytes), "CompressedData = True\n")


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(side, data):
    header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0))
    pieces = [chunk(b"IDAT", data[k : k + 8192]) for k in range(0, len(data), 8192)]
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(pieces) + chunk(b"IEND", b"")


def tiff(path, shape, tile):
    pieces = iter([zeros(1024)])
    tifffile.imwrite(path, pieces, shape=shape, dtype="u1", tile=tile, compression="zlib")


def series_with_a_vast_tile(path):
    path.parent.mkdir()
    tifffile.imwrite(path.with_name("p1.tif"), np.ones((16, 16), "u1"))
    tiff(path, shape=(16, 16), tile=(32768, 32768))


def tiff_with_shared_strips(path):
    rows, pages = 60000, 20000
    tables = struct.pack("<I", 8) * rows + struct.pack("<I", 1) * rows
    fields = [(256, 1, 1), (257, 1, rows), (258, 1, 8), (273, rows, 8), (278, 1, 1)]
    page = b"".join(struct.pack("<2H2I", tag, 4, count, value) for tag, count, value in fields)
    page = struct.pack("<H", 6) + page + struct.pack("<2H2I", 279, 4, rows, 8 + 4 * rows)
    starts = [8 + len(tables) + k * (len(page) + 4) for k in range(pages)]
    chain = b"".join(page + struct.pack("<I", link) for link in [*starts[1:], 0])
    path.write_bytes(b"II*\0" + struct.pack("<I", starts[0]) + tables + chain)


def nifti_with_a_long_lead(path):
    header = bytearray(348)
    struct.pack_into("<i36x4h22xh36xf", header, 0, 348, 3, 4, 4, 4, 2, 4 * GIB)
    path.write_bytes(gzip.compress(header[:344] + b"n+1\0") + gzip.compress(bytes(1 << 20)) * 4097)


def hdf5(path, shape, chunks):
    with h5py.File(path, "w") as file:
        storage = {"chunks": chunks, "maxshape": [None] * 3, "compression": "gzip"}
        data = file.create_dataset("exchange/data", shape, "u1", **storage)
        data.id.write_direct_chunk((0, 0, 0), zeros(1024))


def dicom_of_many_pixels(path):
    seeds.dicom(path, RLELossless)
    image = pydicom.dcmread(path)
    image.Rows = image.Columns = 30000
    image.save_as(path)


def dicom_with(element):
    def write(path):
        seeds.dicom(path, RLELossless)
        rows = b"\x28\x00\x02\x00US"
        path.write_bytes(path.read_bytes().replace(rows, element + rows))

    return write


def txrm_with_a_vast_table(path):
    data = lab_scans.write_compound_file(path, {"a/b": b"c"}).read_bytes()
    return data[:64] + struct.pack("<I", 2**20) + data[68:]


def sparse(length):
    return lambda path: os.truncate(save(path, b""), length)


SEQUENCE = b"\x20\x00\x21\x92SQ\0\0\xff\xff\xff\xff\xfe\xff\x00\xe0\xff\xff\xff\xff"
END = b"\xfe\xff\x0d\xe0\0\0\0\0\xfe\xff\xdd\xe0\0\0\0\0"

# The file, a function of its path that writes it or gives its bytes, and a word of the message.
IMAGES = [
    ("wide.mha", lambda _: mha("65537 1 1", bytes(65537)), "limits"),
    ("many.mha", lambda _: mha("1 1 1048577", bytes(1048577)), "limits"),
    ("header.mha", lambda _: mha("1 1 1", b"0", "a = b\n" * 10**6), "4 MiB"),
    ("header.nrrd", lambda _: "NRRD0004\n" + "#" * 10**7, "4 MiB"),
    ("surplus.mha", lambda _: packed_mha("8 8 8", 8192), "more than its header"),
    ("short.mha", lambda _: packed_mha("4096 4096 4096", 1), "cut off"),
    ("bomb.mha", lambda _: packed_mha("32768 32768 4", 4096), "are free"),
    ("lead.nii.gz", nifti_with_a_long_lead, "32 MiB"),
    ("bomb.png", lambda _: png(32768, zeros(1025)), "are free"),
    ("surplus.png", lambda _: png(8, zeros(8192)), "more than its header"),
    ("bomb.tif", partial(tiff, shape=(32768, 32768), tile=(32768, 32768)), "are free"),
    ("tile.tif", partial(tiff, shape=(16, 16), tile=(32768, 32768)), "are free"),
    ("series/p2.tif", series_with_a_vast_tile, "are free"),
    ("shared.tif", tiff_with_shared_strips, "share"),
    ("bomb.h5", partial(hdf5, shape=(1, 32768, 32768), chunks=(1, 32768, 32768)), "are free"),
    ("chunk.h5", partial(hdf5, shape=(4, 8, 8), chunks=(1024, 1024, 1024)), "are free"),
    ("surplus.h5", partial(hdf5, shape=(1, 2048, 2048), chunks=(1, 2048, 2048)), "damaged"),
    ("table.txrm", txrm_with_a_vast_table, "damaged"),
    ("bomb.dcm", dicom_of_many_pixels, "are free"),
    ("long.dcm", dicom_with(b"\x21\x00\x00\x10OB\0\0\xf0\xff\xff\xef"), "cut off"),
    ("nested.dcm", dicom_with(SEQUENCE * 10**5 + END * 10**5), "nests"),
    ("v.zarr/.zattrs", lambda _: '{"conebeam":' + "[" * 10**5 + "]" * 10**5 + "}", "nests"),
    ("wide.zarr/.zattrs", lambda _: '{"conebeam":[' + "{}," * 340000 + "{}]}", "0/.zarray"),
    ("long.zarr/.zattrs", sparse(2 * GIB), "1 MiB"),
]
PARAMETERS = [
    ("long.toml", sparse(2 * GIB), "4 MiB"),
    ("lists.toml", lambda _: "size = " + "[" * 10**5, "depth"),
    ("keys.toml", lambda _: "a" + ".a" * 10**6 + " = 1", "dots"),
    ("views.toml", lambda _: SETTINGS + "arc = 360\nviews = 1048577", "1048576"),
    ("voxels.toml", lambda _: SETTINGS + "arc = 360\nsize = 65537", "65536"),
    ("long.xml", sparse(2 * GIB), "32 MiB"),
    ("nested.xml", lambda _: "<a>" * 10**6 + "</a>" * 10**6, "nests"),
    ("tags.xml", lambda _: "<a>" + "<b/>" * 8 * 10**6 + "</a>", "tags"),
    ("Scan.xml", lambda _: "<Acquisitions>" * 10**5 + "</Acquisitions>" * 10**5, "nests"),
    ("lines.txt", lambda _: "1\n" * (2**20 + 1), "1048576"),
    ("line.txt", lambda _: "1 " * 16 * 10**6, "1048576"),
    ("long.xtekct", sparse(2 * GIB), "4 MiB"),
]


@pytest.fixture(params=IMAGES + PARAMETERS, ids=lambda case: case[0])
def case(request, tmp_path):
    name, write, word = request.param
    if data := write(tmp_path / name):
        save(tmp_path / name, data)
    return "stats" if request.param in IMAGES else "info", name.split("/")[0], word


@pytest.fixture
def capped(conebeam, tmp_path, unsanitized):
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (GIB, GIB))
    return partial(conebeam, cwd=tmp_path, preexec_fn=cap)


def test_refusal(capped, case):
    command, name, word = case
    message = capped(command, name, "--device", "cpu", "--threads", 2, status=2).stderr
    assert name in message
    assert word in message


def test_a_volume_larger_than_the_cap_is_streamed(capped, tmp_path):
    capped("simulate", "-o", "scan", "--views", 12, "--detector", 32)
    options = "--size 700 --threads 2 --device cpu --dtype uint16 --range 0,1 -o v.npy"
    capped("fdk", "scan", *options.split())
    assert np.load(tmp_path / "v.npy", mmap_mode="r")[350].any()
    (tmp_path / "v.npy").unlink()


@pytest.mark.parametrize(
    "option", ["--voxel=1e300", "--voxel=1e-300", "--pixel=1e-30", "--center=1e30"]
)
def test_absurd_lengths(conebeam, tmp_path, option):
    np.save(tmp_path / "v.npy", np.ones((2, 2, 2), np.float32))
    job = ["project", "v.npy", "--force", "-o", "views.npy", option]
    assert re.search(r"1e\+?12", conebeam(*job, cwd=tmp_path, status=2).stderr)
    assert "--hu" in conebeam(*job[:-1], "--hu=nan", cwd=tmp_path, status=2).stderr
