"""The studies' tables as the paper draws them (GAMLA Fig. 9, 11B and 11D)."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gamla_core.figures.coloring import ACCENT, HIGHLIGHT, MUTED
from gamla_core.figures.plots import plot


def dimension_curve(table: pd.DataFrame) -> go.Figure:
    figure = _repeats(table, "dim", "error", plot("bottleneck size", "held-out error"), "autoencoder")
    means = table.groupby("dim").mean(numeric_only=True)
    figure.add_scatter(
        x=means.index, y=means["pca_error"], name="PCA", mode="lines", line={"color": MUTED, "dash": "dot"}
    )
    elbow = means[means["elbow"] > 0]
    ring = {"color": HIGHLIGHT, "size": 16, "symbol": "circle-open", "line": {"width": 3}}
    figure.add_scatter(x=elbow.index, y=elbow["error"], name="elbow", mode="markers", marker=ring)
    return figure.update_xaxes(tickvals=means.index).update_yaxes(rangemode="tozero")


def structure_map(table: pd.DataFrame) -> go.Figure:
    means = table.pivot_table("error", "depth", "width")
    figure = plot("width of each layer, C", "layers on each side, L")
    figure.add_heatmap(
        x=means.columns.astype(str),
        y=means.index.astype(str),
        z=np.log10(means),
        text=means.map("{:.3g}".format),
        texttemplate="%{text}",
        hovertemplate="L %{y}, C %{x}: %{text}<extra></extra>",
        colorscale="Viridis",
        showscale=False,
    )
    return figure.update_xaxes(type="category", showgrid=False).update_yaxes(type="category", showgrid=False)


def noise_curve(table: pd.DataFrame) -> go.Figure:
    return _repeats(table, "noise", "squared_error", plot("noise added", "mean squared error", log_y=True), "mean")


def _repeats(table: pd.DataFrame, x: str, y: str, figure: go.Figure, name: str) -> go.Figure:
    means = table.groupby(x)[y].mean()
    figure.add_scatter(
        x=table[x], y=table[y], name="each run", mode="markers", marker={"color": ACCENT, "opacity": 0.4}
    )
    return figure.add_scatter(x=means.index, y=means, name=name, mode="lines", line={"color": ACCENT})
