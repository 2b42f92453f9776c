"""Files as people really save and type them give the clean result, or name the cause."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from seeds import write_seeds

ROOT = Path(__file__).parents[2]
TEXTS = ["scan.toml", "angles.csv", "rtk.xml", "matrices.txt", "astra.txt", "part 1.xtekct"]
TEXTS += ["bone_7um.log", "plug2.pca", "plug2.pcp", "ProjectionInfo.xml", "_Frames.xml"]
TEXTS += ["view0000.txt"]
IDENTITY = "Transform: AffineTransform_double_3_3\nParameters: 1 0 0 0 1 0 0 0 1 0 0 0\n"


@pytest.fixture
def seeds(conebeam, tmp_path):
    return write_seeds(tmp_path / "Müller's scans (1) 100%", conebeam.path)


@pytest.fixture
def volume(conebeam, tmp_path):
    def reconstruct(path, **keywords):
        conebeam(
            "fdk",
            path,
            "--size",
            6,
            "--force",
            "--device",
            "cpu",
            "-o",
            tmp_path / "V.NPY",
            **keywords,
        )
        return np.load(tmp_path / "V.NPY")

    return reconstruct


def test_line_ends_marks_case_and_decimal_commas(seeds, volume):
    for name in TEXTS:
        _, file, path = seeds[name]
        clean, text = volume(path), file.read_text("latin-1")
        variants = ["\ufeff" + text, text.replace("\n", "\r\n\r\n")]
        if name == "scan.toml":
            variants += [re.sub(r"(?m)^[\w-]+", lambda key: key[0].upper(), text)]
        else:
            variants += [re.sub(r"(\d)\.(\d)", r"\1,\2", text)]
            variants += [re.sub(r"</?\w+", lambda tag: tag[0].upper(), text)]
        if name in ["matrices.txt", "astra.txt"]:
            variants += ["Bench 2\n\n" + text.replace(" ", mark) for mark in [",", "; ", "\t"]]
        for number, variant in enumerate(variants):
            file.write_bytes(variant.encode())
            assert np.array_equal(volume(path), clean), (name, number)


def test_names_in_capitals(seeds, volume):
    for name in ["scan.toml", "part 1.xtekct", "plug2.pca", "ProjectionInfo.xml", "view0000.txt"]:
        folder = seeds[name].file.parent
        clean = volume(folder)
        for file in sorted(folder.rglob("*"), reverse=True):
            if file.is_file() and file.suffix != ".npy":
                file.rename(file.with_name(file.name.upper()))
        assert np.array_equal(volume(folder), clean), name


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("first-angle = 0,5", "decimal mark"),
        ('first-angle = "0,5"', "decimal mark"),
        ("\0", "UTF-16"),
        ("first-angle = 5 °", "5 °"),
        ("[;]", "line"),
        ('first-angle = 5"é"', "ASCII"),
    ],
)
def test_settings_that_cannot_be_read_name_the_cause(conebeam, seeds, line, cause):
    path = seeds["scan.toml"].path
    path.write_text(path.read_text() + line)
    assert cause in conebeam("info", path, status=2).stderr


def test_a_scanners_file_in_broken_utf_16_names_the_cause(conebeam, seeds):
    _, file, path = seeds["part 1.xtekct"]
    file.write_bytes(file.read_text("latin-1").encode("utf-16")[:-1])
    message = conebeam("info", path, status=2).stderr
    assert file.name in message
    assert "UTF-16" in message


def test_a_german_locale(seeds, volume, tmp_path):
    if not shutil.which("localedef") or not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("there are no locales")
    subprocess.run(
        ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True
    )
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    # Unlike the command, a program that uses the library may take up the locale.
    program = """
import locale, sys, conebeam as cb
locale.setlocale(locale.LC_ALL, "")
assert locale.str(0.5) == "0,5"
volume = cb.fdk(cb.open(sys.argv[1], size=6, device="cpu", force=True))
for name in sys.argv[2:]:
    cb.write_volume(name, volume)
    if name != "v.npy":  # It has no header.
        assert abs(cb.read_volume(name).grid.voxel[0] - volume.grid.voxel[0]) < 1e-6
