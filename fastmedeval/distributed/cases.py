"""Batches of the imaging tasks: masks are measured at once, and boxes and marks are kept."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, cast

from fastmedeval.distributed import records
from fastmedeval.distributed.stored import plain
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions, check_options
from fastmedeval.errors import InputError
from fastmedeval.inputs.batches import is_empty
from fastmedeval.inputs.box_lists import is_by_image
from fastmedeval.inputs.objects import number_ids
from fastmedeval.inputs.roster import Roster
from fastmedeval.inputs.rows import PER_ROW_OPTIONS
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.tasks.imaging.froc import MarkedMasks, is_lesion_table
from fastmedeval.tasks.imaging.instances import InstanceSegmentation
from fastmedeval.tasks.imaging.segmentation import Segmentation
from fastmedeval.tasks.imaging.streaming import MaskTask, MeasuredCases

Items = dict[tuple[str, str | None], list[Any]]  # by argument or kind, and by model
_NAMES, _ABSENT = ("names", None), ("absent", None)
_OF_MASKS: dict[str, Callable[..., MaskTask[Any]]] = {
    "segmentation": Segmentation,
    "instances": InstanceSegmentation,
    "froc": MarkedMasks,
}
_AFTER_MEASURING = {"metrics", "size_limits", *StudyOptions.__annotations__}


def _cases_of(masks: Any) -> Any:
    """Split a stack along its first axis."""
    return list(masks) if getattr(masks, "ndim", 1) > 2 else masks


def from_format_1(items: Items) -> Items:
    """Upgrade stored items, which counted a batch's absent predictions in a sentence."""
    if (notes := items.pop(("notes", None), None)) is not None:
        found = (note.rpartition(" lacks ") for note in notes)
        items[_ABSENT] = [(name, int(rest.split()[0].replace(",", ""))) for name, _, rest in found]
    return items


class Images:
    """`options` are all the keywords of the task's function."""

    def __init__(self, task: str, options: dict[str, Any]) -> None:
        self._task, self._options = task, options
        if task in ("segmentation", "instances"):
            self._mask_task(options)

    def _mask_task(self, options: Mapping[str, Any]) -> MaskTask[Any]:
        kind = _OF_MASKS[self._task]
        return kind(**{name: options[name] for name in inspect.signature(kind).parameters})

    def take(self, batch: dict[str, Any]) -> tuple[dict[str, Any], int, Items]:
        """Give a batch's columns by case, the number of its cases, and what else is kept."""
        truth, predictions, *_ = batch.values()
        per_case = {name: batch[name] for name in PER_ROW_OPTIONS if name in batch}
        if is_empty(truth, predictions, batch.get("images", batch.get("cases", ()))):
            return {}, 0, {}
        if self._task != "detection" and not (self._task == "froc" and is_lesion_table(truth)):
            return self._measure(truth, predictions, per_case, self._options | batch)
        listing = "images" if self._task == "detection" else "cases"
        items = (records.of_boxes if listing == "images" else records.of_marks)(
            batch, self._options
        )
        if listing not in batch:
            if not is_by_image(truth):
                raise InputError("images", "tables of boxes need images=, all those of the batch")
            return per_case, len(truth), items
        names = list(number_ids(batch[listing], listing))
        per_case = Roster(listing, [names], batch[listing]).options(per_case)
        return per_case, len(names), items | {_NAMES: names}

    def _measure(
        self, truths: Any, predictions: Any, per_case: dict[str, Any], options: Any
    ) -> tuple[dict[str, Any], int, Items]:
        task = self._mask_task(options)
        if isinstance(predictions, Mapping) and not isinstance(truths, Mapping):
            predictions = {model: _cases_of(masks) for model, masks in predictions.items()}
        how = options.get("spacing"), options["cases"], options["missing"]
        masks = task.pair(_cases_of(truths), _cases_of(predictions), *how)
        per_case = masks.options(per_case)
        names, by_model, absent = task.measure(masks, options["executor"], options)
        names = [name if masks.names or isinstance(name, str) else None for name in names]
        items: Items = {("measured", model): found for model, found in by_model.items()}
        return per_case, len(names), items | {_NAMES: names, _ABSENT: absent}

    @staticmethod
    def extend(kept: Items, kept_names: set[Any], items: Items) -> None:
        """Add a batch's items, unless it has other models or repeats a named case."""
        if kept and kept.keys() != items.keys():
            raise ValueError("every batch must have the same models, in the same form")
        named = set(items.get(_NAMES, ())) - {None}
        if repeated := named & kept_names:
            raise ValueError(f"the cases {some(repeated, 5)} were in an earlier batch")
        kept_names |= named
        for key, found in items.items():
            kept.setdefault(key, []).extend(found)

    def evaluate(
        self, function: Callable[..., Report], items: Items, options: dict[str, Any]
    ) -> Report:
        """Evaluate all the batches' items. `options` has their columns too."""
        names, absent = items.pop(_NAMES, None), items.pop(_ABSENT, None)
        if names is None or absent is None:
            listing = {"images" if self._task == "detection" else "cases": names}
            return function(**records.as_arguments(items), **listing, **options)
        for name in (options.keys() & self._options.keys()) - _AFTER_MEASURING:
            if plain(options[name]) != plain(self._options[name]):
                raise InputError(name, f"the masks are measured already; pass {name}= to Collector")
        task = self._mask_task(self._options | options)
        if unmeasured := set(task.measures) - set(self._mask_task(self._options).measures):
            advice = "name such metrics when you make the Collector"
            raise InputError("metrics", f"{some(unmeasured)} was not measured; {advice}")
        study = {name: options[name] for name in options.keys() & StudyOptions.__annotations__}
        settings = check_options(cast(StudyOptions, study), len(names))
        names = [place if name is None else name for place, name in enumerate(names)]
        by_model = {
            model: [task.result(*case) for case in found] for (_, model), found in items.items()
        }
        measured = MeasuredCases(names, by_model, absent)
        return pipeline.run(task.task(measured, settings.design), settings)
