"""Smoothing against SciPy, and statistics against NumPy."""

import copy
import pickle

import conebeam as cb
import libraries
import numpy as np
import pytest
from scipy import ndimage

GRID = cb.Grid((150, 37, 45), voxel=(0.5, 0.8, 1.3))
VOXELS = np.random.default_rng(2).normal(100, 30, GRID.shape).astype(np.float32)
FILTERS = {
    "mean 3": ({"mean": 3}, lambda v: ndimage.uniform_filter(v, 3)),
    "mean 31": ({"mean": 31}, lambda v: ndimage.uniform_filter(v, 31)),
    "mean of three sizes": (
        {"mean": (141, 1, 9)},
        lambda v: ndimage.uniform_filter(v, (9, 1, 141)),
    ),
    "Gaussian": ({"gaussian": 1}, lambda v: ndimage.gaussian_filter(v, (1 / 1.3, 1 / 0.8, 2))),
    "wide Gaussian": (
        {"gaussian": (9, 4, 0)},
        lambda v: ndimage.gaussian_filter(v, (0, 5, 18)),
    ),
    "median 3": ({"median": 3}, lambda v: ndimage.median_filter(v, 3)),
    "median 5": ({"median": 5}, lambda v: ndimage.median_filter(v, 5)),
}


@pytest.fixture(params=["reference", "cpu", "cuda:0"])
def device(request):
    return libraries.require(request.param)


@pytest.mark.parametrize("device", ["reference", "cpu", "cuda:0", "opencl:0"])
@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:2, :1, :7]], ids=["whole", "sliver"])
@pytest.mark.filterwarnings("ignore:.*OpenCL", "ignore:.*opencl")
def test_smoothing_equals_scipy(device, name, part):
    how, expected = FILTERS[name]
    voxels = VOXELS[part]
    grid = cb.Grid(voxels.shape[::-1], GRID.voxel)
    result = cb.smooth(voxels, grid, device=libraries.require(device), **how)
    assert abs(result - expected(voxels.astype(float))).max() < 1e-5 * np.ptp(VOXELS)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16])
def test_integers_keep_their_type_and_are_rounded_once(device, dtype):
    limits = np.iinfo(dtype)
    voxels = np.random.default_rng(3).integers(limits.min, limits.max, (20, 21, 22), dtype, True)
    result = cb.smooth(voxels, mean=3, device=device)
    assert result.dtype == dtype
    assert np.array_equal(result, ndimage.uniform_filter(voxels.astype(float), 3).round())


@pytest.mark.parametrize("name", libraries.NAMES)
def test_every_library_gets_its_own_kind_back(name):
    library = libraries.load(name)
    x = library.make(VOXELS)
    result = cb.smooth(x, mean=5)
    assert type(result) is type(x)
    assert np.allclose(library.back(result), ndimage.uniform_filter(VOXELS, 5), atol=1e-3)
    assert cb.statistics(x).mean == pytest.approx(VOXELS.mean(dtype=float))


def test_statistics_equal_numpy(device):
    # Far from 0, a sum of squares would lose the deviation.
    voxels = VOXELS + 1e5
    other = voxels + np.random.default_rng(4).normal(size=GRID.shape).astype(np.float32)
    box, mask, percents = np.s_[3:40, 1:30, 7:141], VOXELS > 80, [0, 0.1, 50, 97.5, 100]
    found = cb.statistics(
        voxels, box=box, mask=mask, against=other, percentiles=percents, bins=16, device=device
    )
    values = voxels[box][mask[box]].astype(float)
    errors = other[box][mask[box]] - values
    assert (found.voxels, found.min, found.max) == (values.size, values.min(), values.max())
    assert (found.mean, found.sum) == pytest.approx((values.mean(), values.sum()), rel=1e-12)
    assert found.std == pytest.approx(values.std(), rel=1e-6)
    assert found.percentiles == pytest.approx(np.percentile(values, percents), rel=1e-12)
    assert found.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert found.max_error == abs(errors).max()
    assert found.histogram.tolist() == np.histogram(values, 16)[0].tolist()


def test_sums_of_integers_are_exact_and_nan_is_left_out(device):
    voxels = np.random.default_rng(5).integers(0, 65536, (97, 101, 103), np.uint16)
    assert cb.statistics(voxels, device=device).sum == voxels.sum(dtype=np.int64)
    holed = VOXELS.copy()
    holed[0, 0, 0], holed[9, 9, 9] = np.nan, np.inf
    found = cb.statistics(holed, device=device)
    assert found.non_finite == 2
    assert found.std == pytest.approx(holed[np.isfinite(holed)].std(dtype=float))


@pytest.mark.parametrize("how", [{"mean": 3}, {"median": 3}, {"gaussian": 1}])
def test_nan_is_refused(device, how):
    holed = VOXELS.copy()
    holed[30, 20, 10] = np.nan
    with pytest.raises(cb.InputError, match="NaN"):
        cb.smooth(holed, device=device, **how)


@pytest.mark.parametrize(
    ("how", "message"),
    [({"mean": 4}, "odd"), ({"median": 7}, "3 or 5"), ({"gaussian": -1}, "gaussian"), ({}, "mean")],
)
def test_bad_windows_are_refused(how, message):
    with pytest.raises(cb.InputError, match=message):
        cb.smooth(VOXELS, **how)


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_a_copied_or_pickled_volume_keeps_its_grid(twin):
    volume = cb.smooth(VOXELS, grid=GRID, mean=3)
    other = twin(volume)
    assert other.grid == GRID
    assert not np.shares_memory(other, volume)
    np.testing.assert_array_equal(other, volume)


def test_masked_values_are_never_taken_for_data():
    with pytest.raises(cb.InputError, match="masked"):
        cb.statistics(np.ma.masked_less(VOXELS, 100))
    geometry = cb.Geometry.circular(views=8, detector=8, pixel=1, parallel=True)
    counts = np.arange(512, dtype=np.uint16).reshape(8, 8, 8)
    with pytest.raises(cb.InputError, match="projections.*masked"):
        cb.Scan(np.ma.masked_equal(counts, 0), geometry, flat=600)
    with pytest.raises(cb.InputError, match="flat.*masked"):
        cb.Scan(counts, geometry, flat=np.ma.masked_equal(counts[0], 0))
    assert cb.statistics(np.ma.array(VOXELS)).mean == pytest.approx(VOXELS.mean())
