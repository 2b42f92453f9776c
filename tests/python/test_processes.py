"""Threads, forks, exits and Ctrl-C. Each test is a program that must end in silence."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import conebeam as cb
import pytest

START = """
import atexit, os, signal, sys, threading, time, warnings
import conebeam as cb, numpy as np
warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads.
g = cb.Geometry.circular(views=120, detector=48, pixel=2, source_axis=500, source_detector=750)
y = cb.line_integrals(cb.simulate(cb.Phantom.shepp_logan(30), g))
grid = cb.Grid(size=49, voxel=1)

def check(volume):
    assert abs(volume[tuple(n // 2 for n in volume.shape)] - 0.02) < 0.002

def in_child(work):
    if not (child := os.fork()):
        signal.alarm(60)
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

def raises(error, words, work):
    try:
        work()
    except error as raised:
        assert words in str(raised), raised
    else:
        raise AssertionError("nothing was raised")
"""


@pytest.fixture
def run(tmp_path):
    def run(code):
        result = subprocess.run(
            [sys.executable, "-c", START + textwrap.dedent(code)],
            capture_output=True,
            text=True,
            timeout=120,
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(Path(cb.__path__[0]).parent)},
            check=False,
        )
        assert (result.returncode, result.stderr) == (0, "")

    return run


def test_two_threads_finish_one_acquisition(run):
    run("""
        live, volumes = cb.LiveFdk(g, grid), []
        def finish():
            try:
                volumes.append(live.finish())
            except cb.InputError as error:
                assert "taken" in str(error)
        threads = [threading.Thread(target=finish) for _ in range(2)]
        for view in y: live.push(view)
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        check(volumes[0])
    """)


def test_ctrl_c_does_not_lose_an_acquisition(run):
    run("""
        live = cb.LiveFdk(g, cb.Grid(size=301, voxel=0.15), device="cpu", threads=1)
        for view in y: live.push(view)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            volume = live.finish()
            time.sleep(60)
        except KeyboardInterrupt:
            check(volume if "volume" in dir() else live.finish())
    """)


@pytest.mark.parametrize("call", ["cb.fdk(y, g, grid)", "cb.iterate(y, g, grid, iterations=10**6)"])
def test_a_daemon_thread_is_at_work_when_the_program_ends(run, call):
    run(f"""
        def work():
            while True: {call}
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """)


def test_a_forked_child_works_on_the_cpu_and_leaves_an_acquisition_alone(run):
    run("""
        check(cb.fdk(y, g, grid, device="cpu"))
        in_child(lambda: check(cb.fdk(y, g, grid, device="cpu")))
        live = cb.LiveFdk(g, grid, device="cpu")
        live.push(y[0])
        in_child(lambda: check(cb.fdk(y, g, grid, device="cpu")))
        in_child(lambda: raises(cb.Error, "fork", lambda: live.push(y[1])))
        for view in y[1:]: live.push(view)
        check(live.finish())
    """)


def test_children_are_forked_while_a_thread_is_at_work(run):
    run("""
        def work():
            while True: cb.fdk(y, g, cb.Grid(size=5, voxel=1), device="cpu")
        def once():
            check(cb.fdk(y, g, cb.Grid(size=5, voxel=1), device="cpu"))
            os._exit(0)
        threading.Thread(target=work, daemon=True).start()
        for _ in range(40): in_child(once)
    """)


def test_a_forked_child_reads_its_parents_hdf5_scan(run):
    run("""
        import h5py
        counts = np.random.default_rng(0).integers(100, 999, (20, 8, 16)).astype("u2")
        with h5py.File("scan.h5", "w") as file:
            file.create_dataset("exchange/data", data=counts, chunks=(2, 4, 8), compression="gzip")
            file["exchange/data_white"] = np.full((1, 8, 16), 1000, "u2")
            file["exchange/theta"] = np.arange(20) * 9.0
            file["exchange/theta"].attrs["units"] = "degrees"
        scan = cb.open("scan.h5", axis_column=7.5, pixel=1)
        def read():
            np.testing.assert_allclose(cb.line_integrals(scan), -np.log(counts / 1000), atol=1e-5)
        in_child(read)
        read()
    """)


@pytest.mark.parametrize("device", ["opencl", "cuda"])
def test_a_forked_child_is_refused_its_parents_driver(run, device):
    if not any(found.name.startswith(device) for found in cb.list_devices()):
        pytest.skip(f"there is no {device} device")
    run(f"""
        cb.list_devices()
        in_child(lambda: raises(cb.Error, "spawn", lambda: cb.fdk(y, g, grid, device="{device}")))
        in_child(lambda: check(cb.fdk(y, g, grid, device="cpu")))
    """)
