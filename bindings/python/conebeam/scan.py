"""Scans: from files, from arrays, or simulated."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _core, _options
from .geometry import Geometry


def exposure_of(
    geometry: Geometry, flat: ArrayLike | None, dark: ArrayLike | None
) -> _core.Exposure | None:
    """Check a flat and a dark, each a number, an image, or a stack of images to average."""
    if flat is None:
        if dark is not None:
            raise _core.InputError("dark needs flat")
        return None

    def image(frames: ArrayLike, name: str) -> NDArray[np.float32]:
        _arrays.check_unmasked(frames, name)
        pixels = np.asarray(frames)
        if pixels.ndim == 3:
            pixels = pixels.mean(axis=0)
        if pixels.ndim > 0:
            _arrays.check_shape(pixels, geometry.shape[1:], name)
        return np.array(pixels, np.float32, order="C", ndmin=1)

    return _core.Exposure(image(flat, "flat"), image(0 if dark is None else dark, "dark"))


def require_flat(dtype_name: str, exposure: _core.Exposure | None) -> None:
    if "int" in dtype_name and exposure is None:
        raise _core.InputError(
            "integers are intensities, and need the open beam as flat; line integrals are floats"
        )


class Scan:
    """A scan: its projections, its geometry, and any flat and dark.

    `projections` is [view][row][column], and holds line integrals or, if there is a `flat`,
    intensities. It is not copied if it is contiguous float32 or, in NumPy, uint16. `flat` and
    `dark` are each a number, an image, or a stack of images to average. With `dynamic_flats`,
    `flat` must be a stack of frames, and each view gets its own mix of them.

    `open` and `simulate` also return a `Scan`, whose views are read only when they are needed.

    >>> geometry = cb.Geometry.circular(views=4, detector=(3, 2), pixel=1, parallel=True)
    >>> scan = cb.Scan(np.full(geometry.shape, 600, np.uint16), geometry, flat=1100, dark=100)
    >>> round(float(cb.line_integrals(scan).mean()), 3)
    0.693
    """

    def __init__(
        self,
        projections: Any,
        geometry: Geometry,
        flat: ArrayLike | None = None,
        dark: ArrayLike | None = None,
        *,
        dynamic_flats: bool = False,
    ) -> None:
        if not isinstance(geometry, Geometry):
            raise TypeError("an array of projections needs a Geometry")
        exposure = exposure_of(geometry, flat, dark)
        self._kind = _arrays.kind_of(projections)
        self._options = _core.Options()
        require_flat(self._kind.dtype_name(projections), exposure)
        if exposure and isinstance(projections, np.ndarray) and projections.dtype == np.uint16:
            _arrays.check_shape(projections, geometry.shape, "projections")
            _arrays.check_unmasked(projections, "projections")
            counts = np.require(projections, requirements=["C", "A"])
            self._core = _core.scan_over_counts(counts, geometry._core, exposure)
        else:
            floats = _arrays.floats_of(self._kind, projections, geometry.shape, "projections")
            with self._kind.active():
                self._core = _core.scan_over(self._kind.borrow(floats), geometry._core, exposure)
        if dynamic_flats:
            frames = np.ascontiguousarray(flat, np.float32)
            if frames.ndim != 3:
                raise _core.InputError("dynamic_flats needs a stack of frames as flat")
            _options.tell([_core.fit_dynamic_flats(self._core, frames)], [])

    @classmethod
    def _around(cls, core: _core.Scan, options: _core.Options) -> Scan:
        scan = cls.__new__(cls)
        scan._core, scan._options, scan._kind = core, options, _arrays.Kind()
        return scan

    @property
    def geometry(self) -> Geometry:
        """The scan's geometry, including any axis that was found when it was opened."""
        return Geometry(self._core.geometry())

    def __repr__(self) -> str:
        return repr(self.geometry).replace("Geometry", "Scan")


def open(path: str | os.PathLike[str], **options: _options.Value) -> Scan:
    """Open a folder, a pattern, a stack or a scanner's file, with the options of `conebeam fdk`.

    >>> np.save("views.npy", np.zeros((90, 8, 16), np.float32))
    >>> cb.open("views.npy", parallel=True, arc=180, pixel=0.1, every=2)
    <Scan of 45 parallel-beam views of 16 x 8 pixels>
    """
    allowed = _options.names_except("Breathing", "Smoothing", "Output")
    scan, merged, *messages = _core.open(path, _options.parse(options, allowed))
    _options.tell(*messages)
    return Scan._around(scan, merged)


def line_integrals(scan: Scan, **corrections: _options.Value) -> NDArray[np.float32]:
    """Return a scan's views as line integrals, in a [view][row][column] array.

    Bad pixels are repaired, and any `corrections`, such as `rings=True`, are applied.
    """
    allowed = _options.names_in("Corrections") - {"truncation"}
    options = _core.merge_options(scan._options, _options.parse(corrections, allowed), False)
    options, *messages = _core.choose_corrections(scan._core, options)
    _options.tell(*messages)
    return _core.line_integrals(scan._core, options)


class Phantom:
    """An object whose line integrals are known exactly."""

    def __init__(self, core: _core.Phantom) -> None:
        """Use `shepp_logan` or `asymmetric` to make one."""
        self._core = core

    @classmethod
    def shepp_logan(cls, radius: float) -> Phantom:
        """Return the 3D Shepp-Logan head, which lies within `radius` mm of the origin.

        Its brain is about 0.02 /mm.
        """
        return cls(_core.Phantom.shepp_logan(radius))

    @classmethod
    def asymmetric(cls, radius: float) -> Phantom:
        """Return a body of 0.02 /mm with marks that reveal any mirroring or rotation."""
        return cls(_core.Phantom.asymmetric(radius))


def simulate(phantom: Phantom, geometry: Geometry, photons: float = 0, seed: int = 0) -> Scan:
    """Return a simulated scan of a phantom.

    `photons` is the count of a pixel in the open beam, which sets the noise. 0 gives no noise.
    """
    return Scan._around(
        _core.simulate(phantom._core, geometry._core, photons, seed), _core.Options()
    )
