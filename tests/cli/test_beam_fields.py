"""The energy and the lengths that --paganin takes from a scan's own files, or refuses to guess."""

import h5py
import lab_scans as lab
import numpy as np
import pytest
from scans import read_mha

GRID = ["--size", "32,32,4", "--voxel", 2, "--center", "0,0,0", "--device", "cpu"]
# The scans have pixels of 1 mm, so only a huge ratio of delta to beta smooths over a few of them.
PAGANIN = ["--paganin", 1e6]
ENERGY, DISTANCE = ["--energy", 20], ["--propagation", 500]
JOULES_IN_KEV, ANGSTROM_KEV = 1.602176634e-16, 12.3984198

NX_ENERGY, NX_DISTANCE = "instrument/beam/incident_energy", "instrument/detector/distance"
DX_ENERGY, DX_DISTANCE = "monochromator/energy", "sample/detector_distance"


@pytest.fixture
def volume(conebeam, tmp_path):
    def reconstruct(path, *options, command="fdk"):
        conebeam(command, path, "-o", tmp_path / "volume.mha", *GRID, *options)
        return read_mha(tmp_path / "volume.mha").values.copy()

    return reconstruct


@pytest.fixture
def refusal(conebeam, tmp_path):
    def message(path, *options):
        output = ["-o", tmp_path / "refused.mha"]
        return conebeam("fdk", path, *output, *GRID, *PAGANIN, *options, status=2).stderr

    return message


def same(a, b):
    return np.abs(a - b).max() < 1e-5 * np.abs(b).max()


def with_fields(path, group, fields):
    """Each field is a value and its unit, which may be None."""
    with h5py.File(path, "r+") as file:
        for name, (value, units) in fields.items():
            file.pop(group + name, None)
            file[group + name] = value
            if units:
                file[group + name].attrs["units"] = units
    return path


def nxtomo(folder, fields):
    axis = {"instrument/detector/x_rotation_axis_pixel_position": (-1.9, None)}
    return with_fields(lab.nxtomo(folder), "entry1/tomo_entry/", axis | fields)


def data_exchange(folder, fields):
    (folder / "scan.toml").write_text("pixel = 1\naxis-column = 45.3\n")
    return with_fields(lab.data_exchange(folder), "measurement/instrument/", fields)


@pytest.mark.parametrize(
    ("write", "fields"),
    [
        (nxtomo, {NX_ENERGY: (20.0, "keV"), NX_DISTANCE: (0.5, "m")}),
        (nxtomo, {"beam/incident_energy": ([20000] * 125, "eV"), NX_DISTANCE: (500, "mm")}),
        (
            nxtomo,
            {
                NX_ENERGY: (0.0, "keV"),
                "instrument/monochromator/wavelength": (ANGSTROM_KEV / 20, "angstrom"),
                NX_DISTANCE: (50, "cm"),
            },
        ),
        (data_exchange, {DX_ENERGY: ([20.0], "keV"), DX_DISTANCE: ([500.0], "mm")}),
        (
            data_exchange,
            {
                DX_ENERGY: (20 * JOULES_IN_KEV, None),
                "sample_motor_stack/detector_distance": (0.5, "m"),
            },
        ),
    ],
)
def test_the_files_values_act_as_typed_ones(volume, tmp_path, write, fields):
    path = write(tmp_path, {})
    plain, typed = volume(path), volume(path, *PAGANIN, *ENERGY, *DISTANCE)
    assert not same(typed, plain)
    path = write(tmp_path, fields)
    assert same(volume(path, *PAGANIN), typed)
    assert np.array_equal(volume(path), plain)


def test_options_override_the_file(volume, tmp_path):
    cone = ["--source-axis", 2000, "--source-detector", 2500]
    path = nxtomo(tmp_path, {NX_ENERGY: (20, "keV"), NX_DISTANCE: (500, "mm")})
    right = volume(path, *PAGANIN)
    right_cone = volume(path, *PAGANIN, *cone, *DISTANCE)
    path = nxtomo(tmp_path, {NX_ENERGY: (35, "keV"), NX_DISTANCE: (90, "mm")})
    assert not same(volume(path, *PAGANIN), right)
    (tmp_path / "scan.toml").write_text("energy = 20\n")
    assert same(volume(path, *PAGANIN, *DISTANCE), right)
    assert same(volume(path, *PAGANIN, *cone), right_cone)


def test_solvers_take_such_a_file_too(volume, tmp_path):
    solve = ["--iterations", 1, "--every", 8]
    plain = volume(nxtomo(tmp_path, {}), *solve, command="iterate")
    path = nxtomo(tmp_path, {NX_ENERGY: (20, "keV"), NX_DISTANCE: (500, "mm")})
    assert same(volume(path, *solve, command="iterate"), plain)
    assert not same(volume(path, *solve, *PAGANIN, command="iterate"), plain)


