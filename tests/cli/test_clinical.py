"""Hounsfield units, the field-of-view mask, and DICOM series against other programs."""

import json
import os
import shutil
import subprocess
from functools import partial

import numpy as np
import pydicom
import pytest
import scans
from outputs import contents
from pydicom.data import get_testdata_file
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian, RLELossless
from scans import BIG, MARKS, ORBIT

GRID = ["--size", "60,45,14", "--voxel", "1.5,2,2.5", "--center", "2,-1,3"]
HU = ["--hu", 0.02]


@pytest.fixture(scope="module")
def fdk(conebeam, tmp_path_factory):
    """Reconstructs a ball of water with three marks in it."""
    path = tmp_path_factory.mktemp("clinical") / "views.npy"
    np.save(path, scans.project(BIG + MARKS, scans.circle(np.arange(0, 360, 3), 2, 96, 96), 96, 96))
    path.with_name("scan.toml").write_text(
        "source-axis = 200\nsource-detector = 400\narc = 360\npixel = 2\ndevice = 'cpu'"
    )
    return partial(conebeam, "fdk", path)


@pytest.fixture(scope="module")
def made(fdk, tmp_path_factory):
    """A folder with one volume as a series and as floats."""
    folder = tmp_path_factory.mktemp("made")
    fdk(*GRID, *HU, "-o", "ct.dicom", cwd=folder)
    fdk(*GRID, *HU, "-o", "ct.mha", "--report", "r.json", cwd=folder)
    return folder


def slices_of(folder):
    return [pydicom.dcmread(path) for path in sorted(folder.iterdir())]


def units_of(slices):
    return np.array([s.pixel_array * s.RescaleSlope + s.RescaleIntercept for s in slices])


def assert_valid(path):
    if not shutil.which("dciodvfy"):
        pytest.skip("there is no dciodvfy")
    result = subprocess.run(["dciodvfy", path], capture_output=True, check=True)
    assert b"CTImage" in result.stderr
    assert b"Error" not in result.stderr


def test_hounsfield_units(made):
    volume = scans.read_mha(made / "ct.mha")
    assert volume.mean((0, -20, 0), 8) == pytest.approx(0, abs=10)
    assert volume.mean((31, 31, 0), 2) == pytest.approx(-1000, abs=30)
    for centre, _, attenuation in MARKS:
        assert volume.mean(centre, 2) == pytest.approx(50000 * attenuation, rel=0.05)
    report = json.loads((made / "r.json").read_text())
    assert (report["unit"], report["water_per_mm"]) == ("HU", 0.02)


@pytest.mark.parametrize(
    ("arc", "axis_column", "radius"), [(360, 47.5, 46.7), (220, 47.5, None), (360, 20, 70.6)]
)
def test_the_mask_keeps_what_the_views_see(fdk, tmp_path, arc, axis_column, radius):
    scan = ["--arc", arc, "--axis-column", axis_column, "--size", "75,71,31", "--voxel", "2,2,3.3"]
    fdk(*scan, *HU, "-o", tmp_path / "whole.mha")
    fdk(*scan, *HU, "--mask", "-o", tmp_path / "masked.mha")
    whole, masked = (scans.read_mha(tmp_path / name) for name in ("whole.mha", "masked.mha"))

    margin = np.inf  # In pixels, within the nearest edge of any view.
    for matrix in scans.circle(np.arange(120) * arc / 120, 2, 96, 96):
        i, j, depth = np.moveaxis(whole.points @ matrix[:, :3].T + matrix[:, 3], -1, 0)
        column, row = i / depth + axis_column - 47.5, j / depth
        margin = np.minimum.reduce(
            np.broadcast_arrays(margin, 95.5 - column, row + 0.5, 95.5 - row)
        )
        if axis_column == 47.5:
            margin = np.minimum(margin, column + 0.5)
    inside, outside = margin > 1e-6, margin < -1e-6
    assert np.array_equal(masked.values[inside], whole.values[inside])
    assert np.all(masked.values[outside] == -1000)
    assert np.any(whole.values[outside] > -990)
    if radius:
        assert 4 * inside[15].sum() == pytest.approx(np.pi * radius**2, rel=0.02)


