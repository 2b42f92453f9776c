"""Smoothing and vessels.

A volume is an array of NumPy, PyTorch, CuPy or JAX, and the result is of the same kind. The voxel
size comes from `grid`, or else from a `Volume`'s own grid, and is otherwise 1 mm. The `options` are
`device`, `threads`, `memory` and `device_memory`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _core, _operands, _options
from .geometry import Grid


def smooth(
    volume: Any,
    grid: Grid | None = None,
    *,
    mean: int | Sequence[int] | None = None,
    median: int | None = None,
    gaussian: float | Sequence[float] | None = None,
    out: Any = None,
    **options: _options.Value,
) -> Any:
    """Smooth a volume with a mean, a median or a Gaussian, as `conebeam smooth` does.

    Give exactly one filter. `mean` is the size of the window in voxels, which must be odd. `median`
    is the side of the window, 3 or 5. `gaussian` is sigma in mm. `mean` and `gaussian` also take
    three numbers, for x, y and z. The volume is mirrored at its edges, as in SciPy's mode
    "reflect".

    `volume` is an array of NumPy, PyTorch, CuPy or JAX, and the result is of the same kind.
    Integers of 8 or 16 bits keep their type, and other types give float32. If `out` is given, the
    result is written into that array of floats. The voxel size comes from `grid`, or else from a
    `Volume`'s own grid, and is otherwise 1 mm. The `options` are `device`, `threads`, `memory` and
    `device_memory`.

    >>> speck = np.pad(np.full((1, 1, 1), 270, np.int16), 3)
    >>> cb.smooth(speck, mean=3)[3, 3]
    array([ 0,  0, 10, 10, 10,  0,  0], dtype=int16)
    """
    x = _operands.Operand(volume, grid, "the volume")
    window: dict[str, _options.Value] = {"mean": mean, "median": median, "gaussian": gaussian}
    how, processor = _options.parse(window, window), _operands.processor(options)
    result, _ = _arrays.produce(
        x.kind, x.grid.shape, out, lambda y: _core.smooth(x.source, y, how, processor)
    )
    return x.result(result, x.known_grid, keep_type=True) if out is None else result


def vesselness(
    volume: Any,
    grid: Grid | None = None,
    *,
    scales: ArrayLike,
    dark: bool = False,
    alpha: float = 0.5,
    beta: float = 0.5,
    gamma: float | None = None,
    best_scale: bool = False,
    out: Any = None,
    **options: _options.Value,
) -> Any:
    """Return Frangi's vesselness, from 0 to 1, as `conebeam vessels` does.

    `scales` are the sigmas of the Gaussians, in mm. Set `dark` for vessels that are darker than
    their surroundings. `gamma` defaults to the volume's standard deviation. With `best_scale`, the
    function returns a pair: the vesselness, and the sigma that gave it in each voxel. Arrays,
    `grid` and `options` are as in `smooth`.

    >>> y, x = np.indices((41, 41)) - 20
    >>> tube = np.broadcast_to(np.exp(-(x**2 + y**2) / 18), (9, 41, 41))
    >>> measure, sigma = cb.vesselness(tube, scales=[1.5, 3, 6], best_scale=True)
    >>> bool(measure[4, 20, 20] > 0.5), float(sigma[4, 20, 20])
    (True, 3.0)
    """
    x = _operands.Operand(volume, grid, "the volume")
    how = np.ravel(scales).astype(float).tolist(), bool(dark), alpha, beta, gamma

    def measure(sigmas: _core.Borrowed | None) -> Any:
        def fill(y: _core.Borrowed) -> None:
            _core.vesselness(x.source, y, sigmas, *how, _operands.processor(options))

        result, _ = _arrays.produce(x.kind, x.grid.shape, out, fill)
        return x.result(result, x.known_grid) if out is None else result

    if not best_scale:
        return measure(None)
    sigmas, result = _arrays.produce(x.kind, x.grid.shape, None, measure)
    return result, x.result(sigmas, x.known_grid)


def hysteresis(
    volume: ArrayLike, low: float = 0.1, high: float = 0.4, smallest: int = 1
) -> NDArray[np.uint8]:
    """Segment a host array by hysteresis thresholding, and return a mask of 0 and 1.

    Voxels of at least `low` form connected components. A component is kept if one of its voxels
    reaches `high`, and if it has at least `smallest` voxels.

    >>> cb.hysteresis([[[0.2, 0.0, 0.2, 0.9, 0.0]]]).tolist()
    [[[0, 0, 1, 1, 0]]]
    """
    x = _operands.Operand(np.asanyarray(volume), None, "the volume")
    marks, _ = _arrays.produce(
        x.kind, x.grid.shape, None, lambda y: _core.segment(x.source, y, low, high, smallest)
    )
    mask: NDArray[np.uint8] = x.result(marks.astype(np.uint8), x.known_grid)
    return mask
