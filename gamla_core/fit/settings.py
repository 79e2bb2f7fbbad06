"""The settings of a fit, and one sentence for each that cannot be used."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError, counted
from gamla_core.numerics import limits
from gamla_core.rows import Rows, as_dataset


@dataclass(frozen=True)
class Settings:
    """`Gamla`'s settings, which it describes. Each is checked by itself."""

    dim: int | None = None
    recipe: Literal["auto", "paper"] = "auto"
    layers: tuple[int, ...] | None = None
    charts: Literal["auto", 1] = "auto"
    seam: float = 0.0
    smoothness: float | None = None
    keep_pieces: Literal["largest"] | Sequence[int] | None = None
    guide: Rows | None = None
    standardize: bool | None = None
    false_alarm_rate: float = 0.01
    device: str = "auto"
    random_state: int | None = 0

    def __post_init__(self) -> None:
        # A guide means nothing without the data's columns, so `resolved` checks it.
        check_settings({name: value for name, value in vars(self).items() if name != "guide"})

    def resolved(self, data: Dataset) -> "Settings":
        """Checked against each other and the data, with the dimension that `layers` implies, a scaling and a seed."""
        seed = np.random.default_rng().integers(2**32) if self.random_state is None else self.random_state
        dim = asked_dimension(self.dim, self.recipe, self.layers, data.points.shape[1])
        standardize = data.kind == "measurements" if self.standardize is None else self.standardize
        settings = replace(self, dim=dim, standardize=standardize, random_state=int(seed))
        if self.smoothness and data.valid.any():
            size = float(np.linalg.norm(np.ptp(data.points[data.valid], axis=0)))
            if self.smoothness > size:
                raise InputError(
                    f"smoothness={self.smoothness:g} would smooth the whole shape away: the data is {size:.3g} across."
                )
        if self.guide is None:
            return settings
        if dim not in (None, 1) or self.recipe != "auto" or self.keep_pieces is not None:
            raise InputError(
                "guide is for one curve, by the default recipe: give dim=1 and leave out recipe and keep_pieces, or "
                "leave the guide out."
            )
        return replace(settings, dim=1, guide=guide_points(self.guide, data.names, data.points.shape[1]))

    @property
    def kept_pieces(self) -> list[int] | None:
        if self.keep_pieces is None:
            return None
        return [0] if isinstance(self.keep_pieces, str) else sorted(set(map(int, self.keep_pieces)))

    @property
    def seed(self) -> int:
        """Of resolved settings."""
        assert self.random_state is not None
        return self.random_state


def _are_sizes(value: Any) -> bool:
    """The ends are the data's columns, which may be more."""
    is_list = isinstance(value, Sequence) and 0 < len(value) <= 2 * limits.DEPTH.high + 3
    return is_list and all(isinstance(size, Integral) for size in value) and all(map(limits.WIDTH.allows, value[1:-1]))


def _are_pieces(value: Any) -> bool:
    if value is None or isinstance(value, str):
        return value in (None, "largest")
    return isinstance(value, Sequence | np.ndarray) and len(value) > 0 and all(map(limits.PIECE.allows, value))


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "dim": (lambda value: value is None or limits.DIMENSION.allows(value), f"{limits.DIMENSION}, or None"),
    "recipe": (lambda value: isinstance(value, str) and value in ("auto", "paper"), "'auto' or 'paper'"),
    "layers": (
        lambda value: value is None or _are_sizes(value),
        f"layer sizes such as (3, 6, 2, 6, 3), at most {limits.DEPTH.high} hidden on each side, each {limits.WIDTH}",
    ),
    "charts": (
        lambda value: str(value) == "auto" or (isinstance(value, Integral) and str(value) == "1"),
        "'auto' or 1",
    ),
    "seam": (limits.ANGLE.allows, str(limits.ANGLE)),
    "smoothness": (
        lambda value: value is None or limits.LENGTH_OR_ZERO.allows(value),
        f"{limits.LENGTH_OR_ZERO} in the data's unit, or None",
    ),
    "keep_pieces": (_are_pieces, "'largest', a list of piece numbers such as [0, 2], or None"),
    "standardize": (lambda value: value is None or isinstance(value, bool | np.bool_), "True, False or None"),
    "false_alarm_rate": (limits.RATE.allows, f"{limits.RATE}, such as 0.01"),
    "device": (lambda value: isinstance(value, str), "'auto', 'cpu' or 'cuda'"),
    "random_state": (lambda value: value is None or limits.SEED.allows(value), f"{limits.SEED}, or None"),
}


def check_settings(settings: Mapping[str, Any]) -> None:
    """Check any of `Gamla`'s settings, each by itself."""
    for name, value in settings.items():
        is_usable, wanted = _RULES[name]
        if not is_usable(value):
            raise InputError(f"{name}={reprlib.repr(value)} cannot be used: give {wanted}.")


def guide_points(guide: Rows, names: Sequence[str], width: int) -> np.ndarray:
    """(K, width) for data with these columns; named ones are matched by name."""
    try:
        table = as_dataset(guide)
        points = (table.aligned_to(names) if table.names else table).points
    except InputError as error:
        raise InputError(f"The guide cannot be used. {error}") from error
    if points.shape[1] != width:
        raise InputError(f"The guide has {points.shape[1]} columns and the data {width}: give it the data's columns.")
    if not limits.GUIDE_POINTS.allows(len(points)):
        raise InputError(f"The guide has {counted(len(points), 'point')}: give {limits.GUIDE_POINTS}.")
    if len(unusable := np.flatnonzero(~(np.abs(points) <= limits.NUMBER.high).all(axis=1))):
        raise InputError(f"The guide's point {unusable[0]}, counted from 0, has a missing or endless value: remove it.")
    if (points == points[0]).all():
        raise InputError("The guide's points are all the same: give points along the curve, in order.")
    return points


def asked_dimension(dim: int | None, recipe: str, layers: Sequence[int] | None, ambient_dim: int) -> int | None:
    """The dimension that `dim` or `layers` asks for, once they agree with each other and with the data's width."""
    if ambient_dim < 2:
        raise InputError(f"A manifold needs two columns or more, but the data has {ambient_dim}.")
    if layers is not None:
        if recipe != "paper":
            raise InputError("layers is a setting of recipe='paper': choose that recipe, or leave layers out.")
        middle, shown = len(layers) // 2, tuple(layers)
        if len(layers) % 2 == 0 or len(layers) < 5 or layers[0] != ambient_dim or layers[-1] != ambient_dim:
            raise InputError(
                f"layers={shown} must run from the data's {ambient_dim} columns through hidden layers to a bottleneck "
                f"in the middle and back, such as ({ambient_dim}, {2 * ambient_dim}, {dim or 1}, {2 * ambient_dim}, "
                f"{ambient_dim})."
            )
        if dim is not None and dim != layers[middle]:
            raise InputError(f"layers={shown} has a bottleneck of {layers[middle]}, but dim={dim}: make them equal.")
        if min(*layers[:middle], *layers[middle + 1 :]) < ambient_dim:
            raise InputError(
                f"layers={shown} has a hidden layer narrower than the data's {ambient_dim} columns, which round two "
                "could not pass them through: widen it."
            )
        limits.check_networks(layers)
        dim = layers[middle]
    if dim is not None and dim >= ambient_dim:
        raise InputError(f"dim={dim} must be below the number of columns, which is {ambient_dim}.")
    return None if dim is None else int(dim)
