from collections.abc import Callable, Sequence
from os import PathLike

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Path = str | PathLike[str]
_Progress = Callable[[float], object] | None
_OnIteration = Callable[[int, float], object] | None
_Messages = tuple[list[str], list[str]]
_Table = list[list[list[float]]]

version: str

class Error(RuntimeError): ...
class InputError(Error, ValueError): ...
class Cancelled(Error): ...

class Borrowed:
    def __init__(self, array: object, device: str, stream: int) -> None: ...
    def wait(self) -> None: ...

class Options:
    def set(self, name: str, text: bytes, /) -> None: ...

class Geometry:
    @staticmethod
    def circular(
        angles: Sequence[float],
        size: Sequence[int],
        pixel: Sequence[float],
        source_axis: float,
        source_detector: float,
        parallel: bool,
        axis_column: float | None,
        central_row: float | None,
        axis_tilt: float,
        /,
    ) -> Geometry: ...
    @staticmethod
    def from_vectors(vectors: _Table, size: Sequence[int], parallel: bool, /) -> Geometry: ...
    @staticmethod
    def from_matrices(matrices: _Table, size: Sequence[int], pitch: float, /) -> Geometry: ...
    def vectors(self) -> _Table: ...
    def matrices(self) -> _Table: ...
    def parallel(self) -> bool: ...
    def shape(self) -> tuple[int, int, int]: ...

class Grid:
    def __init__(
        self,
        size: Sequence[int],
        voxel: Sequence[float],
        center: Sequence[float],
        axes: Sequence[Sequence[float]],
        /,
    ) -> None: ...
    def fields(self) -> tuple[list[int], list[float], list[float], list[list[float]]]: ...

class Exposure:
    def __init__(self, flat: _Floats, dark: _Floats, /) -> None: ...

class Phantom:
    @staticmethod
    def shepp_logan(radius: float, /) -> Phantom: ...
    @staticmethod
    def asymmetric(radius: float, /) -> Phantom: ...

class Scan:
    def geometry(self) -> Geometry: ...

class OpenedScan(Scan): ...

class Projector:
    def __init__(self, geometry: Geometry, grid: Grid, options: Options, /) -> None: ...
    def warnings(self) -> list[str]: ...
    def forward(self, volume: Borrowed, views: Borrowed, batch: int, /) -> None: ...
    def adjoint(self, views: Borrowed, volume: Borrowed, batch: int, /) -> None: ...

class Live:
    result: tuple[_Floats, _Messages] | None
    def __init__(
        self, geometry: Geometry, grid: Grid, options: Options, exposure: Exposure | None, /
    ) -> None: ...
    def push(self, view: Borrowed, /) -> None: ...
    def finish(self, force: bool, /) -> tuple[_Floats, _Messages]: ...

def devices() -> list[tuple[str, str, int]]: ...
def option_groups() -> list[tuple[str, str]]: ...
def note_on_implied_sirt(stored: Options, given: Options, /) -> str | None: ...
def merge_options(stored: Options, given: Options, iterative: bool, /) -> Options: ...
def choose_grid(geometry: Geometry, options: Options, /) -> Grid: ...
def read_volume(path: _Path, /) -> tuple[_Floats, Grid]: ...
def write_volume(path: _Path, voxels: Borrowed, grid: Grid, /) -> None: ...
def open(path: _Path, options: Options, /) -> tuple[OpenedScan, Options, list[str], list[str]]: ...
def simulate(phantom: Phantom, geometry: Geometry, photons: float, seed: int, /) -> Scan: ...
def scan_over(pixels: Borrowed, geometry: Geometry, exposure: Exposure | None, /) -> Scan: ...
def scan_over_counts(
    counts: NDArray[np.uint16], geometry: Geometry, exposure: Exposure, /
) -> Scan: ...
def line_integrals(scan: Scan, options: Options, /) -> _Floats: ...
def fdk(
    scan: Scan, grid: Grid, volume: Borrowed, options: Options, progress: _Progress, /
) -> _Messages: ...
def solve_arrays(
    views: Borrowed,
    geometry: Geometry,
    grid: Grid,
    volume: Borrowed,
    options: Options,
    progress: _Progress,
    on_iteration: _OnIteration,
    /,
) -> _Messages: ...
def solve_scan(
    scan: Scan, grid: Grid, options: Options, progress: _Progress, on_iteration: _OnIteration, /
) -> tuple[_Floats, _Messages]: ...
def run(
    scan: Scan | _Path,
    options: Options,
    progress: _Progress,
    on_iteration: _OnIteration,
    tell: Callable[[list[str], list[str]], None],
    /,
) -> tuple[_Floats | None, Grid, str]: ...
def info(scan: Scan | _Path, options: Options, /) -> str: ...

class Processor:
    def __init__(self, options: Options, warn: Callable[[str], None], /) -> None: ...

class Source:
    def __init__(self, voxels: Borrowed, grid: Grid, name: str, /) -> None: ...

class Transform:
    @staticmethod
    def read(path: _Path, /) -> Transform: ...
    def save(self, path: _Path, /) -> None: ...
    def grid(self) -> Grid | None: ...
    def points(self, points: list[list[float]], /) -> list[list[float]]: ...
    def field(self, grid: Grid, processor: Processor, /) -> _Floats: ...
    def warp(
        self,
        moving: Source,
        grid: Grid,
        out: Borrowed,
        labels: bool,
        outside: float,
        on: Processor,
        /,
    ) -> None: ...

def smooth(volume: Source, out: Borrowed, how: Options, processor: Processor, /) -> None: ...
def statistics(
    volume: Source,
    mask: Source | None,
    against: Source | None,
    box: list[int] | None,
    bins: int,
    range: tuple[float, float] | None,
    percentiles: list[float],
    processor: Processor,
    /,
) -> tuple[
    tuple[int, int, float, float, float, float, float, float, float, float, int],
    list[float],
    list[int],
    tuple[float, float],
]: ...
def vesselness(
    volume: Source,
    out: Borrowed,
    best_scale: Borrowed | None,
    scales: list[float],
    dark: bool,
    alpha: float,
    beta: float,
    gamma: float | None,
    processor: Processor,
    /,
) -> None: ...
def segment(volume: Source, out: Borrowed, low: float, high: float, smallest: int, /) -> None: ...
def register(
    fixed: Source,
    moving: Source,
    fixed_mask: Source | None,
    moving_mask: Source | None,
    model: int,
    spacing: float | None,
    bending: float,
    align_centers: bool,
    processor: Processor,
    /,
) -> tuple[Transform, float, list[str]]: ...
