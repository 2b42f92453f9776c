"""Arrays that carry their grid, and the files that hold them."""

from __future__ import annotations

import os
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _core
from .geometry import Grid


class Volume(np.ndarray[tuple[int, ...], np.dtype[Any]]):
    """A NumPy array of [z][y][x] with a `grid`.

    An array that is derived from a `Volume` has no grid, since a slice or a flip would no longer
    lie on it. `pickle` and the module `copy` keep the grid.
    """

    grid: Grid | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar or array.ndim == 0 else array

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return placed, (np.asarray(self), self.grid)

    def __copy__(self) -> Volume:
        return placed(np.array(self), self.grid)

    def __deepcopy__(self, memo: object) -> Volume:
        return self.__copy__()


def placed(voxels: NDArray[Any], grid: Grid | None) -> Volume:
    """Return the same memory, with a grid."""
    volume = voxels.view(Volume)
    volume.grid = grid
    return volume


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """Read a volume in any format that the command reads."""
    voxels, grid = _core.read_volume(path)
    return placed(voxels, Grid(*grid.fields()))


def write_volume(path: str | os.PathLike[str], volume: ArrayLike, grid: Grid | None = None) -> None:
    """Write a host array to a file, in the format that the extension names.

    The array needs a `grid`, unless it is a `Volume` that has one.

    >>> cb.write_volume("ones.nii", np.ones((2, 3, 4)), cb.Grid(size=(4, 3, 2), voxel=0.5))
    >>> cb.read_volume("ones.nii").grid.voxel
    (0.5, 0.5, 0.5)
    """
    grid = grid or getattr(volume, "grid", None)
    if grid is None:
        raise _core.InputError("the array has no grid, so one must be given")
    host = _arrays.Kind()
    voxels = _arrays.floats_of(host, volume, grid.shape, "volume")
    _core.write_volume(path, host.borrow(voxels), grid._to_core())
