"""A scanner's geometry, from a scan of a ball phantom."""

import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _options
from .geometry import Geometry
from .job import _input
from .reconstruct import Progress
from .scan import Scan


@dataclass(frozen=True)
class Calibration:
    """The result of `calibrate`: the fitted `geometry` and a `report` on the fit."""

    geometry: Geometry
    report: dict[str, Any]
    """The same keys and values as `conebeam calibrate --json` prints."""


def _balls(balls: ArrayLike) -> list[list[float]]:
    table = np.asarray(balls, float)
    if table.ndim != 2 or table.shape[1] not in (3, 4):
        raise _core.InputError(f"balls: the shape is {table.shape}, not (balls, 3) or (balls, 4)")
    rows: list[list[float]] = np.pad(table, ((0, 0), (0, 4 - table.shape[1]))).tolist()
    return rows


def calibrate(
    scan: Scan | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    balls: str | os.PathLike[str] | ArrayLike | None = None,
    spacing: float | None = None,
    scanner_frame: bool = False,
    format: str | None = None,
    progress: Progress = None,
    **options: _options.Value,
) -> Calibration:
    """Fit a geometry to a scan of a ball phantom, as `conebeam calibrate` does.

    `scan` is a path or a `Scan`, whose own geometry is the first guess. `balls` gives the known
    positions of the balls, as a file or as an array with x, y, z and optionally a diameter for
    each. With `balls`, each view gets its own pose. Without it, a circular orbit is fitted. The
    geometry is also written to `output`, if that is given. The other arguments are the command's
    options.

    >>> orbit = dict(views=36, detector=96, pixel=1, source_axis=200, source_detector=400)
    >>> z, y, x = np.mgrid[-20:20:81j, -20:20:81j, -20:20:81j]
    >>> balls = ((x - 16) ** 2 + y**2 + (abs(z) - 14) ** 2 < 5).astype(np.float32)
    >>> true = cb.Geometry.circular(**orbit, axis_column=50)
    >>> views = cb.Projector(true, cb.Grid(81, 0.5))(balls)
    >>> found = cb.calibrate(cb.Scan(views, cb.Geometry.circular(**orbit)))
    >>> round(found.report["orbit"]["axis_column"]["value"], 1), len(found.geometry)
    (50.0, 36)
    """
    allowed = _options.names_in("Images", "Geometry", "Exposure") | {"threads", "memory", "force"}
    listed: str | list[list[float]] | None
    if isinstance(balls, str | os.PathLike):
        listed = os.fsdecode(balls)
    else:
        listed = None if balls is None else _balls(balls)
    geometry, report = _core.calibrate(
        _input(scan),
        None if output is None else os.fsdecode(output),
        format or "",
        listed,
        spacing,
        scanner_frame,
        _options.parse(options, allowed),
        progress,
        _options.tell,
    )
    return Calibration(Geometry(geometry), json.loads(report))
