"""Random volumes keep their values and their place in the programs that read each format."""

import json
import zlib

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from placed import RAS, by_itk, by_nibabel, by_pydicom, copier, matrix_of, write_with_itk
from scipy.spatial.transform import Rotation

TYPES = ["u1", "i1", "u2", "i2", "f4"]


@pytest.fixture
def copy(conebeam, tmp_path):
    return copier(conebeam, tmp_path)


def volumes(name, sheared=False, types=TYPES):
    """One of each type, at any attitude and of either hand. Some are exact half turns."""
    dice = np.random.default_rng(zlib.crc32(name.encode()))
    for trial, dtype in enumerate(types):
        limits = np.iinfo("i2" if dtype == "f4" else dtype)
        values = dice.uniform(max(limits.min, -8000), limits.max, dice.integers(2, 9, 3))
        axis = dice.normal(size=3)
        angle = np.pi if trial % 3 == 0 else dice.uniform(0, np.pi)
        steps = Rotation.from_rotvec(angle * axis / np.linalg.norm(axis)).as_matrix()
        steps[2] = (-1) ** trial * steps[2] + sheared * dice.uniform(0.1, 0.5, 2) @ steps[:2]
        steps *= dice.uniform(0.2, 3, (3, 1))
        yield values.astype(dtype), matrix_of(steps, dice.uniform(-99, 99, 3))


def assert_same(found, values, matrix):
    assert found[0].dtype == values.dtype
    assert np.array_equal(found[0], values)
    assert found[1] == pytest.approx(matrix, abs=2e-5)


@pytest.mark.parametrize("sheared", [False, True])
@pytest.mark.parametrize("name", ["v.mha", "v.mhd", "v.nrrd", "v.nii", "v.nii.gz"])
def test_itk_and_nibabel_read_ours(copy, tmp_path, name, sheared):
    for values, matrix in volumes(name, sheared):
        ours = copy(write_with_itk(tmp_path / "in.nrrd", values, matrix), name)
        if "nii" in name:
            assert_same(by_nibabel(ours), values, matrix)
            qform, code = nibabel.load(ours).get_qform(coded=True)
            assert code == 0 if sheared else RAS @ qform == pytest.approx(matrix, abs=5e-3)
        if "nii" in name and sheared:
            with pytest.raises(RuntimeError, match="orthonormal"):
                by_itk(ours)
        else:
            assert_same(by_itk(ours), values, matrix)


@pytest.mark.parametrize("name", ["v.mhd", "v.nhdr", "v.nii.gz"])
def test_we_read_itks(copy, tmp_path, name):
    for values, matrix in volumes(name):
        assert_same(by_itk(copy(write_with_itk(tmp_path / name, values, matrix))), values, matrix)


@pytest.mark.parametrize("form", ["qform", "sform"])
def test_we_read_nibabels(copy, tmp_path, form):
    for values, matrix in volumes(form, sheared=form == "sform"):
        image = nibabel.Nifti1Image(values.T, None)
        getattr(image, f"set_{form}")(RAS @ matrix, "aligned")
        image.to_filename(tmp_path / "v.nii")
        found, place = by_itk(copy(tmp_path / "v.nii"))
        assert np.array_equal(found, values)
        # A quaternion in single precision holds a half turn only roughly.
        assert place == pytest.approx(matrix, abs=2e-5 if form == "sform" else 5e-3)


@pytest.mark.parametrize("sheared", [False, True])
def test_pydicom_and_itk_read_our_series(copy, tmp_path, sheared):
    for trial, (values, matrix) in enumerate(volumes("dicom", sheared, ["i2", "i2"])):
        values[0, 0, 0] = -1000
        ours = copy(write_with_itk(tmp_path / "in.mha", values, matrix), "v.dicom")
        assert_same(by_pydicom(ours), values.astype(float), matrix)
        if trial == 0:  # Right-handed, so that the order of the normal is that of the names.
            assert_same(by_itk(copy(ours)), values.astype("f4"), matrix)
        if trial == 0 and not sheared:
            found, place = by_itk(ours)
            assert_same((found.astype("i2"), place), values, matrix)


