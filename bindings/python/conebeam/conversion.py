"""Other formats, types and grids of a volume, and masks from contours."""

import os
from typing import Any

import numpy as np

from . import _core, _operands, _options
from .geometry import Grid
from .volume import Volume, placed

_CONVERT_OPTIONS = {
    *("size", "voxel", "center", "box", "like", "dtype", "range", "compress", "preview"),
    *("patient_from", "series_description", "series_number", "threads", "memory", "force"),
    *("raw_size", "raw_type", "raw_offset", "raw_big_endian"),
}


def convert(
    volume: Any,
    output: str | os.PathLike[str],
    grid: Grid | None = None,
    *,
    labels: bool = False,
    outside: float | None = None,
    slice: str | None = None,
    **options: _options.Value,
) -> Grid:
    """Write a volume in another format, type or grid, or as a figure, as `conebeam convert` does.

    `volume` is a path, or an array on the host. An array needs a `grid`, unless it is a `Volume`
    that has one. `options` are the command's options, such as `box`, `like` and `dtype`. The
    function returns the grid of the output.

    >>> ramp = np.arange(64.0).reshape(4, 4, 4)
    >>> cb.convert(ramp, "coarse.nii", cb.Grid(4, voxel=1), voxel=2).size
    (2, 2, 2)
    >>> float(cb.read_volume("coarse.nii")[0, 0, 0]) == float(ramp[:2, :2, :2].mean())
    True
    """
    source = _operands.file_or_source(volume, grid)
    given = _options.parse(options, _CONVERT_OPTIONS)
    made = _core.convert(source, output, given, bool(labels), outside, slice, _options.tell)
    return Grid(*made.fields())


def read_contours(path: str | os.PathLike[str], grid: Grid, roi: str | None = None) -> Volume:
    """Fill the contours of a DICOM RTSTRUCT into a grid whose slices are parallel to them.

    The result is a label map. If `roi` names a structure, that structure gets the label 1.
    Otherwise every structure gets its ROI number, and a smaller structure overwrites a larger where
    they overlap.
    """
    return placed(_core.read_contours(path, grid._to_core(), roi).astype(np.uint16), grid)