@pytest.mark.parametrize(
    ("write", "name", "value", "units", "option"),
    [
        (nxtomo, NX_ENERGY, 20.0, None, "--energy"),
        (nxtomo, NX_ENERGY, 20.0, "kV", "--energy"),
        (nxtomo, NX_ENERGY, 5.0, "meV", "--energy"),
        (nxtomo, NX_ENERGY, np.nan, "keV", "--energy"),
        (nxtomo, NX_ENERGY, "pink", "keV", "--energy"),
        (nxtomo, NX_ENERGY, [10.0, 20.0, 30.0], "keV", "--energy"),
        (nxtomo, NX_ENERGY, np.full(2**20 + 1, 20, np.uint8), "keV", "--energy"),
        (nxtomo, NX_DISTANCE, 0.0, "mm", "--propagation"),
        (nxtomo, NX_DISTANCE, 1e308, "m", "--propagation"),
        (data_exchange, DX_ENERGY, 20000.0, None, "--energy"),
        (data_exchange, DX_DISTANCE, 500.0, None, "--propagation"),
        (data_exchange, DX_DISTANCE, -500.0, "mm", "--propagation"),
    ],
)
def test_an_unusable_value_is_asked_for_and_harms_nothing(
    volume, refusal, tmp_path, write, name, value, units, option
):
    plain = volume(write(tmp_path, {}))
    path = write(tmp_path, {name: (value, units)})
    assert np.array_equal(volume(path), plain)
    assert f"needs {option}" in refusal(path, *(DISTANCE if option == "--energy" else ENERGY))


def test_zeiss_gives_a_photon_energy_but_a_tube_does_not(volume, refusal, tmp_path):
    axis = ["--axis-column", 42.1]
    energy = {"ImageInfo/Energy": np.float32([20000, 0, 0])}
    typed = volume(lab.zeiss(tmp_path), *axis, *PAGANIN, *ENERGY)
    assert same(volume(lab.zeiss(tmp_path, energy), *axis, *PAGANIN), typed)
    tube = lab.zeiss(tmp_path, energy | {"ImageInfo/Voltage": np.float32([80])})
    assert "needs --energy" in refusal(tube, *axis)


def test_placeholder_distances_are_not_used(conebeam, volume, tmp_path):
    options = ["--axis-column", 42.1, *ENERGY]
    right = volume(lab.zeiss(tmp_path), *PAGANIN, *options)
    ones = {f"ImageInfo/{end}toRADistance": np.float32([1]) for end in "SD"}
    path = lab.zeiss(tmp_path, ones | {"ImageInfo/pixelsize": np.float32(0.2)})
    job = ["fdk", path, "-o", tmp_path / "refused.mha", *PAGANIN, *options, *DISTANCE]
    assert "placeholders" in conebeam(*job, "--force", status=2).stderr
    true = ["--source-axis", 200, "--source-detector", 400, "--pixel", 2]
    assert same(volume(path, *PAGANIN, *options, *true), right)


def test_a_real_microscope_gives_its_energy_but_no_distance(conebeam, refusal, data):
    path = data / "zeiss-txrm"
    assert "needs --propagation" in refusal(path, "--force")
    assert "at 9.2 keV" in conebeam("info", path, "--paganin", 100, "--propagation", 1).stdout


@pytest.mark.parametrize("options", [[], ["--bin", 2, "--every", 2, "--crop", "2,2,80,32"]])
def test_a_parallel_beam_needs_its_pitch(volume, refusal, tmp_path, options):
    path, settings = lab.data_exchange(tmp_path), tmp_path / "settings.toml"
    assert "needs --pixel" in refusal(path, *ENERGY, *DISTANCE, *options)
    volume(path, *options, "--save-settings", settings)
    assert "needs --pixel" in refusal(settings, *ENERGY, *DISTANCE)


@pytest.mark.parametrize("sideways", [False, True])
def test_matrices_need_the_distance_or_the_pitch(volume, refusal, tmp_path, sideways):
    angles = np.radians(6 * np.arange(60))
    to_pixels = np.array([[200, 0, 43.5], [0, 200, 19.5], [0, 0, 1]])  # 400 mm over 2 mm
    poses = [
        [[-s, c, 0, 0], [0, 0, -1, 0], [-c, -s, 0, 200]]
        for c, s in zip(np.cos(angles), np.sin(angles), strict=True)
    ]
    matrices = to_pixels @ np.array(poses)
    size = (lab.COLUMNS, lab.ROWS)
    if sideways:
        matrices, size = matrices[:, [1, 0, 2]], size[::-1]
    path = tmp_path / "views.npy"
    np.save(path, lab.project(lab.MARKS, matrices, *size))
    np.savetxt(tmp_path / "matrices.txt", matrices.reshape(-1, 12))
    options = ["--geometry", tmp_path / "matrices.txt", *ENERGY]

    assert "needs --propagation or --pixel" in refusal(path, *options)
    by_pitch = volume(path, *options, *PAGANIN, "--pixel", 2)
    assert same(volume(path, *options, *PAGANIN, "--propagation", 200), by_pitch)
    assert not same(volume(path, *options), by_pitch)
