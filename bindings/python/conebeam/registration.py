"""Aligning one volume with another. Volumes and options are as in `smooth`."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _core, _operands, _options
from .geometry import Grid
from .measures import statistics

_MODELS = ["rigid", "affine", "bspline"]


class Transform:
    """Takes points of the fixed volume to the moving one, as in ITK.

    `grid` is the fixed volume's, and `least_jacobian` is known if `register` made it.
    """

    def __init__(self, core: _core.Transform, least_jacobian: float | None = None) -> None:
        """Use `register` or `Transform.read` to make one."""
        self._core = core
        self.least_jacobian = least_jacobian
        fixed = core.grid()
        self.grid = Grid(*fixed.fields()) if fixed else None

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Transform:
        """Read ITK's text format: an affine transform, a B-spline, or the two in that order."""
        return cls(_core.Transform.read(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write that format, which ITK reads if the name ends in .tfm or .txt."""
        self._core.save(path)

    def __call__(self, points: ArrayLike) -> NDArray[np.float64]:
        """Transform points in mm, whose last axis is (x, y, z)."""
        _arrays.check_unmasked(points, "points")
        given = np.asarray(points, float)
        if given.shape[-1:] != (3,):
            raise _core.InputError(f"points: the shape is {given.shape}, and does not end in 3")
        return np.reshape(self._core.points(given.reshape(-1, 3).tolist()), given.shape)

    def field(self, onto: Grid | None = None, **options: _options.Value) -> NDArray[np.float32]:
        """Return each fixed voxel's displacement in mm, as [z][y][x][component]."""
        grid = self._target(onto)
        parts = self._core.field(grid._to_core(), _operands.processor(options))
        return np.moveaxis(parts.reshape(3, *grid.shape), 0, -1)

    def warp(
        self,
        moving: Any,
        grid: Grid | None = None,
        *,
        onto: Grid | None = None,
        labels: bool = False,
        outside: float | None = None,
        **options: _options.Value,
    ) -> Any:
        """Resample a volume on `grid` onto the fixed grid: linearly or, for `labels`, the nearest.

        Beyond it lies `outside`, which defaults to its least value, or to 0 for labels.
        """
        x = _operands.Operand(moving, grid, "the moving volume")
        target = self._target(onto)
        beyond = outside if outside is not None else 0 if labels else statistics(moving).min
        processor = _operands.processor(options)

        def fill(y: _core.Borrowed) -> None:
            self._core.warp(x.source, target._to_core(), y, bool(labels), beyond, processor)

        return x.result(
            _arrays.produce(x.kind, target.shape, None, fill)[0], target, keep_type=True
        )

    def _target(self, onto: Grid | None) -> Grid:
        grid = onto or self.grid
        if grid is None:
            raise _core.InputError("the transform does not hold the fixed grid, so give it as onto")
        return grid


def register(
    fixed: Any,
    moving: Any,
    fixed_grid: Grid | None = None,
    moving_grid: Grid | None = None,
    *,
    model: str = "bspline",
    spacing: float | None = None,
    bending: float = 1,
    align_centers: bool = False,
    fixed_mask: Any = None,
    moving_mask: Any = None,
    **options: _options.Value,
) -> Transform:
    """Find the transform of most mutual information, as `conebeam register` does.

    A mask lies on its own grid if it has one, and otherwise on its volume's.

    >>> lumps = cb.smooth(np.random.default_rng(0).random((32, 32, 32)), gaussian=2)
    >>> shifted = cb.Grid(32, center=(2, -1, 0))
    >>> transform = cb.register(lumps, lumps, moving_grid=shifted, model="rigid")
    >>> (transform([0, 0, 0]).round() + 0).tolist()
    [2.0, -1.0, 0.0]
    >>> bool(abs(transform.warp(lumps, shifted) - lumps).max() < 0.01)
    True
    """
    if model.lower() not in _MODELS:
        raise _core.InputError(f"model is one of {_MODELS}, not {model!r}")
    still = _operands.Operand(fixed, fixed_grid, "the fixed volume")
    other = _operands.Operand(moving, moving_grid, "the moving volume")

    def placed(mask: Any, on: _operands.Operand, name: str) -> _core.Source | None:
        return _operands.source_of(mask, getattr(mask, "grid", None) or on.grid, name)

    with still.kind.active():
        core, least, cautions = _core.register(
            still.source,
            other.source,
            placed(fixed_mask, still, "fixed_mask"),
            placed(moving_mask, other, "moving_mask"),
            _MODELS.index(model.lower()),
            spacing,
            bending,
            bool(align_centers),
            _operands.processor(options),
        )
    _options.tell([], cautions)
    return Transform(core, least)
