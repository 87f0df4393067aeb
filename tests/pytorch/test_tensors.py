"""Real tensors, as a validation loop hands them out."""

import numpy as np
import pandas as pd
import pytest

import fastmedeval as fme

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")

RNG = np.random.default_rng(0)
Y, S, IDS = RNG.integers(0, 2, 60), RNG.random(60), RNG.integers(0, 20, 60)
WRAPS = {
    "tensor": lambda t: t,
    "list": list,
    "tuple": tuple,
    "list of batches of one": lambda t: list(t[:, None]),
    "series": lambda t: pd.Series(list(t), dtype=object),
}


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
def test_tensors_give_the_report_of_their_values(wrap):
    y, ids = wrap(torch.tensor(Y)), wrap(torch.tensor(IDS))
    scores = wrap(torch.tensor(S, requires_grad=True))
    calls = (
        lambda y, s, ids: fme.evaluate(y, s, cluster=ids, by={"g": y}),
        lambda y, s, ids: fme.evaluate_multiclass(ids, ids, strata=y),
        lambda y, s, ids: fme.evaluate_regression(ids, s, sample_weight=s),
        lambda y, s, ids: fme.evaluate_retrieval(y, s, query=ids),
        lambda y, s, ids: fme.evaluate_agreement({"a": y, "b": Y}),
        lambda y, s, ids: fme.ScoreCounts().update(y, s).evaluate(),
    )
    for call in calls:
        assert call(y, scores, ids).to_dict() == call(Y, S, IDS).to_dict()
    check = fme.check_splits({"train": wrap(torch.tensor([1, 2, 3])), "test": ids})
    assert check.overlaps[0].n_patients == len({1, 2, 3} & set(IDS))


def test_rows_of_class_scores_and_tensor_options():
    scores = torch.tensor(np.column_stack([1 - S, S]), requires_grad=True)
    expected = fme.evaluate_multiclass(Y, scores.detach().numpy()).to_dict()
    for given in (scores, list(scores)):
        assert fme.evaluate_multiclass(Y, given, labels=torch.arange(2)).to_dict() == expected
    assert fme.evaluate(Y, S, threshold=torch.tensor(0.5))["tp"].value == Y[S >= 0.5].sum()
    with pytest.raises(ValueError, match="1 missing value"):
        fme.evaluate([0, 1], [1, 2], cluster=list(torch.tensor([1, torch.nan])))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_thresholds_compare_as_pytorch_does(dtype):
    cuts = (np.arange(1, 100) / 100).tolist()
    scores, y = torch.tensor(cuts, dtype=dtype), np.ones(99, int)
    expected = [int((scores >= cut).sum()) for cut in cuts]
    options = {"metrics": "tp", "threshold": cuts}
    matrix = torch.stack([scores] * 3, dim=1)
    for report in (
        fme.evaluate(y, scores, **options),
        fme.evaluate(y, list(scores), **options),
        fme.evaluate(y, matrix, **options),
        fme.ScoreCounts().update(y, scores).evaluate(**options),
    ):
        assert [e.value for e in report.estimates if e.model in (None, "2")] == expected
    for table in (matrix, list(matrix)):
        report = fme.evaluate_multilabel(
            np.ones((99, 3)), table, metrics="tp", threshold=cuts[69:72]
        )
        assert [e.value for e in report.estimates] == expected[69:72]
