"""What the engine needs from a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from fastmedeval.arrays import Codes
from fastmedeval.engine.metric import Request, Sampled
from fastmedeval.errors import InputError
from fastmedeval.inference.design import Design
from fastmedeval.report.cases import CaseTable
from fastmedeval.report.layout import Supplement
from fastmedeval.results.rows import ConfusionMatrix, Estimate, LabelCount, PlotData

Model = str | None


class Data(ABC):
    """One model's checked rows, which its scorers take."""

    design: Design

    @abstractmethod
    def subset(self, rows: Codes, design: Design) -> Self:
        """Take some of the rows, or all in another order. They have the given design."""

    def view(self, key: Any) -> Sampled:
        """Derive the simpler data that a request's `view` names, such as one class's."""
        raise NotImplementedError

    def count_events(self) -> int | None:
        """Count the positives, where the task has them."""
        return None

    def count_event_units(self) -> int | None:
        """Count the clusters that have a positive, where the task knows them."""
        return None

    def count_labels(self) -> Iterable[LabelCount]:
        """Count each finding or class, where the task has them."""
        return ()


@dataclass(eq=False)
class Task[TaskData: Data]:
    """Each model's data, and the metrics that are wanted of it."""

    name: str
    data: Mapping[Model, TaskData]  # a single model without a name is None
    requests: Mapping[Model, Sequence[Request]]  # the points of curves come last
    notes: list[str] = field(default_factory=list)
    cases: CaseTable | None = None
    models_share_truth: bool = True
    readers: Sequence[str] = ()  # the models that say yes or no, beside others that give scores
    horizons: Sequence[float] = ()  # the requests' labels, if they are times and not findings
    row_cost: float = 1.0  # the items that a scorer passes over for each row

    def matrices(self, cohort: Mapping[Model, TaskData]) -> Iterable[ConfusionMatrix]:
        """Give each model's confusion matrix, where the task has one."""
        return ()

    def supplements(
        self, cohort: Mapping[Model, TaskData], estimates: Sequence[Estimate], baseline: Model
    ) -> Iterable[Supplement]:
        """Give further tables, which are counted and not estimated."""
        return ()

    def plot_data(self, cohort: Mapping[Model, TaskData]) -> Iterable[PlotData]:
        """Give what the figures are drawn from."""
        return ()


def argument_of(argument: str, model: Model) -> str:
    """Name one model's part of an argument, for messages."""
    return argument if model is None else f"{argument}[{model!r}]"


def of_model(model: Model) -> str:
    """Say whose something is, in a note; nothing for a lone model without a name."""
    return "" if model is None else f" of {model}"


def check_models[Checked](
    predictions: Any, argument: str, check: Callable[[Any, str], Checked]
) -> dict[Model, Checked]:
    """Check one model's predictions, or a mapping of names to predictions."""
    if not isinstance(predictions, Mapping):
        return {None: check(predictions, argument)}
    if not predictions or not all(isinstance(name, str) for name in predictions):
        raise InputError(
            argument, f"{argument} must map one or more model names, as text, to predictions"
        )
    return {
        name: check(column, argument_of(argument, name)) for name, column in predictions.items()
    }
