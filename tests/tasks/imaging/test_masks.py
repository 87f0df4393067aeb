"""Axes that are not space, and what a NIfTI header says."""

import nibabel
import numpy as np
import pytest
from pytest import approx
from scipy import ndimage
from scipy.spatial.distance import cdist

import fastmedeval as fme


def block(start, shape=(32, 32)):
    mask = np.zeros(shape, np.uint8)
    mask[start : start + 4, 2:6] = 1
    return mask


def one_hot(mask, n_classes=2, axis=0):
    return np.stack([mask == k for k in range(n_classes)], axis)


@pytest.mark.parametrize("shape", [(32, 32), (9, 8), (12, 10, 9)])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("n_classes", [2, 14])
def test_one_hot_masks_need_their_axis_named(shape, axis, n_classes):
    masks = [[one_hot(block(start, shape), n_classes, axis)] for start in (0, 5)]
    with pytest.raises(ValueError, match="channel_axis="):
        fme.evaluate_segmentation(*masks)
    with pytest.raises(ValueError, match="only the channel of the lesions"):
        fme.evaluate_froc(*masks, min_iou=0, min_score=1)
    report = fme.evaluate_segmentation(*masks, channel_axis=axis)
    plain = fme.evaluate_segmentation([block(0, shape)], [block(5, shape)])
    assert report["dice"].value == 0
    assert report.to_dict()["estimates"] == plain.to_dict()["estimates"]


@pytest.mark.parametrize(
    ("masks", "options"),
    [
        ([np.stack([block(0)] * 3)], {}),
        ([np.stack([block(4 * k) for k in range(6)], -1)], {}),
        ([np.stack([block(0)] * 20)[:, None]], {}),
        (one_hot(block(0, (9, 9, 9))), {}),
        (np.stack([one_hot(block(0))] * 5), {}),
        (np.stack([one_hot(block(0))] * 5), {"channel_axis": 1}),
    ],
)
def test_stacks_are_not_space(masks, options):
    with pytest.raises(ValueError, match=r"one mask a case|list.stack."):
        fme.evaluate_segmentation(masks, masks, **options)


def test_a_thin_volume_has_a_spacing_or_a_header():
    masks = [np.stack([block(start)] * 2) for start in (0, 2)]
    assert fme.evaluate_segmentation(masks[:1], masks[1:], spacing=(5, 1, 1))["hd"].value == 2
    images = [nibabel.Nifti1Image(mask.T, np.eye(4)) for mask in masks]
    assert fme.evaluate_segmentation(images[:1], images[1:])["dice"].value == 0.5


def test_channels_may_overlap_and_lack_a_background():
    truth, predicted = np.stack([block(0), block(1)]), np.stack([block(2), block(1)])
    with pytest.raises(ValueError, match=r"channel 0 .* is not the background.*labels="):
        fme.evaluate_segmentation([truth], [predicted], channel_axis=0)
    options = {"labels": {0: "whole", 1: "core"}, "tolerance": {"whole": 2, "core": 0}}
    report = fme.evaluate_segmentation([truth], [predicted], channel_axis=0, **options)
    assert [report.get("dice", label=name).value for name in ("whole", "core")] == [0.5, 1]
    assert report["nsd"].value == 1


