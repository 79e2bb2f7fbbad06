"""Steps that isolate an object in a scan. Each is plain JSON, so that it can be stored beside the untouched file."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gamla_core.dataset import GAPS, Dataset, listing
from gamla_core.errors import InputError, counted
from gamla_core.isolating import clusters, floor, regions
from gamla_core.numerics import limits

Step = Mapping[str, Any]

# For each step: what marks the rows, the words for them, and whether they are removed unless the step says otherwise.
_STEPS: dict[str, tuple[Callable[..., np.ndarray], str, bool]] = {
    "loop": (regions.in_loop, "inside a loop", False),
    "box": (regions.in_box, "inside a box", False),
    "floor": (floor.on_floor, "on the largest plane", True),
    "cluster": (clusters.in_largest_cluster, "in the largest cluster", False),
    "thin": (clusters.evenly_thinned, "left by even thinning", False),
}


def isolate(data: Dataset, steps: Iterable[Step | str] | Step | str) -> Dataset:
    """The rows that the steps leave, taken in order. Rows that lack a coordinate go too.

    >>> data = Dataset(np.array([[0.0, 0, 0], [1, 0, 0], [2, 0, 0], [9, 9, 9]]))
    >>> isolate(data, ["cluster=1.5", {"step": "box", "high": [0.5, None, None], "remove": True}]).rows.tolist()
    [1, 2]
    """
    for given in listed(steps):
        step = _parsed(given) if isinstance(given, str) else given
        chosen, (_, words, usually) = marked(data, step), _STEPS[step["step"]]
        remove = step.get("remove", usually)
        kept = data.valid & ~chosen if remove else chosen
        if not kept.any():
            raise InputError(f"{'Every' if remove else 'No'} row is {words}, so that step would leave nothing.")
        among = counted(int(data.valid.sum()), "row")
        note = f"{'Removed' if remove else 'Kept'} {chosen.sum():,} of {among}: those {words}."
        notes = (*(each for each in data.notes if not each.startswith(GAPS)), note)
        data = replace(data, faces=None) if step["step"] == "thin" else data
        data = replace(data.take(kept), notes=notes)
    return data


def listed(steps: Iterable[Step | str] | Step | str) -> list[Step | str]:
    """One step or several as a list, if they are not too many."""
    several = list(steps) if isinstance(steps, Iterable) and not isinstance(steps, str | Mapping) else [steps]
    if not limits.ISOLATING_STEPS.allows(len(several)):
        raise InputError(f"There are {len(several):,} isolating steps, and the limit is {limits.ISOLATING_STEPS.high}.")
    return several


def marked(data: Dataset, step: Step) -> np.ndarray:
    """(N,) the rows that a step is about, whether it keeps or removes them."""
    name = step.get("step") if isinstance(step, Mapping) else step
    if not isinstance(step, Mapping) or not isinstance(name, str) or name not in _STEPS:
        raise InputError(f"An isolating step is {listing(_STEPS, 'or')}, not '{name}'.")
    if data.points.shape[1] not in (2, 3):
        raise InputError(f"Isolating needs two or three columns, and this data has {data.points.shape[1]}.")
    mark = _STEPS[name][0]
    options = {option: value for option, value in step.items() if option not in ("step", "remove")}
    try:
        inspect.signature(mark).bind(data, **options)
    except TypeError as error:
        raise InputError(f"The step '{name}' takes {listing(_options(name))}: {error}.") from error
    valid, chosen = data.valid, np.zeros(len(data), bool)
    if valid.any():
        chosen[valid] = mark(data if valid.all() else data.take(valid), **options)
    return chosen


def _options(name: str) -> list[str]:
    return list(inspect.signature(_STEPS[name][0]).parameters)[1:]


def _parsed(text: str) -> Step:
    """`floor`, `thin=0.01`, `box=0:1,:,2:` or `loop=0:0,1:0,0:1`; `not-` before a name takes the other rows."""
    word, _, value = text.strip().partition("=")
    name = word.removeprefix("not-")
    step: dict[str, Any] = {"step": name}
    if name in _STEPS and name != word:
        step["remove"] = not _STEPS[name][2]
    if name not in _STEPS or not value:
        return step
    try:
        if name not in ("box", "loop"):
            return step | {_options(name)[0]: float(value)}
        pairs = [[float(end) if end.strip() else None for end in pair.split(":")] for pair in value.split(",")]
        low, high = zip(*pairs, strict=True)
    except ValueError as error:
        raise InputError(f"'{text}' is not a step like thin=0.01, box=0:1,:,2: or loop=0:0,1:0,0:1.") from error
    return step | ({"corners": pairs} if name == "loop" else {"low": low, "high": high})
