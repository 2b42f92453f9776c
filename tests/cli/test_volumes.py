"""The commands that work on volumes, with other programs' readers."""

import json

import numpy as np
import outputs
import pydicom
import pytest
import tifffile
from pydicom.data import get_testdata_file
from scipy import ndimage

SHAPE = 90, 140, 150
LUMPS = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 2.5)
VOXELS = (LUMPS / LUMPS.std() * 1000).astype(np.int16)


def write_mha(path, voxels, spacing=(1, 1, 1), origin=(0, 0, 0)):
    kind = {"int16": "SHORT", "float32": "FLOAT", "uint8": "UCHAR", "int32": "INT"}[
        voxels.dtype.name
    ]
    fields = {"NDims": [3], "DimSize": voxels.shape[::-1], "ElementSpacing": spacing}
    fields |= {"Offset": origin, "ElementType": [f"MET_{kind}"], "ElementDataFile": ["LOCAL"]}
    header = "".join(f"{key} = {' '.join(map(str, value))}\n" for key, value in fields.items())
    path.write_bytes(header.encode() + voxels.tobytes())
    return path


@pytest.fixture(scope="module")
def lumps(tmp_path_factory):
    return write_mha(tmp_path_factory.mktemp("lumps") / "lumps.mha", VOXELS, (0.5, 1, 2))


@pytest.mark.parametrize("name", outputs.NAMES)
def test_integers_stay_integers_in_every_format(conebeam, lumps, tmp_path, name):
    conebeam("smooth", lumps, "--mean", 3, "-o", f"{tmp_path}/{name}")
    expected = ndimage.uniform_filter(VOXELS.astype(float), 3).round()
    result = outputs.stored(tmp_path / name, SHAPE, "<i2")
    assert result.dtype == np.int16
    assert np.array_equal(result, expected)


@pytest.mark.parametrize(
    "job",
    [
        ["smooth", "--gaussian", 1.5],
        ["smooth", "--mean", 7],
        ["smooth", "--median", 3],
        ["vessels", "--scales", "1,2"],
    ],
    ids=lambda job: job[1],
)
def test_slabs_give_the_same_volume(conebeam, device, tmp_path, job):
    path = write_mha(tmp_path / "in.mha", VOXELS.astype(np.float32), (0.5, 1, 2))
    conebeam(*job, path, "--device", device, "-o", tmp_path / "whole.npy")
    budgets = ["--memory", "6M", "--device-memory", "6M"]
    conebeam(*job, path, "--device", device, *budgets, "-o", tmp_path / "slabs.npy")
    whole, slabs = np.load(tmp_path / "whole.npy"), np.load(tmp_path / "slabs.npy")
    assert abs(whole - slabs).max() <= 1e-6 * np.ptp(whole)


def test_fdk_smooths_on_the_way_out(conebeam, device, tmp_path):
    conebeam("simulate", "-o", tmp_path / "scan", "--views", 90, "--detector", 64)
    job = ["fdk", tmp_path / "scan", "--size", 48, "--voxel", 2, "--device", device]
    conebeam(*job, "-o", tmp_path / "plain.npy")
    conebeam(*job, "--gaussian", 3, "-o", tmp_path / "smooth.npy")
    expected = ndimage.gaussian_filter(np.load(tmp_path / "plain.npy"), 1.5)
    assert abs(np.load(tmp_path / "smooth.npy") - expected).max() < 1e-5 * np.ptp(expected)


def test_statistics_of_a_box_against_another_volume(conebeam, device, lumps, tmp_path):
    other = write_mha(tmp_path / "other.mha", VOXELS + np.int16(3), (0.5, 1, 2))
    options = ["--box", "1,2,3,40,50,60", "--percentiles", "5,50", "--against", other]
    text = conebeam("stats", lumps, *options, "--json", "--device", device, "--memory", "6M").stdout
    found, values = json.loads(text), VOXELS[3:63, 2:52, 1:41]
    assert (found["sum"], found["rmse"], found["max_error"]) == (values.sum(), 3, 3)
    assert found["psnr"] == pytest.approx(20 * np.log10(np.ptp(values) / 3), abs=0.01)
    percentiles = [each["value"] for each in found["percentiles"]]
    assert percentiles == pytest.approx(np.percentile(values, [5, 50]))


@pytest.mark.slow
def test_statistics_of_over_four_billion_voxels(conebeam, tmp_path):
    path, side, count = tmp_path / "sparse.raw", 2048, 1025 * 2048**2
    with path.open("wb") as file:
        file.seek(count - 3)
        file.write(bytes([255, 1, 255]))
    text = conebeam("stats", path, "--raw-size", side, "--raw-type", "uint8", "--json").stdout
    found = json.loads(text)
    assert (found["count"], found["sum"]) == (count, 511)
    assert found["std"] == pytest.approx(np.sqrt((2 * 255**2 + 1) / count - (511 / count) ** 2))


