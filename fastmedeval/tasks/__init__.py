"""Each task's `evaluate` function, data and metrics. A line of `TASKS` makes one public."""

import importlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from fastmedeval.engine.metric import Registry


class TaskEntry(NamedTuple):
    """Where a task's function is. Its module also has the `REGISTRY` of its metrics."""

    function: str
    module: str
    title: str | None  # in the catalogue; None if it has another task's metrics

    def registry(self) -> "Registry":
        """Import the task, and give its metrics."""
        registry: Registry = importlib.import_module(f"{__name__}.{self.module}").REGISTRY
        return registry


TASKS = (
    TaskEntry("evaluate", "binary.evaluate", "Binary and multilabel"),
    TaskEntry("evaluate_multilabel", "multilabel.evaluate", None),
    TaskEntry("evaluate_multiclass", "multiclass.evaluate", "Multiclass"),
    TaskEntry("evaluate_regression", "regression.evaluate", "Regression"),
    TaskEntry("evaluate_retrieval", "retrieval", "Retrieval"),
    TaskEntry("evaluate_agreement", "agreement", "Agreement"),
    TaskEntry("evaluate_segmentation", "imaging.segmentation", "Segmentation"),
    TaskEntry("evaluate_detection", "imaging.detection", "Detection"),
    TaskEntry("evaluate_froc", "imaging.froc", "Lesions"),
)
