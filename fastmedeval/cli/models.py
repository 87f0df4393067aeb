"""Which columns are which model, and each model's threshold."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.header import fold
from fastmedeval.cli.files.table import Selected
from fastmedeval.cli.options import Files
from fastmedeval.messages import some, suggest


def name_selections(texts: Sequence[str]) -> dict[str, str]:
    """Each name's columns, from `[NAME=]COLUMNS`."""
    named = {text.split("=", 1)[0]: text.split("=", 1)[-1] for text in texts}
    if len(named) < len(texts):
        raise ValueError(f"two models have one name: {some(texts)}")
    return named


def _spelt_as(word: str, names: Collection[str]) -> str | None:
    """The name that a word spells, in any case."""
    alike = [name for name in names if fold(name) == fold(word)]
    return word if word in names else alike[0] if len(alike) == 1 else None


class _Model(NamedTuple):
    file: str | None
    name: str
    columns: list[Cells]

    @property
    def identity(self) -> object:
        return self.file, {cells.heading for cells in self.columns}


@dataclass(frozen=True)
class Models:
    """The models that --score, --predictions and --baseline name."""

    scores: dict[str, str]  # each name's columns
    baseline: str | None
    files: Files | None
    column_each: bool  # whether every column is a model, or every selection

    @classmethod
    def of_columns(
        cls, score: Sequence[str], baseline: str | None = None, files: Files | None = None
    ) -> Models:
        """For a task in which a model is one column."""
        return cls({selection: selection for selection in score}, baseline, files, True)

    @classmethod
    def of_tables(cls, score: Sequence[str], baseline: str | None, files: Files) -> Models:
        """For a task in which a model may have several columns."""
        return cls(name_selections(score), baseline, files, False)

    @property
    def _file_names(self) -> list[str]:
        return self.files.model_names if self.files else []

    @property
    def _baseline_columns(self) -> str | None:
        """The baseline, unless it is the name of a model."""
        in_files = (f"{file}.{name}" for file in self._file_names for name in self.scores)
        names = [*self._file_names, *in_files, *(() if self.column_each else self.scores)]
        return None if self.baseline is None or _spelt_as(self.baseline, names) else self.baseline

    @property
    def selections(self) -> list[str]:
        """The columns to read."""
        return list(dict.fromkeys(filter(None, [self._baseline_columns, *self.scores.values()])))

    def _split(self, name: str, columns: list[Cells]) -> list[_Model]:
        if self.column_each:
            return [_Model(cells.model, cells.name, [cells]) for cells in columns]
        by_file = itertools.groupby(columns, lambda cells: cells.model)
        return [_Model(file, name, list(columns)) for file, columns in by_file]

    def find(self, predicted: Selected) -> tuple[Selected, str | None]:
        """Each model's columns, and the baseline's name among them."""
        found = [
            m
            for name, selection in self.scores.items()
            for m in self._split(name, predicted[selection])
        ]
        first = []
        if (selection := self._baseline_columns) is not None:
            first = [  # a column of --score, however it is spelt, is that model
                next((model for model in found if model.identity == candidate.identity), candidate)
                for candidate in self._split(selection, predicted[selection])
            ]
        models = {(model.file, model.name): model for model in (*first, *found)}.values()
        n_models = Counter(model.file for model in models)

        def name(model: _Model) -> str:
            if model.file is None or model.file not in self._file_names:
                return model.name
            return model.file if n_models[model.file] == 1 else f"{model.file}.{model.name}"

        named = {name(model): model.columns for model in models}
        if self.baseline is None:
            return named, None
        meant = first or [m for m in models if fold(m.name) == fold(self.baseline)]
        baseline = None if first else _spelt_as(self.baseline, named)
        if baseline is None and len(meant) != 1:
            raise ValueError(f"--baseline {self.baseline!r} must be one of {some(named)}")
        return named, baseline or name(meant[0])


def number_or_rule(text: str) -> float | str:
    """Read a threshold, which is a number or the name of a rule."""
    try:
        return float(text)
    except ValueError:
        return text


def numbers_or_rules(texts: list[str]) -> list[float | str]:
    """Read each of several thresholds."""
    return list(map(number_or_rule, texts))


def thresholds(
    texts: Sequence[str] | None, models: Collection[str], read: Callable[[list[str]], Any]
) -> Any:
    """Read `[MODEL=]VALUE`. If any names a model, give a mapping in which its values prevail."""
    given: dict[str | None, list[str]] = {}
    for text in texts or ():
        word, equals, value = text.rpartition("=")
        name = _spelt_as(word, models) if equals else None
        if equals and name is None:
            raise ValueError(
                f"--threshold names {word!r}, but the models are {some(models)}."
                f"{suggest(word, models)}"
            )
        given.setdefault(name, []).append(value)
    cuts = {name: read(values) for name, values in given.items()}
    by_model = {name: cuts.get(name, cuts.get(None)) for name in models}
    if len(models) == 1 and len(cuts) > 1:
        raise ValueError("--threshold is given both with and without the only model's name")
    if len(models) == 1 or cuts.keys() <= {None}:
        return next(iter(cuts.values()), None)
    return by_model
