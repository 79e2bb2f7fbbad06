"""The one hook through which long work reports and by which it is stopped, and the bars that it can drive."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import wraps
from html import escape
from typing import ParamSpec, TypeVar

QUIET_SECONDS = 2.0

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_is_watched = ContextVar("is_watched", default=False)


@dataclass(frozen=True)
class Step:
    """Work is now at `stage`, with `fraction` of the whole done; `error` is in the user's units.

    preview: while a network trains, some rows as its chart now lays them out: two coordinates and a colour value each.
    """

    stage: str
    fraction: float
    error: float | None = None
    preview: Sequence[Sequence[float]] = field(default=(), repr=False)


OnStep = Callable[[Step], None]
"""Called as work proceeds. Raise from it to stop the work."""
_Bar = Callable[[str], AbstractContextManager[OnStep]]


def ignore_step(step: Step) -> None:
    """The hook that shows nothing."""


@contextmanager
def terminal_bar(stage: str) -> Iterator[OnStep]:
    """A bar on the standard error, which leaves no trace, and is silent in a pipe."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    is_silent, is_shared = not console.is_terminal, bool(sys.stdout and sys.stdout.isatty())
    with Progress(*columns, console=console, transient=True, disable=is_silent, redirect_stdout=is_shared) as bar:
        task = bar.add_task(stage, total=1.0)
        yield lambda step: bar.update(task, description=step.stage, completed=step.fraction)


@contextmanager
def notebook_bar(stage: str) -> Iterator[OnStep]:
    """The same in the output of a Jupyter cell. It is plain HTML, so it needs no widgets."""
    from IPython.display import display

    def bundle(step: Step) -> dict[str, str]:
        text = f"{step.fraction:.0%} {step.stage}"
        return {"text/html": f'<progress value="{step.fraction:.2f}"></progress> {escape(text)}', "text/plain": text}

    shown = bundle(Step(stage, 0.0))
    output = display(shown, raw=True, display_id=True)

    def draw(step: Step) -> None:
        nonlocal shown
        if bundle(step) != shown:
            output.update(shown := bundle(step), raw=True)

    try:
        yield draw
    finally:
        output.update({"text/html": "", "text/plain": ""}, raw=True)


def shows_progress(work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function with the keyword `on_step`: a user who passes none gets a bar, once the work has proved long."""

    @wraps(work)
    def watched(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        bar = None if "on_step" in options or _is_watched.get() else _bar_for_the_user()
        outermost = _is_watched.set(True)
        try:
            if bar is None:
                return work(*arguments, **options)
            with _after_a_while(bar) as options["on_step"]:
                return work(*arguments, **options)
        finally:
            _is_watched.reset(outermost)

    return watched


def _bar_for_the_user() -> _Bar | None:
    """None where nobody is looking: in a pipe, a server's thread, or one of several worker processes."""
    import multiprocessing

    if threading.current_thread() is not threading.main_thread() or multiprocessing.parent_process():
        return None
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return notebook_bar
    return terminal_bar if sys.stderr and sys.stderr.isatty() else None


@contextmanager
def _after_a_while(bar: _Bar) -> Iterator[OnStep]:
    """A timer opens the bar, since one stage may be silent for long."""
    latest = Step("Starting", 0.0)
    draw: OnStep = ignore_step

    def on_step(step: Step) -> None:
        nonlocal latest
        draw(latest := step)

    def open_bar() -> None:
        nonlocal draw
        draw = opened.enter_context(bar(latest.stage))
        draw(latest)

    with ExitStack() as opened:
        timer = threading.Timer(QUIET_SECONDS, copy_context().run, [open_bar])  # Jupyter keeps the cell in the context
        timer.start()
        try:
            yield on_step
        finally:
            timer.cancel()
            timer.join()
