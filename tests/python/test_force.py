"""Every way to a volume from Python passes the same gate as the command."""

import conebeam as cb
import numpy as np
import pytest


def scan_over(arc):
    geometry = cb.Geometry.circular(
        views=60, arc=arc, detector=(48, 4), pixel=2, source_axis=300, source_detector=450
    )
    return cb.line_integrals(cb.simulate(cb.Phantom.asymmetric(25), geometry)), geometry


def live(views, geometry, **options):
    acquisition = cb.LiveFdk(geometry, cb.Grid(size=(48, 48, 1), voxel=1.3), **options)
    for view in views:
        acquisition.push(view)
    return acquisition.finish()


def whole_job(views, geometry, **options):
    return cb.run(cb.Scan(views, geometry), size=(48, 48, 1), voxel=1.3, **options).volume


def plain(views, geometry, **options):
    return cb.fdk(views, geometry, size=(48, 48, 1), voxel=1.3, **options)


WAYS = pytest.mark.parametrize("reconstruct", [plain, whole_job, live])


@WAYS
def test_a_short_arc_is_refused_unless_forced(reconstruct):
    with pytest.raises(cb.InputError, match="too short"):
        reconstruct(*scan_over(100))
    with pytest.warns(cb.ScanWarning, match="too short"):
        assert reconstruct(*scan_over(100), force=True).max() > 0.01


@WAYS
def test_the_corners_are_air_unless_they_are_kept(reconstruct):
    assert reconstruct(*scan_over(360))[0, 0, 0] == 0
    assert reconstruct(*scan_over(360), keep_outside=True)[0, 0, 0] != 0


@pytest.mark.parametrize("reconstruct", [cb.fdk, cb.iterate, cb.run])
def test_a_guess_made_on_opening_is_refused_later(reconstruct, tmp_path):
    np.save(tmp_path / "views.npy", np.exp(-scan_over(360)[0]))
    with pytest.warns(cb.ScanWarning, match="intensities"):
        scan = cb.open(tmp_path / "views.npy", parallel=True, arc=360, pixel=1.3)
    with pytest.raises(cb.InputError, match="--input"):
        reconstruct(scan)


def test_a_solver_may_start_from_an_fdk_that_would_be_refused():
    views, geometry = scan_over(100)
    grid = cb.Grid(size=(48, 48, 4), voxel=1.3)
    assert cb.iterate(views, geometry, grid, start="fdk", iterations=20).max() > 0.01


def test_a_live_scan_that_is_truncated_gives_what_fdk_gives():
    geometry = scan_over(360)[1]
    views = cb.line_integrals(cb.simulate(cb.Phantom.asymmetric(38), geometry))
    np.testing.assert_allclose(
        live(views, geometry), plain(views, geometry, truncation=True), atol=1e-5
    )


def test_a_doubt_does_not_lose_a_live_scan():
    views, geometry = scan_over(360)
    acquisition = cb.LiveFdk(geometry, cb.Grid(size=(48, 48, 1), voxel=1.3))
    for view in views:
        acquisition.push(np.exp(-view))
    with pytest.raises(cb.InputError, match="intensities"):
        acquisition.finish()
    with pytest.warns(cb.ScanWarning, match="intensities"):
        assert acquisition.finish(force=True).shape == (1, 48, 48)


def test_a_solver_does_not_take_an_array_of_intensities_for_line_integrals():
    views, geometry = scan_over(360)
    with pytest.raises(cb.InputError, match="intensities"):
        cb.iterate(np.exp(-views), geometry, cb.Grid(size=(48, 48, 4), voxel=1.3))
