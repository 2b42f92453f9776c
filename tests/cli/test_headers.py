"""What a MetaImage, NRRD or NIfTI header says of its axes and lengths is applied, or refused."""

import nibabel
import numpy as np
import pytest
from placed import RAS, by_itk, by_nibabel, copier, matrix_of, write_with_itk

VALUES = np.arange(24, dtype="u1").reshape(2, 3, 4)
STEPS = np.diag([0.5, 0.25, 2])
DIRECTIONS = "space directions: (0.5,0,0) (0,0.25,0) (0,0,2)"


@pytest.fixture
def copy(conebeam, tmp_path):
    return copier(conebeam, tmp_path)


@pytest.fixture
def nrrd(tmp_path):
    def write(lines):
        lines = lines if "sizes" in lines else f"sizes: 4 3 2|{lines}"
        text = f"NRRD0005|type: uchar|encoding: raw|{lines}||".replace("|", "\n")
        (tmp_path / "v.nrrd").write_bytes(text.encode() + VALUES.tobytes())
        return tmp_path / "v.nrrd"

    return write


@pytest.fixture
def mha(tmp_path):
    def write(lines):
        text = f"NDims = 3|DimSize = 4 3 2|ElementType = MET_UCHAR|{lines}|ElementDataFile = LOCAL|"
        (tmp_path / "v.mha").write_bytes(text.replace("|", "\n").encode() + VALUES.tobytes())
        return tmp_path / "v.mha"

    return write


@pytest.mark.parametrize(
    ("lines", "steps", "origin"),
    [
        (f"space: LPS|{DIRECTIONS}|spacings: 7 7 7|thicknesses: 9 9 9", STEPS, 0),
        (
            f'space: LPS|{DIRECTIONS}|space units: "cm" "cm" "cm"|space origin: (1,1,1)',
            10 * STEPS,
            10,
        ),
        ('spacings: 500 0.025 2|units: "µm" "Centimetres" "mm"', STEPS, 0),
        ("spacings: 500 250 2000|units: microns microns microns", STEPS, 0),
        ('spacings: 0.5 0.25 2|units: "" "" ""', STEPS, 0),
        ('spacings: 0.5 0.25 2|units: "pixel" "pixel" "pixel"', np.eye(3), 0),
        ("spacings: 0.5 -0.25 2", STEPS * [1, -1, 1], 0),
        ("spacings: 0.5 0.25 2|axis mins: 1 1 1", STEPS, [1.25, 1.125, 2]),
        ("axis mins: 1 1 1|axis maxs: 2.5 1.5 3|centers: node node node", STEPS, 1),
        (
            "space: LPS|space directions: (0, 500, 0) (0, 0, 0.25) (0.2, 0, 0)|"
            'space units: "cm" "um" "mm"',
            [[0, 0.5, 0], [0, 0, 0.25], [2, 0, 0]],
            0,
        ),
        (
            "sizes: 1 4 3 2|kinds: list domain domain domain|space: left-anterior-superior|"
            + DIRECTIONS.replace(":", ": none"),
            STEPS * [1, -1, 1],
            0,
        ),
        (
            "sizes: 4 3 2 1|kinds: space space space time|space: right-anterior-superior-time|"
            "space directions: (0.5,0,0,0) (0,0.25,0,0) (0,0,2,0) (0,0,0,1)|"
            'space units: "mm" "mm" "mm" "s"|space origin: (1,2,3,4)',
            STEPS * [-1, -1, 1],
            [-1, -2, 3],
        ),
    ],
)
def test_nrrd_places(copy, nrrd, lines, steps, origin):
    values, matrix = by_itk(copy(nrrd(lines)))
    assert np.array_equal(values, VALUES)
    assert matrix == pytest.approx(matrix_of(steps, np.broadcast_to(origin, 3)))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('spacings: 1 1 1|units: "mm" "mm" "furlong"', "furlong"),
        (f'space: LPS|{DIRECTIONS}|space units: "mm" "au" "mm"', "no known length"),
        (f"space: RSA|{DIRECTIONS}", "no such space"),
        ("kinds: list domain domain", "not in space"),
        ("kinds: domain domain list", "not in space"),
        ("kinds: quaternion domain domain", "not in space"),
        ("kinds: time domain domain", "not in space"),
        ("space: LPS|space directions: none (1,0,0) (0,1,0)", "not in space"),
        ("spacings: nan 1 1", "channels"),
        ("spacings: 0.5 0.5 nan", "no distance"),
        ('spacings: 0.5 0.5 3|kinds: domain domain time|units: "mm" "mm" "s"', "no distance"),
        ('spacings: 0.5 0.5 3|units: "mm" "mm" "deg"', "no distance"),
    ],
)
def test_nrrd_that_is_no_volume_in_mm(conebeam, nrrd, tmp_path, lines, words):
    job = ["smooth", nrrd(lines), "--gaussian", 1, "-o", tmp_path / "out.mha"]
    assert words in conebeam(*job, status=2).stderr


