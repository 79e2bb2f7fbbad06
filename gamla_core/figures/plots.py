"""Small flat figures, and rows as pictures."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from gamla_core.dataset import Dataset
from gamla_core.figures.coloring import ACCENT, plain, sample_rows


def plot(x_title: str = "", y_title: str = "", *, log_y: bool = False) -> go.Figure:
    """An empty figure with titled axes, to which the caller adds traces."""
    return go.Figure(layout=flat_layout(x_title, y_title, log_y))


def flat_layout(x_title: str = "", y_title: str = "", log_y: bool = False) -> dict[str, Any]:
    return {
        "template": {},
        "margin": {"l": 8, "r": 8, "t": 24, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": {"title": {"text": plain(x_title)}, "automargin": True, "exponentformat": "e"},
        "yaxis": {"title": {"text": plain(y_title)}, "automargin": True, "exponentformat": "e"}
        | ({"type": "log", "minorloglabels": "complete"} if log_y else {}),
    }


def histogram(values: np.ndarray, title: str, limits: tuple[float, float] | None = None, bins: int = 60) -> go.Figure:
    """Counts of the finite values; those beyond `limits` go to the end bins."""
    finite = values[np.isfinite(values)]
    counts, edges = np.histogram(np.clip(finite, *limits) if limits else finite, bins, limits)
    figure = plot(title, "points")
    figure.add_bar(x=(edges[:-1] + edges[1:]) / 2, y=counts, marker_color=ACCENT, name="", showlegend=False)
    return figure.update_layout(bargap=0.05, yaxis_exponentformat="none")


def pixels(rows: np.ndarray, image_shape: tuple[int, ...], limits: tuple[float, float]) -> np.ndarray:
    """Rows (..., n) as uint8 pictures (..., H, W, C), with `limits` as black and white."""
    low, high = limits
    levels = np.clip(np.nan_to_num((rows - low) / ((high - low) or 1)), 0, 1)
    return np.rint(255 * levels).astype(np.uint8).reshape(*rows.shape[:-1], *image_shape[:2], -1)


def contact_sheet(pictures: np.ndarray, columns: int) -> np.ndarray:
    """Pictures (K, H, W, C) as one, in rows of `columns`, with a thin grey line between them."""
    padding = (0, -len(pictures) % columns), (0, 1), (0, 1), (0, 0)
    framed = np.pad(pictures, padding, constant_values=128)
    _, height, width, channels = framed.shape
    sheet = framed.reshape(-1, columns, height, width, channels).swapaxes(1, 2).reshape(-1, columns * width, channels)
    return sheet[:-1, :-1]


def pictures_of(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Rows (..., n), the data set's own or decoded ones, as pictures on the data set's scale of brightness."""
    assert data.image_shape
    seen = data.points[sample_rows(len(data), 500)]
    return pixels(rows, data.image_shape, (np.nanmin(seen), np.nanmax(seen)))
