"""From values to colours. The fixed colours read well on a light and on a dark page."""

import html
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from gamla_core.dataset import is_numeric

ACCENT = "#1c9099"
HIGHLIGHT = "#f2622e"
SURFACE = "#b7c7d4"
MUTED = "#8b96a3"
INK = "#2b3a4a"
"""For lines that lie on a surface."""
LINE = "#39424e"
"""For lines among points, where the page shows through. The viewer draws them light on a dark page."""
CATEGORY_COLORS = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#b07aa1", "#76b7b2", "#edc948", "#ff9da7", "#9c755f", "#8cd17d"),
    *("#a0cbe8", "#d37295", "#499894", "#b6992d", "#ffbe7d", "#d4a6c8", "#79706e", "#f1ce63", "#fabfd2", "#d7b5a6"),
)

_DIVERGING = [[0, "#2166ac"], [0.25, "#79b2d6"], [0.5, "#e4e2dd"], [0.75, "#ee9572"], [1, "#b2182b"]]
_ROBUST_PERCENT = 2
_LONGEST_TICK = 18


def plain(text: object) -> str:
    """Text that Plotly shows as it is, without reading tags or templates in it."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


@dataclass(frozen=True, eq=False)
class Coloring:
    """One value a point, and how it turns into colour. Share one between views to share their scale.

    kind: "magnitude"; "signed", which diverges from zero; "category"; or "rgb" for (N, 3) uint8.
        "auto" takes text and flags as categories, triples as "rgb", and other numbers as magnitudes.
    limits: the ends of the scale; by default the outer 2% at each end are clipped.
    categories: every category, in the order of their colours; by default those present, sorted.
    """

    values: np.ndarray
    title: str = ""
    kind: Literal["auto", "magnitude", "signed", "category", "rgb"] = "auto"
    limits: tuple[float, float] | None = None
    categories: tuple[Any, ...] | None = None

    def at(self, rows: np.ndarray) -> "Coloring":
        """Some of the rows, on the scale of all."""
        if self._kind == "category":
            return replace(self, values=self.values[rows], categories=tuple(self._categories[0]))
        return replace(self, values=self.values[rows], limits=None if self._kind == "rgb" else self.range)

    @cached_property
    def _kind(self) -> str:
        if self.kind != "auto":
            return self.kind
        if self.values.ndim == 2:
            return "rgb"
        return "magnitude" if is_numeric(self.values) and self.values.dtype != bool else "category"

    @cached_property
    def range(self) -> tuple[float, float]:
        """The ends of a numeric scale."""
        if self.limits:
            return self.limits
        values = self.values[sample_rows(len(self.values), 200_000)].astype(float)
        values = values[np.isfinite(values)]
        if not len(values):
            return -1.0, 1.0
        low, high = np.percentile(values, [_ROBUST_PERCENT, 100 - _ROBUST_PERCENT])
        if low == high:
            low, high = values.min(), values.max()
        if self._kind == "signed":
            reach = float(max(-low, high)) or 1.0
            return -reach, reach
        return float(low), float(high if high > low else low + 1)

    @cached_property
    def _categories(self) -> tuple[np.ndarray, np.ndarray]:
        values = self.values if is_numeric(self.values) else self.values.astype(str)
        if self.categories is None:
            return np.unique(values, return_inverse=True)
        names = np.array(self.categories)
        order = np.argsort(names)
        return names, order[np.searchsorted(names, values, sorter=order)]

    def style(self, rows: np.ndarray | slice = slice(None), bar: bool = True) -> dict[str, Any]:
        """Plotly's marker properties for these rows."""
        if self._kind == "rgb":
            return {"color": np.char.mod("#%06x", self.values[rows].astype(np.int64) @ [1 << 16, 1 << 8, 1]).tolist()}
        title = {"text": plain(self.title), "side": "right"}
        colorbar: dict[str, Any] = {"title": title, "thickness": 10, "len": 0.6, "outlinewidth": 0, "xpad": 4}
        scale: Any
        if self._kind == "category":
            names, codes = self._categories
            count = min(len(names), len(CATEGORY_COLORS))
            values, (low, high) = (codes[rows] % count).astype(np.uint8), (-0.5, count - 0.5)
            scale = [[(i + end) / count, CATEGORY_COLORS[i]] for i in range(count) for end in (0, 1)]
            ticks = [plain(str(name)[:_LONGEST_TICK]) for name in names[:count]]
            colorbar |= {"tickvals": list(range(count)), "ticktext": ticks, "len": min(0.9, 0.15 + 0.045 * count)}
            bar = bar and len(names) == count
        else:
            low, high = self.range
            far_from_zero = max(abs(low), abs(high)) > 1e3 * (high - low)
            values = self.values[rows].astype(np.float64 if far_from_zero else np.float32)
            scale = _DIVERGING if self._kind == "signed" else "Viridis"
            colorbar |= {"exponentformat": "none" if far_from_zero else "e"}
        return {"color": values, "colorscale": scale, "cmin": low, "cmax": high, "showscale": bar, "colorbar": colorbar}


def sample_rows(count: int, limit: int = 20_000) -> np.ndarray:
    """The rows to draw of `count`, in order, and the same ones every time."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))