"""
    outputs = ["v.mha", "v.nrrd", "v.tif", "v.zarr", "v.npy"]
    for name in ["scan.toml", "rtk.xml", "plug2.pca"]:
        path = seeds[name].path
        clean = volume(path)
        assert np.array_equal(volume(path, env=german), clean)
        subprocess.run(
            [sys.executable, "-c", program, path, *outputs],
            env=german | {"PYTHONPATH": str(ROOT / "build/python")},
            cwd=tmp_path,
            check=True,
        )
        assert np.allclose(np.load(tmp_path / "v.npy"), clean, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "doubt"),
    [
        ("--source-axis 300 --source-detector 450 --arc 360 --pixel 0.2", None),
        ("--source-axis 300 --source-detector 450 --arc 360 --pixel 200", "micrometres"),
        ("--source-axis 300 --source-detector 450 --arc 360 --pixel 6.5", "micrometres"),
        ("--source-axis 300 --source-detector 9000 --arc 360 --pixel 1,5", "decimal mark"),
        ("--source-axis 300 --source-detector 450 --arc 6.283 --pixel 0.2", "radians"),
        ("--parallel --arc 180 --pixel 0.65", "micrometres"),
        ("--parallel --arc 180 --pixel 0.00065", None),
        ("--parallel --arc 180 --pixel 1", None),
    ],
)
def test_suspect_units(conebeam, tmp_path, options, doubt):
    (tmp_path / "scan.toml").write_text("views = 360\ndetector = [2560, 8]")
    info = json.loads(conebeam("info", tmp_path / "scan.toml", "--json", *options.split()).stdout)
    found = re.findall(
        "micrometres|radians|decimal mark", " ".join(info["warnings"] + info["notes"])
    )
    assert found == ([doubt] if doubt else [])


@pytest.fixture
def points(conebeam, tmp_path):
    def read(text, status=0):
        (tmp_path / "t.tfm").write_text(IDENTITY + "FixedParameters: 0 0 0\n")
        (tmp_path / "p.csv").write_bytes(text.encode())
        options = "p.csv --points --transform t.tfm -o moved.txt".split()
        result = conebeam("warp", *options, cwd=tmp_path, status=status)
        return result.stderr if status else np.loadtxt(tmp_path / "moved.txt").tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "1 2.5 3\n2 5 -6",
        "\ufeffPOINT\r\n2\r\n1 2.5 3\r\n\r\n2 5 -6\r\n",
        "Landmarks\nX (mm);Y (mm);Z (mm)\n1;2,5;3\n;;\n2;5;-6\n",
        "x,y,z,r\n1,2.5,3,9\n2,5,-6,9\n",
        "z y x\n3 2.5 1\n-6 5 2\n",
        "name,z_mm,y_mm,x_mm\ncarina,3,2.5,1\nT4,-6,5,2\n",
        "L1;1;2,5;3\nL2;2;5;-6\n",
        "0 1 2.5 3\n1 2 5 -6\n",
        "file,pos_z,pos_y,pos_x\na.nii,3,2.5,1\nb.nii,-6,5,2\n",
        "z (mm) y (mm) x (mm)\n3 2.5 1\n-6 5 2\n",
        "z y x\nmm mm mm\n3 2.5 1\n-6 5 2\n",
        "Left inner ear,1,2.5,3\nNose,2,5,-6\n",
        'name,x,y,z\n"tip\nsecond line",1,2.5,3\nbase,2,5,-6\n',
        'name,x,y,z\r\n"the ""left""\r\nupper lobe of the lung",1,2.5,3\r\nbase,2,5,-6\r\n',
        '"x\n(mm)";"y\n(mm)";"z\n(mm)";note\n1;2,5;3;"seen\ntwice"\n2;5;-6;once\n',
        'name,x,y,z\n"the tip of the left upper lobe",1,2.5,3\nbase,2,5,-6\n',
        "x,y,z,note\n1,2.5,3,as marked on the first scan\n2,5,-6,sure\n",
        "name,x,y,z,note\nthe tip of the left lobe,1,2.5,3,sure\nbase,2,5,-6,sure\n",
        "name,x,y,z\nleft tip#a,1,2.5,3\nbase,2,5,-6\n",
        "name,x,y,z\ntip #2,1,2.5,3\n3rd rib,2,5,-6\n",
        "Label;x;y;z;Note\nrib 3;1;2,5;3;\n7;2;5;-6;2 mm deep\n",
        "name,x,y,z\ntip,1,2.5,3\nbase,2,5,-6\nTotal,3,7.5,-3\n",
        "```csv\nx,y,z\n1,2.5,3\n2,5,-6\n```\n",
        "y,x,z,note\n2.5,1,3,checked\n5,2,−6,checked\n",
    ],
)
def test_point_lists(points, text):
    assert points(text) == [[1, 2.5, 3], [2, 5, -6]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tip #2,1,2,3\nbase,1,2,3", "line 1"),
        ("x;y;z\n1.204,5;2,5;3", "thousands"),
        ('x,y,z\n"1,204.5",2.5,3', "thousands"),
        ("R,A,S\n1,2,3", "RAS"),
        ("index\n1\n1 2 3", "indices"),
        ("5 1 2 3\n9 1 2 3", "headings"),
        ("a,n/a,2,3\nb,1,2,3\nc,1,2,3", "line 1"),
        ("id,x,y\n7,1,2", "x, y and z"),
        ("x,y,z,r\n1,,3,4", "empty cell"),
        ("a,#REF!,2,3\nb,1,2,3\nc,1,2,3", "#REF!"),
        ("x (cm),y (cm),z (cm)\n1,2,3", "not in mm"),
        ("1 2 3 cm\n4 5 6 cm", "'cm'"),
    ],
)
def test_point_lists_that_are_in_doubt(points, text, cause):
    assert cause in points(text, status=2)


def test_view_numbers_are_not_taken_for_angles(conebeam, seeds):
    _, file, path = seeds["angles.csv"]
    file.write_text("view\n0\n1\n2\n3\n4\n5\n")
    assert "angles seem to be missing" in conebeam("info", path, status=2).stderr


def test_a_name_stays_text(conebeam, seeds, tmp_path):
    name = 'a"b\\c\t{0} $(x) <é>\udcff'
    scan = shutil.copytree(seeds["angles.csv"].file.parent, tmp_path / name)
    (scan / "angles.csv").write_text("\n".join(map(str, range(6))))
    outputs = ["-o", scan / f"{name}.mhd", "--report", scan / "r.json", "--trace", scan / "t.json"]
    conebeam("fdk", scan, "--size", 4, "--force", *outputs)
    assert name[:-1] in json.loads((scan / "r.json").read_text())["warnings"][0]
    assert json.loads((scan / "t.json").read_text())
    assert json.loads(conebeam("stats", scan / f"{name}.mhd", "--json").stdout)["count"] == 64
    forged = tmp_path / "a\nElementType = MET_CHAR.mhd"
    assert "header" in conebeam("fdk", scan, "--size", 4, "--force", "-o", forged, status=2).stderr
