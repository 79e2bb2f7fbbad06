"""Anomalies by type and by group (GAMLA Fig. 8A and 10F)."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gamla_core.figures.coloring import CATEGORY_COLORS, HIGHLIGHT, MUTED, plain
from gamla_core.figures.plots import plot

_BINS = 50
_MOST_GROUPS = 12
_MOST_COLUMNS = 12


def type_name(kind: int) -> str:
    return f"type {kind}" if kind else "normal"


def type_color(kind: int) -> str:
    return CATEGORY_COLORS[(kind - 1) % len(CATEGORY_COLORS)] if kind else MUTED


def r_by_type(table: pd.DataFrame) -> go.Figure:
    """R, or with several equations its component along which the anomalies differ most."""
    name, title = ("R", "R") if "R" in table else ("R_leading", "leading component of R")
    groups = {type_name(kind): (rows[name], type_color(kind)) for kind, rows in table.groupby("type")}
    return _shares(groups, title)


def r_squared_by_group(table: pd.DataFrame, labels: np.ndarray | None = None) -> go.Figure:
    """By the commonest `labels`, or else normal rows against anomalies."""
    squares = table["r_squared"].reset_index(drop=True)
    # A row that lies exactly on the manifold goes with the nearest that does not.
    values = np.log10(squares.clip(lower=squares[squares > 0].min() if (squares > 0).any() else 1e-300))
    if labels is None:
        flagged = table["anomaly"].to_numpy()
        groups = {"normal": (values[~flagged], MUTED), "anomalies": (values[flagged], HIGHLIGHT)}
    else:
        names = pd.Series(labels).astype(str).astype("category")
        common = zip(names.value_counts().index[:_MOST_GROUPS], CATEGORY_COLORS[2:], strict=False)
        groups = {name: (values[names == name], color) for name, color in common}
    return _shares(groups, "log₁₀ |R|²")


def type_profiles(profiles: pd.DataFrame, spread: np.ndarray, title: str) -> go.Figure:
    """Each type's mean deviation over `spread`, in the columns where any is largest."""
    scaled = profiles / spread
    scaled = scaled[scaled.abs().max().nlargest(_MOST_COLUMNS).index[::-1]]
    figure = plot(title)
    for kind, row in scaled.iterrows():
        names = [plain(name) for name in row.index]
        figure.add_bar(x=row, y=names, orientation="h", name=type_name(kind), marker_color=type_color(kind))
    return figure.update_yaxes(type="category", dtick=1)


def residual_pixels(deviations: np.ndarray, image_shape: tuple[int, ...], limit: float) -> np.ndarray:
    """Rows (N, n) as (N, H, W, 3) uint8: red where a picture is brighter than expected, blue where darker."""
    signed = np.clip(deviations.reshape(len(deviations), *image_shape[:2], -1).mean(axis=-1) / (limit or 1), -1, 1)
    fading = np.stack([np.maximum(-signed, 0), 0.8 * np.abs(signed), np.maximum(signed, 0)], axis=-1)
    return np.rint(255 * (1 - fading)).astype(np.uint8)


def _shares(groups: dict[str, tuple[pd.Series, str]], title: str) -> go.Figure:
    """Overlaid histograms that each add up to one; the outermost values go to the end bins."""
    figure = plot(title, "share of the group")
    known = {name: (values.dropna(), color) for name, (values, color) in groups.items() if values.notna().any()}
    ends = np.array([np.quantile(values, [0.01, 0.99]) for values, _ in known.values()] or [np.arange(2)])
    edges = np.histogram_bin_edges(ends, _BINS)
    for name, (values, color) in known.items():
        shares = np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values)
        figure.add_bar(x=(edges[:-1] + edges[1:]) / 2, y=shares, name=plain(name), marker_color=color, opacity=0.7)
    return figure.update_layout(barmode="overlay", bargap=0, showlegend=True).update_yaxes(tickformat=".0%")