@pytest.fixture(scope="module")
def registered(conebeam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registered")
    part = VOXELS[:40, :50, :60]
    indices = np.indices(part.shape)
    bent = ndimage.map_coordinates(part, indices + np.sin(indices[[1, 2, 0]] / 9), mode="nearest")
    write_mha(folder / "fixed.mha", bent, (1, 1.2, 1.5), (5, -20, 7))
    write_mha(folder / "moving.mha", part, (1, 1.2, 1.5), (7, -21, 8))
    options = "-o warped.mha --field field.nii --transform t.tfm --preview p.png --report r.json"
    options += " --jacobian jacobian.npy"
    conebeam("register", "fixed.mha", "moving.mha", *options.split(), cwd=folder)
    return folder


def test_itk_reads_the_transform_and_the_field(conebeam, registered):
    itk = pytest.importorskip("itk")
    transform = itk.transformread(str(registered / "t.tfm"))[0]
    field = itk.imread(registered / "field.nii")
    indices = [(3, 4, 5), (30, 25, 20), (59, 49, 39), (0, 0, 0)]
    points = np.array([field.TransformIndexToPhysicalPoint(index) for index in indices])
    theirs = np.array([transform.TransformPoint(point.tolist()) for point in points])
    moves = np.array([field.GetPixel(index) for index in indices])
    assert abs(points + moves - theirs).max() < 1e-3
    assert moves[1] == pytest.approx(
        (2, -1, 1) + np.sin(np.array([20, 30, 25]) / 9) * (1, 1.2, 1.5), abs=0.2
    )
    rows = "".join(f"{x};{y};{z}\r\n" for x, y, z in points)
    (registered / "points.csv").write_text("x;y;z\r\n" + rows)
    options = "--points --transform t.tfm -o moved.txt"
    conebeam("warp", "points.csv", *options.split(), cwd=registered)
    assert abs(np.loadtxt(registered / "moved.txt") - theirs).max() < 1e-5


def test_a_saved_transform_warps_as_the_registration_did(conebeam, registered):
    conebeam("warp", "moving.mha", "--transform", "t.tfm", "-o", "again.tif", cwd=registered)
    warped = outputs.stored(registered / "warped.mha", (40, 50, 60), "<i2")
    assert abs(tifffile.imread(registered / "again.tif") - warped).max() <= 1
    assert json.loads((registered / "r.json").read_text())["min_jacobian"] > 0.5


def test_the_jacobian_is_written(registered):
    jacobian = np.load(registered / "jacobian.npy")
    report = json.loads((registered / "r.json").read_text())
    assert jacobian.shape == (40, 50, 60)
    assert jacobian.min() == pytest.approx(report["min_jacobian"], abs=1e-4)
    assert jacobian.mean() == pytest.approx(1, abs=0.02)
    assert report["levels"][-1]["metric"] == "local correlation"


def test_the_inverse_returns_points_and_the_moving_volume(conebeam, registered, tmp_path):
    points = np.random.default_rng(0).uniform(-40, 90, (200, 3))
    np.savetxt(tmp_path / "p.txt", points)
    transform = ["--transform", registered / "t.tfm"]
    conebeam("warp", "p.txt", "--points", *transform, "-o", "q.txt", cwd=tmp_path)
    conebeam("warp", "q.txt", "--points", "--inverse", *transform, "-o", "r.txt", cwd=tmp_path)
    assert abs(np.loadtxt(tmp_path / "r.txt") - points).max() < 1e-3
    conebeam("warp", registered / "fixed.mha", "--inverse", *transform, "-o", tmp_path / "b.npy")
    difference = np.load(tmp_path / "b.npy") - VOXELS[:40, :50, :60]
    assert difference[3:-3, 3:-3, 3:-3].std() < 0.08 * VOXELS.std()


def test_an_older_transform_needs_the_grid_for_its_inverse(conebeam, registered, tmp_path):
    lines = (registered / "t.tfm").read_text().splitlines(keepends=True)
    (tmp_path / "t.tfm").write_text("".join(line for line in lines if "moving grid" not in line))
    job = ["warp", registered / "fixed.mha", "--inverse", "--transform", "t.tfm", "-o", "w.mha"]
    assert "--like" in conebeam(*job, cwd=tmp_path, status=2).stderr
    conebeam(*job, "--like", registered / "moving.mha", cwd=tmp_path)


def write_transform(path, kind, parameters, fixed):
    lines = ["#Insight Transform File V1.0", f"Transform: {kind}Transform_double_3_3"]
    lines += [f"Parameters: {' '.join(map(str, parameters))}", f"FixedParameters: {fixed}"]
    path.write_text("\n".join(lines) + "\n")


def test_a_transform_that_folds_has_no_inverse(conebeam, registered, tmp_path):
    coefficients = np.zeros((3, 7, 7, 7))
    coefficients[0, 3, 3, 3] = 60
    lattice = "7 7 7 0 -20 0 10 10 10 1 0 0 0 1 0 0 0 1"
    write_transform(tmp_path / "t.tfm", "BSpline", coefficients.ravel(), lattice)
    (tmp_path / "p.txt").write_text("12 -8 12\n")
    fixed = registered / "fixed.mha"
    for what in (["p.txt", "--points", "-o", "q.txt"], [fixed, "--like", fixed, "-o", "w.mha"]):
        refusal = conebeam(
            "warp", *what, "--inverse", "--transform", "t.tfm", cwd=tmp_path, status=2
        )
        assert "folds" in refusal.stderr
        assert not (tmp_path / what[-1]).exists()


def test_a_start_reaches_what_a_search_cannot(conebeam, tmp_path):
    part = VOXELS[:30, :40, :40]
    write_mha(tmp_path / "a.mha", part)
    write_mha(tmp_path / "b.mha", np.rot90(part, axes=(2, 1)), origin=(200, 0, 0))
    # The voxel (x, y) is now at (239 - y, x). The start is 2 mm from that.
    write_transform(tmp_path / "s.tfm", "Affine", [0, -1, 0, 1, 0, 0, 0, 0, 1, 238, 1, -1], "0 0 0")
    job = "register a.mha b.mha -o o.npy --model rigid --start s.tfm".split()
    conebeam(*job, cwd=tmp_path)
    assert (np.load(tmp_path / "o.npy") - part)[1:-1, 1:-1, 1:-1].std() < 0.03 * part.std()
    assert "either" in conebeam(*job, "--align-centers", cwd=tmp_path, status=2).stderr
    assert "s.tfm" in conebeam(*job, "--transform", "s.tfm", cwd=tmp_path, status=2).stderr


def test_itks_own_spline_holds_on_the_faces_of_its_domain(conebeam, tmp_path):
    itk = pytest.importorskip("itk")
    spline = itk.BSplineTransform[itk.D, 3, 3].New()
    spline.SetTransformDomainOrigin([0.1, 0.2, 0.3])
    spline.SetTransformDomainPhysicalDimensions([9.9, 6.3, 7.7])
    spline.SetTransformDomainMeshSize([3, 2, 3])
    parameters = itk.OptimizerParameters[itk.D](spline.GetNumberOfParameters())
    for k in range(len(parameters)):
        parameters[k] = 2 + np.sin(k)
    spline.SetParameters(parameters)
    itk.transformwrite([spline], str(tmp_path / "t.tfm"))
    points = [[0.1, 0.2, 0.3], [0.1 + 9.9, 3, 3], [5, 0.2 + 6.3, 0.3 + 7.7], [11, 3, 3]]
    np.savetxt(tmp_path / "p.txt", points)
    conebeam(*"warp p.txt --points --transform t.tfm -o moved.txt".split(), cwd=tmp_path)
    inside = np.add(points, [[1e-9] * 3, [-1e-9] * 3, [-1e-9] * 3, [0] * 3])
    theirs = [spline.TransformPoint(point) for point in inside.tolist()]
    assert abs(np.loadtxt(tmp_path / "moved.txt") - theirs).max() < 1e-5


@pytest.mark.parametrize(
    ("voxels", "options", "message"),
    [
        (np.int32([1, 2**24 + 1]), ["--labels"], "16777215"),
        (np.float32([1, np.nan]), [], "NaN"),
        (np.uint8([1, 2]), ["--outside", -1000], "--outside"),
        (np.float32([0, 0.02]), ["-o", "w.dicom"], "--hu"),
    ],
)
def test_bad_warps_are_refused(conebeam, registered, tmp_path, voxels, options, message):
    path = write_mha(tmp_path / "in.mha", voxels.reshape(1, 1, 2))
    job = ["warp", path, "--transform", registered / "t.tfm", "--force", *options]
    job += [] if "-o" in options else ["-o", "w.mha"]
    assert message in conebeam(*job, cwd=tmp_path, status=2).stderr


def test_a_warp_that_misses_its_volume_is_refused(conebeam, registered, tmp_path):
    far = write_mha(tmp_path / "far.mha", VOXELS[:4, :4, :4], origin=(0, 0, -600))
    job = ["--transform", registered / "t.tfm", "-o", tmp_path / "w.mha"]
    assert "misses" in conebeam("warp", far, *job, status=2).stderr
    assert "warning" not in conebeam("warp", registered / "moving.mha", *job).stderr


def test_a_transform_that_lost_its_spline_is_refused(conebeam, registered, tmp_path):
    (tmp_path / "t.tfm").write_text((registered / "t.tfm").read_text().partition("#Transform 2")[0])
    job = ["warp", registered / "moving.mha", "--transform", "t.tfm", "-o", "w.mha"]
    assert "cut off" in conebeam(*job, cwd=tmp_path, status=2).stderr


def test_dicom_gets_a_patient_only_when_asked(conebeam, lumps, tmp_path):
    conebeam("smooth", lumps, "--mean", 1, "-o", tmp_path / "a.dicom")
    first = pydicom.dcmread(tmp_path / "a.dicom/slice_0000.dcm")
    assert np.array_equal(first.pixel_array + float(first.RescaleIntercept), VOXELS[0])
    first.PatientName = "Doe^Jane"
    first.save_as(first.filename)
    job = ["smooth", tmp_path / "a.dicom", "--mean", 3, "-o", tmp_path / "b.dicom"]
    assert "--patient-from" in conebeam(*job).stderr
    assert pydicom.dcmread(tmp_path / "b.dicom/slice_0000.dcm").PatientName == ""
    conebeam(*job, "--patient-from", tmp_path / "a.dicom")
    assert pydicom.dcmread(tmp_path / "b.dicom/slice_0000.dcm").PatientName == "Doe^Jane"


@pytest.mark.parametrize(
    ("modality", "kind", "slope", "is_hu"),
    [
        ("CT", "HU", 2, True),
        ("CT", None, 1, True),
        ("CT", "US", 1, False),
        ("CT", None, 2e-6, False),
        ("MR", None, 1, False),
    ],
)
def test_a_series_with_no_air_is_in_hu_if_it_says_so(
    conebeam, tmp_path, modality, kind, slope, is_hu
):
    image = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
    image.Modality, image.RescaleType, image.RescaleSlope = modality, kind, slope
    image.RescaleIntercept = 0
    image.save_as(tmp_path / "bone.dcm")
    conebeam(
        "smooth", "bone.dcm", "--mean", 1, "-o", "b.dicom", cwd=tmp_path, status=0 if is_hu else 2
    )
    if is_hu:
        copy = pydicom.dcmread(tmp_path / "b.dicom/slice_0000.dcm")
        assert np.array_equal(
            copy.pixel_array + float(copy.RescaleIntercept), slope * image.pixel_array
        )


def test_clipping_to_dicom_is_refused(conebeam, tmp_path):
    for top, clipped in [(57343, False), (57345, True)]:
        np.save(tmp_path / "v.npy", np.linspace(-1000, top, 64, dtype="f4").reshape(4, 4, 4))
        result = conebeam(
            "smooth", "v.npy", "--mean", 1, "-o", "v.dicom", cwd=tmp_path, status=2 * clipped
        )
        assert ("clipped" in result.stderr) == clipped


def test_a_comparison_warns_of_gaps_and_of_swapped_axes(conebeam, tmp_path):
    cube = np.ones((4, 4, 4), np.float32)
    plain = write_mha(tmp_path / "a.mha", cube)
    cube[1, 2, 3] = np.nan
    other = write_mha(tmp_path / "b.mha", cube)
    other.write_bytes(b"TransformMatrix = 0 1 0 1 0 0 0 0 1\n" + other.read_bytes())
    assert "lies elsewhere" in conebeam("stats", plain, "--against", other, status=2).stderr
    result = conebeam("stats", plain, "--against", other, "--force")
    assert "1 non-finite" in result.stderr
    assert "max error 0\n" in result.stdout


def test_the_mask_holds_the_aorta_and_both_iliac_arteries(conebeam, device, data, tmp_path):
    options = ["--scales", "4,6,8", "--device", device, "--mask", tmp_path / "mask.npy"]
    conebeam("vessels", data / "aorta-stent/stent.mha", *options, "-o", tmp_path / "v.npy")
    mask = np.load(tmp_path / "mask.npy")
    labels, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    assert labels[180, 54, 77] == labels[70, 47, 48] == labels[70, 51, 74] > 0
    assert mask.mean() < 0.05


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (["smooth", "--mean", 4], "odd"),
        (["smooth", "--mean", 31, "--memory", "1M"], "--memory"),
        (["vessels", "--scales", "-1"], "--scales"),
    ],
)
def test_bad_jobs_leave_nothing(conebeam, lumps, tmp_path, job, message):
    assert message in conebeam(*job, lumps, "-o", tmp_path / "v.mha", status=2).stderr
    assert not outputs.contents(tmp_path)
