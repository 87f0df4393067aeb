"""Masks, boxes and marks as PyTorch hands them out."""

import pytest

import fastmedeval as fme

torch = pytest.importorskip("torch")

BOXES = [[0.0, 0, 8, 8], [2, 2, 6, 6]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("split", [list, lambda boxes: [list(row) for row in boxes]])
def test_lists_of_tensors(dtype, split):
    def numbers():
        return list(torch.tensor([1, 2]))

    truth = {"image_id": numbers(), "labels": numbers(), "boxes": BOXES}
    found = {
        "image_id": numbers(),
        "labels": numbers(),
        "boxes": split(torch.tensor(BOXES, dtype=dtype, requires_grad=True)),
        "scores": list(torch.tensor([0.9, 0.8], dtype=dtype, requires_grad=True)),
    }
    assert fme.evaluate_detection(truth, found)["map"].value == 1
    cluster = dict(zip(numbers(), "ab", strict=True))
    report = fme.evaluate_detection(truth, found, images=numbers(), cluster=cluster)
    assert (report["map"].value, report.samples[0].rows) == (1, 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("form", [list, lambda scores: scores])
def test_froc_compares_in_the_precision_of_the_scores(dtype, form):
    score = {torch.float16: 0.1}.get(dtype, 0.7)
    scores = torch.tensor([score, 0], dtype=dtype)
    assert scores[0].item() < score
    lesions = {"case_id": [1, 2], "box": BOXES}
    options = {"min_iou": 1, "threshold": score}
    report = fme.evaluate_froc(lesions, lesions | {"score": form(scores)}, cases=[1, 2], **options)
    assert report["lesion_sensitivity"].value == 0.5
    maps = [torch.eye(9, dtype=dtype) * scores[0]]
    report = fme.evaluate_froc([torch.eye(9)], maps, min_score=score, **options)
    assert report["lesion_sensitivity"].value == 1


def test_a_batch_of_one_hot_masks():
    labels = torch.zeros((2, 3, 32, 32), dtype=torch.int64)
    labels[0, :, :4, :4] = labels[1, :, 9:13, :4] = 1
    truths, predictions = torch.nn.functional.one_hot(labels).movedim(-1, 2)
    with pytest.raises(ValueError, match="channel_axis="):
        fme.evaluate_segmentation(truths, predictions)
    report = fme.evaluate_segmentation(list(truths), list(predictions), channel_axis=0)
    assert report["dice"].value == 0
