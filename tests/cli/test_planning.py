"""DICOM for a planning system, read back with pydicom and checked by dciodvfy."""

import datetime
import json
import random
import shutil
import subprocess
from functools import partial

import numpy as np
import pydicom
import pytest
import scans
from placed import by_itk, matrix_of, write_with_itk
from pydicom.data import get_testdata_file
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, RTStructureSetStorage
from scans import BIG, MARKS, ORBIT
from scipy.spatial.transform import Rotation
from test_damage import damaged

PLAN = matrix_of(np.diag([2, 2, 2.5]), (-47, -43, 71))
MIDDLE = np.array([0, 0, 109.75])
SHIFT, TURN = np.array([3, -2, 1.5]), [2, -3, 4]
POINTS = np.moveaxis(np.indices((32, 44, 48))[::-1], 0, -1) @ PLAN[:3, :3] + PLAN[:3, 3]
FRAME = "1.2.826.0.1.3680043.8.498.1"


def moved(points):
    """From the plan's frame to that of the day's scan."""
    return (
        (points - MIDDLE) @ Rotation.from_euler("xyz", TURN, degrees=True).as_matrix().T
        + MIDDLE
        + SHIFT
    )


def patient(points):
    lumps = [
        ((0, 0, 0), (36, 17, 28), 1000),
        ((14, 4, 9), (7, 5, 9), 600),
        ((-12, -8, -8), (6, 9, 6), -500),
    ]

    def share(at, size):
        return np.clip(4 - 4 * np.linalg.norm((points - MIDDLE - at) / size, axis=-1), 0, 1)

    noise = np.random.default_rng(0).normal(0, 3, points.shape[:-1])
    return np.float32(sum(step * share(at, size) for at, size, step in lumps) - 1000 + noise)


def first_slice(folder):
    return pydicom.dcmread(min(folder.iterdir()))


def assert_valid(path, kind):
    if not shutil.which("dciodvfy"):
        pytest.skip("there is no dciodvfy")
    said = subprocess.run(["dciodvfy", path], capture_output=True, text=True, check=False).stderr
    assert kind in said
    assert "Error" not in said


def item(**values):
    dataset = pydicom.Dataset()
    dataset.update(values)
    return dataset


def write_structures(path, syntax=ImplicitVRLittleEndian, frame=FRAME):
    """A square frame with a hole, a triangle that overlaps it, and a point, on slices 12 to 17."""
    square = lambda side: [(-side, -side), (side, -side), (side, side), (-side, side)]  # noqa: E731
    shapes = {
        "Wall": [square(20), square(8)],
        "Tumour": [[(10, 0), (30.5, 0), (10, 20.5)]],
        "Iso": [[(0, 0)]],
    }
    file = item(
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID="1.2.3",
        Modality="RTSTRUCT",
        StructureSetROISequence=[],
        ROIContourSequence=[],
    )
    for number, (name, polygons) in enumerate(shapes.items(), 4):
        contours = [
            item(
                ContourGeometricType="POINT" if name == "Iso" else "CLOSED_PLANAR",
                ContourData=[v for x, y in polygon for v in (x, y, 71 + 2.5 * k)],
            )
            for k in range(12, 18)
            for polygon in polygons
        ]
        file.StructureSetROISequence.append(
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        )
        file.ROIContourSequence.append(item(ReferencedROINumber=number, ContourSequence=contours))
    file["ROIContourSequence"].is_undefined_length = syntax == ExplicitVRLittleEndian
    file.file_meta = pydicom.FileMetaDataset(item(TransferSyntaxUID=syntax))
    file.save_as(path, enforce_file_format=True)


def structures_at(points):
    x, y, z = np.moveaxis(points, -1, 0)
    drawn = (z > 99.75) & (z < 114.75)
    reach = np.maximum(abs(x), abs(y))
    return drawn & (reach < 20) & (reach > 8), drawn & (x > 10) & (y > 0) & (x + y < 30.5)


