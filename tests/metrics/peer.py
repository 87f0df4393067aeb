"""Compare a call with scikit-learn's."""

import warnings

import numpy as np
import sklearn.metrics

from fastmedeval import metrics


def outcome(library, name, args, kwargs):
    refusals = (ValueError, NotImplementedError, *[TypeError] * (library is not metrics))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(library, name)(*args, **kwargs)
        except refusals as error:
            return error, None
    return result, any(issubclass(w.category, UserWarning | FutureWarning) for w in caught)


def agree(name, *args, tolerance=1e-10, **kwargs):
    """The same result and type as scikit-learn, and a warning or an error where it gives one."""
    ours, warned = outcome(metrics, name, args, kwargs)
    theirs, they_warned = outcome(sklearn.metrics, name, args, kwargs)
    assert warned == they_warned, (ours, theirs)
    if warned is None:
        return
    for a, b in zip(*(r if isinstance(r, tuple) else (r,) for r in (ours, theirs)), strict=True):
        assert np.shape(a) == np.shape(b)
        assert np.asarray(a).dtype == np.asarray(b).dtype
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance / 100)
