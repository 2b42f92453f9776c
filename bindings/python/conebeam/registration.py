"""Aligning one volume with another. Volumes and options are as in `smooth`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _core, _operands, _options
from .geometry import Grid
from .measures import statistics

_MODELS = ["rigid", "affine", "bspline"]


def _as_points(points: ArrayLike) -> NDArray[np.float64]:
    _arrays.check_unmasked(points, "points")
    given = np.asarray(points, float)
    if given.shape[-1:] != (3,):
        raise _core.InputError(f"points: the shape is {given.shape}, and does not end in 3")
    return given


class RigidMotion(NamedTuple):
    """The point p of the fixed volume lies at R (p - center) + center + shift in the moving one.

    R rotates about x, then y and then z. In a patient's frame, those axes point to the left, to the
    back and towards the head.
    """

    center: list[float]
    shift: list[float]
    """The shift along x, y and z, in mm."""
    rotation: list[float]
    """The angles of R about x, y and z, in degrees."""


class Transform:
    """A transform that maps points of the fixed volume to the moving one, as in ITK.

    `grid` and `moving_grid` are the grids of the fixed and the moving volume, if they are known.
    `least_jacobian` and `notes` come from `register`. The transform folds if `least_jacobian`, its
    smallest Jacobian determinant, is 0 or below.
    """

    def __init__(
        self, core: _core.Transform, least_jacobian: float | None = None, notes: Sequence[str] = ()
    ) -> None:
        """Use `register` or `Transform.read` to make one."""
        self._core = core
        self.least_jacobian = least_jacobian
        self.notes = list(notes)
        fixed, moving = core.grid(), core.moving_grid()
        self.grid = Grid(*fixed.fields()) if fixed else None
        self.moving_grid = Grid(*moving.fields()) if moving else None

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Transform:
        """Read ITK's text format: an affine transform, a B-spline, or the two in that order."""
        return cls(_core.Transform.read(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write ITK's text format. ITK reads the file if its name ends in .tfm or .txt."""
        self._core.save(path)

    def save_dicom(
        self,
        path: str | os.PathLike[str],
        fixed: str | os.PathLike[str],
        moving: str | os.PathLike[str],
    ) -> None:
        """Write a rigid transform between two DICOM series as a Spatial Registration object."""
        self._core.save_dicom(path, fixed, moving)

    @property
    def rigid(self) -> RigidMotion | None:
        """The shift and rotation about the fixed volume's centre, or None if not rigid."""
        parts = self._core.rigid()
        return RigidMotion(*parts) if parts else None

    def __call__(self, points: ArrayLike) -> NDArray[np.float64]:
        """Transform points in mm, whose last axis is (x, y, z)."""
        given = _as_points(points)
        return np.reshape(self._core.points(given.reshape(-1, 3).tolist()), given.shape)

    def inverse(self, points: ArrayLike, **options: _options.Value) -> NDArray[np.float64]:
        """Map points of the moving volume to the fixed one. A transform that folds is refused."""
        given = _as_points(points)
        processor = _operands.processor(options)
        found = self._core.inverse_points(given.reshape(-1, 3).tolist(), processor)
        return np.reshape(found, given.shape)

    def jacobian(self, onto: Grid | None = None, **options: _options.Value) -> NDArray[np.float32]:
        """Return the Jacobian determinant at each voxel of the fixed grid, or of `onto`.

        It is above 1 where a region is larger in the moving volume than in the fixed one.
        """
        grid = self._target(onto)
        processor = _operands.processor(options)

        def fill(out: _core.Borrowed) -> None:
            self._core.jacobian(grid._to_core(), out, processor)

        return np.asarray(_arrays.produce(_arrays.Kind(), grid.shape, None, fill)[0])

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
        inverse: bool = False,
        **options: _options.Value,
    ) -> Any:
        """Resample a moving volume, which lies on `grid`, onto the fixed grid or onto `onto`.

        Values are interpolated linearly or, with `labels`, taken from the nearest voxel. Points
        beyond the volume get the value `outside`, which defaults to the volume's minimum, or to 0
        for labels. With `inverse`, a volume in the fixed space is resampled onto the moving grid.
        """
        x = _operands.Operand(moving, grid, "the volume" if inverse else "the moving volume")
        target = self._target(onto, inverse)
        beyond = outside if outside is not None else 0 if labels else statistics(moving).min
        processor = _operands.processor(options)

        def fill(y: _core.Borrowed) -> None:
            self._core.warp(
                x.source, target._to_core(), y, bool(labels), beyond, bool(inverse), processor
            )

        return x.result(
            _arrays.produce(x.kind, target.shape, None, fill)[0], target, keep_type=True
        )

    def _target(self, onto: Grid | None, inverse: bool = False) -> Grid:
        grid = onto or (self.moving_grid if inverse else self.grid)
        if grid is None:
            which = "moving" if inverse else "fixed"
            raise _core.InputError(
                f"the transform does not hold the {which} grid, so give it as onto"
            )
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
    start: Transform | str | os.PathLike[str] | None = None,
    fixed_mask: Any = None,
    moving_mask: Any = None,
    **options: _options.Value,
) -> Transform:
    """Find the transform that aligns two volumes, as `conebeam register` does.

    Only points where the masks are not 0 are compared. A mask lies on its own grid if it has one,
    and otherwise on the grid of its volume. `start` is a transform to start from, or its file.
    Arrays, grids and `options` are as in `smooth`.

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
    if start is not None and not isinstance(start, Transform):
        start = Transform.read(start)
    still = _operands.Operand(fixed, fixed_grid, "the fixed volume")
    other = _operands.Operand(moving, moving_grid, "the moving volume")

    def placed(mask: Any, on: _operands.Operand, name: str) -> _core.Source | None:
        return _operands.source_of(mask, getattr(mask, "grid", None) or on.grid, name)

    with still.kind.active():
        core, least, notes, cautions = _core.register(
            still.source,
            other.source,
            placed(fixed_mask, still, "fixed_mask"),
            placed(moving_mask, other, "moving_mask"),
            _MODELS.index(model.lower()),
            spacing,
            bending,
            bool(align_centers),
            start._core if start else None,
            _operands.processor(options),
        )
    _options.tell(notes, cautions)
    return Transform(core, least, notes)
