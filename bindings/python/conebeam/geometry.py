"""Where the source, the detector and the voxels are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _options

Triple = tuple[float, float, float]


def _numbers(value: ArrayLike, count: int, name: str) -> Any:
    """Return `count` floats. A single number is repeated."""
    numbers = np.ravel(np.asarray(value, float))
    if numbers.size not in (1, count):
        raise _core.InputError(f"{name} takes 1 or {count} numbers, not {numbers.size}")
    return tuple(np.broadcast_to(numbers, count).tolist())


def _counts(value: ArrayLike, count: int, name: str) -> Any:
    numbers = _numbers(value, count, name)
    if not all(number.is_integer() and abs(number) < 2**53 for number in numbers):
        raise _core.InputError(f"{name} takes whole numbers, not {numbers}")
    return tuple(map(int, numbers))


def _table(value: ArrayLike, shape: tuple[int, int], name: str) -> Any:
    numbers = np.asarray(value, float)
    if numbers.shape[1:] not in (shape, (12,)):
        raise _core.InputError(f"{name}: the shape is {numbers.shape}, not (views, 12)")
    return numbers.reshape(-1, *shape).tolist()


class Geometry:
    """The detector's size, and the poses of the source and the detector in every view.

    Make one with `circular`, `from_vectors` or `from_matrices`. Indexing a geometry selects views.

    >>> geometry = cb.Geometry.circular(views=360, detector=(100, 80), pixel=1, parallel=True)
    >>> geometry.shape, len(geometry[::8])
    ((360, 80, 100), 45)
    """

    def __init__(self, core: _core.Geometry) -> None:
        """Use `circular`, `from_vectors` or `from_matrices` to make one."""
        self._core = core

    @classmethod
    def circular(
        cls,
        *,
        detector: ArrayLike,
        pixel: ArrayLike,
        views: int | None = None,
        arc: float = 360,
        first_angle: float = 0,
        angles: ArrayLike | None = None,
        source_axis: float | None = None,
        source_detector: float | None = None,
        parallel: bool = False,
        axis_column: float | None = None,
        central_row: float | None = None,
        axis_tilt: float = 0,
        feed: float = 0,
        detector_radius: float = 0,
        laminography: float = 0,
    ) -> Geometry:
        """Return a circular or helical orbit about z.

        The arguments are the command's options of the same names.

        `detector` and `pixel` are (columns, rows), or one number for both. View k is at
        `first_angle + k * arc / views` degrees, unless `angles` lists the angles. This example is a
        helix of four turns, with a cylindrical detector that is centred on the source:

        >>> cb.Geometry.circular(
        ...     views=400, arc=4 * 360, feed=20, detector=(184, 16), pixel=(5, 2.5),
        ...     source_axis=600, source_detector=1100, detector_radius=1100,
        ... )
        <Geometry of 400 cone-beam views of 184 x 16 pixels on a radius of 1100 mm>
        """
        if angles is None:
            if views is None or not 1 <= views <= 2**20:
                raise _core.InputError("give views, from 1 to 1048576, or else angles")
            angles = first_angle + arc * np.arange(views) / views
        elif (arc, first_angle) != (360, 0) or views not in (None, np.size(angles)):
            raise _core.InputError("angles contradicts views, arc or first_angle")
        if parallel and (source_axis or source_detector):
            raise _core.InputError("a parallel beam has no source_axis or source_detector")
        return cls(
            _core.Geometry.circular(
                np.ravel(np.asarray(angles, float)).tolist(),
                _counts(detector, 2, "detector"),
                _numbers(pixel, 2, "pixel"),
                source_axis or 0,
                source_detector or 0,
                bool(parallel),
                axis_column,
                central_row,
                axis_tilt,
                feed,
                detector_radius,
                laminography,
            )
        )

    @classmethod
    def from_vectors(
        cls, vectors: ArrayLike, detector: ArrayLike, parallel: bool = False
    ) -> Geometry:
        """Return any geometry, from four vectors for each view, in the form of `vectors`.

        A thirteenth number for each view is the radius of a cylindrical detector. This example
        turns a circle into a helix:

        >>> circle = cb.Geometry.circular(
        ...     views=90, arc=720, detector=32, pixel=1, source_axis=100, source_detector=200
        ... )
        >>> vectors = circle.vectors
        >>> vectors[:, :2, 2] += np.linspace(-10, 10, 90)[:, None]
        >>> cb.Geometry.from_vectors(vectors, circle.detector).vectors[0, 0].tolist()
        [100.0, 0.0, -10.0]
        """
        numbers = np.asarray(vectors, float)
        if numbers.shape[1:] != (13,):
            flat = np.reshape(_table(numbers, (4, 3), "vectors"), (-1, 12))
            numbers = np.pad(flat, [(0, 0), (0, 1)])
        table = numbers.tolist()
        return cls(
            _core.Geometry.from_vectors(table, _counts(detector, 2, "detector"), bool(parallel))
        )

    @classmethod
    def from_matrices(cls, matrices: ArrayLike, detector: ArrayLike, pixel: float = 1) -> Geometry:
        """Return any geometry, from a 3 x 4 matrix for each view that maps mm to pixels.

        `pixel` is the pitch of the columns in mm. It decides how far away the detector is placed,
        which a matrix does not say, and changes no ray.
        """
        table = _table(matrices, (3, 4), "matrices")
        return cls(_core.Geometry.from_matrices(table, _counts(detector, 2, "detector"), pixel))

    def shifted(self, shifts: ArrayLike) -> Geometry:
        """Return the geometry of views whose content has moved, as the option `shifts` does.

        `shifts` has (columns, rows) for each view, and is positive towards higher indices.

        >>> steady = cb.Geometry.circular(views=90, detector=(100, 80), pixel=1, parallel=True)
        >>> steady.shifted([(2, -1)] * 90).matrices[0, :2, 3].tolist()
        [51.5, 38.5]
        """
        pairs = np.asarray(shifts, float)
        if pairs.shape[1:] != (2,):
            raise _core.InputError(f"shifts: the shape is {pairs.shape}, not (views, 2)")
        return Geometry(self._core.shifted(pairs.tolist()))

    def with_poses(self, poses: ArrayLike) -> Geometry:
        """Return the geometry as a moving object sees it, as the option `poses` does.

        `poses` has six numbers for each view: the object's shift along x, y and z in mm, and its
        rotation about each axis in degrees. After a job with `motion="rigid"`, the report holds the
        poses that were found.

        >>> steady = cb.Geometry.circular(
        ...     views=90, detector=32, pixel=1, source_axis=100, source_detector=200
        ... )
        >>> steady.with_poses([(0, 0, 5, 0, 0, 0)] * 90).vectors[0, 0].tolist()
        [100.0, 0.0, -5.0]
        """
        numbers = np.asarray(poses, float)
        if numbers.shape[1:] != (6,):
            raise _core.InputError(f"poses: the shape is {numbers.shape}, not (views, 6)")
        return Geometry(self._core.with_poses(numbers.tolist()))

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the projections: (views, rows, columns)."""
        return self._core.shape()

    @property
    def detector(self) -> tuple[int, int]:
        """The size of the detector in pixels: (columns, rows)."""
        return self.shape[2], self.shape[1]

    @property
    def parallel(self) -> bool:
        """Whether the source is at infinity."""
        return self._core.parallel()

    @property
    def detector_radius(self) -> float:
        """The radius in mm of a cylindrical detector in the first view, or 0 if it is flat."""
        return self._core.detector_radius()

    @property
    def vectors(self) -> NDArray[np.float64]:
        """The four vectors of each view, as a new array of shape (views, 4, 3).

        The vectors are the source (or the direction of parallel rays), the centre of the detector,
        the step to the next column and the step to the next row. For a curved detector the shape is
        (views, 13), as in ASTRA's cyl_cone_vec: the same twelve numbers, with the steps taken at
        the centre, and then the radius.
        """
        table = np.array(self._core.vectors())
        return table if self.detector_radius else table[:, :12].reshape(-1, 4, 3).copy()

    @property
    def matrices(self) -> NDArray[np.float64]:
        """The projection matrices, as a new array of shape (views, 3, 4).

        Each maps (x, y, z, 1) in mm to a multiple of (column, row, 1). A curved detector has no
        matrices, and raises `InputError`.
        """
        return np.array(self._core.matrices())

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, views: Any) -> Geometry:
        width = 13 if self.detector_radius else 12
        picked = self.vectors[views].reshape(-1, width)
        return self.from_vectors(picked, self.detector, self.parallel)

    def __reduce__(self) -> tuple[Callable[..., Geometry], tuple[object, ...]]:
        return self.from_vectors, (self.vectors, self.detector, self.parallel)

    def __repr__(self) -> str:
        views, rows, columns = self.shape
        beam = "parallel" if self.parallel else "cone"
        curve = f" on a radius of {self.detector_radius:g} mm" if self.detector_radius else ""
        return f"<Geometry of {views} {beam}-beam views of {columns} x {rows} pixels{curve}>"


