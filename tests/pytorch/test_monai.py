"""Tensors with an affine bring their spacing. MONAI 1.6 cannot be imported beside PyTorch 2.16."""

import numpy as np
import pytest

import fastmedeval as fme

torch = pytest.importorskip("torch")


def placed(mask, affine=None):
    """Give a tensor what MONAI's MetaTensor has."""
    tensor = mask.clone()
    tensor.affine = torch.eye(4) if affine is None else affine
    return tensor


def hausdorff(masks, **options):
    return fme.evaluate_segmentation(masks[:1], masks[1:], metrics="hd", **options)["hd"].value


def test_the_affine_gives_the_spacing():
    masks = torch.zeros(2, 1, 9, 9, 9)
    masks[0, 0, 2:5, 2:5, 2:5] = masks[1, 0, 2:5, 2:5, 4:7] = 1
    affine = torch.diag(torch.tensor([1.0, 1, 3, 1]))
    assert hausdorff([placed(mask, affine) for mask in masks]) == 6
    one_hot = [placed(torch.cat([1 - mask, mask]), affine) for mask in masks]
    assert hausdorff(one_hot, channel_axis=0) == 6
    flipped = torch.tensor(np.diag([1.0, 1, -3, 1]) + 24 * np.eye(4, k=1) * [0, 0, 0, 1])
    assert hausdorff([placed(masks[0], affine), placed(masks[1].flip(3), flipped)]) == 6
    assert hausdorff([placed(mask) for mask in masks], spacing=(1, 1, 5)) == 10
