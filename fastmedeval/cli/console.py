"""Results go to standard output; progress and errors go to standard error."""

import contextlib
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer
lazy from numba.core import event
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from fastmedeval.errors import UndefinedMetricWarning
from fastmedeval.messages import printable
from fastmedeval.output import check_destination, check_folder, write_file
lazy from fastmedeval.cli.files.parquet import list_parts
lazy from fastmedeval.cli.options import Output
lazy from fastmedeval.report.plain import plain
lazy from fastmedeval.report.presentable import Presentable
lazy from fastmedeval.results.tables import as_json, strict

BAD_INPUT, NOT_MET = 1, 3  # 2 is the status of a misused flag
_STANDARD_OUTPUT = Path("-")


@contextlib.contextmanager
def one_line_errors(reword: Callable[[str], str]) -> Iterator[None]:
    """End with the cause, instead of a traceback, which could show patient data."""
    try:
        yield
    except typer.Exit, ModuleNotFoundError:
        raise
    except Exception as error:
        message = "out of memory" if isinstance(error, MemoryError) else str(error)
        if not isinstance(error, ValueError | OSError | MemoryError):
            message = f"unexpected {type(error).__name__}: {message}"
        print(printable(f"Error: {reword(message)}"), file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from None


def say(text: str) -> None:
    """Write to standard output, in whatever characters it has."""
    if sys.stdout is None:
        raise ValueError("cannot write to standard output: it is closed")
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    except OSError as error:
        # Python would flush the rest at exit, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise ValueError(f"cannot write to standard output: {error.strerror}") from None


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Show that kernels are compiling, then the cases or replicates done. Yields the callback."""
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
        bar.update(task, description="Working", completed=done, total=total)

    with bar, event.install_listener("numba:compile", Compiling()), warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)  # the report's notes repeat it
        yield advance


def check_destinations(paths: Mapping[str, Path], inputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, what would fail or lose something."""
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise ValueError("two outputs have the same destination")
    for name, path in paths.items():
        if path == _STANDARD_OUTPUT:
            if name in ("docx", "figures"):
                raise ValueError(f"--{name} cannot go to standard output; name a path")
        elif name == "figures":
            check_folder(path)
        else:
            parts = (part for folder in inputs if folder.is_dir() for part in list_parts(folder))
            check_destination(path, itertools.chain(inputs, parts))


def render(
    result: Presentable, extras: dict[str, Any], paths: dict[str, Path], output: Output
) -> dict[Path, str | bytes]:
    """Make every output by its destination, so that none is written unless all can be."""
    page: dict[str, Any] = {"title": output.title, "digits": output.digits}
    formats: dict[str, Callable[[], str | bytes]] = {
        "json": lambda: as_json(result.to_dict() | strict(extras)),
        "html": lambda: result.to_html(**page),
        "markdown": lambda: result.to_markdown(**page),
        "docx": lambda: result.to_docx(**page),
        "latex": lambda: result.to_latex(**page),
        "csv": result.to_csv,
        "differences": lambda: result.to_csv(table="differences"),
        "per_case": lambda: result.to_csv(table="cases"),
    }
    rendered = {path: formats[name]() for name, path in paths.items() if name != "figures"}
    if (folder := output.figures) is not None:
        if not (files := result.to_figures(format=output.figure_format)):
            raise ValueError("--figures has nothing to write: this result has no figure to save")
        rendered |= {folder / name: content for name, content in files.items()}
    if _STANDARD_OUTPUT not in rendered:
        shown = result.to_text() if output.full else plain(result.brief("--full")) + "\n"
        rendered[_STANDARD_OUTPUT] = shown
    return rendered


def show(rendered: dict[Path, str | bytes], failures: Sequence[str]) -> None:
    """Write the files, print the rest, and end with a status if something was not met."""
    for path in rendered.keys() - {_STANDARD_OUTPUT}:
        path.parent.mkdir(exist_ok=True)  # that of the figures
        write_file(path, rendered[path])
    say(str(rendered[_STANDARD_OUTPUT]))
    for failure in failures:
        print(printable(f"Failed: {failure}"), file=sys.stderr)
    if failures:
        raise typer.Exit(NOT_MET)