@pytest.fixture(scope="module")
def home(conebeam, tmp_path_factory):
    """A plan with its contours, the day's scan, and the rigid registration of the two."""
    folder = tmp_path_factory.mktemp("planning")
    rotation = Rotation.from_euler("xyz", TURN, degrees=True).as_matrix()
    for name, points in {
        "plan": POINTS,
        "today": (POINTS - MIDDLE - SHIFT) @ rotation + MIDDLE,
    }.items():
        write_with_itk(folder / f"{name}.mha", patient(points), PLAN)
        conebeam("convert", f"{name}.mha", "-o", f"{name}.dicom", cwd=folder)
    for name, fields in {
        "plan": {"FrameOfReferenceUID": FRAME, "PatientPosition": "FFP", "PatientID": "7"},
        "today": {"KVP": 125, "XRayTubeCurrent": 60},
    }.items():
        for path in (folder / f"{name}.dicom").iterdir():
            image = pydicom.dcmread(path)
            image.update(fields)
            image.save_as(path)
    write_structures(folder / "rs.dcm")
    result = conebeam(
        "register",
        "plan.dicom",
        "today.dicom",
        "--model",
        "rigid",
        "-o",
        "aligned.dicom",
        "--transform",
        "t.tfm",
        "--spatial-registration",
        "reg.dcm",
        "--report",
        "r.json",
        "--patient-from",
        "plan.dicom",
        "--device",
        "cpu",
        cwd=folder,
    )
    (folder / "printed.txt").write_text(result.stdout)
    return folder


@pytest.fixture
def run(conebeam, home):
    return partial(conebeam, cwd=home)


def test_a_rigid_result_is_printed_in_the_patients_axes(home):
    lines = (home / "printed.txt").read_text().splitlines()[-3:]
    assert [line.split()[-3] for line in lines] == ["left", "back", "head"]
    shift, turn = np.array([line.split()[-2:] for line in lines], float).T
    assert (shift, turn) == (pytest.approx(SHIFT, abs=0.15), pytest.approx(TURN, abs=0.4))
    report = json.loads((home / "r.json").read_text())
    assert report["shift_mm"] + report["rotation_deg"] == pytest.approx([*shift, *turn], abs=0.006)


def test_a_volume_on_the_plans_grid_takes_its_frame(run, home, tmp_path):
    run("warp", "today.dicom", "--transform", "t.tfm", "-o", tmp_path / "warped.dicom")
    run("convert", "today.dicom", "--like", "plan.dicom", "-o", tmp_path / "converted.dicom")
    for folder in [home / "aligned.dicom", tmp_path / "warped.dicom", tmp_path / "converted.dicom"]:
        image = first_slice(folder)
        assert (image.FrameOfReferenceUID, image.PatientPosition) == (FRAME, "FFP")
        assert (image.KVP, image.XRayTubeCurrent) == (125, 60)
        assert image.PatientID == ("7" if folder.parent == home else "")
        assert_valid(min(folder.iterdir()), "CTImage")
    run("warp", "plan.dicom", "--transform", "t.tfm", "--inverse", "-o", tmp_path / "back.dicom")
    frames = [
        first_slice(folder).FrameOfReferenceUID
        for folder in (tmp_path / "back.dicom", home / "today.dicom")
    ]
    assert frames[0] == frames[1] != FRAME
    forgotten = ["plan.dicom", "--transform", "t.tfm", "-o", tmp_path / "wrong.dicom"]
    assert "--inverse" in run("warp", *forgotten, status=2).stderr
    stranger = ["--patient-from", get_testdata_file("CT_small.dcm"), "-o", tmp_path / "wrong.dicom"]
    assert "patient ID" in run("convert", "plan.dicom", *stranger, status=2).stderr
    wrong = ["--transform", "t.tfm", "--like", "today.dicom", "-o", tmp_path / "wrong.dicom"]
    assert "frame of reference" in run("warp", "today.dicom", *wrong, status=2).stderr


