"""The one hook through which long work reports, and by which it is stopped."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    """Work is now at `stage`, with `fraction` of the whole done; `error` is in the user's units."""

    stage: str
    fraction: float
    error: float | None = None


OnStep = Callable[[Step], None]
"""Called as work proceeds. Raise from it to stop the work."""


def ignore_step(step: Step) -> None:
    """The default hook."""