def test_pydicom_reads_whole_units_and_no_patient(made):
    slices = slices_of(made / "ct.dicom")
    assert np.abs(units_of(slices) - scans.read_mha(made / "ct.mha").values).max() <= 0.501
    assert {(s.SOPClassUID, s.RescaleSlope) for s in slices} == {(CTImageStorage, 1)}
    assert not any(s.PatientName or s.PatientID or s.StudyDate for s in slices)
    names = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID")
    uids = {s[name].value for s in slices for name in names}
    assert len(uids) == 3 + len(slices)
    assert all(uid.is_valid for uid in uids)


def test_dciodvfy_finds_no_error(made):
    assert_valid(made / "ct.dicom/slice_0003.dcm")
    subprocess.run(["dcentvfy", *(made / "ct.dicom").iterdir()], check=True)


@pytest.mark.parametrize("axis", ["z", "y"])
def test_itk_finds_the_marks_where_they_are(conebeam, made, tmp_path, axis):
    itk = pytest.importorskip("itk")
    folder = made / "ct.dicom"
    if axis == "y":
        folder = tmp_path / "ct.dicom"
        matrices = scans.circle(np.arange(0, 360, 3), 2, 96, 96)[:, :, [1, 2, 0, 3]]
        np.savetxt(tmp_path / "matrices.txt", matrices.reshape(-1, 12))
        np.save(tmp_path / "views.npy", scans.project(BIG + MARKS, matrices, 96, 96))
        grid = ["--size", "40,50,30", "--voxel", "1.5,1.75,2"]
        conebeam(
            "fdk", "views.npy", "--geometry", "matrices.txt", *grid, *HU, "-o", folder, cwd=tmp_path
        )
    image = itk.imread(str(folder), itk.F)
    values = itk.array_from_image(image)
    indices = np.stack(np.indices(values.shape)[::-1], axis=-1)
    direction = itk.array_from_matrix(image.GetDirection())
    points = np.array(image.GetOrigin()) + (indices * np.array(image.GetSpacing())) @ direction.T
    volume = scans.Volume(values, points)
    for centre, _, attenuation in MARKS:
        assert volume.centroid(centre, 7) == pytest.approx(centre, abs=0.25)
        assert volume.mean(centre, 2) == pytest.approx(50000 * attenuation, rel=0.05)


def test_a_split_job_gives_the_same_series(fdk, tmp_path):
    job = [*HU, "--mask", "--size", "128,128,90", "--voxel", 1, "--precision", "exact"]
    fdk(*job, "-o", "whole.dicom", cwd=tmp_path)
    fdk(*job, "-o", "split.dicom", "--memory", "4M", "--report", "r.json", cwd=tmp_path)
    assert json.loads((tmp_path / "r.json").read_text())["plan"]["slabs"] > 1
    whole, split = (slices_of(tmp_path / name) for name in ("whole.dicom", "split.dicom"))
    assert np.abs(units_of(whole) - units_of(split)).max() <= 1
    assert whole[0].SeriesInstanceUID != split[0].SeriesInstanceUID