def test_the_spatial_registration_takes_the_days_scan_to_the_plan(run, home, tmp_path):
    assert_valid(home / "reg.dcm", "SpatialRegistration")
    file = pydicom.dcmread(home / "reg.dcm")
    assert (file.Modality, file.FrameOfReferenceUID, file.PatientID) == ("REG", FRAME, "7")
    points = POINTS[8::8, 10::11, 12::12].reshape(-1, 3)
    for entry, name, given in zip(
        file.RegistrationSequence, ["plan", "today"], [points, moved(points)], strict=True
    ):
        image = first_slice(home / f"{name}.dicom")
        assert entry.FrameOfReferenceUID == image.FrameOfReferenceUID
        assert entry.ReferencedImageSequence[0].ReferencedSOPInstanceUID == image.SOPInstanceUID
        numbers = (
            entry.MatrixRegistrationSequence[0]
            .MatrixSequence[0]
            .FrameOfReferenceTransformationMatrix
        )
        matrix = np.reshape(numbers, (4, 4))
        assert given @ matrix[:3, :3].T + matrix[:3, 3] == pytest.approx(points, abs=0.4)
    job = ["-o", tmp_path / "v.mha", "--spatial-registration", tmp_path / "r.dcm"]
    assert "rigid" in run("register", "plan.dicom", "today.dicom", *job, status=2).stderr
    assert (
        "DICOM"
        in run("register", "plan.dicom", "today.mha", "--model", "rigid", *job, status=2).stderr
    )


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, ExplicitVRLittleEndian])
def test_contours_are_masks_for_stats(run, home, tmp_path, syntax):
    write_structures(tmp_path / "rs", syntax)
    rows = json.loads(run("stats", "plan.dicom", "--mask", tmp_path / "rs", "--json").stdout)
    values = by_itk(home / "plan.dicom")[0]
    assert [row["roi"] for row in rows] == ["Wall", "Tumour"]
    for row, inside in zip(rows, structures_at(POINTS), strict=True):
        assert (row["count"], row["mean"]) == (inside.sum(), pytest.approx(values[inside].mean()))
    assert (
        json.loads(
            run("stats", "plan.mha", "--mask", "rs.dcm", "--roi", "TUMOUR", "--json").stdout
        )["count"]
        == rows[1]["count"]
    )


def test_contours_are_warped_as_labels(run, home, tmp_path):
    rotation = Rotation.from_euler("xyz", TURN, degrees=True).as_matrix()
    wall, tumour = structures_at((POINTS - MIDDLE - SHIFT) @ rotation + MIDDLE)
    bare = tmp_path / "bare.tfm"
    bare.write_text("".join(line for line in (home / "t.tfm").open() if "#conebeam" not in line))
    for how in [["t.tfm"], [bare, "--like", "today.mha"]]:
        run("warp", "rs.dcm", "--inverse", "--transform", *how, "-o", tmp_path / "labels.mha")
        labels = by_itk(tmp_path / "labels.mha")[0]
        for found, expected in [(labels == 4, wall & ~tumour), (labels == 5, tumour)]:
            assert 2 * (found & expected).sum() / (found.sum() + expected.sum()) > 0.88


def test_contours_that_do_not_fit_are_refused(run, home, tmp_path):
    assert "frame of reference" in run("stats", "today.dicom", "--mask", "rs.dcm", status=2).stderr
    assert (
        "frame of reference"
        in run("warp", "rs.dcm", "--transform", "t.tfm", "-o", tmp_path / "v.mha", status=2).stderr
    )
    assert (
        "Tumour"
        in run("stats", "plan.dicom", "--mask", "rs.dcm", "--roi", "Liver", status=2).stderr
    )
    dice = random.Random(0)
    for _ in range(30):
        (tmp_path / "rs.dcm").write_bytes(damaged((home / "rs.dcm").read_bytes(), dice))
        assert run("stats", "plan.mha", "--mask", tmp_path / "rs.dcm", status=None).returncode in (
            0,
            2,
        )


@pytest.fixture
def fdk(conebeam, tmp_path):
    views = scans.project(BIG + MARKS, scans.circle(np.arange(0, 360, 4), 4, 48, 48), 48, 48)
    np.save(tmp_path / "views.npy", views)
    np.save(tmp_path / "soft.npy", 10 * views)
    return partial(conebeam, "fdk", *ORBIT, "--pixel", 4, "--device", "cpu", cwd=tmp_path)


