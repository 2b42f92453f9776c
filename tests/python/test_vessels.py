"""Vesselness on analytic shapes and against ITK, and its mask against SciPy."""

import conebeam as cb
import libraries
import numpy as np
import pytest
from scipy import ndimage

GRID = cb.Grid((71, 57, 41), voxel=(0.6, 0.75, 1))
POINTS = (np.moveaxis(np.indices(GRID.shape)[::-1], 0, -1)) * GRID.voxel + GRID.origin
MIDDLE = 20, 28, 35
SCALES = [1, 2, 3, 4.5]


@pytest.fixture(params=["reference", "cpu", "cuda:0"])
def device(request):
    return libraries.require(request.param)


def along(direction):
    return POINTS @ (np.array(direction) / np.linalg.norm(direction))


def profile(square_distance, sigma):
    return np.exp(-square_distance / (2 * sigma**2))


def tube(direction, sigma):
    return profile((POINTS**2).sum(-1) - along(direction) ** 2, sigma)


@pytest.mark.parametrize(
    ("direction", "sigma", "dark"),
    [((1, 0, 0), 2, False), ((0, 0, 1), 3, True), ((1, -2, 3), 2, True), ((3, 2, 1), 3, False)],
)
def test_a_tube_peaks_on_its_axis_at_its_own_scale(device, direction, sigma, dark):
    voxels = tube(direction, sigma) * (-1 if dark else 1)
    how = {"scales": SCALES, "gamma": 0.25, "device": device}
    measure, best = cb.vesselness(voxels, GRID, dark=dark, best_scale=True, **how)
    # There the scaled Hessian has the eigenvalues 0, -1/4 and -1/4.
    assert measure[MIDDLE] == pytest.approx((1 - np.exp(-2)) * (1 - np.exp(-1)), abs=0.015)
    assert best[MIDDLE] == sigma
    assert measure[MIDDLE] > 0.99 * measure[12:29, 17:40, 22:49].max()
    assert cb.vesselness(voxels, GRID, dark=not dark, **how)[MIDDLE] == 0


def test_balls_and_plates_are_rejected(device):
    how = {"scales": SCALES, "gamma": 0.25, "device": device}
    assert cb.vesselness(profile((POINTS**2).sum(-1), 3), GRID, **how)[MIDDLE] < 0.08
    assert cb.vesselness(profile(along((1, 2, 2)) ** 2, 2), GRID, **how)[MIDDLE] < 0.001


def test_it_agrees_with_itk(device):
    itk = pytest.importorskip("itk")
    voxels = tube((1, -2, 3), 2) + 0.7 * np.roll(tube((3, 2, 0), 3), 5, 0)
    image = itk.image_from_array(voxels.astype(np.float32))
    image.SetSpacing(GRID.voxel)
    hessian = itk.hessian_recursive_gaussian_image_filter(
        image, sigma=2.5, normalize_across_scale=True
    )
    objectness = itk.HessianToObjectnessMeasureImageFilter[type(hessian), type(image)].New(
        hessian, Alpha=0.5, Beta=0.5, Gamma=0.2, ObjectDimension=1, ScaleObjectnessMeasure=False
    )
    objectness.Update()
    inner = np.s_[10:-10, 13:-13, 16:-16]
    theirs = itk.array_from_image(objectness.GetOutput())[inner]
    ours = cb.vesselness(voxels, GRID, scales=[2.5], gamma=0.2, device=device)[inner]
    assert np.linalg.norm(ours - theirs) < 0.04 * np.linalg.norm(theirs)


def test_hysteresis_keeps_the_components_that_reach_the_upper_threshold():
    noise = ndimage.gaussian_filter(np.random.default_rng(6).normal(size=(30, 40, 50)), 1.5)
    noise = (noise / noise.std()).astype(np.float32)
    labels, _ = ndimage.label(noise >= 1.5, np.ones((3, 3, 3)))
    expected = np.isin(labels, labels[noise >= 3])
    assert np.array_equal(cb.hysteresis(noise, 1.5, 3), expected)


@pytest.mark.parametrize("seed", range(20))
def test_hysteresis_agrees_with_scipy_on_any_shape(seed):
    dice = np.random.default_rng(seed)
    noise = dice.random(dice.integers(1, 40, 3), np.float32)
    low, smallest = dice.choice([0.5, 0.875, 0.9375]), int(dice.integers(1, 9))
    labels, _ = ndimage.label(noise >= low, np.ones((3, 3, 3)))
    expected = np.isin(labels, labels[noise >= 0.96875])
    expected &= np.bincount(labels.ravel())[labels] >= smallest
    assert np.array_equal(cb.hysteresis(noise, low, 0.96875, smallest), expected)
