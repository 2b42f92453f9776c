"""What a TIFF file says of its values, axes and lengths is applied, or the file is refused."""

import re

import pytest

np = pytest.importorskip("numpy")
tifffile = pytest.importorskip("tifffile")

STORED = np.random.default_rng(2).integers(0, 65536, (6, 20, 21)).astype("u2")
GREY = {"photometric": "minisblack"}
WHITE = {"photometric": "miniswhite"}
PER_CM = {"resolution": (500, 250), "resolutionunit": "CENTIMETER"}


def imagej(**fields):
    return {"imagej": True, "metadata": {"axes": "ZYX", **fields}}


def ome(**fields):
    return {"ome": True, "metadata": {"axes": "ZYX", **fields}}


def line(c0, c1, **fields):
    return imagej(cf=0, c0=c0, c1=c1, vunit="HU", **fields)


@pytest.fixture
def save(tmp_path):
    def run(stored=STORED, **options):
        tifffile.imwrite(tmp_path / "a.tif", stored, **options)
        return tmp_path / "a.tif"

    return run


@pytest.fixture
def values(conebeam, tmp_path):
    def run(path):
        conebeam("smooth", path, "--mean", 1, "--device", "cpu", "-o", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    return run


@pytest.fixture
def spacing(conebeam, tmp_path):
    def run(path, *how):
        conebeam("smooth", path, *how, "--device", "cpu", "-o", tmp_path / "out.mhd")
        found = re.search("ElementSpacing = (.*)", (tmp_path / "out.mhd").read_text())
        return [float(word) for word in found[1].split()]

    return run


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "u4"])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib", "tile": (16, 16)}, {"truncate": True}]
)
def test_white_is_zero_is_inverted(save, values, dtype, options):
    true = STORED.astype(dtype)
    stored = (np.iinfo(dtype).max - true).astype(dtype)
    assert np.array_equal(values(save(stored, **WHITE, **options)), true)


def test_imagejs_inverting_table_leaves_the_values(save, values):
    path = save(**WHITE, description="ImageJ=1.53t\nimages=6\n", metadata=None)
    assert np.array_equal(values(path), STORED)


def test_imagejs_signed_integers_stay_integers(save, values):
    found = values(save(**line(-32768.0, 1.0)))
    assert found.dtype == np.int16
    assert np.array_equal(found, STORED.astype(int) - 32768)


@pytest.mark.parametrize(
    ("dtype", "options", "true"),
    [
        ("u1", line(-3.0, 0.5), lambda stored: 0.5 * stored - 3),
        ("u2", line(7.0, 2.0, zeroclip=True), lambda stored: 2 * stored + 7),
        ("i2", line(-32768.0, 1.0), lambda stored: stored),
        ("f4", line(-3.0, 0.5), lambda stored: stored),
        ("u2", imagej(cf=20, vunit="counts"), lambda stored: stored),
    ],
)
def test_imagej_calibration(save, values, dtype, options, true):
    stored = STORED.astype(dtype)
    assert np.array_equal(values(save(stored, **options)), true(stored.astype(float)))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((6, 20, 21), {"truncate": True}),
        ((6, 20, 21), {"truncate": True, "description": "a bone", "byteorder": ">"}),
        ((1, 6, 1, 20, 21), {"truncate": True}),
        ((6, 20, 21, 1), {}),
        ((6, 20, 21), imagej(axes="TYX")),
        ((6, 20, 21), ome(axes="TYX")),
    ],
)
def test_every_image_of_a_stack_is_read(save, values, shape, options):
    assert np.array_equal(values(save(STORED.reshape(shape), **options)), STORED)


FOUR_AXES = STORED.reshape(2, 3, 20, 21)


