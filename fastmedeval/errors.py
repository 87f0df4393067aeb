"""The errors and warnings that the package raises."""

import inspect
import warnings
from collections.abc import Sequence

from fastmedeval.messages import suggest


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on these data, for instance because one class is absent."""


def warn_undefined(message: str) -> None:
    """Warn at the line that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UndefinedMetricWarning, stacklevel=level)


class InputError(ValueError):
    """An argument cannot be used as it is.

    Attributes
    ----------
    argument : str
        Its name, with the model or column if it has several, as in `y_score['new']`; or a file.
    row : int or None
        The first row at fault, counted from 0. None if the fault is not one of rows.
    """

    row: int | None = None

    def __init__(self, argument: str, message: str) -> None:
        super().__init__(argument, message)
        self.argument = argument

    def __str__(self) -> str:
        return str(self.args[1])


class RowError(InputError):
    """Some rows of an argument are unusable. `row` is the first of them, counted from 0."""

    row: int

    def __init__(self, argument: str, problem: str, row: int, advice: str = "") -> None:
        self.args = argument, problem, row, advice
        self.argument, self.problem, self.row, self.advice = argument, problem, row, advice

    def describe(self, place: str) -> str:
        """The message, with the row named as a reader of the file would look for it."""
        return f"{self.argument} has {self.problem}; the first is in {place}{self.advice}"

    def __str__(self) -> str:
        return self.describe(f"row {self.row}")


class NeedsRowsError(Exception):
    """What the message names cannot be done on Dask columns a partition at a time."""


def check_choice(argument: str, value: object, choices: Sequence[object]) -> None:
    """Raise unless the value is one of the choices."""
    if value not in choices:
        problem = f"{argument} must be one of {choices}, not {value!r}."
        raise InputError(argument, problem + suggest(value, choices))
