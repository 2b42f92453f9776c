"""The shape of one material: its volume, surface, pores and walls."""

import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _operands, _options
from .geometry import Grid

_PORE_COLUMNS = ["x_mm", "y_mm", "z_mm", "volume_mm3", "surface_mm2", "diameter_mm", "sphericity"]
_MEASURE_OPTIONS = {
    "box",
    "voxel",
    "threads",
    "memory",
    "force",
    "raw_size",
    "raw_type",
    "raw_offset",
    "raw_big_endian",
}


@dataclass(frozen=True)
class Morphometry:
    """The result of `measure`. All fields but the last are keys of `conebeam measure --json`."""

    threshold: float
    peaks: list[float] | None
    """The histogram's peaks for the background and the material, if they gave the threshold."""
    volume_mm3: float
    surface_mm2: float
    cut_mm2: float
    """The part of the surface where the volume's faces cut the material."""
    porosity: float
    pores: int
    thickness_mm: float
    thickness_std_mm: float
    thickness_max_mm: float
    outer_diameter_mm: float
    box_mm: list[float]
    notes: list[str]
    pore_table: NDArray[np.void]
    """A record for each pore, largest first, with the columns of the command's `--pores`."""


def measure(
    volume: Any,
    grid: Grid | None = None,
    *,
    threshold: float | None = None,
    smallest: int | None = None,
    pores: str | os.PathLike[str] | None = None,
    thickness: str | os.PathLike[str] | None = None,
    mesh: str | os.PathLike[str] | None = None,
    **options: _options.Value,
) -> Morphometry:
    """Measure a material's volume, surface, pores and walls, as `conebeam measure` does.

    `volume` is a path, or an array on the host. An array needs a `grid`, unless it is a `Volume`
    that has one. `pores`, `thickness` and `mesh` name files to write.

    >>> radius = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0)
    >>> shell = np.clip(3.5 - abs(radius - 13), 0, 1)
    >>> found = cb.measure(shell, cb.Grid(40, voxel=0.5))
    >>> round(found.thickness_mm), found.pores, round(float(found.pore_table["diameter_mm"][0]))
    (3, 1, 10)
    """
    source = _operands.file_or_source(volume, grid)
    given = _options.parse(options, _MEASURE_OPTIONS)
    text, rows = _core.measure(
        source, threshold, smallest, [pores, thickness, mesh], given, _options.tell
    )
    columns = [(name, "f8") for name in _PORE_COLUMNS] + [("voxels", "i8")]
    return Morphometry(**json.loads(text), pore_table=np.array(rows, columns))