def test_values_beyond_16_bits(fdk, made, tmp_path):
    job = [*GRID, "--hu", 0.0002, "-o", tmp_path / "ct.dcm"]
    assert "clipped" in fdk(*job, "--force").stderr
    assert "clipped" not in fdk(*job, "--dtype", "uint16", "--force").stderr
    slices = slices_of(tmp_path / "ct.dcm")
    expected = 100 * (scans.read_mha(made / "ct.mha").values + 1000) - 1000
    assert np.abs(units_of(slices) - expected).max() <= 0.6 * slices[0].RescaleSlope
    assert_valid(slices[0].filename)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [("ISO_IR 100", "Müller^Zoë"), ("ISO_IR 192", '王^小東 "{0}" %s $(x)')],
)
def test_a_patient_is_copied_as_text_when_asked_for(fdk, tmp_path, character_set, name):
    source = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
    source.SpecificCharacterSet, source.PatientName = character_set, name
    source.save_as(tmp_path / "source")
    result = fdk(*GRID, *HU, "-o", "ct.dicom", "--patient-from", "source", cwd=tmp_path)
    assert "not the patient's" in result.stderr
    copy = slices_of(tmp_path / "ct.dicom")[0]
    assert copy.PatientName == name
    assert (copy.PatientID, copy.StudyInstanceUID) == (source.PatientID, source.StudyInstanceUID)
    assert copy.FrameOfReferenceUID != source.FrameOfReferenceUID
    assert not {"InstitutionName", "OtherPatientIDsSequence", "PatientAge"} & set(copy.dir())
    assert_valid(copy.filename)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-o new.dicom", "--hu"),
        ("-o new.mha --hu 0", "--hu"),
        ("-o new.mha --patient-from ct.dicom/slice_0000.dcm", "--patient-from"),
        ("-o new.dicom --hu 0.02 --patient-from r.json", "r.json: is not DICOM"),
        ("-o ct.dicom --hu 0.02 --patient-from ct.dicom/slice_0000.dcm", "would replace the input"),
        (
            "-o n.dicom --hu 0.02 --patient-from ct.dicom --report ct.dicom/slice_0001.dcm",
            "the input",
        ),
        ("-o other.dicom --hu 0.02", "is not replaced"),
    ],
)
def test_bad_outputs_are_refused(fdk, made, tmp_path, options, words):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    write_series(tmp_path / "other.dicom", names=["slice_0000.dcm"])
    before = contents(tmp_path)
    assert words in fdk(*GRID, *options.split(), cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_gdcm_is_loaded_only_for_its_codecs(conebeam, made):
    def loads_gdcm(path):
        return "libgdcm" in conebeam("stats", path, env={**os.environ, "LD_DEBUG": "files"}).stderr

    assert loads_gdcm(get_testdata_file("MR_small_jp2klossless.dcm", download=False))
    assert not loads_gdcm(made / "ct.dicom")


@pytest.mark.parametrize("kind", ["", "_RLE", "_jp2klossless", "_jpeg_ls_lossless"])
@pytest.mark.parametrize("columns", [60, 128])
def test_pixels_that_belie_their_header_are_refused(conebeam, tmp_path, kind, columns):
    image = pydicom.dcmread(get_testdata_file(f"MR_small{kind}.dcm", download=False))
    image.Columns = columns
    image.save_as(tmp_path / "a.dcm")
    assert "a.dcm" in conebeam("stats", tmp_path / "a.dcm", status=2).stderr


def test_only_hounsfield_units_become_a_ct_series(conebeam, tmp_path):
    job = ["smooth", get_testdata_file("MR_small.dcm", download=False), "--mean", 1, "-o"]
    assert "Hounsfield" in conebeam(*job, tmp_path / "a.dicom", status=2).stderr
    conebeam(*job, tmp_path / "a.npy")
    assert np.load(tmp_path / "a.npy").dtype == np.int16


def test_a_dose_is_scaled(conebeam):
    path = get_testdata_file("rtdose_1frame.dcm", download=False)
    dose = pydicom.dcmread(path)
    found = json.loads(conebeam("stats", path, "--json").stdout)
    assert found["max"] == pytest.approx(dose.pixel_array.max() * float(dose.DoseGridScaling))


def test_bits_above_those_stored_are_dropped(conebeam, tmp_path):
    image = pydicom.dcmread(get_testdata_file("MR_small.dcm", download=False))
    image.BitsStored, image.HighBit = 12, 11
    image.PixelData = np.resize(np.uint16([0x8FFB, 0x7007]), 64 * 64).tobytes()
    image.save_as(tmp_path / "a.dcm")
    found = json.loads(conebeam("stats", tmp_path / "a.dcm", "--json").stdout)
    assert (found["min"], found["max"]) == (-5, 7)


STORED = np.random.default_rng(1).integers(-2000, 2000, (6, 9, 14), np.int16)
NAMES = ["IM4", "IM10", "b.DCM", "1.2.840.3", "IM1", "a.ima"]


def write_series(folder, names=NAMES, syntax=ExplicitVRLittleEndian, third=None):
    """Oblique slices, whose names and numbers are out of order. Returns their values."""
    folder.mkdir()
    for k, name in enumerate(names):
        image = pydicom.Dataset()
        image.SOPClassUID, image.SeriesInstanceUID = CTImageStorage, "1.2.3"
        image.InstanceNumber = 10 - k
        image.ImageOrientationPatient = [0, 1, 0, 0.8, 0, 0.6]
        image.ImagePositionPatient = [f"{x:+.2f}" for x in (5 + 1.2 * k, 7, -1.6 * k)]
        image.PixelSpacing = [0.5, 0.75]
        image.RescaleSlope, image.RescaleIntercept = 1 + k / 2, -1024
        image.set_pixel_data(STORED[k], "MONOCHROME2", 12)
        if syntax == RLELossless:
            image.compress(syntax)
        image.file_meta.TransferSyntaxUID = syntax
        image.update(third if third and k == 2 else {})
        image.save_as(folder / name, enforce_file_format=True)
    return STORED * (1 + np.arange(6)[:, None, None] / 2) - 1024


@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, ImplicitVRLittleEndian, RLELossless])
def test_slices_are_ordered_by_position(conebeam, tmp_path, syntax):
    np.save(tmp_path / "plain.npy", write_series(tmp_path / "ct", syntax=syntax).astype("f4"))
    (tmp_path / "ct/notes.txt").write_text("a phantom")
    shutil.copy(get_testdata_file("rtplan.dcm", download=False), tmp_path / "ct")

    def as_views(name):
        """Any misplaced pixel changes this."""
        conebeam(
            "fdk",
            name,
            *ORBIT,
            "--force",
            "--pixel",
            1,
            "--device",
            "cpu",
            "-o",
            "v.npy",
            cwd=tmp_path,
        )
        return np.load(tmp_path / "v.npy")

    assert np.allclose(as_views("ct"), as_views("plain.npy"), atol=0.01)


