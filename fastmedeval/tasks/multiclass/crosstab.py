"""Two columns of classes, reduced to the pairs that occur and their weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Column, Floats
from fastmedeval.inputs.categories import number
from fastmedeval.inputs.classes import encode_classes, small_integers
from fastmedeval.inputs.columns import as_weights
from fastmedeval.kernels.columns.classes import count_pairs
from fastmedeval.kernels.columns.moments import sum_by_code


def _count(columns: list[Array], lowest: int, width: int, weights: Floats | None) -> Floats:
    def count(rows: slice) -> Floats:
        table = np.zeros((width, width))
        row_weights = None if weights is None else weights[rows]
        count_pairs(columns[0][rows], columns[1][rows], lowest, row_weights, table)
        return table

    first, *others = parallel.run(count, parallel.chunks(len(columns[0]), 4), None)
    return sum(others, first)


class Crosstab(NamedTuple):
    """`true` and `predicted` are places in the ascending `classes`."""

    classes: list[Any]
    true: Array
    predicted: Array
    weights: Floats

    @classmethod
    def of(cls, y_true: Column, y_pred: Column, sample_weight: Column | None) -> Crosstab:
        """A pair whose rows have no weight still occurs."""
        if narrow := small_integers(y_true, y_pred):  # these need no encoding
            weights, table = as_weights(sample_weight, len(y_true)), _count(*narrow, None)
            true, predicted = table.nonzero()
            present = (table + table.T).sum(axis=0) > 0
            table = table if weights is None else _count(*narrow, weights)
            places, classes = present.cumsum() - 1, (present.nonzero()[0] + narrow[1]).tolist()
            return cls(classes, places[true], places[predicted], table[true, predicted])
        classes, codes = encode_classes({"y_true": y_true, "y_pred": y_pred})
        cells, rows = number(codes[0].astype(np.int64) * len(classes) + codes[1])
        totals = sum_by_code(cells, as_weights(sample_weight, len(cells)), len(rows))
        return cls(classes, codes[0][rows], codes[1][rows], totals)

    def _places(self, labels: Sequence[Any]) -> list[int]:
        """Each label's place in `classes`, or one past the end."""
        if (
            len({isinstance(name, str) for name in (*labels, self.classes[0])})
            > 1
            < len(self.classes)
        ):
            raise ValueError(f"labels mixes text and numbers with the classes {self.classes[:6]}")
        places = {name: place for place, name in enumerate(self.classes)}
        return [places.get(label, len(places)) for label in labels]

    def margins(self, labels: Sequence[Any] | None = None) -> Floats:
        """The right, the true and the predicted weight of each class, or of these labels."""
        size, right = len(self.classes) + 1, self.weights * (self.true == self.predicted)
        pairs = (self.true, right), (self.true, self.weights), (self.predicted, self.weights)
        sums = np.array([np.bincount(codes, weights, size) for codes, weights in pairs], float)
        return sums[:, :-1] if labels is None else sums[:, self._places(labels)]

    def matrix(self, labels: Sequence[Any]) -> Floats:
        """Give the confusion matrix, without the rows that involve another class."""
        positions = np.full(len(self.classes) + 1, len(labels))
        positions[self._places(labels)] = range(len(labels))
        matrix = np.zeros((len(labels) + 1,) * 2)
        matrix[positions[self.true], positions[self.predicted]] = self.weights
        return np.ascontiguousarray(matrix[:-1, :-1])
