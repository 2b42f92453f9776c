#!/usr/bin/env python3
"""Time the projector pair on one thread, beside itk-rtk's Joseph projector, for `small`."""

import importlib
import statistics
import time
from collections.abc import Callable

import conebeam as cb
import numpy as np


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the median time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    itk = importlib.import_module("itk")  # It has no type information.
    itk.MultiThreaderBase.SetGlobalMaximumNumberOfThreads(1)
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
    every = 5
    geometry = cb.Geometry.circular(
        views=360 // every, detector=256, pixel=1.6, source_axis=1000, source_detector=1500
    )
    A = cb.Projector(geometry, cb.Grid(256), device="cpu", threads=1)
    x = np.asarray(cb.fdk(cb.simulate(cb.Phantom.shepp_logan(110), geometry), A.grid))
    y = A(x)
    print(f"conebeam: forward {seconds(lambda: A(x, out=y)):.2f} s")
    print(f"conebeam: adjoint {seconds(lambda: A.T(y)):.2f} s")

    orbit = itk.RTK.ThreeDCircularProjectionGeometry.New()
    for angle in range(0, 360, every):
        orbit.AddProjection(1000, 1500, angle)
    # RTK's rows grow upwards, and its (x, y, z) is conebeam's (y, z, x).
    volume = itk.image_from_array(np.ascontiguousarray(x.transpose(2, 0, 1)))
    volume.SetOrigin([-127.5] * 3)
    views = itk.image_from_array(np.zeros(geometry.shape, np.float32))
    views.SetSpacing([1.6, 1.6, 1])
    views.SetOrigin([-204, -204, 0])
    joseph = itk.RTK.JosephForwardProjectionImageFilter[type(views), type(views)].New()
    joseph.SetInput(0, views)
    joseph.SetInput(1, volume)
    joseph.SetGeometry(orbit)
    print(f"itk-rtk: forward {seconds(joseph.Update, 1):.2f} s")
    theirs = itk.array_from_image(joseph.GetOutput())[:, ::-1]
    print(f"They differ by {np.linalg.norm(y - theirs) / np.linalg.norm(y):.1e}.")


if __name__ == "__main__":
    main()
