"""The same masks in every format, and on grids that are flipped or swapped."""

import itertools

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from PIL import Image
from pytest import approx

import fastmedeval as fme
from tests.tasks.imaging.test_regions import FOUND, TRUE, values

SPACING, METRICS = (2.0, 1.0, 0.5), {"metrics": ["dice", "hd95", "volume_error"]}
PAIR = TRUE[0].astype(np.uint8), FOUND[0].astype(np.uint8)
EXPECTED = values(fme.evaluate_segmentation(PAIR[:1], PAIR[1:], spacing=SPACING, **METRICS))


def placed(mask):
    image = sitk.GetImageFromArray(mask)
    image.SetSpacing(SPACING[-mask.ndim :][::-1])
    image.SetOrigin((3, -7, 11)[: mask.ndim])
    return image


def scores(truth, predicted, **options):
    return values(fme.evaluate_segmentation([truth], [predicted], **METRICS | options))


@pytest.mark.parametrize(
    "suffixes", list(itertools.combinations([".nii.gz", ".mha", ".nrrd", ".mhd"], 2))
)
def test_formats_can_be_mixed(tmp_path, suffixes):
    for side, suffix, mask in zip(("truth", "model"), suffixes, PAIR, strict=True):
        (tmp_path / side).mkdir()
        sitk.WriteImage(placed(mask), tmp_path / side / f"a{suffix}", True)
        np.savez(tmp_path / side / "a.npz", probabilities=mask / 3)  # as nnU-Net leaves them
    report = fme.evaluate_segmentation(tmp_path / "truth", tmp_path / "model", **METRICS)
    assert values(report) == approx(EXPECTED)


def test_images_in_memory_and_numpy_files(tmp_path):
    assert scores(placed(PAIR[0]), placed(PAIR[1])) == scores(placed(PAIR[0]), PAIR[1]) == EXPECTED
    np.save(tmp_path / "a.npy", PAIR[0])
    np.savez_compressed(tmp_path / "b.npz", mask=PAIR[1])
    assert scores(tmp_path / "a.npy", tmp_path / "b.npz", spacing=SPACING) == EXPECTED
    vectors = [sitk.Compose([placed(np.uint8(mask == k)) for k in range(4)]) for mask in PAIR]
    assert scores(*vectors, channel_axis=-1) == EXPECTED


@pytest.mark.parametrize("code", ["RAS", "LPI", "SAR", "ILP", "PIR"])
def test_flipped_and_swapped_axes_are_aligned(tmp_path, code):
    sitk.WriteImage(placed(PAIR[0]), tmp_path / "a.nii.gz")
    turned = sitk.DICOMOrient(placed(PAIR[1]), code)
    for name in ("b.nii", "b.mha"):
        sitk.WriteImage(turned, tmp_path / name)
        assert scores(tmp_path / "a.nii.gz", tmp_path / name) == approx(EXPECTED)
    turned.SetOrigin(np.add(turned.GetOrigin(), 0.5).tolist())
    with pytest.raises(ValueError, match="origin"):
        scores(tmp_path / "a.nii.gz", turned)


def test_a_rotated_grid_is_an_error():
    rotation = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1))
    with pytest.raises(ValueError, match="orientation"):
        scores(nibabel.Nifti1Image(PAIR[0], np.eye(4)), nibabel.Nifti1Image(PAIR[1], rotation))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_pictures(tmp_path, suffix):
    first, second = (tmp_path / f"{name}{suffix}" for name in "ab")
    Image.fromarray(PAIR[0][0]).save(first, dpi=(72, 72))
    Image.fromarray(PAIR[1][0]).convert("RGB").save(second)
    assert scores(first, second, spacing=(1, 2)) == scores(PAIR[0][0], PAIR[1][0], spacing=(1, 2))
    Image.fromarray(np.dstack([PAIR[1][0], PAIR[1][1], PAIR[1][2]])).save(second)
    with pytest.raises(ValueError, match="in colour"):
        scores(first, second)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mha", "a.nrrd", "a.png", "a.npy", "a.npz"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x1f\x8b\x08" + bytes(range(200)))
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        scores(tmp_path / name, PAIR[1])


def test_a_stream_that_breaks_after_its_header_is_named(tmp_path):
    noise = np.random.default_rng(0).integers(0, 4, (80, 80, 80), np.uint8)
    nibabel.save(nibabel.Nifti1Image(noise, np.eye(4)), path := tmp_path / "a.nii.gz")
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(ValueError, match=r"a\.nii\.gz cannot be read"):
        scores(path, noise)
