"""FDK during an acquisition."""

from numpy.typing import ArrayLike

from . import _arrays, _core, _options
from .geometry import Geometry, Grid
from .reconstruct import FDK_OPTIONS
from .scan import exposure_of, require_flat
from .volume import Volume, placed


class LiveFdk:
    """FDK during an acquisition: views are reconstructed in the background as they arrive.

    Call `push` with each view in order, and then `finish`. The arguments are as in `fdk`.

    >>> geometry = cb.Geometry.circular(views=60, arc=180, detector=32, pixel=2, parallel=True)
    >>> camera = cb.line_integrals(cb.simulate(cb.Phantom.shepp_logan(30), geometry))
    >>> live = cb.LiveFdk(geometry, cb.Grid(size=32, voxel=2))
    >>> for view in camera:
    ...     live.push(view)
    >>> round(float(live.finish()[16, 16, 16]), 2)
    0.02
    """

    def __init__(
        self,
        geometry: Geometry,
        grid: Grid,
        *,
        flat: ArrayLike | None = None,
        dark: ArrayLike | None = None,
        **options: _options.Value,
    ) -> None:
        self.geometry = geometry
        self.grid = grid
        self._exposure = exposure_of(geometry, flat, dark)
        parsed = _options.parse(options, FDK_OPTIONS)
        self._core = _core.Live(geometry._core, grid._to_core(), parsed, self._exposure)

    def push(self, view: ArrayLike) -> None:
        """Copy the geometry's next view, a host array of [row][column], without waiting."""
        host = _arrays.Kind()
        require_flat(host.dtype_name(view), self._exposure)
        self._core.push(host.borrow(_arrays.floats_of(host, view, self.geometry.shape[1:], "view")))

    def finish(self, *, force: bool = False) -> Volume:
        """Wait for the volume, once all views are in.

        Ctrl-C ends only the wait: the work goes on, and another call returns the volume. If the
        views leave the result in doubt, this method raises `InputError`, and a second call with
        `force=True` returns the volume.
        """
        voxels, messages = self._core.finish(force)
        _options.tell(*messages)
        volume = placed(voxels, self.grid)
        self._core.result = None
        return volume