@pytest.mark.parametrize(
    "name",
    [
        "CT_small.dcm",
        "MR_small_bigendian.dcm",
        "MR_small_implicit.dcm",
        "MR_small_RLE.dcm",
        "MR_small_jp2klossless.dcm",
        "MR_small_jpeg_ls_lossless.dcm",
    ],
)
def test_scanners_files(conebeam, name):
    plain = pydicom.dcmread(get_testdata_file(name[:8] + ".dcm", download=False))
    values = plain.pixel_array + float(plain.get("RescaleIntercept", 0))
    found = json.loads(conebeam("stats", get_testdata_file(name, download=False), "--json").stdout)
    assert found["size"] == [plain.Columns, plain.Rows, 1]
    assert (found["min"], found["max"], found["sum"]) == (values.min(), values.max(), values.sum())


@pytest.mark.parametrize(
    ("third", "words"),
    [
        ({"ImagePositionPatient": [7.7, 7, -3.6]}, "unevenly spaced"),
        ({"ImagePositionPatient": [12.2, 7, -9.6]}, "a slice is missing"),
        ({"ImagePositionPatient": [5, 7, 0]}, "at the same position"),
        ({"ImagePositionPatient": [7.4, 8, -3.2]}, "to the side"),
        ({"ImagePositionPatient": None}, "ImagePositionPatient"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}, "ImageOrientationPatient"),
        ({"PixelSpacing": [0.75, 0.5]}, "PixelSpacing"),
        ({"SeriesInstanceUID": "1.2.4"}, "several series"),
        ({"NumberOfFrames": 2}, "multi-frame"),
        ({"PhotometricInterpretation": "RGB"}, "only grey"),
    ],
)
def test_what_is_not_one_volume_is_refused(conebeam, tmp_path, third, words):
    write_series(tmp_path / "ct", third=third)
    assert words in conebeam("stats", tmp_path / "ct", status=2).stderr


@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, RLELossless])
@pytest.mark.parametrize("length", [0, 140, 400, -100, -2])
def test_a_slice_that_is_cut_off_is_named(conebeam, tmp_path, syntax, length):
    write_series(tmp_path / "ct", syntax=syntax)
    path = tmp_path / "ct/b.DCM"
    path.write_bytes(path.read_bytes()[:length])
    assert "b.DCM" in conebeam("stats", tmp_path / "ct", status=2).stderr
