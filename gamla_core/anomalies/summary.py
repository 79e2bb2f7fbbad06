"""Anomalies as tables: each row's score, type and causes, and what each type has in common."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from gamla_core.anomalies import attribution, scoring
from gamla_core.anomalies.attribution import causes, has_causes
from gamla_core.atomic import replacing
from gamla_core.dataset import Columns, Dataset, default_names, is_complete
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.devices import gpu_memory_errors
from gamla_core.pointcloud.dimension import principal_axes
from gamla_core.rows import Rows, for_model, in_model_order, index_of

_CAUSES = 3
_BLANKS: dict[str, Any] = {"b": False, "i": -1, "f": np.nan, "O": ""}


@dataclass(frozen=True, eq=False)
class Anomalies:
    """One entry for each input row, in the user's units.

    table: by ID, `score`, `p_value`, `anomaly`, `type` (0 for normal rows), `r_squared` (|R|^2); in codimension one
        also `R` and the paper's `side`, its sign, or else `R_leading`, the component along which the anomalies differ
        most; for tables the three leading causes of each anomaly.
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

    def summary(self, false_alarm_rate: float) -> dict[str, str]:
        """Counts by name."""
        table, scored = self.table, int(self.table["score"].notna().sum())
        counts = {"Rows scored": scored, "Anomalies": table["anomaly"].sum()}
        counts["Expected by chance"] = round(scored * false_alarm_rate)
        if "side" in table:
            counts |= {"With R > 0": (table["side"] > 0).sum(), "With R < 0": (table["side"] < 0).sum()}
        if scored < len(table):
            counts["Incomplete rows"] = len(table) - scored
        return {name: f"{count:,}" for name, count in counts.items()}

    def to_frame(self) -> pd.DataFrame:
        """`table` with the IDs as its first column, and blanks for the rows that were not scored."""
        name = self.table.index.name or "row"
        table = self.table.reset_index(names=f"input_{name}" if name in self.table else name)
        if (unscored := table["score"].isna()).any():
            table = table.assign(**{flag: table[flag].convert_dtypes().mask(unscored) for flag in ("anomaly", "type")})
        return table

    def ids(self, of_type: int | None = None) -> list[str]:
        """The distinct IDs of one type, or of all scored rows, the most unusual first."""
        rows = self.table[self.table["score"].notna() if of_type is None else self.table["type"] == of_type]
        return rows.sort_values("score", ascending=False).index.dropna().astype(str).unique().tolist()

    def write_ids(self, path: str | os.PathLike[str], of_type: int | None = None) -> None:
        """One ID a line, as enrichment tools read them."""
        with replacing(path) as draft:
            draft.write_text("".join(f"{' '.join(name.split())}\n" for name in self.ids(of_type)), encoding="utf-8")


@dataclass(frozen=True, eq=False)
class Scored:
    """What is known of rows before a false-alarm rate is chosen. The last two fields are of the `finite` rows."""

    manifold: Manifold
    rows: np.ndarray
    ids: pd.Index
    finite: np.ndarray
    deviations: attribution.Deviations
    equation: np.ndarray


def score(manifold: Manifold, X: Rows) -> Scored:
    """The slow half of `Gamla.explain`."""
    X = for_model(X, manifold) if isinstance(X, Dataset) else X
    rows = in_model_order(X, manifold)
    ids = pd.RangeIndex(len(rows), name="row") if (index := index_of(X)) is None else index
    if isinstance(X, Dataset):
        ids = pd.Index(X.rows, name="row") if X.ids is None else pd.Index(X.ids, name=X.id_column)
    finite = is_complete(rows)
    with gpu_memory_errors():
        points = manifold.tensor(manifold.frame.enter(rows[finite]))
        deviations, equation = attribution.deviations(manifold, points), manifold.equation(points).cpu().numpy()
    return Scored(manifold, rows, ids, finite, deviations, equation * manifold.frame.scale)


def explain(scored: Scored, false_alarm_rate: float, n_types: int) -> Anomalies:
    manifold, rows, finite, deviations, equation = (
        scored.manifold,
        scored.rows,
        scored.finite,
        scored.deviations,
        scored.equation,
    )
    frame, baseline = manifold.frame, scoring.baseline_of(manifold)
    limit = scoring.threshold(baseline, false_alarm_rate)
    flagged = deviations.scores > limit
    columns = {
        "score": deviations.scores,
        "p_value": scoring.p_values(baseline, deviations.scores),
        "anomaly": flagged,
        "type": attribution.types(deviations, limit, n_types) * flagged,
        "r_squared": np.square(equation).sum(axis=1),
    }
    if equation.shape[1] == 1 and (manifold.control_mesh is None or manifold.control_mesh.orientable):
        columns |= {"R": equation[:, 0], "side": np.sign(equation[:, 0]) * flagged + 0.0}
    elif equation.shape[1] == 1:
        columns["R_leading"] = np.abs(equation[:, 0])
    else:
        columns["R_leading"] = equation @ _leading_direction(equation[flagged] if flagged.sum() > 1 else equation)
    if has_causes(manifold):
        for name, values in causes(manifold, frame.enter(rows[finite]), deviations.expected, _CAUSES).items():
            columns[name] = np.where(flagged, values, _BLANKS[values.dtype.kind])
    table = in_their_places(columns, finite).set_axis(scored.ids)
    table["type"] = table["type"].clip(lower=0)
    expected = np.full_like(rows, np.nan)
    expected[finite] = frame.leave(deviations.expected)
    return Anomalies(table, expected, rows - expected, *_summaries(manifold, table, rows - expected), limit)


def in_their_places(columns: Columns, finite: np.ndarray) -> pd.DataFrame:
    """Results for the `finite` rows as a table of all rows, with blanks in the others."""
    table = {name: np.full(len(finite), _BLANKS[values.dtype.kind], values.dtype) for name, values in columns.items()}
    for name, values in columns.items():
        table[name][finite] = values
    return pd.DataFrame(table, copy=False)


def _leading_direction(rows: np.ndarray) -> np.ndarray:
    if len(rows) < 2:
        return np.eye(1, rows.shape[1])[0]
    axis = principal_axes(torch.from_numpy(rows - rows.mean(axis=0)), 1)[0][0].numpy()
    return axis * np.sign(axis[np.abs(axis).argmax()])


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
