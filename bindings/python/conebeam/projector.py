"""The forward projector and its transpose."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _arrays, _core, _options
from .geometry import Geometry, Grid

Array = TypeVar("Array")


class Projector:
    """Joseph's projector A: `A(x)` gives line integrals, and `A.T(y)` is its exact transpose.

    Where the voxels are finer than the pixels, each pixel is the mean of rays one voxel apart.

    Any leading dimensions are a batch. For a 2D problem, which has one slice and one detector row,
    a batch is several times faster than a loop over its members.

    An array of NumPy, PyTorch, CuPy or JAX gives the same kind in float32, on the same device. One
    on a GPU is used in place, in the caller's stream. The options are `device`, `threads`,
    `memory`, `device_memory` and `precision`.

    >>> geometry = cb.Geometry.circular(views=4, detector=(5, 3), pixel=1, parallel=True)
    >>> A = cb.Projector(geometry, cb.Grid(size=(8, 8, 4), voxel=2))
    >>> y = A(np.full(A.grid.shape, 0.25))
    >>> y.shape, float(y[0, 1, 2]), A.T(y).shape
    ((4, 3, 5), 4.0, (4, 8, 8))
    """

    def __init__(self, geometry: Geometry, grid: Grid, **options: _options.Value) -> None:
        if not (isinstance(geometry, Geometry) and isinstance(grid, Grid)):
            raise TypeError("a Projector takes a Geometry and a Grid")
        self.geometry = geometry
        self.grid = grid
        self._keywords = options
        self._cores: dict[str, _core.Projector] = {}
        self._parse("")

    def __call__(self, volume: Array, out: Array | None = None) -> Array:
        """Return A x, as [...][view][row][column]."""
        shapes = self.grid.shape, self.geometry.shape
        return self._apply(_core.Projector.forward, volume, "volume", shapes, out)

    def T(self, projections: Array, out: Array | None = None) -> Array:
        """Return the transpose of A times y, as [...][z][y][x]."""
        shapes = self.geometry.shape, self.grid.shape
        return self._apply(_core.Projector.adjoint, projections, "projections", shapes, out)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cores": {}}

    def _parse(self, card: str) -> _core.Options:
        keywords = dict(self._keywords)
        if card and keywords.get("device") in (None, "auto", "cuda"):
            keywords["device"] = card
        allowed = {"device", "threads", "memory", "device_memory", "precision"}
        return _options.parse(keywords, allowed)

    def _core_for(self, card: str) -> _core.Projector:
        """Open a device only when it is needed, so that a process can still fork before then."""
        if card not in self._cores:
            core = _core.Projector(self.geometry._core, self.grid._to_core(), self._parse(card))
            _options.tell([], core.warnings())
            self._cores[card] = core
        return self._cores[card]

    def _apply(
        self,
        direction: Callable[[_core.Projector, _core.Borrowed, _core.Borrowed, int], None],
        array: Any,
        name: str,
        shapes: tuple[_arrays.Shape, _arrays.Shape],
        out: Array | None,
    ) -> Array:
        kind = _arrays.kind_of(array)
        batch = tuple(np.shape(array))[:-3]
        floats = _arrays.floats_of(kind, array, (*batch, *shapes[0]), name)

        def fill(target: _core.Borrowed) -> None:
            direction(self._core_for(kind.device), kind.borrow(floats), target, math.prod(batch))

        result: Array = _arrays.produce(kind, (*batch, *shapes[1]), out, fill)[0]
        return result
