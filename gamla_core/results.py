"""Results by row, as the command writes them and the pages show them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gamla_core.dataset import NORMAL_NAMES, Dataset, is_numeric
from gamla_core.errors import InputError
from gamla_core.meshes.editing import joined
from gamla_core.meshes.measures import arc_lengths
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.shape import Shape

if TYPE_CHECKING:
    from gamla_core.estimator import Gamla

_ROWS_A_STEP = 200_000


def describe(model: "Gamla", data: Dataset, flip: bool = False, on_step: OnStep = ignore_step) -> Dataset:
    """`data` with every column of `Gamla.describe` beside its own, and the "type" of each anomaly (else 0)."""
    names = model.manifold_.names
    points = (data.aligned_to(names) if names and data.names else data).points
    parts = []
    for start in range(0, len(points), _ROWS_A_STEP):
        on_step(Step("Measuring rows", start / len(points)))
        parts.append(model.describe(points[start : start + _ROWS_A_STEP]))
    table = pd.concat(parts, ignore_index=True)
    flagged, types = table["anomaly"].to_numpy(), np.zeros(len(table), int)
    if flagged.any():
        types[flagged] = model.categorize(points[flagged])
    table["type"] = types
    return data.with_results(flipped(model, table) if flip else table)


def flipped(model: "Gamla", table: pd.DataFrame) -> pd.DataFrame:
    """A table of `Gamla.describe` with the other side taken as outside."""
    if "nx" not in table:
        raise InputError("Only a surface has a side to flip.")
    swapped = {"k1": "k2", **{f"d1{axis}": f"d2{axis}" for axis in "xyz"}}
    table = table.rename(columns=swapped | {b: a for a, b in swapped.items()})[table.columns]
    signed = [*NORMAL_NAMES, "mean", "k1", "k2", *(["distance"] if model.report_.sided else [])]
    return table.assign(**{name: -table[name] for name in signed})


def find_row(data: Dataset, wanted: str) -> int:
    """The row with this ID; or, failing that, with this number, counted from 0."""
    wanted = wanted.strip()
    if data.ids is not None:
        typed = pd.to_numeric(wanted, errors="coerce") if is_numeric(data.ids) else wanted
        if len(matches := np.flatnonzero(data.ids == typed)):
            return int(matches[0])
    if wanted.isdecimal() and int(wanted) < len(data):
        return int(wanted)
    by_id = f"a value of '{data.id_column}', or " if data.id_column else ""
    raise InputError(f"There is no row '{wanted}': give {by_id}a number from 0 to {len(data) - 1}.")


def path_table(model: "Gamla", data: Dataset, path: np.ndarray) -> Dataset:
    """Points of `Gamla.interpolate` under the data's column names, with their chart coordinates."""
    along = arc_lengths(path)
    results = {f"z{axis}": values for axis, values in enumerate(model.transform(path).T, 1)} | {"along": along}
    return Dataset(path, data.column_names, kind=data.kind, unit=data.unit).with_results(results)


def level_sets(model: "Gamla", levels: Sequence[float], extend: float = 0.0, on_step: OnStep = ignore_step) -> Shape:
    """Several of `Gamla.level_set` as one mesh, with the field "level"."""
    parts = []
    for done, level in enumerate(levels):
        on_step(Step(f"Tracing level {level:g}", done / len(levels)))
        parts.append(model.level_set(level, extend))
    sizes = [len(part.vertices) for part in parts]
    if not sum(sizes):
        raise InputError("These levels lie wholly beyond the surface's reach. Choose some nearer to 0.")
    fields = {name: np.concatenate([part.fields[name] for part in parts]) for name in parts[0].fields}
    return Shape(
        *joined((part.vertices, part.faces) for part in parts),
        fields | {"level": np.repeat(levels, sizes)},
        notes=tuple(f"Level {c:g}: {note}" for c, part in zip(levels, parts, strict=True) for note in part.notes),
    )


def sympy_source(model: "Gamla") -> str:
    """A Python file that rebuilds `Gamla.formula` as the list `R`."""
    expressions = "".join(f"    {expression},\n" for expression in model.formula())
    names = ", ".join(f"x{axis + 1}" for axis in range(model.n_features_in_))
    return f'from sympy import symbols, tanh\n\n{names} = symbols("{names}")\nR = [\n{expressions}]\n'
