"""Results by row, as the command writes them and the pages show them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gamla_core.dataset import NORMAL_NAMES, Dataset
from gamla_core.errors import InputError
from gamla_core.meshes.measures import arc_lengths
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.rows import for_model

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

ROWS_A_STEP = 200_000


def describe(model: "FittedModel", data: Dataset, flip: bool = False, on_step: OnStep = ignore_step) -> Dataset:
    """`data` with every column of `Gamla.describe` beside its own, and the "type" of each anomaly (else 0)."""
    matched = for_model(data, model.manifold_)
    points = matched.points
    parts = []
    for start in range(0, len(points), ROWS_A_STEP):
        on_step(Step("Measuring rows", start / len(points)))
        parts.append(model.describe(points[start : start + ROWS_A_STEP]))
    table = pd.concat(parts, ignore_index=True)
    flagged, types = table["anomaly"].to_numpy(), np.zeros(len(table), int)
    if flagged.any():
        types[flagged] = model.categorize(points[flagged])
    table["type"] = types
    data = data if matched.unit == data.unit else matched
    return data.with_results(
        flipped(model, table) if flip else table, false_alarm_rate=model.false_alarm_rate, flip=flip
    )


def flipped(model: "FittedModel", table: pd.DataFrame) -> pd.DataFrame:
    """A table of `Gamla.describe` with the other side taken as outside."""
    if "nx" not in table:
        raise InputError("Only a surface has a side to flip.")
    swapped = {"k1": "k2", **{f"d1{axis}": f"d2{axis}" for axis in "xyz"}}
    table = table.rename(columns=swapped | {b: a for a, b in swapped.items()})[table.columns]
    signed = [*NORMAL_NAMES, "mean", "k1", "k2", *(["distance"] if model.report_.sided else [])]
    return table.assign(**{name: -table[name] for name in signed})


def path_table(model: "FittedModel", data: Dataset, path: np.ndarray) -> Dataset:
    """Points of `Gamla.interpolate` under the data's column names, with their chart coordinates."""
    along = arc_lengths(path)
    results = {f"z{axis}": values for axis, values in enumerate(model.transform(path).T, 1)} | {"along": along}
    return Dataset(path, data.column_names, kind=data.kind, unit=data.unit, crs=data.crs).with_results(results)