@pytest.mark.parametrize(
    ("predicted", "options", "message"),
    [
        (one_hot(block(0), 3), {}, "3 channels"),
        (one_hot(block(0)) * 0.7, {}, "threshold"),
        (one_hot(block(0)) * 2, {}, "holds 0 and 1"),
        (one_hot(block(0)), {"labels": [2]}, "channels 0 to 1"),
        (block(0), {}, "besides its channels"),
    ],
)
def test_refused_channels(predicted, options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_segmentation([one_hot(block(0))], [predicted], channel_axis=0, **options)


@pytest.mark.parametrize("shape", [(32, 32, 1), (32, 32, 1, 1), (32, 32, 5)])
def test_the_later_axes_of_nifti_are_not_space(shape):
    affine = np.diag([2, 1, 1, 1])
    images = [
        [nibabel.Nifti1Image(one_hot(block(start, shape), axis=-1).astype("u1"), affine)]
        for start in (0, 2)
    ]
    with pytest.raises(ValueError, match=r"time or classes.*channel_axis="):
        fme.evaluate_segmentation(*images)
    assert fme.evaluate_segmentation(*images, channel_axis=-1)["hd"].value == 4


def saved(path, mask, sform=None, dtype=None, **fields):
    image = nibabel.Nifti1Image(mask, None, dtype=dtype)
    image.header.set_sform(np.eye(4) if sform is None else sform, code=1)
    for name, value in fields.items():
        image.header[name] = value
    nibabel.save(image, path)
    return [path]


def test_the_affine_decides_the_spacing(tmp_path):
    truth = np.zeros((8, 8, 8), np.uint8)
    truth[2:5, 2:5, 2] = 1
    paths = [
        saved(tmp_path / f"{shift}.nii", np.roll(truth, shift, 2), np.diag([1, 1, 5, 1]))
        for shift in (0, 2)
    ]
    assert nibabel.load(paths[0][0]).header.get_zooms() == (1, 1, 1)
    assert fme.evaluate_segmentation(*paths)["hd"].value == 10


@pytest.mark.parametrize("shape", [(12, 10, 9), (12, 10)])
def test_a_tilted_grid(tmp_path, shape):
    affine = np.array([[1, 0.5, 2, 0], [0, 2, -1.5, 0], [0, 0, 3, 0], [0, 0, 0, 1]])
    steps = affine[: len(shape), : len(shape)]
    masks = np.random.default_rng(0).random((2, *shape)) < 0.05
    paths = [saved(tmp_path / f"{i}.nii", own.astype("u1"), affine) for i, own in enumerate(masks)]
    report = fme.evaluate_segmentation(*paths)
    gaps = cdist(*(np.argwhere(own & ~ndimage.binary_erosion(own)) @ steps.T for own in masks))
    pooled = np.concatenate([gaps.min(axis=0), gaps.min(axis=1)])
    assert (report["hd"].value, report["assd"].value) == approx((pooled.max(), pooled.mean()))
    excess = masks[1].sum() - masks[0].sum()
    assert report["volume_error"].value == approx(excess * np.linalg.det(steps))


@pytest.mark.parametrize("shape", [(12, 10, 9), (12, 10)])
def test_a_slight_tilt_hardly_moves_the_surface_dice(shape):
    masks = (np.random.default_rng(0).random((2, *shape)) < 0.1).astype("u1")
    values = []
    for tilt in (0, 0.002):
        affine = np.diag([0.7, 1.3, 3, 1]) + tilt * np.eye(4, k=1)
        images = ([nibabel.Nifti1Image(own, affine)] for own in masks)
        values.append(fme.evaluate_segmentation(*images, tolerance=1)["nsd"].value)
    assert values[0] == approx(values[1], abs=1e-4)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2"])
@pytest.mark.parametrize("top", [1, 2, 7, 117])
def test_a_scale_factor_keeps_the_labels(tmp_path, dtype, top):
    labels = np.arange(512).reshape(8, 8, 8) % (top + 1)
    path = saved(tmp_path / "a.nii", labels.astype(float), dtype=dtype)
    assert nibabel.load(path[0]).dataobj.slope != 1
    assert fme.evaluate_segmentation([labels], path, metrics="dice")["dice"].value == approx(1)


@pytest.mark.parametrize("values", [[0, 0.9], [0, 0.3, 1], [0, 0.996, 1], np.linspace(0, 1, 99)])
def test_scaled_probabilities_are_refused(tmp_path, values):
    path = saved(tmp_path / "a.nii", np.resize(values, (8, 8, 8)), dtype="u1")
    with pytest.raises(ValueError, match="apply a threshold"):
        fme.evaluate_segmentation(path, path)


def test_rounding_alone_is_no_probability():
    assert fme.evaluate_segmentation([block(0)], [block(0) * 1.00000006])["dice"].value == 1


@pytest.mark.parametrize(("units", "distance"), [(58, 2), (57, 2000), (0, 2)])
def test_only_the_unit_of_length_matters(tmp_path, units, distance):
    paths = [saved(tmp_path / f"{k}.nii", block(k, (9, 9, 9)), xyzt_units=units) for k in (0, 2)]
    assert fme.evaluate_segmentation(*paths)["hd"].value == distance


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("byte", [0x07, 0xFF])
def test_an_odd_header_gives_a_result_or_one_line(tmp_path, byte):
    (path,) = saved(tmp_path / "a.nii", block(0, (6, 6, 2)))
    content = path.read_bytes()
    for place in [*range(40, 124), *range(252, 352)]:
        path.write_bytes(content[:place] + bytes([byte]) + content[place + 1 :])
        try:
            fme.evaluate_segmentation([path], [path], metrics=["dice", "hd"], ci=None)
        except ValueError as error:
            message = str(error)
            assert "a.nii" in message
            assert "\n" not in message
