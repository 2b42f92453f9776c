"""What the operations on volumes share: their inputs, their results' types, and their devices."""

import functools
import os
from typing import Any

import numpy as np

from . import _arrays, _core, _options
from .geometry import Grid
from .volume import placed

_WHOLE = ("uint8", "int8", "uint16", "int16")


def _warn(text: str) -> None:
    _options.tell([], [text])


@functools.lru_cache(maxsize=4)
def _kept(options: tuple[tuple[str, Any], ...]) -> _core.Processor:
    allowed = {"device", "threads", "memory", "device_memory", "force"}
    return _core.Processor(_options.parse(dict(options), allowed), _warn)


def processor(options: dict[str, _options.Value]) -> _core.Processor:
    """Return a processor, cached because opening a GPU takes longer than most operations."""
    key: Any = tuple(options.items())
    return _kept(key)


@functools.lru_cache(maxsize=16)
def _plain_grid(shape: tuple[int, ...]) -> Grid:
    return Grid(shape[::-1])


class Operand:
    """A volume and its grid: the given grid, or else the volume's own, or else 1 mm voxels."""

    def __init__(self, volume: Any, grid: Grid | None, name: str) -> None:
        if len(np.shape(volume)) != 3:
            raise _core.InputError(f"{name}: the shape is {tuple(np.shape(volume))}, not (z, y, x)")
        self.kind = _arrays.kind_of(volume)
        self.dtype = self.kind.dtype_name(volume)
        self.known_grid = grid or getattr(volume, "grid", None)
        self.grid = self.known_grid or _plain_grid(tuple(np.shape(volume)))
        floats = _arrays.floats_of(self.kind, volume, self.grid.shape, name)
        self.source = _core.Source(self.kind.borrow(floats), self.grid._to_core(), name)

    def result(self, floats: Any, grid: Grid | None, keep_type: bool = False) -> Any:
        """Return a result: in this volume's type if `keep_type`, and with a grid for NumPy."""
        if keep_type and self.dtype in _WHOLE:
            floats = self.kind.converted(floats.round(), self.dtype)
        return placed(floats, grid) if grid and isinstance(floats, np.ndarray) else floats


def file_or_source(volume: Any, grid: Grid | None) -> _core.Source | str:
    """Return a path as it is, and an array with its grid, for a job that takes either."""
    if isinstance(volume, str | os.PathLike):
        return os.fsdecode(volume)
    operand = Operand(volume, grid, "the volume")
    if operand.known_grid is None:
        raise _core.InputError("the array has no grid, so one must be given")
    return operand.source


def source_of(volume: Any, grid: Grid | None, name: str) -> _core.Source | None:
    return None if volume is None else Operand(volume, grid, name).source