@pytest.mark.parametrize("name", ["v.zarr", "v.tif", "v/", "v.npy"])
def test_python_reads_our_arrays(copy, tmp_path, name):
    for values, matrix in volumes(name, sheared=True):
        ours = copy(write_with_itk(tmp_path / "in.mha", values, matrix), name)
        if name == "v.zarr":
            group = zarr.open_group(ours, mode="r")
            found = group["0"][:]
            scale = group.attrs["multiscales"][0]["datasets"][0]["coordinateTransformations"][0]
            assert scale["scale"][::-1] == pytest.approx(np.linalg.norm(matrix[:3, :3], axis=0))
            assert group["1"][0, 0, 0] == pytest.approx(values[:2, :2, :2].mean(), abs=0.51)
        elif name == "v.npy":
            found, matrix = np.load(ours), np.eye(4)
        else:
            found = tifffile.imread(sorted(ours.iterdir()) if name == "v/" else ours)
        assert_same((found, matrix), values, matrix)
        assert_same(by_itk(copy(ours)), values, matrix)


@pytest.fixture
def first_store(tmp_path):
    """Bytes as the first release stored them, with a byte order in their type."""
    store = tmp_path / "old.zarr"
    image = {
        "version": "0.4",
        "name": "attenuation",
        "type": "mean",
        "metadata": {"description": "Each voxel is the mean of 2 x 2 x 2 in the level before"},
        "axes": [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"],
        "datasets": [],
    }
    for level, (shape, scale, shift, voxels) in enumerate(
        [
            ([2, 2, 3], [2, 0.25, 0.5], [3, -1, 2], range(10, 130, 10)),
            ([1, 1, 2], [4, 0.5, 1], [4, -0.875, 2.25], [60, 75]),
        ]
    ):
        (store / f"{level}/0/0").mkdir(parents=True)
        (store / f"{level}/0/0/0").write_bytes(bytes(voxels))
        array = {"zarr_format": 2, "shape": shape, "chunks": shape, "dtype": "<u1", "order": "C"}
        array |= {"compressor": None, "fill_value": 0, "filters": None, "dimension_separator": "/"}
        (store / f"{level}/.zarray").write_text(json.dumps(array))
        steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]
        image["datasets"].append({"path": str(level), "coordinateTransformations": steps})
    ours = {"origin": [1, 2, 3], "spacing": [0.5, 0.25, 2], "slope": 1, "intercept": 0}
    ours["axes"] = [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]
    (store / ".zattrs").write_text(json.dumps({"multiscales": [image], "conebeam": ours}))
    (store / ".zgroup").write_text('{"zarr_format": 2}\n')
    return store


def test_a_store_of_the_first_release_opens_and_is_replaced(copy, first_store):
    values = np.arange(10, 130, 10, "u1").reshape(2, 2, 3)
    matrix = matrix_of([[0, 0.5, 0], [-0.25, 0, 0], [0, 0, 2]], (1, 2, 3))
    ours = copy(first_store)
    assert_same(by_itk(ours), values, matrix)
    assert np.array_equal(zarr.open_group(copy(ours, "old.zarr"), mode="r")["0"][:], values)


def test_a_stores_own_scale_and_unit_count(conebeam, copy, first_store):
    attributes = first_store / ".zattrs"
    attributes.write_text(attributes.read_text().replace("millimeter", "centimeter"))
    matrix = matrix_of([[0, 5, 0], [-2.5, 0, 0], [0, 0, 20]], (10, 20, 30))
    assert by_itk(copy(first_store))[1] == pytest.approx(matrix)
    attributes.write_text(attributes.read_text().replace("centimeter", "cubit"))
    assert "cubit" in conebeam("stats", first_store, status=2).stderr
