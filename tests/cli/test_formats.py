"""Files that other programs write are read rightly, and they read ours rightly."""

import json

import pytest

np = pytest.importorskip("numpy")
tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")

VIEWS, ROWS, COLUMNS = 12, 21, 37
GEOMETRY = ("--source-axis", 100, "--source-detector", 200, "--pixel", 1, "--arc", 360)


@pytest.fixture(scope="module")
def itk():
    return pytest.importorskip("itk")


def noise(dtype):
    """Views in which any misplaced pixel shows."""
    low, high = (-100, 100) if np.dtype(dtype).kind != "u" else (1, 250)
    scale = 1 if np.dtype(dtype).itemsize == 1 else 250
    values = np.random.default_rng(1).uniform(low * scale, high * scale, (VIEWS, ROWS, COLUMNS))
    return values.astype(dtype)


@pytest.fixture
def check(conebeam, tmp_path_factory):
    """Checks that a path holds these views: their values, and through a volume their order."""

    def reconstruct(path, integers):
        out = tmp_path_factory.mktemp("out") / "volume.npy"
        i0 = ("--i0", 65535) if integers else ()
        conebeam("fdk", path, *GEOMETRY, *i0, "--force", "--size", 24, "--device", "cpu", "-o", out)
        return np.load(out)

    def run(path, views):
        result = conebeam("stats", path, "--json")
        assert result.stderr == ""
        found = json.loads(result.stdout)
        exact = views.astype(np.float32).astype(np.float64)
        assert found["size"] == [COLUMNS, ROWS, VIEWS]
        assert [found[key] for key in ("min", "max", "sum", "std")] == pytest.approx(
            [exact.min(), exact.max(), exact.sum(), exact.std()]
        )
        plain = tmp_path_factory.mktemp("plain") / "views.npy"
        np.save(plain, views)
        integers = views.dtype.kind != "f"
        expected = reconstruct(plain, integers)
        assert expected.std() > 0
        assert np.abs(reconstruct(path, integers) - expected).max() <= 1e-5 * expected.max()

    return run


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {}),
        ("i1", {"rowsperstrip": 4}),
        ("u2", {"byteorder": ">", "rowsperstrip": 5}),
        ("u2", {"compression": "zlib", "predictor": True, "byteorder": ">", "rowsperstrip": 8}),
        ("u2", {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}),
        ("i2", {"tile": (16, 16)}),
        ("u4", {"bigtiff": True, "byteorder": ">"}),
        ("i4", {"compression": "zlib"}),
        ("f4", {"compression": "zlib", "tile": (16, 32), "bigtiff": True}),
        ("f8", {"byteorder": ">"}),
    ],
)
def test_tiff_stacks(check, tmp_path, dtype, options):
    tifffile.imwrite(tmp_path / "views.tif", noise(dtype), **options)
    check(tmp_path / "views.tif", noise(dtype))


def shuffled_palette(view):
    image = Image.fromarray(view ^ 0x55).convert("P")
    image.putpalette([index ^ 0x55 for index in range(256) for _ in range(3)])
    return image


@pytest.mark.parametrize(
    ("extension", "dtype", "make", "options"),
    [
        ("png", "u1", Image.fromarray, {}),
        ("PNG", "u2", Image.fromarray, {}),
        ("png", "u1", shuffled_palette, {}),
        ("png", "u1", lambda view: Image.fromarray(view).convert("RGBA"), {}),
        ("png", "u1", lambda view: Image.fromarray(view).convert("LA"), {}),
        ("TIFF", "u2", Image.fromarray, {"compression": "tiff_lzw"}),
        ("tif", "f4", Image.fromarray, {"compression": "packbits"}),
        ("tif", "u1", shuffled_palette, {}),
        ("tif", "u1", lambda view: Image.fromarray(view).convert("RGB"), {}),
    ],
)
def test_folders_of_images(check, tmp_path, extension, dtype, make, options):
    for number, view in enumerate(noise(dtype)):
        make(view).save(tmp_path / f"p{number}.{extension}", **options)
    check(tmp_path, noise(dtype))


@pytest.mark.parametrize("name", ["v.mha", "v.mhd", "v.nrrd", "v.nhdr", "v.nii", "v.nii.gz"])
@pytest.mark.parametrize(("dtype", "compression"), [("u2", True), ("f4", False)])
def test_stacks_from_itk(check, itk, tmp_path, name, dtype, compression):
    itk.imwrite(itk.image_from_array(noise(dtype)), tmp_path / name, compression)
    check(tmp_path / name, noise(dtype))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_colour_is_refused(conebeam, tmp_path, name):
    Image.new("RGB", (4, 4), (9, 9, 10)).save(tmp_path / name)
    assert f"{name}: is a colour image" in conebeam("stats", tmp_path / name, status=2).stderr


