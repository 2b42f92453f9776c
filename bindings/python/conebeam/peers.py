"""Geometries from ASTRA and TIGRE. Neither needs to be installed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from .geometry import Geometry, Grid


def _turns(axis: int, angles: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a rotation matrix about one axis for each angle, in radians."""
    turns = np.tile(np.eye(3), (len(angles), 1, 1))
    first, second = (axis + 1) % 3, (axis + 2) % 3
    turns[:, first, first] = turns[:, second, second] = np.cos(angles)
    turns[:, second, first] = np.sin(angles)
    turns[:, first, second] = -np.sin(angles)
    return turns


def from_astra(projection: Mapping[str, Any], volume: Mapping[str, Any]) -> tuple[Geometry, Grid]:
    """Convert ASTRA's 3D projection and volume geometries.

    The function returns a `Geometry` and a `Grid`. Volume arrays have the same layout in both
    libraries. ASTRA's projections are [row][view][column], so swap their first two axes.

    >>> cone = dict(
    ...     type="cone", DetectorSpacingX=1, DetectorSpacingY=1, DetectorRowCount=32,
    ...     DetectorColCount=48, ProjectionAngles=[0.0], DistanceOriginSource=300,
    ...     DistanceOriginDetector=200,
    ... )
    >>> box = dict(GridColCount=20, GridRowCount=30, GridSliceCount=10)
    >>> geometry, grid = cb.from_astra(cone, box)
    >>> geometry.vectors[0, 0].tolist(), grid.shape
    ([0.0, -300.0, 0.0], (10, 30, 20))
    """
    kind = projection["type"]
    if kind not in ("cone", "cone_vec", "cyl_cone_vec", "parallel3d", "parallel3d_vec"):
        raise _core.InputError(
            f"ASTRA's {kind!r} is not cone, cone_vec, cyl_cone_vec, parallel3d or parallel3d_vec"
        )
    parallel = kind.startswith("parallel")
    if kind.endswith("_vec"):
        vectors = projection["Vectors"]
    else:
        source = 1 if parallel else projection["DistanceOriginSource"]
        beyond = 0 if parallel else projection["DistanceOriginDetector"]
        steps = [[projection["DetectorSpacingX"], 0, 0], [0, 0, projection["DetectorSpacingY"]]]
        turns = _turns(2, np.ravel(projection["ProjectionAngles"]))
        vectors = np.array([[0, -source, 0], [0, beyond, 0], *steps]) @ turns.transpose(0, 2, 1)
    detector = projection["DetectorColCount"], projection["DetectorRowCount"]

    size = np.array([volume[f"Grid{name}Count"] for name in ("Col", "Row", "Slice")])
    window = volume.get("option", {})
    low = np.array([window.get(f"WindowMin{a}", -n / 2) for a, n in zip("XYZ", size, strict=True)])
    high = np.array([window.get(f"WindowMax{a}", n / 2) for a, n in zip("XYZ", size, strict=True)])
    grid = Grid(size, (high - low) / size, (high + low) / 2)
    return Geometry.from_vectors(vectors, detector, parallel), grid


def from_tigre(geo: Any, angles: ArrayLike) -> tuple[Geometry, Grid]:
    """Convert a geometry of TIGRE's Python package, with its angles or Euler angles in radians.

    The function returns a `Geometry` and a `Grid`. Projections and volumes have the same layout in
    both libraries. The centre of the volume becomes the origin.

    >>> from types import SimpleNamespace
    >>> geo = SimpleNamespace(
    ...     DSO=1000, DSD=1500, nDetector=(32, 48), dDetector=(1, 1), nVoxel=(10, 30, 20),
    ...     dVoxel=(2, 1, 1), offDetector=(0, 5),
    ... )
    >>> geometry, grid = cb.from_tigre(geo, [0.0])
    >>> geometry.vectors[0, 1].tolist(), grid.voxel
    ([-500.0, 5.0, 0.0], (1.0, 1.0, 2.0))
    """
    euler = np.asarray(angles, float)
    views = len(euler)
    euler = np.pad(euler.reshape(views, -1), [(0, 0), (0, 3 - euler.size // views)])

    def field(name: str, *width: int) -> NDArray[np.float64]:
        value = getattr(geo, name, None)
        return np.broadcast_to(np.asarray(0 if value is None else value, float), (views, *width))

    gantry = _turns(2, euler[:, 0]) @ _turns(1, euler[:, 1]) @ _turns(2, euler[:, 2])
    roll, pitch, yaw = field("rotDetector", 3).T
    panel = _turns(2, yaw) @ _turns(1, pitch) @ _turns(0, roll)
    row_pitch, column_pitch = geo.dDetector
    up, across = field("offDetector", 2).T
    source = field("DSO")[:, None] * [1, 0, 0]
    middle = np.stack([field("DSO") - field("DSD"), across, up], axis=1)
    vectors = np.stack(
        [source, middle, column_pitch * panel[..., 1], row_pitch * panel[..., 2]], axis=1
    )
    vectors = vectors @ gantry.transpose(0, 2, 1)

    shift = field("COR")[:, None] * _turns(2, euler[:, 0])[..., 1] - field("offOrigin", 3)[:, ::-1]
    vectors[:, :2] += shift[:, None]
    parallel = getattr(geo, "mode", None) == "parallel"
    if parallel:
        vectors[:, 0] = -gantry[..., 0]
    detector = np.asarray(geo.nDetector)[::-1]
    grid = Grid(np.asarray(geo.nVoxel)[::-1], np.asarray(geo.dVoxel)[::-1])
    return Geometry.from_vectors(vectors, detector, parallel), grid
