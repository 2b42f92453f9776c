"""Whole jobs, as the command runs them."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _core, _options
from .geometry import Grid
from .reconstruct import OnIteration, Progress
from .scan import Scan
from .volume import Volume, placed


@dataclass(frozen=True)
class Outcome:
    """The result of `run`: the volume and a report."""

    volume: Volume | None
    """The volume, or None if it went to a file. With `phases`, it is [phase][z][y][x]."""
    report: dict[str, Any]
    """The same keys and values as the command's `--report` writes."""


def _input(scan: Scan | str | os.PathLike[str]) -> _core.Scan | str:
    return scan._core if isinstance(scan, Scan) else os.fsdecode(scan)


def run(
    scan: Scan | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    settings: str | os.PathLike[str] | None = None,
    progress: Progress = None,
    on_iteration: OnIteration = None,
    **options: _options.Value,
) -> Outcome:
    """Run a whole job, as `conebeam fdk` does or, with a `method`, as `conebeam iterate` does.

    `scan` is a path or a `Scan`. The volume is written to `output` or, if there is none, returned
    in the `Outcome`. `options` are the command's options. They override those of the TOML file
    `settings`, which override those of the scan's own files.

    `progress` is called with the fraction done, and cancels the job if it returns False.
    `on_iteration` is called with each iteration's number and residual.

    >>> geometry = cb.Geometry.circular(views=60, arc=180, detector=32, pixel=2, parallel=True)
    >>> scan = cb.simulate(cb.Phantom.asymmetric(28), geometry)
    >>> outcome = cb.run(scan, hu=0.02, mask=True)
    >>> outcome.report["unit"], float(outcome.volume[16, 0, 0])
    ('HU', -1000.0)
    >>> cb.run(scan, "volume.nii", method="cgls", iterations=5).report["iterations"]
    5
    """
    given = _options.parse({"output": output, **options}, _options.names_except())
    voxels, grid, text = _core.run(
        _input(scan), given, settings, progress, on_iteration, _options.tell
    )
    report = json.loads(text)
    if voxels is None:
        return Outcome(None, report)
    if report["phases"]:
        voxels = voxels.reshape(report["phases"], -1, *voxels.shape[1:])
    return Outcome(placed(voxels, Grid(*grid.fields())), report)


@dataclass(frozen=True)
class BatchRow:
    """The result for one scan of a batch."""

    name: str
    scan: Path
    output: Path
    result: str
    """One of "done", "skipped" (an earlier batch had finished it), "refused" and "failed"."""
    values: dict[str, str]
    """The grid and the values that were found, under the names of the summary's columns."""
    message: str
    """The error, or else any warnings."""


def batch(
    scans: Iterable[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    *,
    settings: str | os.PathLike[str] | None = None,
    summary: str | os.PathLike[str] | None = None,
    redo: bool = False,
    progress: Progress = None,
    **options: _options.Value,
) -> list[BatchRow]:
    """Apply one protocol to many scans, as `conebeam fdk A B C` does, and write a summary table.

    Each scan's name takes the place of {name} in `output`. A scan that fails does not stop the
    others: it gives a `ScanWarning`, and its row says why. `summary` names the CSV table. Scans
    that an earlier batch finished are skipped, unless `redo` is set. The other arguments are as in
    `run`.

    >>> for name in "ab":
    ...     np.save(f"{name}.npy", np.zeros((90, 8, 16), np.float32))
    >>> rows = cb.batch(["a.npy", "b.npy"], "out/{name}.nii", parallel=True, arc=360, pixel=0.1)
    >>> [(row.output.name, row.result) for row in rows]
    [('a.nii', 'done'), ('b.nii', 'done')]
    """
    if isinstance(scans, str | os.PathLike):
        raise TypeError("scans must be a list of paths, and not one path")
    given = _options.parse({"output": output, **options}, _options.names_except())
    found = _core.batch(list(scans), given, settings, summary, bool(redo), progress, _options.tell)
    rows = [
        BatchRow(name, scan, out, result, dict(values), message)
        for name, scan, out, result, values, message in found
    ]
    _options.tell(
        [],
        [
            f"{row.name} gave no volume: {row.message}"
            for row in rows
            if row.result in ("refused", "failed")
        ],
    )
    return rows


def info(scan: Scan | str | os.PathLike[str], **options: _options.Value) -> dict[str, Any]:
    """Describe a scan, FDK's plan for it and any problems, as `conebeam info --json` does.

    A path with no geometry is described as a volume. The key "kind" of the result is "scan" or
    "volume".

    >>> np.save("views.npy", np.zeros((90, 8, 16), np.float32))
    >>> found = cb.info("views.npy", parallel=True, arc=360, pixel=0.1)
    >>> found["views"], found["coverage"], found["grid"]["size"]
    (90, 'full scan', [16, 16, 8])
    """
    given = _options.parse(options, _options.names_except("Solver", "Smoothing", "Output"))
    summary: dict[str, Any] = json.loads(_core.info(_input(scan), given))
    return summary
