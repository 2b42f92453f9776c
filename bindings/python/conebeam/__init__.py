"""Fast cone-beam CT reconstruction.

Lengths are in mm, angles in degrees and volumes in 1/mm. Arrays are [view][row][column] and
[z][y][x]; sizes are x first.

>>> import conebeam as cb
>>> geometry = cb.Geometry.circular(
...     views=90, detector=(64, 48), pixel=2, source_axis=500, source_detector=750
... )
>>> scan = cb.simulate(cb.Phantom.shepp_logan(radius=40), geometry)
>>> volume = cb.fdk(scan)
>>> volume.shape, round(float(volume[24, 32, 32]), 2)
((48, 64, 64), 0.02)
"""

from . import _core
from ._core import Cancelled, Error, InputError
from ._options import ScanWarning
from .calibration import Calibration, calibrate
from .conversion import convert, read_contours
from .devices import Device, list_devices
from .filters import hysteresis, smooth, vesselness
from .geometry import Geometry, Grid, choose_grid
from .job import BatchRow, Outcome, batch, info, run
from .live import LiveFdk
from .measures import Statistics, statistics
from .morphometry import Morphometry, measure
from .peers import from_astra, from_tigre
from .projector import FdkOperator, Projector
from .reconstruct import fdk, iterate
from .registration import RigidMotion, Transform, register
from .scan import Phantom, Scan, line_integrals, open, simulate
from .stitching import Placement, Stitcher, stitch
from .viewer import Viewer, view
from .volume import Volume, read_volume, write_volume

__version__ = _core.version

__all__ = [
    "BatchRow",
    "Calibration",
    "Cancelled",
    "Device",
    "Error",
    "FdkOperator",
    "Geometry",
    "Grid",
    "InputError",
    "LiveFdk",
    "Morphometry",
    "Outcome",
    "Phantom",
    "Placement",
    "Projector",
    "RigidMotion",
    "Scan",
    "ScanWarning",
    "Statistics",
    "Stitcher",
    "Transform",
    "Viewer",
    "Volume",
    "batch",
    "calibrate",
    "choose_grid",
    "convert",
    "fdk",
    "from_astra",
    "from_tigre",
    "hysteresis",
    "info",
    "iterate",
    "line_integrals",
    "list_devices",
    "measure",
    "open",
    "read_contours",
    "read_volume",
    "register",
    "run",
    "simulate",
    "smooth",
    "statistics",
    "stitch",
    "vesselness",
    "view",
    "write_volume",
]
