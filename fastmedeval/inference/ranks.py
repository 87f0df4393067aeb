"""The order of several models."""

import numpy as np

from fastmedeval.arrays import Array, Floats

_ROUNDING = 1e-12  # relative; a sum depends on its order by less


def shared_ranks(values: Floats, better: str) -> Array:
    """Rank along the first axis, from 1 for the best. Equal values share the better rank."""
    losses = -values if better == "higher" else values
    order = np.argsort(losses, axis=0)
    ascending = np.take_along_axis(losses, order, axis=0)
    is_worse = ~np.isclose(ascending[1:], ascending[:-1], rtol=_ROUNDING, atol=0)
    places = np.ones(values.shape, np.int64)
    places[1:] += is_worse * np.indices(is_worse.shape)[0] + is_worse
    ranks = np.empty_like(places)
    np.put_along_axis(ranks, order, np.maximum.accumulate(places, axis=0), axis=0)
    return ranks
