"""Results go to standard output; progress and errors go to standard error."""

import contextlib
import json
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import typer

from fastmedeval.errors import RowError, UndefinedMetricWarning
from fastmedeval.io.output import write_text
from fastmedeval.messages import printable
from fastmedeval.report.text import render


@contextlib.contextmanager
def one_line_errors(prefix: str = "") -> Iterator[None]:
    """End with status 1 and the cause, instead of a traceback."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (ValueError, OSError) as error:
        cause = (
            error.strerror if prefix and isinstance(error, OSError) and error.strerror else error
        )
        print(printable(f"Error: {prefix}{cause}"), file=sys.stderr)
        raise typer.Exit(1) from None


@contextlib.contextmanager
def in_terms_of(
    place_of: Callable[[int], str], columns: Mapping[str, str | None]
) -> Iterator[None]:
    """Reword errors about arguments and rows as errors about columns and lines."""
    try:
        yield
    except ValueError as error:
        message = error.describe(place_of(error.row)) if isinstance(error, RowError) else str(error)
        for argument, column in columns.items():
            if column is not None and message.startswith(f"{argument} "):
                message = f"column {column!r}{message.removeprefix(argument)}"
        raise ValueError(message.replace("pos_label", "--pos-label")) from None


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Show that kernels are compiling, then the replicates done. Yields the callback."""
    from numba.core import event
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Preparing", total=None)

    class Compiling(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                console.print(
                    "Compiling for this processor; later runs skip this.", highlight=False
                )

        def on_end(self, _: Any) -> None:
            pass

    def advance(done: int, total: int) -> None:
        bar.update(task, description="Resampling", completed=done, total=total)

    with bar, event.install_listener("numba:compile", Compiling()), warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)  # the report's notes repeat it
        yield advance


def show(report: dict[str, Any], json_path: Path | None) -> None:
    """Print the table, and write the JSON; `-` puts the JSON in the table's place."""
    if json_path is not None:
        document = json.dumps(report, indent=2, allow_nan=False)
        if str(json_path) == "-":
            print(document)
            return
        write_text(json_path, document + "\n")
    encoding = sys.stdout.encoding or "utf-8"
    print(render(report).encode(encoding, "backslashreplace").decode(encoding))
