"""Statistics."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _operands, _options


class Statistics(NamedTuple):
    """The statistics of a volume's finite values, of which there are `voxels`.

    `rmse`, `max_error` and `psnr` are NaN unless there was a volume to compare with. `histogram`
    has the count in each bin, and `edges` has the edges of the bins.
    """

    voxels: int
    non_finite: int
    min: float
    max: float
    mean: float
    std: float
    sum: float
    rmse: float
    max_error: float
    psnr: float
    against_non_finite: int
    percentiles: list[float]
    histogram: NDArray[np.int64]
    edges: NDArray[np.float64]


def statistics(
    volume: Any,
    *,
    box: tuple[slice, slice, slice] | None = None,
    mask: Any = None,
    against: Any = None,
    percentiles: Sequence[float] = (),
    bins: int = 0,
    range: tuple[float, float] | None = None,
    **options: _options.Value,
) -> Statistics:
    """Return the statistics of a volume, in double precision, as `conebeam stats` does.

    `volume` is an array of NumPy, PyTorch, CuPy or JAX. `box` limits the statistics to an index
    such as `np.s_[10:20, :, 5:]`, and `mask` to the voxels where it is not 0. `against` is a true
    volume to compare with. `percentiles`, and the histogram's `bins` and `range`, are as in NumPy.

    >>> ramp = np.arange(24).reshape(2, 3, 4)
    >>> found = cb.statistics(ramp, mask=ramp > 2, percentiles=[50], against=ramp + 2)
    >>> found.min, found.sum, found.percentiles, found.rmse
    (3.0, 273.0, [13.0], 2.0)
    """
    x = _operands.Operand(volume, None, "the volume")
    ends = None
    if box is not None:
        sides = [side.indices(size) for side, size in zip(box, x.grid.shape, strict=True)]
        if any(step != 1 for _, _, step in sides):
            raise _core.InputError("a box has no steps")
        ends = [end for side in reversed(sides) for end in side[:2]]
    others = (
        _operands.source_of(mask, None, "the mask"),
        _operands.source_of(against, None, "against"),
    )
    with x.kind.active():
        numbers, values, counts, (low, high) = _core.statistics(
            x.source, *others, ends, bins, range, list(percentiles), _operands.processor(options)
        )
    edges = np.linspace(low, high, bins + 1) if bins else np.empty(0)
    return Statistics(*numbers, values, np.array(counts, np.int64), edges)
