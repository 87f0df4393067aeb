"""The validation loop of the manual, and collectors of real tensors."""

import doctest
import pickle
from pathlib import Path

import numpy as np
import pytest

import fastmedeval as fme

torch = pytest.importorskip("torch")

PAGE = Path(__file__).parents[2] / "docs" / "training.md"


def test_the_manual_runs():
    failed, tried = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert (failed, tried > 10) == (0, True)


def gather(rank, folder):
    torch.distributed.init_process_group(
        "gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2
    )
    rows = torch.arange(40)[rank::2]
    collector = fme.Collector(metrics="auroc").update(rows % 3 == 0, rows, cluster=rows // 4)
    code = PAGE.read_text("utf-8").split("```python\n")[1].partition("```")[0]
    exec(code, names := {"torch": torch, "collector": collector})
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(names["report"].to_scalars()))
    torch.distributed.destroy_process_group()


def test_the_manuals_merge_across_processes(tmp_path):
    torch.multiprocessing.spawn(gather, (tmp_path,), nprocs=2)
    rows = np.arange(40)
    expected = fme.evaluate(rows % 3 == 0, rows, cluster=rows // 4, metrics="auroc").to_scalars()
    for rank in range(2):
        assert pickle.loads((tmp_path / f"{rank}.pickle").read_bytes()) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_tensors_with_gradients_keep_their_precision(dtype):
    scores = (torch.arange(1, 100) / 100).to(dtype).requires_grad_()
    y, collector = torch.arange(99) % 2, fme.Collector(threshold=[0.1, 0.7])
    for truth, batch in zip(y.split(7), scores.split(7), strict=True):
        collector.update(truth, batch[:, None])
    collector.update(y[0], scores[0])  # as `squeeze` leaves a last batch of one
    expected = fme.evaluate([*y, y[0]], [*scores, scores[0]], threshold=[0.1, 0.7])
    assert pickle.loads(pickle.dumps(collector)).evaluate().to_dict() == expected.to_dict()


def test_masks_with_channels_and_boxes():
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(3, (2, 6, 1, 12, 12), generator=generator)
    one_hot = torch.cat([labels == k for k in range(3)], dim=2)
    expected = fme.evaluate_segmentation(*(list(side[:, 0].numpy()) for side in labels))
    for masks, options in ((labels, {}), (one_hot, {"channel_axis": 0})):
        collector = fme.Collector("segmentation", **options)
        collector.update(*masks[:, :4]).update(*masks[:, 4:])
        assert collector.evaluate().to_scalars() == expected.to_scalars()
    truth = {"boxes": torch.tensor([[0.0, 0, 10, 10]]), "labels": torch.tensor([1])}
    found = {"boxes": torch.tensor([[0.0, 0, 10, 6]], requires_grad=True), "scores": torch.ones(1)}
    nothing = {"boxes": torch.empty(0, 4), "labels": torch.empty(0), "scores": torch.empty(0)}
    collector = fme.Collector("detection", metrics=["map_50", "map_75"], ci=None)
    collector.update([truth], [truth | found]).update([nothing], [nothing])
    assert list(collector.evaluate().to_scalars().values()) == [1, 0]


def test_a_tensor_without_values_is_refused():
    with pytest.raises(fme.InputError, match="y_score is a tensor whose values cannot be read"):
        fme.Collector().update([0, 1], torch.empty(2, device="meta"))
