"""The range of every numeric option. The library, the command and the pages ask here, and docs/command.md lists them.

Each lies well above what users bring, and below what would exhaust a computer or overflow a square.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from gamla_core.errors import InputError


@dataclass(frozen=True)
class Limit:
    """`what` lies from `low` to `high`, ends included. If both ends are integers, it must be one too."""

    what: str
    low: float
    high: float

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def __str__(self) -> str:
        low, high = (f"{end:,}" if self.is_whole else f"{end:g}".replace("e+", "e") for end in (self.low, self.high))
        return f"{self.what} from {low} to {high}"

    def allows(self, value: Any) -> bool:
        """False for NaN too."""
        is_number = isinstance(value, Integral if self.is_whole else Real) and not isinstance(value, bool)
        return is_number and self.low <= value <= self.high

    def check(self, **options: Any) -> None:
        """Refuse any of these that is out of range, by its name. None is an option left out."""
        for name, value in options.items():
            if value is not None and not self.allows(value):
                raise InputError(
                    f"{name}={value if isinstance(value, Real) else repr(value)} cannot be used: give {self}."
                )

    def check_each(self, **lists: Sequence[Any] | None) -> None:
        """The same for options that are lists."""
        for name, values in lists.items():
            if values is None:
                continue
            if not hasattr(values, "__len__") or not 1 <= len(values) <= LONGEST_LIST:
                raise InputError(f"{name} must list from 1 to {LONGEST_LIST:,} values.")
            for value in values:
                self.check(**{name: value})


_WHOLE = "a whole number"

SEED = Limit(_WHOLE, 0, 2**32 - 1)
DIMENSION = Limit(_WHOLE, 1, 1_000)
RATE = Limit("a share", 1e-12, 0.999)
ANGLE = Limit("an angle in degrees", -3600.0, 3600.0)
NUMBER = Limit("a number", -1e30, 1e30)
THRESHOLD = Limit("a number", 0.0, 1e30)
LENGTH = Limit("a length", 1e-30, 1e30)
LENGTH_OR_ZERO = Limit("a length", 0.0, 1e30)
POINTS = Limit(_WHOLE, 1, 20_000_000)
STUDY_POINTS = Limit(_WHOLE, 1_000, 10_000_000)
QUADS = Limit(_WHOLE, 16, 4_000_000)
LINES = Limit(_WHOLE, 1, 1_000)
PATH_STEPS = Limit(_WHOLE, 2, 100_000)
TAYLOR_ORDER = Limit(_WHOLE, 1, 6)
COORDINATE = Limit(_WHOLE, 1, 3)
PIECE = Limit(_WHOLE, 0, 1_999)
GUIDE_POINTS = Limit(_WHOLE, 2, 10_000)
GROUPS = Limit(_WHOLE, 1, 200)
TRAINING_STEPS = Limit(_WHOLE, 1, 10_000_000)
REPEATS = Limit(_WHOLE, 1, 1_000)
DEPTH = Limit(_WHOLE, 1, 50)
WIDTH = Limit(_WHOLE, 1, 16_384)
LOOP_CORNERS = Limit(_WHOLE, 3, 10_000)
ISOLATING_STEPS = Limit(_WHOLE, 0, 200)
COMPACT_WIDTH = Limit(_WHOLE, 1, 128)
JOBS = Limit(_WHOLE, -256, 256)
PORT = Limit(_WHOLE, 1, 65_535)

# A value beyond this is a code for "no data", such as the largest double, and its square would overflow.
LARGEST_VALUE = 1e100
LONGEST_LIST = 1_000
MOST_VALUES = 200_000_000
MOST_WEIGHTS = 100_000_000
MOST_UNITS = 200_000
MOST_COMPACT_LAYERS = 4
# An extension this many times the surface's own size says nothing about the data.
MOST_EXTENSION = 2


def check_values(rows: int, columns: int) -> None:
    """For rows that are about to be made."""
    if rows * columns > MOST_VALUES:
        raise InputError(
            f"{rows:,} rows of {columns:,} values are too many: ask for at most {MOST_VALUES // columns:,}."
        )


def check_networks(layers: Sequence[int], count: int = 1) -> None:
    """For `count` networks with these layer sizes, which train side by side."""
    for noun, amount, most in (
        ("weights", sum(int(fan_in) * int(fan_out) for fan_in, fan_out in pairwise(layers)), MOST_WEIGHTS),
        ("hidden units", sum(layers[1:-1]), MOST_UNITS),
    ):
        if count * amount > most:
            fewer = "fewer repeats or " * (count > 1)
            raise InputError(f"That would train {count * amount:,} {noun}, past {most:,}: take {fewer}smaller layers.")
