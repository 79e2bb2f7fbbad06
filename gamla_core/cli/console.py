"""What the subcommands share: progress, and figures laid out as plain text."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import typer

from gamla_core.progress import OnStep, Step

listener: ContextVar[OnStep | None] = ContextVar("listener", default=None)
"""Set while a subcommand runs as a job of the app, which then gets the steps instead of the terminal."""


@contextmanager
def progress(stage: str = "Starting") -> Iterator[OnStep]:
    """Yield the hook to hand to long work. It draws a bar on a terminal and is silent in a pipe."""
    if hook := listener.get():
        hook(Step(stage, 0.0))
        yield hook
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(stage, total=1.0)
        yield lambda step: bar.update(task, description=step.stage, completed=step.fraction)


def print_figures(figures: Mapping[str, object]) -> None:
    """One aligned `name  value` line a figure."""
    width = max(map(len, figures), default=0)
    for name, value in figures.items():
        typer.echo(f"{name:<{width}}  {value:.4g}" if isinstance(value, float) else f"{name:<{width}}  {value}")