@pytest.mark.parametrize(
    ("name", "options"), [("a.png", {}), ("a.tif", {"compression": "tiff_adobe_deflate"})]
)
def test_damage_gives_one_line_that_names_the_file(conebeam, tmp_path, name, options):
    path = tmp_path / name
    Image.fromarray(noise("u2")[0]).save(path, **options)
    whole = path.read_bytes()
    for damaged in (whole[:-20], whole[:500], whole[:500] + bytes(50) + whole[550:]):
        path.write_bytes(damaged)
        (line,) = conebeam("stats", path, status=2).stderr.splitlines()
        assert name in line


@pytest.fixture(scope="module")
def write(conebeam, tmp_path_factory):
    """Reconstructs an RTK scan, which turns about y, so the volume's axes are permuted."""
    folder = tmp_path_factory.mktemp("rtk")
    np.save(folder / "views.npy", noise("f4"))
    views = "".join(
        f"<Projection><GantryAngle>{30 * view}</GantryAngle></Projection>" for view in range(VIEWS)
    )
    (folder / "geometry.xml").write_text(
        '<RTKThreeDCircularGeometry version="3">'
        "<SourceToIsocenterDistance>100</SourceToIsocenterDistance>"
        f"<SourceToDetectorDistance>200</SourceToDetectorDistance>{views}"
        "</RTKThreeDCircularGeometry>"
    )

    def run(out, *options):
        scan = (folder / "views.npy", "--geometry", folder / "geometry.xml", "--pixel", 1)
        grid = ("--size", "9,7,5", "--voxel", "0.3,0.5,0.7", "--center", "1,-2,3")
        return conebeam("fdk", *scan, *grid, "--device", "cpu", "-o", out, *options)

    return run


@pytest.fixture(scope="module")
def voxels(write, tmp_path_factory):
    path = tmp_path_factory.mktemp("npy") / "v.npy"
    write(path)
    array = np.load(path)
    assert array.shape == (5, 7, 9)
    assert array.std() > 0
    return array


@pytest.mark.parametrize("name", ["v.mha", "v.mhd", "v.nrrd", "v.nii", "v.nii.gz"])
def test_itk_places_our_volumes(itk, write, voxels, tmp_path, name):
    write(tmp_path / name)
    image = itk.imread(tmp_path / name)
    assert np.array_equal(itk.array_from_image(image), voxels)
    assert tuple(image.GetSpacing()) == pytest.approx((0.3, 0.5, 0.7))
    assert tuple(image.TransformIndexToPhysicalPoint((4, 3, 2))) == pytest.approx((1, -2, 3))
    direction = itk.array_from_matrix(image.GetDirection())
    assert direction == pytest.approx(np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]]), abs=1e-6)


def test_others_read_our_tiff_stack(itk, write, voxels, tmp_path):
    write(tmp_path / "v.tif")
    with tifffile.TiffFile(tmp_path / "v.tif") as file:
        assert not file.is_bigtiff
        assert np.array_equal(file.asarray(), voxels)
        assert file.imagej_metadata["unit"] == "cm"
        assert file.imagej_metadata["spacing"] == pytest.approx(0.07)
    image = itk.imread(tmp_path / "v.tif")
    assert np.array_equal(itk.array_from_image(image), voxels)
    assert tuple(image.GetSpacing())[:2] == pytest.approx((0.3, 0.5))


def test_others_read_our_tiff_slices(write, voxels, tmp_path):
    write(f"{tmp_path}/v/")
    slices = [np.asarray(Image.open(path)) for path in sorted((tmp_path / "v").iterdir())]
    assert np.array_equal(slices, voxels)


@pytest.mark.parametrize("name", ["v.mha", "v.nrrd", "v.nii", "v.tif"])
def test_itk_reads_our_uint16(itk, write, voxels, tmp_path, name):
    write(tmp_path / name, "--dtype", "uint16")
    found = itk.array_from_image(itk.imread(tmp_path / name))
    step = np.ptp(voxels) / 65535
    # ITK applies only NIfTI's slope and intercept.
    values = found if name == "v.nii" else voxels.min() + step * found
    assert np.abs(values - voxels).max() < 0.6 * step
