"""What the engine needs from a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from fastmedeval.arrays import Array
from fastmedeval.engine.metric import Request
from fastmedeval.inference.design import Design
from fastmedeval.report.cases import CaseTable
from fastmedeval.results.rows import ConfusionMatrix, Outline

Checked = TypeVar("Checked")
Model = str | None


class Task(ABC):
    """Checked input, and the metrics that are wanted of it."""

    name: str
    models: Sequence[Model]  # [None] for a single model without a name
    notes: list[str]
    models_share_truth = True
    holds_rows = True  # rather than each model's own summary of them
    row_cost = 1.0  # the items that a scorer passes over for each row

    @abstractmethod
    def requests(self, model: Model) -> Sequence[Request]:
        """The metrics to score. Those of a curve come last."""

    @abstractmethod
    def prepare(self, model: Model, rows: Array | None, design: Design) -> Any:
        """What the scorers take as `data`, for some rows or for all.

        Its `design` attribute is the given one, or that with other weights.
        """

    def matrices(self) -> list[ConfusionMatrix]:
        """Each model's confusion matrix, where the task has one."""
        return []

    def outlines(self) -> Iterable[Outline]:
        """What the figures are drawn from."""
        return ()

    def cases(self) -> CaseTable | None:
        """The results case by case, where the task has them."""
        return None

    def count_events(self, rows: Array | None) -> int | None:
        """The positives, where the task has them."""
        return None


def argument_of(argument: str, model: Model) -> str:
    """How messages name one model's part of an argument."""
    return argument if model is None else f"{argument}[{model!r}]"


def of_model(model: Model) -> str:
    """Words that say whose something is, in a note; none for a lone model without a name."""
    return "" if model is None else f" of {model}"


def check_models(
    predictions: Any, argument: str, check: Callable[[Any, str], Checked]
) -> dict[Model, Checked]:
    """Check one model's predictions, or a mapping of names to predictions."""
    if not isinstance(predictions, Mapping):
        return {None: check(predictions, argument)}
    if not predictions or not all(isinstance(name, str) for name in predictions):
        raise ValueError(f"{argument} must map one or more model names, as text, to predictions")
    return {
        name: check(column, argument_of(argument, name)) for name, column in predictions.items()
    }