@pytest.mark.parametrize(
    ("stored", "options", "cause"),
    [
        (STORED.astype("f4"), WHITE, "0 is white"),
        (STORED.astype("i2"), WHITE, "0 is white"),
        (STORED, imagej(cf=1, c0=0, c1=1, c2=2, vunit="OD"), "32-bit"),
        (STORED, line(-5, 1, zeroclip=True), "32-bit"),
        (STORED, {"volumetric": True}, "6 slices in one page"),
        (STORED, {"volumetric": True, "tile": (2, 16, 16)}, "6 slices in one page"),
        (FOUR_AXES, GREY, "shape [2,3,20,21]"),
        (FOUR_AXES, imagej(axes="TZYX"), "frames"),
        (FOUR_AXES, ome(axes="TZYX"), "SizeT"),
        (STORED, ome(axes="CYX"), "channels"),
        (STORED, {"metadata": {"axes": "CYX"}}, "channels"),
        (STORED[..., :2], {**GREY, "planarconfig": "contig"}, "two values"),
        (STORED, imagej(unit="cubit"), "cubit"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(conebeam, save, stored, options, cause):
    message = conebeam("stats", save(stored, **options), status=2).stderr
    assert "a.tif" in message
    assert cause in message


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [({}, {"truncate": True}, "truncated"), ({"ome": True}, {"metadata": {"axes": "ZYX"}}, "OME")],
)
def test_two_stacks_in_a_file_are_refused(conebeam, tmp_path, kind, options, cause):
    with tifffile.TiffWriter(tmp_path / "a.tif", **kind) as file:
        file.write(STORED, **options)
        file.write(STORED, **options)
    assert cause in conebeam("stats", tmp_path / "a.tif", status=2).stderr


MICRONS = {"resolution": (1 / 20, 1 / 40)}


@pytest.mark.parametrize(
    "options",
    [
        *(
            {**MICRONS, **imagej(unit=unit, spacing=30)}
            for unit in ("um", "Microns", "micrometres", "\\u00B5m", "\\u03BCm")
        ),
        {**MICRONS, **imagej(unit="um", zunit="millimeter", spacing=0.03)},
        {"resolution": (1 / 20, 25), **imagej(unit="um", yunit="mm", spacing=30)},
        {**PER_CM, **imagej(unit="um", spacing=30)},
        {**PER_CM, **ome(PhysicalSizeZ=30)},
        ome(PhysicalSizeX=20, PhysicalSizeY=40, PhysicalSizeYUnit="µm", PhysicalSizeZ=30),
        ome(PhysicalSizeX=20, PhysicalSizeY=40, PhysicalSizeZ=3e4, PhysicalSizeZUnit="nm"),
    ],
)
def test_voxel_sizes(save, spacing, options):
    assert spacing(save(**options), "--gaussian", 0.04) == pytest.approx([0.02, 0.04, 0.03])


def test_imagej_leaves_out_a_spacing_of_one(save, spacing):
    path = save(resolution=(2, 2), **imagej(unit="micron"))
    assert spacing(path, "--gaussian", 0.001) == pytest.approx([0.0005, 0.0005, 0.001])


@pytest.mark.parametrize("folder", [False, True])
def test_work_in_mm_needs_the_distance_between_slices(conebeam, save, spacing, tmp_path, folder):
    path = save(**PER_CM)
    if folder:
        path = tmp_path / "slices"
        path.mkdir()
        for z, image in enumerate(STORED):
            tifffile.imwrite(path / f"s{z}.tif", image, **PER_CM)
    out = ("-o", tmp_path / "b.mha")
    for command in (("smooth", path, "--gaussian", 0.04), ("project", path)):
        assert "no distance between its slices" in conebeam(*command, *out, status=2).stderr
    conebeam("project", path, "--voxel", 1, "--device", "cpu", *out)
    assert spacing(path, "--mean", 1) == pytest.approx([0.02, 0.04, 0.02])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_tag_is_applied(conebeam, save, values, spacing, tmp_path, orientation):
    image = pytest.importorskip("PIL.Image")
    turn = [None, None, "FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE"]
    turn = (turn + ["ROTATE_270", "TRANSVERSE", "ROTATE_90"])[orientation]
    pages = [image.fromarray(page) for page in STORED]
    seen = np.array([page.transpose(image.Transpose[turn]) if turn else page for page in pages])
    path = save(**GREY, **PER_CM, rowsperstrip=3, extratags=[(274, "H", 1, orientation)])
    assert np.array_equal(np.array(image.open(path)), seen[0])
    assert np.array_equal(values(path), seen)
    assert spacing(path, "--mean", 1)[0] == pytest.approx(0.04 if orientation > 4 else 0.02)

    def from_a_band_of_rows(views):
        scan = "--parallel --arc 180 --pixel 1 --i0 65535 --crop 0,3,20,9 --size 8 --device cpu"
        conebeam("fdk", views, *scan.split(), "-o", tmp_path / "v.npy")
        return np.load(tmp_path / "v.npy")

    np.save(tmp_path / "seen.npy", seen)
    assert np.array_equal(from_a_band_of_rows(path), from_a_band_of_rows(tmp_path / "seen.npy"))


def test_sinograms_with_no_distance_between_them_say_so(conebeam, save):
    job = ["info", save(**GREY, **PER_CM), "--sinogram", "--parallel", "--arc", 180]
    result = conebeam(*job)
    assert "taken as square" in result.stdout + result.stderr
    result = conebeam(*job, "--pixel", "0.02,0.04")
    assert "taken as square" not in result.stdout + result.stderr
