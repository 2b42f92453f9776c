"""Batches, regions, conversion, measurement and rigid results, from Python."""

import json
from pathlib import Path

import conebeam as cb
import numpy as np
import pydicom
import pytest
from test_jobs import command


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_batch_goes_on_after_a_bad_scan():
    command("simulate -o good --views 40 --detector 24")
    Path("p.toml").write_text("box = [-20, 20, 0, 16, -8, 8]\nvoxel = 4")
    with pytest.warns(cb.ScanWarning, match="absent gave no volume"):
        rows = cb.batch(["absent", Path("good")], "out/{name}.nii", settings="p.toml")
    assert [row.result for row in rows] == ["refused", "done"]
    assert rows[1].values["size"] == "10 x 4 x 4"
    assert np.array_equal(cb.read_volume(rows[1].output), cb.run("good", settings="p.toml").volume)
    assert cb.info(rows[1].output)["box_mm"] == pytest.approx([-20, 20, 0, 16, -8, 8])
    assert cb.fdk(cb.open("good"), like=rows[1].output).shape == (4, 4, 10)


def test_an_array_measures_as_its_file_does():
    radius = np.linalg.norm(np.indices((30, 32, 34)) - 15.2, axis=0)
    shell, grid = np.clip(3.5 - abs(radius - 9), 0, 1), cb.Grid((34, 32, 30), voxel=0.1)
    found = cb.measure(shell, grid, mesh="shell.ply")
    cb.convert(shell, "shell.mha", grid)
    assert json.loads(command("measure shell.mha --json")).items() <= vars(found).items()
    assert found.pore_table["volume_mm3"] == pytest.approx([4 / 3 * np.pi * 0.6**3], rel=0.03)
    with pytest.raises(cb.InputError, match="no grid"):
        cb.measure(shell)


def test_a_registered_array_reaches_a_planning_system():
    lumps = 1e4 * cb.smooth(np.random.default_rng(0).normal(size=(32, 32, 32)), gaussian=2)
    cb.convert(lumps, "plan.dicom", cb.Grid(32))
    cb.convert(lumps, "today.dicom", cb.Grid(32, center=(2, -1, 0)))
    today = cb.read_volume("today.dicom")
    transform = cb.register(cb.read_volume("plan.dicom"), today, model="rigid")
    assert transform.rigid.shift + transform.rigid.rotation == pytest.approx(
        [2, -1, 0, 0, 0, 0], abs=0.1
    )
    transform.save_dicom("reg.dcm", "plan.dicom", "today.dicom")
    cb.convert(transform.warp(today), "aligned.dicom", like="plan.dicom", series_number=5)
    files = ["plan.dicom/slice_0000.dcm", "aligned.dicom/slice_0000.dcm", "reg.dcm"]
    assert len({pydicom.dcmread(file).FrameOfReferenceUID for file in files}) == 1