def test_a_series_states_what_the_user_sets(fdk, tmp_path):
    tags = ["--kvp", 120, "--tube-current", 40, "--exposure-time", 9000, "--series-number", 12]
    job = ["views.npy", "--hu", 0.02, *tags, "-o", "ct.dicom", "--series-description"]
    days = {datetime.date.today()}
    for _ in range(2):  # The second run must know the first one's series as its own.
        fdk(*job, "Fraktion 3, Größe")
    days.add(datetime.date.today())
    image = first_slice(tmp_path / "ct.dicom")
    assert image.SeriesDescription == "Fraktion 3, Größe; not for diagnosis"
    assert (image.KVP, image.XRayTubeCurrent, image.ExposureTime, image.SeriesNumber) == (
        120,
        40,
        9000,
        12,
    )
    assert pydicom.valuerep.DA(image.SeriesDate) in days
    assert_valid(min((tmp_path / "ct.dicom").iterdir()), "CTImage")
    for text in ["a\\b", "x" * 46, "a\nb"]:
        assert "--series-description" in fdk(*job, text, status=2).stderr


def test_an_implausible_water_value_is_refused(fdk, tmp_path):
    assert "1/cm" in fdk("views.npy", "--hu", 0.2, "-o", "v.mha", status=2).stderr
    assert "implausible" in fdk("views.npy", "--hu", 0.002, "-o", "v.mha", status=2).stderr
    assert not (tmp_path / "v.mha").exists()
    fdk("views.npy", "--hu", 0.2, "-o", "v.mha", "--force")
    fdk("soft.npy", "--hu", 0.2, "-o", "v.mha")  # At 14 keV, water does have 0.2 /mm.
    assert scans.read_mha(tmp_path / "v.mha").mean((0, -20, 0), 8) == pytest.approx(0, abs=15)


@pytest.mark.parametrize(
    ("position", "left", "back", "head"),
    [("hfs", 1, -1, 1), ("hfp", -1, 1, 1), ("ffs", -1, -1, -1), ("ffp", 1, 1, -1)],
)
def test_an_rtk_geometry_turns_into_the_patients_frame(
    conebeam, tmp_path, position, left, back, head
):
    """In IEC 61217, y points to the gantry and z to the ceiling. At angle 0 the source is above."""
    mark = np.array([14, 6, -20])
    angles = np.radians(np.arange(0, 360, 4))
    sines, cosines, zeros = np.sin(angles), np.cos(angles), 0 * angles
    in_mm = np.array(
        [
            [-400 * cosines, zeros, 400 * sines, zeros],
            [zeros, zeros - 400, zeros, zeros],
            [sines, zeros, cosines, zeros - 200],
        ]
    ).transpose(2, 0, 1)
    np.save(
        tmp_path / "views.npy",
        scans.project([(mark, 5, 0.02)], scans.to_pixels(4, 48, 48) @ -in_mm, 48, 48),
    )
    (tmp_path / "g.xml").write_text(
        '<RTKThreeDCircularGeometry version="3">'
        "<SourceToIsocenterDistance>200</SourceToIsocenterDistance>"
        "<SourceToDetectorDistance>400</SourceToDetectorDistance>"
        + "".join(
            f"<Projection><GantryAngle>{a}</GantryAngle></Projection>" for a in range(0, 360, 4)
        )
        + "</RTKThreeDCircularGeometry>"
    )
    job = ["fdk", "views.npy", "--geometry", "g.xml", "--pixel", 4, "--patient-position", position]
    conebeam(*job, "-o", "v.mha", cwd=tmp_path)
    expected = (left * mark[0], back * mark[2], head * mark[1])
    assert scans.read_mha(tmp_path / "v.mha").centroid(expected, 9) == pytest.approx(
        expected, abs=0.3
    )
    conebeam(*job, "--hu", 0.02, "-o", "ct.dicom", cwd=tmp_path)
    assert first_slice(tmp_path / "ct.dicom").PatientPosition == position.upper()
