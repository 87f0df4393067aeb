"""Commands that evaluate nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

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


def sample_size(
    metric: Annotated[str, Argument(help="sensitivity, specificity or auroc.")],
    value: Annotated[float, Option(help="What it is assumed to be.")],
    prevalence: Annotated[float, Option(help="The share of positive patients.")],
    output: Output,
    width: Annotated[float | None, Option(help="Of the interval, from end to end.")] = None,
    power: Annotated[float | None, Option(help="Instead, with --margin.")] = None,
    margin: Annotated[float, Option(help="Show that it is above the value less this.")] = 0.0,
    confidence_level: Annotated[float, Option(help="Of the two-sided interval.")] = 0.95,
) -> None:
    """Say how many patients a study needs. With a pilot's file, see --plan-width of evaluate.

    Example:
      fastmedeval sample-size sensitivity --value 0.9 --prevalence 0.01 --width 0.1
    """
    console.check_destinations(output.paths, [])
    aim: dict[str, Any] = {"width": width, "power": power, "margin": margin}
    plan = fme.sample_size(
        metric, value=value, prevalence=prevalence, confidence_level=confidence_level, **aim
    )
    console.show(console.render(plan, {}, output.paths, output), ())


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


COMMANDS: tuple[Callable[..., None], ...] = (sample_size, show, metrics, warmup)