@dataclass(frozen=True, init=False)
class Grid:
    """Where the voxels of a volume lie in the world.

    `size` is the number of voxels, `voxel` is their spacing in mm, and `center` is the middle of
    the volume in mm. Each is (x, y, z), or one number for all three. `axes[i]` is the direction in
    which index i grows.

    >>> grid = cb.Grid(size=(512, 512, 384), voxel=0.5)
    >>> grid.shape, grid.origin
    ((384, 512, 512), (-127.75, -127.75, -95.75))
    """

    size: tuple[int, int, int]
    voxel: Triple
    center: Triple
    axes: tuple[Triple, Triple, Triple]

    def __init__(
        self,
        size: ArrayLike,
        voxel: ArrayLike = 1,
        center: ArrayLike = 0,
        axes: ArrayLike = ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    ) -> None:
        directions = _numbers(axes, 9, "axes")
        vars(self).update(
            size=_counts(size, 3, "size"),
            voxel=_numbers(voxel, 3, "voxel"),
            center=_numbers(center, 3, "center"),
            axes=(directions[:3], directions[3:6], directions[6:]),
        )
        self._to_core()  # It checks them.

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the volume's array: (z, y, x)."""
        return self.size[::-1]

    @property
    def origin(self) -> Triple:
        """The centre of the first voxel, in mm."""
        reach = (np.array(self.size) - 1) / 2 * self.voxel
        x, y, z = (self.center - reach @ np.array(self.axes)).tolist()
        return x, y, z

    def _to_core(self) -> _core.Grid:
        return _core.Grid(self.size, self.voxel, self.center, self.axes)


def choose_grid(
    geometry: Geometry,
    size: _options.Value = None,
    voxel: _options.Value = None,
    center: _options.Value = None,
    box: _options.Value = None,
) -> Grid:
    """Return a grid whose slices are perpendicular to the rotation axis.

    `size`, `voxel` and `center` are as in `Grid`, and `box` is a region to cover, as (x0, x1, y0,
    y1, z0, z1) in mm. Whatever is not given follows from the field of view.

    >>> geometry = cb.Geometry.circular(views=90, detector=(100, 80), pixel=1, parallel=True)
    >>> cb.choose_grid(geometry, voxel=2).size
    (50, 50, 40)
    """
    given = {"size": size, "voxel": voxel, "center": center, "box": box}
    return Grid(*_core.choose_grid(geometry._core, _options.parse(given, given)).fields())
