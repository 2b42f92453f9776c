"""The package's own behaviour, and the examples in its docstrings."""

import _thread
import doctest
import importlib
import pickle
import pkgutil
import signal
import threading
from pathlib import Path

import conebeam as cb
import numpy as np
import pytest

GEOMETRY = cb.Geometry.circular(
    views=60, detector=48, pixel=3, source_axis=300, source_detector=450
)
SCAN = cb.simulate(cb.Phantom.asymmetric(34), GEOMETRY)
MODULES = [module.name for module in pkgutil.iter_modules(cb.__path__) if module.name[0] != "_"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["", *MODULES])
def test_docstrings(name):
    if name == "torch":
        pytest.importorskip("torch")
    module = importlib.import_module(f"conebeam.{name}".rstrip("."))
    failed, attempted = doctest.testmod(module, extraglobs={"cb": cb, "np": np})
    assert attempted > 0
    assert failed == 0


def test_stored_options_yield_to_keywords():
    np.save("views.npy", cb.line_integrals(SCAN))
    stored = (
        "source-axis = 300\nsource-detector = 450\npixel = 3\narc = 360\nsize = 20\nfilter = 'hann'"
    )
    Path("scan.toml").write_text(stored)
    scan = cb.open("views.npy")
    np.testing.assert_array_equal(cb.fdk(scan), cb.fdk(SCAN, size=20, filter="hann"))
    np.testing.assert_array_equal(
        cb.fdk(scan, filter="ramp", size=(9, 8, 7)), cb.fdk(SCAN, size=[9, 8, 7])
    )


def test_only_the_volume_itself_has_its_grid():
    volume = cb.fdk(SCAN, cb.Grid(16, 4, center=(1, 2, 3)))
    cb.write_volume("v.nrrd", volume)
    assert cb.read_volume("v.nrrd").grid == volume.grid
    assert isinstance(volume.max(), np.float32)
    with pytest.raises(cb.InputError, match="no grid"):
        cb.write_volume("v.nrrd", volume[::-1])


def test_live_views_give_the_same_volume():
    counts = np.rint(50000 * np.exp(-cb.line_integrals(SCAN))).astype(np.uint16)
    grid = cb.Grid(24, 3)
    live = cb.LiveFdk(GEOMETRY, grid, flat=50000, precision="exact")
    for view in counts[:-1]:
        live.push(view)
    with pytest.raises(cb.InputError, match="only 59"):
        live.finish()
    live.push(counts[-1])
    expected = cb.fdk(counts, GEOMETRY, grid, flat=50000, precision="exact")
    np.testing.assert_allclose(live.finish(), expected, atol=1e-6)


def test_ctrl_c_stops_work_that_holds_no_lock():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
    started = threading.Event()
    seen = []

    def interrupt():
        started.wait()
        _thread.interrupt_main()

    def note(iteration, _):
        seen.append(iteration)
        started.set()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        cb.iterate(SCAN, iterations=10**6, on_iteration=note)
    assert len(seen) < 1000


def test_callbacks_can_stop_the_work():
    with pytest.raises(cb.Cancelled):
        cb.fdk(SCAN, progress=lambda done: np.False_)
    with pytest.raises(ZeroDivisionError):
        cb.fdk(SCAN, progress=lambda done: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cb.iterate(SCAN, on_iteration=lambda k, residual: 1 / 0)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: cb.open("absent.tif"), ValueError, "absent.tif"),
        (lambda: cb.fdk(SCAN, filter="sharp"), ValueError, "filter"),
        (lambda: cb.fdk(SCAN, iterations=3), TypeError, "iterations"),
        (lambda: cb.fdk(SCAN, cb.Grid(8), size=8), TypeError, "size"),
        (lambda: cb.fdk(np.ones((48, 60, 48)), GEOMETRY), ValueError, r"\(60, 48, 48\)"),
        (lambda: cb.fdk(np.ones((60, 48, 48), complex), GEOMETRY), ValueError, "complex"),
        (lambda: cb.iterate(np.full(GEOMETRY.shape, np.nan), GEOMETRY), ValueError, "not finite"),
        (lambda: cb.Grid((8, 8)), ValueError, "size"),
        (lambda: cb.Grid(8, voxel=0), ValueError, "voxel"),
        (lambda: cb.Geometry.circular(views=9, detector=8, pixel=1), ValueError, "source"),
    ],
)
def test_errors_are_ordinary_exceptions(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_warnings_are_pythons():
    with pytest.warns(cb.ScanWarning, match="too short"):
        cb.fdk(cb.line_integrals(SCAN)[:20], GEOMETRY[:20], force=True)


def test_a_projector_can_be_sent_to_another_process():
    A = cb.Projector(GEOMETRY, cb.Grid(8, 4), threads=1)
    x = np.arange(512.0).reshape(8, 8, 8)
    y = A(x)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(A))(x), y, rtol=1e-5)


def test_matrices_give_the_same_rays():
    again = cb.Geometry.from_matrices(-3 * GEOMETRY.matrices, 48, pixel=3)
    np.testing.assert_allclose(again.vectors, GEOMETRY.vectors, atol=1e-9)
