"""FDK and the solvers."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from numpy.typing import ArrayLike

from . import _arrays, _core, _options
from .geometry import Geometry, Grid
from .scan import Scan
from .volume import Volume, placed

Array = TypeVar("Array")
Progress = Callable[[float], object] | None
OnIteration = Callable[[int, float], object] | None

FDK_OPTIONS = _options.names_in("Corrections", "Method")


def _job(
    geometry: Geometry,
    grid: Grid | None,
    keywords: dict[str, _options.Value],
    allowed: set[str],
    stored: _core.Options | None = None,
    *,
    iterative: bool = False,
) -> tuple[Grid, _core.Options]:
    """Return the grid, which size, voxel and center choose unless it is given, and the options."""
    if grid is None:
        allowed = allowed | _options.names_in("Grid")
    elif not isinstance(grid, Grid):
        raise TypeError(f"the grid is a {type(grid).__name__}, not a Grid")
    options = _options.parse(keywords, allowed)
    if stored is not None:
        if iterative and (note := _core.note_on_implied_sirt(stored, options)):
            _options.tell([note], [])
        options = _core.merge_options(stored, options, iterative)
    return grid or Grid(*_core.choose_grid(geometry._core, options).fields()), options


def _with_grid(result: Any, grid: Grid, out: object) -> Any:
    is_new_numpy = out is None and type(_arrays.kind_of(result)) is _arrays.Kind
    return placed(result, grid) if is_new_numpy else result


@overload
def fdk(
    scan: Scan,
    /,
    grid: Grid | None = None,
    *,
    out: Any = None,
    progress: Progress = None,
    **options: _options.Value,
) -> Volume: ...
@overload
def fdk(
    projections: Array,
    /,
    geometry: Geometry,
    grid: Grid | None = None,
    *,
    flat: ArrayLike | None = None,
    dark: ArrayLike | None = None,
    dynamic_flats: bool = False,
    out: Array | None = None,
    progress: Progress = None,
    **options: _options.Value,
) -> Array: ...
def fdk(  # type: ignore[misc]  # After a Scan, the second argument is the grid.
    source: Any,
    /,
    geometry: Any = None,
    grid: Grid | None = None,
    *,
    flat: ArrayLike | None = None,
    dark: ArrayLike | None = None,
    dynamic_flats: bool = False,
    out: Any = None,
    progress: Progress = None,
    **options: _options.Value,
) -> Any:
    """Reconstruct a `Scan`, or an array with its geometry, by filtered back-projection.

    An array holds line integrals or, with `flat`, intensities. It may be of NumPy, PyTorch, CuPy or
    JAX, and the result is of the same kind, on the same device. Without a `grid`, one is chosen to
    cover the field of view. If `out` is given, the result is written into it.

    `options` are the command's options for the grid, the corrections and the method. `progress` is
    called with the fraction done, and cancels the work if it returns False. The volume is always in
    1/mm. To apply a scan.toml's `hu`, `mask` and smoothing too, use `run`.

    >>> geometry = cb.Geometry.circular(views=90, arc=180, detector=(64, 2), pixel=1, parallel=True)
    >>> chords = 2 * np.sqrt(np.maximum(20**2 - (np.arange(64) - 31.5) ** 2, 0))
    >>> views = np.broadcast_to(0.02 * chords, geometry.shape)
    >>> volume = cb.fdk(views, geometry, cb.Grid(size=(48, 48, 1)), filter="hann")
    >>> round(float(volume[0, 24, 24]), 3)
    0.02
    """
    if not isinstance(source, Scan):
        source = Scan(source, geometry, flat, dark, dynamic_flats=dynamic_flats)
    elif flat is not None or dark is not None or (geometry is not None and grid is not None):
        raise TypeError("a Scan has its own geometry, flat and dark")
    elif dynamic_flats:
        raise TypeError("dynamic_flats comes too late for a Scan; give it to Scan or open")
    else:
        grid = grid or geometry
    grid, parsed = _job(source.geometry, grid, options, FDK_OPTIONS, source._options)
    parsed, *found = _core.choose_corrections(source._core, parsed)
    _options.tell(*found)
    voxels = grid._to_core()
    result, messages = _arrays.produce(
        source._kind,
        grid.shape,
        out,
        lambda x: _core.fdk(source._core, voxels, x, parsed, progress),
    )
    _options.tell(*messages)
    return _with_grid(result, grid, out)


@overload
def iterate(
    scan: Scan,
    /,
    grid: Grid | None = None,
    *,
    start: str | None = None,
    out: Any = None,
    progress: Progress = None,
    on_iteration: OnIteration = None,
    **options: _options.Value,
) -> Volume: ...
@overload
def iterate(
    projections: Array,
    /,
    geometry: Geometry,
    grid: Grid | None = None,
    *,
    start: str | Array | None = None,
    out: Array | None = None,
    progress: Progress = None,
    on_iteration: OnIteration = None,
    **options: _options.Value,
) -> Array: ...
def iterate(  # type: ignore[misc]  # As for fdk.
    source: Any,
    /,
    geometry: Any = None,
    grid: Grid | None = None,
    *,
    start: Any = None,
    out: Any = None,
    progress: Progress = None,
    on_iteration: OnIteration = None,
    **options: _options.Value,
) -> Any:
    """Reconstruct with a solver: `method` is "mbir" (the default), "sirt", "sart", "cgls" or "tv".

    A `Scan` is treated as `conebeam iterate` treats it, and gives a NumPy array. An array of
    projections must hold line integrals, and gives an array of its own kind. With an array, the
    voxels around the grid are solved for only if the object reaches them, and `start` may be a
    volume to start from.

    `options` are those of `conebeam iterate`. `on_iteration` is called with each iteration's number
    and relative residual.

    >>> geometry = cb.Geometry.circular(views=12, arc=180, detector=(32, 1), pixel=1, parallel=True)
    >>> grid = cb.Grid(size=(24, 24, 1))
    >>> square = np.pad(np.ones((1, 8, 8)), [(0, 0), (4, 12), (9, 7)])
    >>> views = cb.Projector(geometry, grid)(square)
    >>> found = cb.iterate(views, geometry, grid, method="tv", nonnegative=True, tv_weight=0.1)
    >>> bool(abs(found - square).max() < 0.1)
    True
    """
    allowed = FDK_OPTIONS | _options.names_in("Solver")
    given = None if isinstance(start, str) else start
    options["start"] = start if given is None else "given"
    if isinstance(source, Scan):
        if geometry is not None and grid is not None:
            raise TypeError("a Scan has its own geometry")
        grid, parsed = _job(
            source.geometry, grid or geometry, options, allowed, source._options, iterative=True
        )
        if out is not None:
            _arrays.check_out(_arrays.Kind(), out, grid.shape)
        parsed, *found = _core.choose_corrections(source._core, parsed)
        _options.tell(*found)
        result, messages = _core.solve_scan(
            source._core, grid._to_core(), parsed, progress, on_iteration
        )
        _options.tell(*messages)
        return placed(result, grid) if out is None else _arrays.Kind().assigned(out, result)

    if not isinstance(geometry, Geometry):
        raise TypeError("an array of projections needs a Geometry")
    kind = _arrays.kind_of(source)
    if "int" in kind.dtype_name(source):
        raise _core.InputError("integers are intensities: make a Scan of them, with its flat")
    if given is None and str(start).lower() == "given":
        raise _core.InputError("start is 'zero', 'fdk' or an array")
    grid, parsed = _job(geometry, grid, options, allowed)
    voxels = grid._to_core()
    views = _arrays.floats_of(kind, source, geometry.shape, "projections")
    if given is not None:
        _arrays.check_kind(kind, given, "start")
        given = _arrays.floats_of(kind, given, grid.shape, "start")

    def solve(x: _core.Borrowed) -> tuple[list[str], list[str]]:
        y = kind.borrow(views)
        return _core.solve_arrays(y, geometry._core, voxels, x, parsed, progress, on_iteration)

    result, messages = _arrays.produce(kind, grid.shape, out, solve, given)
    _options.tell(*messages)
    return _with_grid(result, grid, out)
