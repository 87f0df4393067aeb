"""The application. Commands import the statistics only when they run, so `--help` is quick."""

import dataclasses
import functools
import inspect
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fastmedeval import __version__
from fastmedeval.cli import about, console, imaging, studies, tables, wording

app = typer.Typer(
    help="Evaluate medical AI, with intervals that respect patients.",
    epilog="Try: fastmedeval demo --html demo.html",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # a rich traceback can print patient data
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fastmedeval {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


class _Command(TyperCommand):
    """Refuses a second value for a flag that takes one, where Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(given).items():
            if count > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                ctx.fail(f"{flag.opts[0]} is given {count} times, but it takes one value.")
        return super().parse_args(ctx, args)


def _for_messages(context: typer.Context) -> Callable[[str], str]:
    """Words a message for the command that runs."""
    flags = {name for flag in context.command.params for name in (*flag.opts, *flag.secondary_opts)}
    typed = set(re.findall(r"\w+", str(list(context.params.values()))))
    return functools.partial(wording.for_command, flags=flags, typed=typed)


def _register(command: Callable[..., None]) -> None:
    """Offer a function as a command, with each field of its dataclass parameters as a flag."""
    flags = [inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    groups: dict[str, tuple[Any, Mapping[str, inspect.Parameter]]] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(
            parameter.annotation
        ):
            groups[name] = parameter.annotation, inspect.signature(parameter.annotation).parameters
        members = groups[name][1].values() if name in groups else [parameter]
        flags += [member.replace(kind=member.KEYWORD_ONLY) for member in members]

    def call(context: typer.Context, **values: Any) -> None:
        for name, (kind, fields) in groups.items():
            values[name] = kind(**{field: values.pop(field) for field in fields})
        with console.one_line_errors(_for_messages(context)):
            command(**values)

    call.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    # \b keeps a paragraph from being wrapped.
    description = inspect.cleandoc(command.__doc__ or "").replace("Example", "\b\nExample")
    app.command(command.__name__.replace("_", "-"), cls=_Command, help=description)(call)


for _module in (tables, imaging, studies, about):
    for _command in _module.COMMANDS:
        _register(_command)
