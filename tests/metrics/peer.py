"""Compare a call with scikit-learn's."""

import re
import warnings

import numpy as np
import sklearn.calibration
import sklearn.metrics

from fastmedeval import metrics

# Of float32 scores, scikit-learn's results are float32 and ours float64.
ROUNDS_TO_THE_SCORES = (
    "roc_auc_score",
    "average_precision_score",
    "roc_curve",
    "det_curve",
    "precision_recall_curve",
)
COUNTS = "multilabel_confusion_matrix", "precision_recall_fscore_support"


def flat(table):
    rows = {name: row if isinstance(row, dict) else {"": row} for name, row in table.items()}
    return {(name, key): value for name, row in rows.items() for key, value in row.items()}


def in_words(text):
    return re.sub(r"  (\d+)\.0$", r"    \1", text, flags=re.MULTILINE)


def outcome(library, name, args, kwargs):
    refusals = (ValueError, NotImplementedError, *[TypeError] * (library is not metrics))
    if library is not metrics and name == "calibration_curve":
        library = sklearn.calibration
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(library, name)(*args, **kwargs)
        except refusals as error:
            return error, None
    return result, any(issubclass(w.category, UserWarning | FutureWarning) for w in caught)


def agree(name, *args, tolerance=1e-10, order=None, **kwargs):
    """The same result and type as scikit-learn, and a warning or an error where it gives one.

    scikit-learn gets the rows in `order`, which spares it a long sort for every function.
    """
    ours, warned = outcome(metrics, name, args, kwargs)
    if order is not None:
        args = [column[order] for column in args]
        if kwargs.get("sample_weight") is not None:
            kwargs["sample_weight"] = kwargs["sample_weight"][order]
    widened = name in ROUNDS_TO_THE_SCORES and getattr(args[1], "dtype", None) == np.float32
    if widened:
        args = args[0], args[1].astype(float)
    theirs, they_warned = outcome(sklearn.metrics, name, args, kwargs)
    assert warned == they_warned, (ours, theirs)
    if warned is None:
        return
    if widened and name == "precision_recall_curve":  # its thresholds are the scores themselves
        theirs = (*theirs[:2], theirs[2].astype(np.float32))
    if isinstance(theirs, str):
        assert in_words(ours) == in_words(theirs)
        return
    if isinstance(theirs, dict):
        assert list(flat(ours)) == list(flat(theirs))
        ours, theirs = (list(flat(table).values()) for table in (ours, theirs))
    for a, b in zip(*(r if isinstance(r, tuple) else (r,) for r in (ours, theirs)), strict=True):
        assert np.shape(a) == np.shape(b)
        if a is None or b is None:
            assert a is b
            continue
        # scikit-learn's counts turn into floats when nothing is right.
        is_count = np.asarray(a).dtype.kind == "i" and name in COUNTS
        assert is_count or np.asarray(a).dtype == np.asarray(b).dtype
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance / 100)
