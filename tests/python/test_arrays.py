"""An array goes in, and the same kind comes out."""

import conebeam as cb
import libraries
import numpy as np
import pytest

GEOMETRY = cb.Geometry.circular(
    views=60, detector=(48, 40), pixel=3, source_axis=300, source_detector=450
)
GRID = cb.Grid(size=(36, 32, 28), voxel=2.5)
VIEWS = cb.line_integrals(cb.simulate(cb.Phantom.asymmetric(34), GEOMETRY))
VOXELS = np.random.default_rng(1).random(GRID.shape, np.float32)


pytestmark = pytest.mark.filterwarnings("ignore:the volume leaves")


def forward(x, out=None, **options):
    return cb.Projector(GEOMETRY, GRID, **options)(x, out=out)


def adjoint(y, out=None, **options):
    return cb.Projector(GEOMETRY, GRID, **options).T(y, out=out)


def fdk(y, **options):
    return cb.fdk(y, GEOMETRY, GRID, precision="exact", **options)


def solve(y, **options):
    return cb.iterate(
        y, GEOMETRY, GRID, method="sart", iterations=2, start="fdk", precision="exact", **options
    )


@pytest.fixture(params=libraries.NAMES)
def library(request):
    return libraries.load(request.param)


@pytest.fixture(params=[forward, adjoint, fdk, solve], scope="module")
def case(request):
    """An operation, its input, and what the reference device makes of it."""
    given = VOXELS if request.param is forward else VIEWS
    return request.param, given, request.param(given, device="reference")


def assert_same(library, result, expected):
    np.testing.assert_allclose(library.back(result), expected, atol=2e-4 * expected.max())


def test_the_same_kind_comes_back(library, case):
    operation, given, expected = case
    array = library.make(given)
    result = operation(array)
    assert isinstance(result, type(array))
    assert getattr(result, "device", None) == getattr(array, "device", None)
    assert_same(library, result, expected)
    np.testing.assert_array_equal(library.back(array), given)


def test_any_layout_gives_the_same(library, case):
    operation, given, expected = case
    strided = library.make(np.repeat(given, 2, axis=2))[:, :, ::2]
    swapped = library.make(np.ascontiguousarray(given.swapaxes(0, 2))).swapaxes(0, 2)
    for array in (strided, swapped, library.make(given.astype(np.float64))):
        assert_same(library, operation(array), expected)


def test_numpy_arrays_as_they_come(case):
    operation, given, expected = case
    reversed_ = given[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]
    read_only = np.frombuffer(given.tobytes(), np.float32).reshape(given.shape)
    for array in (reversed_, read_only, given.astype(">f4"), given.tolist()):
        assert_same(libraries.load("numpy"), operation(array), expected)


def test_out_is_filled(library, case):
    operation, given, expected = case
    array = library.make(given)
    out = library.make(np.full(expected.shape, np.nan, np.float32))
    if not library.writable:
        with pytest.raises(cb.InputError, match="JAX"):
            operation(array, out=out)
        return
    strided = library.make(np.zeros((*expected.shape, 2)))[..., 0]
    for target in (out, strided):
        assert operation(array, out=target) is target
        assert_same(library, target, expected)
    with pytest.raises(ValueError, match="out: the shape"):
        operation(array, out=out[1:])


def test_an_array_can_start_a_solver(library):
    views = library.make(VIEWS)
    first = cb.iterate(views, GEOMETRY, GRID, method="sirt", iterations=2)
    kept = library.back(first).copy()
    second = cb.iterate(views, GEOMETRY, GRID, method="sirt", iterations=1, start=first)
    assert_same(library, second, cb.iterate(VIEWS, GEOMETRY, GRID, method="sirt", iterations=3))
    np.testing.assert_array_equal(library.back(first), kept)


def test_intensities_need_their_flat(library):
    counts = np.rint(100 + 30000 * np.exp(-VIEWS)).astype(np.int16)
    with pytest.raises(cb.InputError, match="flat"):
        fdk(library.make(counts))
    result = fdk(library.make(counts), flat=np.full((3, 40, 48), 30100), dark=100)
    assert_same(library, result, fdk(VIEWS))


def test_a_turned_detector_and_corrections_work_on_any_device(library):
    vectors = GEOMETRY.vectors[:, [0, 1, 3, 2]]
    turned = cb.Geometry.from_vectors(vectors, (40, 48))
    result = cb.fdk(library.make(VIEWS.swapaxes(1, 2).copy()), turned, GRID, precision="exact")
    assert_same(library, result, fdk(VIEWS))
    assert_same(library, fdk(library.make(VIEWS), rings=True), fdk(VIEWS, rings=True))


@pytest.mark.parametrize("name", ["torch-cuda", "cupy-cuda"])
def test_work_keeps_its_place_in_the_callers_stream(name, case):
    operation, given, expected = case
    library = libraries.load(name)
    module = pytest.importorskip(name.partition("-")[0])
    ready, late = library.make(given), library.make(np.zeros_like(given))
    ballast = library.make(np.ones(2**26, np.float32))
    library.back(ballast[:1])
    on_torch = name.startswith("torch")
    with (
        module.cuda.stream(module.cuda.Stream())
        if on_torch
        else module.cuda.Stream(non_blocking=True)
    ):
        for _ in range(1000):
            ballast *= 1
        late += ready
        result = operation(late) * 1
        late *= 0
        assert_same(library, result, expected)


def test_an_output_cannot_be_its_input():
    both = np.zeros(VIEWS.size, np.float32)
    volume = both[: VOXELS.size].reshape(GRID.shape)
    for operation in (adjoint, fdk, solve):
        with pytest.raises(cb.InputError, match="overlaps"):
            operation(both.reshape(VIEWS.shape), out=volume)


@pytest.mark.parametrize("rows", [1, 3])
def test_leading_dimensions_are_a_batch(library, rows):
    geometry = cb.Geometry.circular(
        views=9, detector=(20, rows), pixel=3, source_axis=300, source_detector=450
    )
    grid = cb.Grid(size=(17, 14, rows), voxel=1.5)
    A = cb.Projector(geometry, grid, precision="exact")
    reference = cb.Projector(geometry, grid, device="reference")
    for own, right, shape in [(A, reference, grid.shape), (A.T, reference.T, geometry.shape)]:
        batch = np.random.default_rng(1).random((2, 5, *shape), np.float32)
        expected = np.array([[right(member) for member in row] for row in batch])
        assert_same(library, own(library.make(batch)), expected)
        assert own(library.make(batch[:0])).shape == (0, *expected.shape[1:])
        with pytest.raises(cb.InputError, match="shape"):
            own(library.make(batch[..., 1:]))
