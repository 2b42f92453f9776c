"""Volumes as values and a matrix, as other programs read them.

The matrix takes an index (i, j, k, 1) to its place in mm, in ITK's frame.
"""

import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk  # noqa: N813

RAS = np.diag([-1.0, -1, 1, 1])  # Between NIfTI's frame and ITK's, either way.


def matrix_of(steps, origin=(0, 0, 0)):
    """`steps` has a row for each index."""
    return np.vstack([np.column_stack([*steps, origin]), [0, 0, 0, 1]]).astype(float)


def by_itk(path):
    image = sitk.ReadImage(
        sitk.ImageSeriesReader.GetGDCMSeriesFileNames(path) if path.is_dir() else path
    )
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return sitk.GetArrayFromImage(image), matrix_of(steps.T, image.GetOrigin())


def by_nibabel(path):
    image = nibabel.load(path)
    return np.asarray(image.dataobj).T, RAS @ image.affine


def by_pydicom(folder):
    slices = [pydicom.dcmread(path) for path in sorted(folder.iterdir())]
    across, down = np.reshape(slices[0].ImageOrientationPatient, (2, 3))
    rows, columns = slices[0].PixelSpacing
    places = np.array([s.ImagePositionPatient for s in slices])
    assert np.allclose(np.diff(places, 2, axis=0), 0, atol=1e-9)
    values = [s.pixel_array * s.RescaleSlope + s.RescaleIntercept for s in slices]
    steps = [columns * across, rows * down, places[1] - places[0]]
    return np.array(values), matrix_of(steps, places[0])


def write_with_itk(path, values, matrix):
    image = sitk.GetImageFromArray(values)
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((matrix[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(matrix[:3, 3].tolist())
    sitk.WriteImage(image, path)
    return path


def copier(conebeam, folder):
    """A function that has the command copy a volume, and returns the copy's path."""

    def copy(path, name="copy.mha"):
        conebeam("smooth", path, "--mean", 1, "--device", "cpu", "-o", f"{folder}/{name}")
        return folder / name

    return copy
