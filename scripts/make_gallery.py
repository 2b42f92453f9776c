"""Draws the pictures of docs/gallery.md into docs/images/gallery/.

    PYTHONPATH=build/python build/venv/bin/python scripts/make_gallery.py [NAME...]

Each picture comes from a small phantom that conebeam projects. The script adds one fault to the
views, and reconstructs one slice without and with the option that cures the fault.
"""

import logging
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import conebeam as cb
import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Array = NDArray[Any]
Options = dict[str, Any]
# An ellipsoid's centre and half axes in mm, and the attenuation that it adds in 1/mm.
Shape = tuple[Sequence[float], Sequence[float], float]

FOLDER = Path(__file__).resolve().parents[1] / "docs/images/gallery"
FONT = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 15)
WIDTH = 144  # Of the detector in pixels, and of a slice in voxels of 1 mm.
ORBIT: Options = {"source_axis": 300, "source_detector": 450, "pixel": 1.5, "arc": 360}
LONG = 1000  # A half axis that makes an ellipsoid a cylinder.

BODY: list[Shape] = [((0, 0, 0), (62, 54, LONG), 0.02)]
HOLES: list[Shape] = [
    ((x, 24, 0), (r, r, LONG), -0.02) for x, r in [(-32, 9), (-10, 6), (7, 4), (20, 2.5), (30, 1.5)]
]
PINS: list[Shape] = [
    ((x, y, 0), (2, 2, LONG), 0.02) for x, y in [(-48, -8), (-26, -38), (12, -42), (50, -4)]
]
PATCHES: list[Shape] = [
    ((-18, -12, 0), (13, 10, LONG), 0.003),
    ((20, -16, 0), (9, 9, LONG), -0.003),
]
PART = BODY + HOLES + PINS + PATCHES

HEAD: list[Shape] = [
    ((0, 0, 0), (52, 60, 50), 0.04),
    ((0, 0, 0), (48, 56, 46), -0.02),
    ((0, 38, -4), (12, 8, 14), -0.02),
    ((-12, -4, 4), (6, 18, 12), -0.004),
    ((13, -4, 4), (5, 14, 12), -0.004),
    ((-32, 14, 0), (4, 4, 6), 0.02),
    ((28, -28, 0), (3, 3, 5), 0.02),
    ((30, 16, 22), (5, 5, 5), 0.02),
    ((-14, -30, -22), (6, 5, 5), -0.02),
    ((0, 61, -8), (7, 7, 12), 0.02),
    ((-56, 0, -4), (5, 9, 13), 0.02),
    ((56, 0, -4), (5, 9, 13), 0.02),
]
TEETH: list[Shape] = [
    ((22 * np.sin(a), 8 + 26 * np.cos(a), -26), (3, 3, 6), 0.05) for a in np.linspace(-1.4, 1.4, 8)
]


def orbit(rows: int = 4, views: int = 360, **changes: Any) -> cb.Geometry:
    return cb.Geometry.circular(views=views, detector=(WIDTH, rows), **ORBIT | changes)


def project(shapes: Sequence[Shape], geometry: cb.Geometry, radius: int = 72) -> Array:
    """Return the line integrals of ellipsoids, which are drawn on voxels finer than the pixels."""
    grid = cb.Grid(size=(4 * radius, 4 * radius, geometry.shape[1] + 12), voxel=(0.5, 0.5, 1))
    x, y, z = (
        o + v * np.arange(n) for o, v, n in zip(grid.origin, grid.voxel, grid.size, strict=True)
    )
    volume = np.zeros(grid.shape, np.float32)
    for (cx, cy, cz), (a, b, c), value in shapes:
        across = ((x - cx) / a) ** 2 + ((y[:, None] - cy) / b) ** 2
        volume[across < 1 - ((z[:, None, None] - cz) / c) ** 2] += value
    return np.asarray(cb.Projector(geometry, grid)(volume))


