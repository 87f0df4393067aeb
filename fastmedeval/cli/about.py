"""Commands that evaluate nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument

import fastmedeval as fme
from fastmedeval.catalogue import registries
from fastmedeval.cli import console
from fastmedeval.cli.console import progress_bar, say
from fastmedeval.cli.options import Output, switch
lazy from fastmedeval.kernels.runtime.cache import folders
lazy from fastmedeval.report.plain import grid


def show(
    file: Annotated[Path, Argument(help="What --json or to_json saved.")], output: Output
) -> None:
    """Print a saved result, or write it in another form.

    Example:
      fastmedeval show report.json --html report.html
    """
    console.check_destinations(output.paths, [file])
    console.show(console.render(fme.load(file), {}, output.paths, output), ())


def metrics(
    markdown: Annotated[bool, switch("--markdown", "With definitions, as in the docs.")] = False,
) -> None:
    """List the metrics of every task."""
    for registry in registries():
        title, entries = registry.title, registry.listed
        names = grid({"Name": [m.usage for m in entries], title: [m.title for m in entries]})
        listing = f"## {title}\n\n{registry.catalogue()}" if markdown else "\n".join(names)
        say(f"{listing}\n\n")


def warmup() -> None:
    """Compile ahead, as when building an image, so that no later run waits for it.

    Example:
      NUMBA_CACHE_DIR=/opt/kernels fastmedeval warmup
    """
    with progress_bar() as progress:
        fme.warmup(progress)
    stored = [str(folder) for folder in folders() if any(folder.glob("*.nbc"))]
    if not stored:
        raise ValueError(f"{folders()[0]} is not writable; set NUMBA_CACHE_DIR to a folder that is")
    say(f"The compiled kernels are in {' and '.join(stored)}.\n")


COMMANDS: tuple[Callable[..., None], ...] = (show, metrics, warmup)
