"""ITK's kinds of transform move points as they do in ITK."""

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from placed import by_itk, matrix_of, write_with_itk

POINTS = np.random.default_rng(0).uniform(-20, 20, (12, 3))
CENTRE = (5, -3, 8)


def stirred(transform, seed=0):
    """Gives every parameter a value of its own."""
    start = np.array(transform.GetParameters())
    shifts = np.random.default_rng(seed).uniform(-0.3, 0.3, len(start))
    transform.SetParameters((start + shifts).tolist())
    if hasattr(transform, "SetCenter"):
        transform.SetCenter(CENTRE)
    return transform


def euler_zyx():
    transform = sitk.Euler3DTransform()
    transform.SetComputeZYX(True)
    return transform


def spline():
    transform = sitk.BSplineTransform(3)
    transform.SetTransformDomainOrigin([-40] * 3)
    transform.SetTransformDomainPhysicalDimensions([80, 85, 90])
    transform.SetTransformDomainMeshSize([3, 2, 4])
    transform.SetParameters(np.sin(np.arange(transform.GetNumberOfParameters())).tolist())
    return transform


KINDS = {
    "identity": lambda: sitk.Transform(3, sitk.sitkIdentity),
    "translation": lambda: sitk.TranslationTransform(3),
    "euler": sitk.Euler3DTransform,
    "euler-zyx": euler_zyx,
    "versor": sitk.VersorTransform,
    "versor-rigid": sitk.VersorRigid3DTransform,
    "quaternion": lambda: sitk.Transform(3, sitk.sitkQuaternionRigid),
    "similarity": sitk.Similarity3DTransform,
    "scale": lambda: sitk.ScaleTransform(3),
    "logarithmic": lambda: sitk.Transform(3, sitk.sitkScaleLogarithmic),
    "scale-versor": sitk.ScaleVersor3DTransform,
    "scale-skew": sitk.ScaleSkewVersor3DTransform,
    "compose-scale-skew": sitk.ComposeScaleSkewVersor3DTransform,
    "affine": lambda: sitk.AffineTransform(3),
    "spline": spline,
}


def composite(names):
    return sitk.CompositeTransform([stirred(KINDS[name](), k) for k, name in enumerate(names)])


@pytest.fixture
def warp(conebeam, tmp_path):
    def run(name, status=0):
        np.savetxt(tmp_path / "p.txt", POINTS)
        job = ["warp", "p.txt", "--points", "--transform", name, "-o", "moved.txt"]
        result = conebeam(*job, cwd=tmp_path, status=status)
        return result.stderr if status else np.loadtxt(tmp_path / "moved.txt")

    return run


def moved_by(transform):
    return pytest.approx(np.array([transform.TransformPoint(p) for p in POINTS]), abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind(warp, tmp_path, kind):
    transform = stirred(KINDS[kind]())
    for name in ["t.tfm"] if kind == "identity" else ["t.tfm", "t.mat"]:
        sitk.WriteTransform(transform, tmp_path / name)
        assert warp(name) == moved_by(transform)


@pytest.mark.parametrize(
    ("kind", "parameters", "fixed"),
    [
        ("Euler3DTransform_double", "0.1 0.2 0.3 1 2 3", "4 5 6"),
        ("CenteredEuler3DTransform_double", "0.1 0.2 0.3 4 5 6 1 2 3", "4 5 6 0"),
        ("CenteredAffineTransform_double", "1 .1 .2 .3 .9 0 0 .4 1 4 5 6 1 2 3", "4 5 6"),
        ("MatrixOffsetTransformBase_double", "1 .1 .2 .3 .9 0 0 .4 1 1 2 3", "4 5 6"),
        ("FixedCenterOfRotationAffineTransform_double", "1 .1 .2 .3 .9 0 0 .4 1 1 2 3", "4 5 6"),
        ("ScalableAffineTransform_double", "1 .1 .2 .3 .9 0 0 .4 1 1 2 3", "4 5 6"),
        ("Rigid3DTransform_double", "0 1 0 0 0 1 1 0 0 1 2 3", "4 5 6"),
        ("VersorRigid3DTransform_float", "0.6 0 0.8 1 2 3", "4 5 6"),
    ],
)
def test_kinds_that_simpleitk_only_reads(warp, tmp_path, kind, parameters, fixed):
    def write(name, kind, start=""):
        text = f"Transform: {kind}_3_3\nParameters: {parameters}\nFixedParameters: {fixed}\n"
        (tmp_path / name).write_text("#Insight Transform File V1.0\n" + start + text)

    write("t.tfm", kind)
    # SimpleITK has no classes for these, but applies them as parts of a composite.
    kind = "AffineTransform_double" if kind.startswith("Rigid3D") else kind
    write("itk.tfm", kind, f"Transform: CompositeTransform_{kind.split('_')[1]}_3_3\n")
    theirs = sitk.ReadTransform(tmp_path / "itk.tfm")
    assert warp("t.tfm") == pytest.approx(moved_by(theirs).expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_composites(warp, tmp_path, seed):
    dice = np.random.default_rng(seed)
    names = dice.choice(list(KINDS)[:-1], 3).tolist()
    if seed < 4:
        names.insert(seed, "spline")
    sitk.WriteTransform(composite(names), tmp_path / "t.tfm")
    assert warp("t.tfm") == moved_by(composite(names))


def test_a_volume_is_resampled_as_by_itk(conebeam, tmp_path):
    z, y, x = np.indices((16, 20, 24))
    values = np.exp(-((x - 13) ** 2 + (y - 9) ** 2 + 2 * (z - 7) ** 2) / 12).astype("f4")
    path = write_with_itk(tmp_path / "in.mha", values, matrix_of(np.diag([1, 1.5, 2]), [-12] * 3))
    transform = composite(["euler", "spline", "affine"])
    sitk.WriteTransform(transform, tmp_path / "t.tfm")
    job = "warp in.mha --transform t.tfm --like in.mha --outside 0 -o out.mha"
    conebeam(*job.split(), cwd=tmp_path)
    theirs = sitk.GetArrayFromImage(sitk.Resample(sitk.ReadImage(path), transform))
    assert theirs.max() > 0.5
    assert by_itk(tmp_path / "out.mha")[0] == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("t.tfm", sitk.Euler2DTransform, "three dimensions"),
        ("t.tfm", lambda: sitk.BSplineTransform(3, 2), "cubic"),
        ("t.tfm", lambda: composite(["spline", "spline"]), "several B-splines"),
        ("t.h5", sitk.Euler3DTransform, ".tfm"),
    ],
)
def test_what_is_not_read_is_named(warp, tmp_path, name, make, words):
    sitk.WriteTransform(make(), tmp_path / name)
    assert words in warp(name, status=2)


@pytest.mark.parametrize("name", ["t.tfm", "t.mat"])
def test_a_transform_that_is_cut_off_is_refused(warp, tmp_path, name):
    sitk.WriteTransform(stirred(sitk.Euler3DTransform()), tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for length in range(0, len(whole) - 6, 13):
        (tmp_path / name).write_bytes(whole[:length])
        assert name in warp(name, status=2)
