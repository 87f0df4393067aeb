"""The errors and warnings that the package raises."""

import inspect
import warnings


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on these data, for instance because one class is absent."""


def warn_undefined(message: str) -> None:
    """Warn at the line that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UndefinedMetricWarning, stacklevel=level)


class RowError(ValueError):
    """Some rows of an argument are unusable. `row` is the first of them, counted from 0."""

    def __init__(self, argument: str, problem: str, row: int, advice: str = "") -> None:
        super().__init__(argument, problem, row, advice)
        self.argument, self.problem, self.row, self.advice = argument, problem, row, advice

    def describe(self, place: str) -> str:
        """The message, with the row named as a reader of the file would look for it."""
        return f"{self.argument} has {self.problem}; the first is in {place}{self.advice}"

    def __str__(self) -> str:
        return self.describe(f"row {self.row}")


class NeedsRowsError(Exception):
    """What the message names cannot be done on Dask columns a partition at a time."""
