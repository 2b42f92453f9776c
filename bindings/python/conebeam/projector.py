"""The linear operators: the projector and FDK, each with its transpose."""

import copy
import math
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _core, _options
from .geometry import Geometry, Grid, _table

Array = TypeVar("Array")
Core = TypeVar("Core", _core.Projector, _core.FdkOperator)


class _Operator(Generic[Core]):
    """A matrix between volumes and projections, on whichever device its arguments are."""

    _allowed: ClassVar[set[str]] = {"device", "threads", "memory", "device_memory", "precision"}

    def __init__(self, geometry: Geometry, grid: Grid, **options: _options.Value) -> None:
        if not (isinstance(geometry, Geometry) and isinstance(grid, Grid)):
            raise TypeError(f"a {type(self).__name__} takes a Geometry and a Grid")
        self.geometry = geometry
        self.grid = grid
        self._keywords = options
        self._cores: dict[str, Core] = {}
        self._parse("")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cores": {}}

    def _parse(self, card: str) -> _core.Options:
        keywords = dict(self._keywords)
        if card and keywords.get("device") in (None, "auto", "cuda"):
            keywords["device"] = card
        return _options.parse(keywords, self._allowed)

    def _open(self, card: str) -> Core:
        raise NotImplementedError

    def _core_for(self, card: str) -> Core:
        """Open a device only when it is needed, so that a process can still fork before then."""
        if card not in self._cores:
            self._cores[card] = self._open(card)
        return self._cores[card]

    def _apply(self, array: Any, name: str, out: Array | None, *, transposed: bool) -> Array:
        given: _arrays.Shape = self.grid.shape if name == "volume" else self.geometry.shape
        made: _arrays.Shape = self.geometry.shape if name == "volume" else self.grid.shape
        kind = _arrays.kind_of(array)
        batch: _arrays.Shape = tuple(np.shape(array))[:-3]
        floats = _arrays.floats_of(kind, array, (*batch, *given), name)

        def fill(target: _core.Borrowed) -> None:
            core = self._core_for(kind.device)
            apply = core.adjoint if transposed else core.forward
            apply(kind.borrow(floats), target, math.prod(batch))

        result: Array = _arrays.produce(kind, (*batch, *made), out, fill)[0]
        return result


class Projector(_Operator[_core.Projector]):
    """Joseph's projector A: `A(x)` gives line integrals, and `A.T(y)` is its exact transpose.

    Where the voxels are finer than the pixels, each pixel is the mean of several rays, one voxel
    apart. Any leading dimensions of an array are a batch. For a 2D problem, which has one slice and
    one detector row, a batch is several times faster than a loop over its members.

    Any leading dimensions are a batch. For a 2D problem, which has one slice and one detector row,
    a batch is several times faster than a loop over its members.

    The input is an array of NumPy, PyTorch, CuPy or JAX. The result is a float32 array of the same
    kind, on the same device. An array on a GPU is used in place, in the caller's stream. The
    options are `device`, `threads`, `memory`, `device_memory` and `precision`.

    >>> geometry = cb.Geometry.circular(views=4, detector=(5, 3), pixel=1, parallel=True)
    >>> A = cb.Projector(geometry, cb.Grid(size=(8, 8, 4), voxel=2))
    >>> y = A(np.full(A.grid.shape, 0.25))
    >>> y.shape, float(y[0, 1, 2]), A.T(y).shape
    ((4, 3, 5), 4.0, (4, 8, 8))
    """

    # The projector whose devices this one shares, if with_matrices() made it.
    _nominal: "Projector | None" = None

    def __call__(self, volume: Array, out: Array | None = None) -> Array:
        """Return A x, as [...][view][row][column]."""
        return self._apply(volume, "volume", out, transposed=False)

    def T(self, projections: Array, out: Array | None = None) -> Array:
        """Return the transpose of A times y, as [...][z][y][x]."""
        return self._apply(projections, "projections", out, transposed=True)

    def with_matrices(self, matrices: ArrayLike) -> "Projector":
        """Return a projector with other poses, from a 3 x 4 matrix for each view.

        Each matrix maps mm to pixels. The new projector shares this one's devices, and so is quick
        to make.
        """
        posed = copy.copy(self)
        posed._nominal = self._nominal or self
        table = _table(matrices, (3, 4), "matrices")
        posed.geometry = Geometry(_core.posed_by(self.geometry._core, self.grid._to_core(), table))
        return posed

    def matrix_gradient(self, volume: Any, weights: Any) -> NDArray[np.float64]:
        """Return the gradient of `(weights * A(volume)).sum()` with respect to the matrices.

        The result has the shape of `geometry.matrices`. A parallel beam must stay parallel, so the
        three zeros in the last row of its matrices get a gradient of 0. Voxels that are finer than
        the pixels raise `InputError`.
        """
        kind = _arrays.kind_of(volume)
        _arrays.check_kind(kind, weights, "weights")
        batch = tuple(np.shape(volume))[:-3]
        x = _arrays.floats_of(kind, volume, (*batch, *self.grid.shape), "volume")
        w = _arrays.floats_of(kind, weights, (*batch, *self.geometry.shape), "weights")
        with kind.active():
            core = self._core_for(kind.device)
            return np.array(core.matrix_gradient(kind.borrow(x), kind.borrow(w), math.prod(batch)))

    def _open(self, card: str) -> _core.Projector:
        if self._nominal:
            return self._nominal._core_for(card).with_geometry(self.geometry._core)
        core = _core.Projector(self.geometry._core, self.grid._to_core(), self._parse(card))
        _options.tell([], core.warnings())
        return core


class FdkOperator(_Operator[_core.FdkOperator]):
    """FDK as a matrix F: `F(y)` reconstructs line integrals, and `F.T(x)` is its exact transpose.

    Arrays and batches are as for `Projector`. The options are those that `fdk` takes for the
    method, such as `filter`. Corrections are not linear, so they are refused, and truncated rows
    are not extrapolated.

    >>> geometry = cb.Geometry.circular(views=30, arc=180, detector=(12, 2), pixel=1, parallel=True)
    >>> F = cb.FdkOperator(geometry, cb.Grid(size=(8, 8, 2)), filter="hann", precision="exact")
    >>> x, y = np.random.rand(*F.grid.shape), np.random.rand(*geometry.shape)
    >>> bool(np.isclose(np.vdot(x, F(y)), np.vdot(F.T(x), y), rtol=1e-4))
    True
    """

    _allowed = _options.names_in("Corrections", "Method")

    def __call__(self, projections: Array, out: Array | None = None) -> Array:
        """Return F y, as [...][z][y][x]."""
        return self._apply(projections, "projections", out, transposed=False)

    def T(self, volume: Array, out: Array | None = None) -> Array:
        """Return the transpose of F times x, as [...][view][row][column]."""
        return self._apply(volume, "volume", out, transposed=True)

    def _open(self, card: str) -> _core.FdkOperator:
        core = _core.FdkOperator(self.geometry._core, self.grid._to_core(), self._parse(card))
        _options.tell([], core.warnings())
        return core
