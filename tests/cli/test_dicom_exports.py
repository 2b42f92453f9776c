"""DICOM folders as scanners and planning systems export them."""

import numpy as np
import pydicom
import pytest
from placed import by_itk, by_pydicom, copier, matrix_of
from pydicom import uid

STORED = np.random.default_rng(3).integers(0, 2000, (5, 6, 7)).astype("u2")
AXIAL = matrix_of(np.diag([0.75, 0.5, 2]), (-10, -20, 30))


@pytest.fixture
def copy(conebeam, tmp_path):
    return copier(conebeam, tmp_path)


def save(path, kind, pixels=None, syntax=uid.ExplicitVRLittleEndian, **fields):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID = kind, "1.2.9", "1.2.8"
    data.file_meta = pydicom.dataset.FileMetaDataset()
    if pixels is not None:
        data.set_pixel_data(
            pixels, "RGB" if pixels.dtype == "u1" else "MONOCHROME2", 8 * pixels.itemsize
        )
    data.file_meta.TransferSyntaxUID = syntax
    data.update(fields)
    data.save_as(path, enforce_file_format=True)


def place(matrix, k=0, digits=6):
    pitch = np.linalg.norm(matrix[:3, :2], axis=0)
    return {
        "ImagePositionPatient": (matrix @ [0, 0, k, 1])[:3].round(digits).tolist(),
        "ImageOrientationPatient": (matrix[:3, :2] / pitch).T.ravel().round(digits).tolist(),
        "PixelSpacing": pitch[::-1].round(6).tolist(),
    }


def write_ct(folder, matrix=AXIAL, digits=6):
    folder.mkdir()
    for k, pixels in enumerate(STORED):
        fields = {"Modality": "CT", "SeriesInstanceUID": "1.2.3", "RescaleIntercept": -1000}
        fields |= {"SliceThickness": 5, "SpacingBetweenSlices": 7, **place(matrix, k, digits)}
        save(folder / f"CT{9 - k}.dcm", uid.CTImageStorage, pixels, **fields)
    return folder


def test_slices_are_found_among_all_else(conebeam, copy, tmp_path):
    folder = write_ct(tmp_path / "export")
    save(folder / "RD.dcm", uid.RTDoseStorage, STORED, **place(AXIAL))
    save(folder / "RD1.dcm", uid.RTDoseStorage, STORED[0], **place(AXIAL))
    save(folder / "RI.dcm", uid.RTImageStorage, STORED[0])
    save(folder / "RE.dcm", uid.SpatialRegistrationStorage)
    save(folder / "DR.dcm", uid.DeformableSpatialRegistrationStorage)
    save(folder / "RS.dcm", uid.RTStructureSetStorage, syntax=uid.DeflatedExplicitVRLittleEndian)
    save(folder / "SEG.dcm", uid.SegmentationStorage, STORED)
    save(folder / "private", "1.3.12.2.1107.5.9.1")
    save(folder / "screen.dcm", uid.SecondaryCaptureImageStorage, np.zeros((4, 4, 3), "u1"))
    scout = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "SeriesInstanceUID": "1.2.3"}
    save(folder / "A.dcm", uid.CTImageStorage, STORED[0], **scout, **place(AXIAL[[0, 2, 1, 3]]))
    values, matrix = by_itk(copy(folder))
    assert np.array_equal(values, STORED - 1000.0)
    assert matrix == pytest.approx(AXIAL)
    assert "passed over 10 " in conebeam("stats", folder).stderr


def test_a_slice_with_no_pixels_is_not_passed_over(conebeam, tmp_path):
    folder = write_ct(tmp_path / "export")
    save(folder / "CT4.dcm", uid.CTImageStorage)
    assert "CT4.dcm" in conebeam("stats", folder, status=2).stderr


@pytest.mark.parametrize("tilt", [-30, 0.5, 15])
def test_a_tilted_gantry_gives_a_sheared_grid(copy, tmp_path, tilt):
    down = np.array([0, np.cos(np.radians(tilt)), -np.sin(np.radians(tilt))])
    matrix = matrix_of([[0.75, 0, 0], 0.5 * down, [0, 0, 4]], (-10, -20, 30))
    folder = write_ct(tmp_path / "ct", matrix)
    for values, found in [by_itk(copy(folder)), by_pydicom(copy(folder, "back.dicom"))]:
        assert np.array_equal(values, STORED - 1000.0)
        assert found == pytest.approx(matrix, abs=1e-5)


def test_vessels_are_not_scored_on_a_sheared_grid_in_silence(conebeam, tmp_path):
    folder = write_ct(tmp_path / "ct", matrix_of([[1, 0, 0], [0, 0.96, -0.28], [0, 0, 1]]))
    result = conebeam("vessels", folder, "--scales", 1, "-o", tmp_path / "v.mha", status=None)
    assert "score too low" in result.stderr


@pytest.mark.parametrize("digits", [3, 5])
def test_rounded_cosines_make_no_shear(copy, tmp_path, digits):
    across, down = np.array([[0.98811, 0.02298, -0.15199], [-0.04518, 0.98851, -0.14425]])
    matrix = matrix_of([across, down, 2 * np.cross(across, down)], (1, 2, 3))
    folder = write_ct(tmp_path / "ct", matrix, digits)
    for name in ["back.nii", "back.dicom"]:
        assert by_itk(copy(folder, name))[1] == pytest.approx(matrix, abs=3 * 10.0**-digits)