def test_nrrd_frames_in_time_still_serve_as_views(conebeam, nrrd):
    conebeam("stats", nrrd("spacings: 0.5 0.5 3|kinds: domain domain time"))


@pytest.mark.parametrize(
    "lines",
    [
        "ElementSize = 1 2 3|ElementSpacing = 0.5 0.25 2",
        "ElementSpacing = 0.5 0.25 2|ElementSize = 1 2 3",
        "ElementSize = 1 2 3",
        "ElementSpacing: 0.5 0.25 2",
        "ElementSpacing = 0.5 -0.25 2",
        "Origin = 1 2 3|Position = 4 5 6|Offset = 7 8 9",
        "Offset = 7 8 9|Position = 4 5 6",
        "TransformMatrix = 0 1 0 1 0 0 0 0 1|Orientation = 1 0 0 0 0 1 0 1 0",
        "ElementSpacing = 1 1 3|TransformMatrix = 0 2 0 1 0 0 0 0.5 1",
    ],
)
def test_metaimage_is_placed_as_by_itk(copy, mha, lines):
    path = mha(lines)
    assert by_nibabel(copy(path, "copy.nii"))[1] == pytest.approx(by_itk(path)[1], abs=1e-6)


def test_metaimage_units(conebeam, copy, mha):
    path = mha("DistanceUnits = um|ElementSpacing = 500 250 2000|Offset = 1000 0 0")
    assert by_itk(copy(path))[1] == pytest.approx(matrix_of(STEPS, (1, 0, 0)))
    assert "DistanceUnits" in conebeam("stats", mha("DistanceUnits = au"), status=2).stderr


def test_the_sform_overrules_pixdim_and_the_qform(conebeam, copy, tmp_path):
    matrix = matrix_of(STEPS, (1, 2, 3))
    image = nibabel.Nifti1Image(VALUES.T, None)
    image.set_sform(RAS @ matrix, "aligned")
    for code in ["unknown", "scanner"]:
        image.header.set_qform(np.diag([3, 3, 3, 1]), code)
        nibabel.Nifti1Image(VALUES.T, None, image.header).to_filename(tmp_path / "v.nii")
        assert nibabel.load(tmp_path / "v.nii").header.get_zooms() == (3, 3, 3)
        assert by_itk(copy(tmp_path / "v.nii"))[1] == pytest.approx(matrix)
        assert ("disagree" in conebeam("stats", tmp_path / "v.nii").stderr) == (code == "scanner")


@pytest.mark.parametrize(("unit", "mm"), [("meter", 1000), ("micron", 1e-3), ("unknown", 1)])
def test_nifti_units(copy, tmp_path, unit, mm):
    matrix = matrix_of(STEPS, (1, 2, 3))
    image = nibabel.Nifti1Image(VALUES.T, RAS @ matrix)
    image.header.set_xyzt_units(unit, "sec")
    image.to_filename(tmp_path / "v.nii")
    assert by_itk(copy(tmp_path / "v.nii"))[1][:3] == pytest.approx(mm * matrix[:3])


@pytest.mark.parametrize("shape", [(4, 3, 1, 2), (2, 2, 2, 3), (4, 2, 1, 1, 3)])
def test_nifti_times_and_vectors_are_refused(conebeam, tmp_path, shape):
    nibabel.Nifti1Image(VALUES.reshape(shape), np.eye(4)).to_filename(tmp_path / "v.nii")
    assert "apart" in conebeam("stats", tmp_path / "v.nii", status=2).stderr


@pytest.mark.parametrize("extension", ["mha", "nrrd", "nii"])
def test_slices_in_files_of_their_own_lie_at_their_origins(conebeam, copy, tmp_path, extension):
    def write(heights):
        (tmp_path / "slices").mkdir(exist_ok=True)
        for k, z in enumerate(heights):
            path = tmp_path / f"slices/s{k}.{extension}"
            write_with_itk(path, VALUES[:1], matrix_of(STEPS, (1, 2, z)))
        return tmp_path / "slices"

    matrix = matrix_of(np.diag([0.5, 0.25, -3]), (1, 2, 9))
    assert by_itk(copy(write([9, 6, 3])))[1] == pytest.approx(matrix)
    job = ["smooth", write([9, 8, 3]), "--gaussian", 1, "-o", tmp_path / "out.mha"]
    assert "no distance" in conebeam(*job, status=2).stderr
