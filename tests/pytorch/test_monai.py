"""MONAI's tensors bring their spacing."""

import numpy as np
import pytest

import fastmedeval as fme

torch, data = pytest.importorskip("torch"), pytest.importorskip("monai.data")


def hausdorff(masks, **options):
    return fme.evaluate_segmentation(masks[:1], masks[1:], metrics="hd", **options)["hd"].value


def test_the_affine_gives_the_spacing():
    masks = torch.zeros(2, 1, 9, 9, 9)
    masks[0, 0, 2:5, 2:5, 2:5] = masks[1, 0, 2:5, 2:5, 4:7] = 1
    affine = torch.diag(torch.tensor([1.0, 1, 3, 1]))
    assert hausdorff([data.MetaTensor(mask, affine) for mask in masks]) == 6
    one_hot = [data.MetaTensor(torch.cat([1 - mask, mask]), affine) for mask in masks]
    assert hausdorff(one_hot, channel_axis=0) == 6
    flipped = torch.tensor(np.diag([1.0, 1, -3, 1]) + 24 * np.eye(4, k=1) * [0, 0, 0, 1])
    assert (
        hausdorff([data.MetaTensor(masks[0], affine), data.MetaTensor(masks[1].flip(3), flipped)])
        == 6
    )
    assert hausdorff([data.MetaTensor(mask) for mask in masks], spacing=(1, 1, 5)) == 10
