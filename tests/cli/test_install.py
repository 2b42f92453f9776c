"""An installation works away from the build, for the command and for other CMake projects."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from scans import read_mha

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (ROOT / "build" / "cmake_install.cmake").exists():
        pytest.skip("there is no build folder to install from")
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", ROOT / "build", "--prefix", folder)
    return folder


def test_the_installed_command_finds_the_same_devices(prefix):
    def names(command):
        return [line.split()[:2] for line in run(command, "devices").splitlines()]

    assert names(prefix / "bin" / "conebeam") == names(ROOT / "build" / "bin" / "conebeam")


def test_the_example_builds_through_find_package(prefix, tmp_path):
    run(
        "cmake", "-GNinja", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    run("cmake", "--build", tmp_path)
    middle = float(run(tmp_path / "reconstruct_phantom", cwd=tmp_path).split()[0])
    assert middle == pytest.approx(0.02, rel=2e-3)
    assert (tmp_path / "ball.nii").stat().st_size == 352 + 64 * 64 * 48 * 4


def test_rtkfdk_is_installed_under_its_own_name(prefix):
    assert "--regexp" in run(prefix / "bin" / "conebeam-rtkfdk", "--help")


@pytest.mark.slow
def test_the_itk_example_builds_through_find_package(prefix, tmp_path):
    source = ROOT / "examples/itk"
    try:
        run("cmake", "-GNinja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    except subprocess.CalledProcessError as failure:
        assert "ITKConfig.cmake" in failure.stderr
        pytest.skip("ITK is not installed")
    run("cmake", "--build", tmp_path)
    words = run(tmp_path / "itk_pipeline", cwd=tmp_path).split()
    assert float(words[0]) == pytest.approx(0.48, rel=0.01)
    assert float(words[4]) == pytest.approx(0.48, rel=0.01)
    volume = read_mha(tmp_path / "ball.mha")
    assert volume.mean((8, -5, 3), 9) == pytest.approx(0.02, rel=0.005)
    assert volume.centroid((8, -5, 3), 14) == pytest.approx((8, -5, 3), abs=0.05)


@pytest.fixture(scope="module")
def packages(prefix, tmp_path_factory):
    if not all(map(shutil.which, ["dpkg-shlibdeps", "patchelf"])):
        pytest.skip("there are no tools for packages")
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", ROOT / "build/CPackConfig.cmake", cwd=folder)
    return folder


def assert_reconstructs(command, folder):
    run(command, "simulate", "-o", "scan", "--views", "90", "--detector", "64", cwd=folder)
    run(command, "fdk", "scan", "--hu", "0.02", "-o", "v.dicom", cwd=folder)
    run(command, "smooth", "v.dicom", "--mean", "1", "-o", "v.mha", cwd=folder)
    assert read_mha(folder / "v.mha").mean((0, 0, 0), 5) == pytest.approx(0, abs=10)  # Water.


def test_the_archive_runs_anywhere_on_its_own_libraries(packages, tmp_path):
    run("tar", "xf", *packages.glob("*.tar.gz"), "--strip-components=1", cwd=tmp_path)
    assert_reconstructs(tmp_path / "bin/conebeam", tmp_path)
    loaded = run("ldd", tmp_path / "bin/conebeam", *tmp_path.glob("lib*/conebeam/[dfh]*"))
    hosts = set(re.findall(r"lib([^.\s]+)\S* => (?:/lib|/usr|not found)", loaded))
    assert hosts <= {"c", "dl", "gcc_s", "m", "pthread", "resolv", "rt", "stdc++"}
    assert list(tmp_path.glob("share/doc/conebeam/licences/libhdf5*"))


def test_the_archive_has_the_licence_of_all_that_it_holds(packages, tmp_path):
    def check():
        command = [ROOT / "scripts/check-licences", ROOT / "build", tmp_path]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    run("tar", "xf", *packages.glob("*.tar.gz"), "--strip-components=1", cwd=tmp_path)
    whole = check()
    assert whole.returncode == 0, whole.stderr

    # One is compiled in from its headers, and the other is a bundled shared library.
    folder = tmp_path / "share/doc/conebeam/licences"
    texts = [folder / "libeigen3-dev", next(folder.glob("libtiff*"))]
    for text in texts:
        text.unlink()
    lacking = check()
    assert lacking.returncode == 1
    assert {text.name for text in texts} <= set(lacking.stderr.split())


def test_the_deb_runs_and_names_its_libraries(packages, tmp_path):
    run("dpkg-deb", "--extract", *packages.glob("*.deb"), tmp_path)
    assert_reconstructs(tmp_path / "usr/bin/conebeam", tmp_path)
    depends = run("dpkg-deb", "--field", *packages.glob("*.deb"), "Depends")
    assert "libtiff" in depends
    assert "cufft" not in depends  # It installs where there is no GPU.


@pytest.mark.skipif("CONEBEAM_LARGE_TESTS" not in os.environ, reason="set CONEBEAM_LARGE_TESTS")
def test_the_example_builds_through_fetch_content(tmp_path):
    options = [f"-DCONEBEAM_GIT={ROOT.as_uri()}", "-DCONEBEAM_CUDA=OFF"]
    run("cmake", "-GNinja", "-S", ROOT / "examples", "-B", tmp_path, *options)
    run("cmake", "--build", tmp_path, "--target", "reconstruct_phantom")
    middle = float(run(tmp_path / "reconstruct_phantom", cwd=tmp_path).split()[0])
    assert middle == pytest.approx(0.02, rel=2e-3)
