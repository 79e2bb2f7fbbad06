"""Anomalies as tables: each row's score, type and causes, and what each type has in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gamla_core.dataset import default_names
from gamla_core.geometry import anomalies, scoring
from gamla_core.geometry.describing import Columns, causes, has_causes
from gamla_core.manifold import Manifold

_CAUSES = 3
_BLANKS: dict[str, Any] = {"b": False, "i": -1, "f": np.nan, "O": ""}


@dataclass(frozen=True, eq=False)
class Anomalies:
    """One entry for each input row, in the user's units.

    table: by ID, `score`, `p_value`, `anomaly`, `type` (0 for normal rows), `r_squared` (|R|^2); in codimension one
        also `R` and the paper's `side`, its sign; for tables the three leading causes of each anomaly.
    expected, deviations: (N, n), the nearest normal point, and the row less that point.
    types: by type, its number of `rows` and its leading columns.
    profiles: by type, the mean deviation of each column.
    threshold: the score above which a row is an anomaly.
    """

    table: pd.DataFrame
    expected: np.ndarray
    deviations: np.ndarray
    types: pd.DataFrame
    profiles: pd.DataFrame
    threshold: float

    def ids(self, of_type: int) -> list[str]:
        """The distinct IDs of one type, the most unusual first."""
        rows = self.table[self.table["type"] == of_type].sort_values("score", ascending=False)
        return rows.index.astype(str).unique().tolist()


def explain(manifold: Manifold, rows: np.ndarray, ids: pd.Index, false_alarm_rate: float, n_types: int) -> Anomalies:
    """`rows` are in the user's frame."""
    frame, baseline, finite = manifold.frame, scoring.baseline_of(manifold), np.isfinite(rows).all(axis=1)
    entered = frame.enter(rows[finite])
    points, limit = manifold.tensor(entered), scoring.threshold(baseline, false_alarm_rate)
    found = anomalies.deviations(manifold, points)
    flagged, equation = found.scores > limit, manifold.equation(points).cpu().numpy() * frame.scale
    columns = {
        "score": found.scores,
        "p_value": scoring.p_values(baseline, found.scores),
        "anomaly": flagged,
        "type": anomalies.types(found, limit, n_types) * flagged,
        "r_squared": np.square(equation).sum(axis=1),
    }
    if equation.shape[1] == 1 and (manifold.skeleton is None or manifold.skeleton.sided):
        columns |= {"R": equation[:, 0], "side": np.sign(equation[:, 0]) * flagged + 0.0}
    if has_causes(manifold):
        for name, values in causes(manifold, entered, found.expected, _CAUSES).items():
            columns[name] = np.where(flagged, values, _BLANKS[values.dtype.kind])
    table = in_their_places(columns, finite).set_axis(ids)
    table["type"] = table["type"].clip(lower=0)
    expected = np.full_like(rows, np.nan)
    expected[finite] = frame.leave(found.expected)
    return Anomalies(table, expected, rows - expected, *_summaries(manifold, table, rows - expected), limit)


def in_their_places(columns: Columns, finite: np.ndarray) -> pd.DataFrame:
    """Results for the `finite` rows as a table of all rows, with blanks in the others."""
    table = {name: np.full(len(finite), _BLANKS[values.dtype.kind], values.dtype) for name, values in columns.items()}
    for name, values in columns.items():
        table[name][finite] = values
    return pd.DataFrame(table, copy=False)


def _summaries(manifold: Manifold, table: pd.DataFrame, deviations: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    flagged, names = table["anomaly"].to_numpy(), np.array(manifold.names or default_names(manifold.ambient_dim))
    groups = pd.DataFrame(deviations[flagged], columns=names).groupby(pd.Index(table["type"][flagged], name="type"))
    profiles, types = groups.mean(), groups.size().to_frame("rows")
    if has_causes(manifold):
        means = profiles.to_numpy()
        leading = np.argsort(-np.abs(means / manifold.frame.spread), axis=1)[:, :_CAUSES]
        types["leading columns"] = [
            ", ".join(f"{names[column]} {mean[column]:+.3g}" for column in columns)
            for mean, columns in zip(means, leading, strict=True)
        ]
    return types, profiles