def noisy(transmission: Array, photons: float = 1e6) -> Array:
    """Return the line integrals that a detector with Poisson noise measures."""
    counts = np.random.default_rng(1).poisson(photons * transmission)
    return np.asarray(-np.log(np.maximum(counts, 1) / photons))


def reconstruct(views: Array, options: Options) -> Array:
    """Return one slice, with its second axis upwards."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "views.npy")
        np.save(path, views.astype(np.float32))
        defaults: Options = {"size": (WIDTH, WIDTH, 1), "voxel": 1, "center": 0}
        if not options.get("parallel"):
            defaults |= ORBIT
        return np.squeeze(np.asarray(cb.run(path, **defaults | options).volume))[::-1]


def compare(
    views: Array, cure: Options, window: tuple[float, float] = (-0.003, 0.036), **common: Any
) -> Image.Image:
    """Return a slice without the cure beside the same slice with it, on one grey scale."""
    flags = " ".join(
        "--" + name.replace("_", "-") + ("" if value is True else f" {value}")
        for name, value in cure.items()
    ).replace("--method mbir", "conebeam iterate")
    slices = reconstruct(views, common), reconstruct(views, common | cure)
    height, width = (2 * length for length in slices[0].shape)
    picture = Image.new("L", (2 * width + 24, height + 38), 32)
    for left, values, label in zip((8, width + 16), slices, ("Before", flags), strict=True):
        # With 64 greys, the files are small.
        greys = np.rint(np.interp(values, window, (0, 63))).astype(np.uint8) * 4
        picture.paste(Image.fromarray(greys.repeat(2, 0).repeat(2, 1)), (left, 30))
        ImageDraw.Draw(picture).text((left, 6), label, 255, FONT)
    return picture


def axis() -> Image.Image:
    return compare(project(PART, orbit(axis_column=74)), {"axis_column": "auto"})


def tilt() -> Image.Image:
    beads: list[Shape] = [
        ((x, 0, z), (3, 3, 3), 0.025) for x in (-36, 0, 30) for z in range(-48, 49, 16)
    ]
    tube: list[Shape] = [((0, 0, 0), (52, 44, LONG), 0.025), ((-2, 0, 0), (46, 40, LONG), -0.02)]
    views = project(tube + beads, orbit(rows=132, views=180, axis_tilt=3))
    return compare(views, {"axis_tilt": "auto"}, size=(WIDTH, 1, 112))


def direction() -> Image.Image:
    return compare(project(PART, orbit(arc=-360)), {"direction": "auto"})


def jitter() -> Image.Image:
    shifts = np.random.default_rng(2).normal(0, (1.5, 0), (240, 2))
    return compare(project(PART, orbit(rows=16, views=240).shifted(shifts)), {"align": True})


def rings() -> Image.Image:
    random = np.random.default_rng(3)
    gains = random.normal(1, 0.005, (4, WIDTH))
    gains[:, [38, 55, 86, 101]] *= [1.04, 0.97, 1.03, 0.95]
    return compare(noisy(gains * np.exp(-project(PART, orbit()))), {"rings": True}, (0.01, 0.03))


def spots() -> Image.Image:
    transmission = np.exp(-project(PART, orbit(rows=16)))
    random = np.random.default_rng(4)
    transmission[random.random(transmission.shape) < 3e-4] += 1.5
    return compare(noisy(transmission), {"spots": True}, (0.01, 0.03))


def beam_hardening() -> Image.Image:
    # The beam has three energies, which the material absorbs at different rates.
    path = project(BODY + HOLES, orbit())
    transmission = sum(np.exp(-rate * path) for rate in (0.6, 1.1, 2.6)) / 3
    return compare(noisy(np.asarray(transmission)), {"beam_hardening": "auto"}, (0.012, 0.028))


def scatter() -> Image.Image:
    bones: list[Shape] = [((x, -14, 0), (11, 11, LONG), 0.035) for x in (-32, 32)]
    primary = np.exp(-project(BODY + HOLES + bones, orbit()))
    # An even glow makes up a fifth of the mean signal behind the object.
    glow = 0.25 * np.mean(primary, (1, 2), where=primary < 0.8, keepdims=True)
    return compare(noisy(primary + glow), {"scatter": 0.2}, (0.008, 0.028))


def metal() -> Image.Image:
    # These are the shares of 45, 60, 80 and 100 keV in the beam, and the attenuations in 1/mm.
    shares = np.array([0.3, 0.35, 0.25, 0.1])
    water = np.array([0.0244, 0.0206, 0.0184, 0.0171])
    steel = np.array([2.06, 0.948, 0.468, 0.293])
    geometry = orbit(rows=16)
    rods: list[Shape] = [((x, y, 0), (4, 4, LONG), 1) for x, y in [(-36, -20), (36, -22), (2, 4)]]
    in_water, in_steel = project(PART, geometry) / 0.02, project(rods, geometry)
    integrals = in_water[..., None] * water + in_steel[..., None] * (steel - water)
    return compare(noisy(np.exp(-integrals) @ shares), {"metal": True}, (0.01, 0.03))


def truncation() -> Image.Image:
    wide: list[Shape] = [((0, 0, 0), (105, 85, LONG), 0.02)]
    views = project(wide + HOLES + PINS + PATCHES, orbit(), radius=108)
    return compare(views, {"truncation": True}, (0.005, 0.04), truncation=False)


def fringes() -> Image.Image:
    # The transport-of-intensity equation gives the image at a distance D behind the object:
    # I = (1 + pi lambda D (delta / beta) |f|^2) T, for the spectrum of the transmission T.
    pixel, wavelength, distance, ratio = 0.002, 1.2398e-6 / 20, 40, 60
    geometry = cb.Geometry.circular(views=240, arc=180, detector=(WIDTH, 4), pixel=1, parallel=True)
    spectrum = np.fft.rfft(np.exp(-0.1 * project(PART, geometry)))
    squares = (np.sin(np.pi * np.fft.rfftfreq(WIDTH)) / (np.pi * pixel)) ** 2
    image = np.fft.irfft(spectrum * (1 + np.pi * wavelength * distance * ratio * squares))
    beam = {"parallel": True, "arc": 180, "pixel": pixel, "voxel": pixel}
    common: Options = beam | {"energy": 20, "propagation": distance, "paganin": 0}
    return compare(noisy(image), {"paganin": ratio}, (-1, 2.5), **common)


def noise() -> Image.Image:
    return compare(noisy(np.exp(-project(PART, orbit())), 2000), {"method": "mbir"})


def few_views() -> Image.Image:
    return compare(noisy(np.exp(-project(PART, orbit(views=25)))), {"method": "mbir"})


def motion() -> Image.Image:
    time = np.linspace(0, 1, 180)[:, None]
    # The head jerks twice. Each pose is a shift in mm and a turn in degrees.
    poses = np.clip(30 * time - 9, 0, 1) * (3, -2, 1, 1, -1, 4)
    poses += np.clip(30 * time - 20, 0, 1) * (-1, 4, -1, -2, 1, -2)
    views = project(HEAD + TEETH, orbit(rows=120, views=180, first_angle=45).with_poses(poses))
    return compare(noisy(np.exp(-views)), {"motion": "rigid"}, (0.008, 0.034), first_angle=45)


PICTURES: list[Callable[[], Image.Image]] = [
    axis,
    tilt,
    direction,
    jitter,
    rings,
    spots,
    beam_hardening,
    scatter,
    metal,
    truncation,
    fringes,
    noise,
    few_views,
    motion,
]


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="  %(message)s")
    FOLDER.mkdir(exist_ok=True)
    for draw in PICTURES:
        name = draw.__name__.replace("_", "-")
        if name in sys.argv[1:] or len(sys.argv) == 1:
            print(name, flush=True)
            draw().save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
