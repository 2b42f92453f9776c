"""Joining the volumes of scans that overlap along z."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from . import _arrays, _core, _operands, _options
from .geometry import Grid


@dataclasses.dataclass(frozen=True)
class Placement:
    """What was done to one volume to make it fit the first.

    The volume's centre was moved by `shift` mm, and it was rotated about z by `turn` degrees. Each
    value v became `gain` * v + `offset`. If `z_measured` is False, the overlap did not reveal the
    volume's position along z, so the position from its grid was kept.
    """

    shift: tuple[float, float, float]
    turn: float
    gain: float
    offset: float
    z_measured: bool


class Stitcher:
    """Fits volumes to one another as `stitch` does, and keeps what was found.

    `grid` is that of the joined volume, `placements` has a `Placement` for each volume, and `notes`
    says the same in words.
    """

    def __init__(
        self,
        volumes: Sequence[Any],
        grids: Sequence[Grid | None] | None = None,
        **options: _options.Value,
    ) -> None:
        """Find the positions and gains. The volumes must not change until they are joined."""
        if grids is not None and len(grids) != len(volumes):
            raise _core.InputError(f"there are {len(volumes)} volumes, but {len(grids)} grids")
        self._operands = [
            _operands.Operand(volume, grids[k] if grids else None, f"volume {k}")
            for k, volume in enumerate(volumes)
        ]
        sources = [operand.source for operand in self._operands]
        self._core = _core.Stitcher(sources, _operands.processor(options))
        self.grid = Grid(*self._core.grid().fields())
        self.placements = [Placement(*found) for found in self._core.placements()]
        self.notes = self._core.notes()

    def join(self) -> Any:
        """Return the joined volume, in float32."""
        first = self._operands[0]
        joined = _arrays.produce(first.kind, self.grid.shape, None, self._core.write)[0]
        return first.result(joined, self.grid)


def stitch(
    volumes: Sequence[Any], grids: Sequence[Grid | None] | None = None, **options: _options.Value
) -> Any:
    """Join volumes that overlap along z, on the first one's grid, as `conebeam stitch` does.

    The volumes are arrays on the host. `grids` gives the first guesses of where they lie, and
    defaults to their own grids. The gain of each volume is matched to the first. To see the
    positions and gains that were found, use `Stitcher`.

    >>> rock = cb.smooth(np.random.default_rng(0).random((60, 32, 32)), gaussian=1)
    >>> grids = [cb.Grid((32, 32, 40)), cb.Grid((32, 32, 40), center=(2, 0, 17))]
    >>> joined = cb.stitch([rock[:40], 1.03 * rock[20:]], grids)
    >>> joined.shape, bool(abs(joined - rock).max() < 0.001)
    ((60, 32, 32), True)
    """
    return Stitcher(volumes, grids, **options).join()
