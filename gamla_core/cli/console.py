"""What the subcommands share: progress, and figures laid out as plain text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from gamla_core.errors import InputError, printable
from gamla_core.progress import OnStep, Step, terminal_bar

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

listener: ContextVar[OnStep | None] = ContextVar("listener", default=None)
"""Set while a subcommand runs as a job of the app, which then gets the steps instead of the terminal."""


@contextmanager
def progress(stage: str = "Starting") -> Iterator[OnStep]:
    """Yield the hook to hand to long work. It draws a bar on a terminal and is silent in a pipe."""
    if hook := listener.get():
        hook(Step(stage, 0.0))
        yield hook
    else:
        with terminal_bar(stage) as on_step:
            yield on_step


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def print_figures(figures: Mapping[str, object]) -> None:
    """One aligned `name  value` line a figure."""
    width = max(map(len, figures), default=0)
    for name, value in figures.items():
        say(f"{name:<{width}}  {value:.4g}" if isinstance(value, float) else f"{name:<{width}}  {value}")


def check_output(output: Path, suffixes: Sequence[str], *inputs: Path) -> None:
    """Refuse, before any long work, a file that could not be written or that would replace an input."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output.name}: the output's name must end in {' or '.join(suffixes)}.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent} to write {output.name} in.")
    if any(output.exists() and source.exists() and output.samefile(source) for source in inputs):
        raise InputError(f"{output.name} is also the input, and would be replaced. Choose another name.")


def open_model(path: Path, device: str = "auto") -> "FittedModel":
    from gamla_core.fitted import FittedModel

    return FittedModel.open(path, device)


def write(output: Path, thing: Any, **recorded: Any) -> None:
    """Write a shape or a table, and say so. The keywords are `unit` and `settings`."""
    from gamla_core import io

    say(*io.write(output, thing, **recorded), f"Wrote {output}.")
