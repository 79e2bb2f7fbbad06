"""From values to colours. The fixed colours read well on a light and on a dark page."""

import html
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from plotly.colors import hex_to_rgb, sequential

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

_DIVERGING = ["#2166ac", "#79b2d6", "#e4e2dd", "#ee9572", "#b2182b"]
_ROBUST_PERCENT = 2
_LONGEST_TICK = 18
_MOST_NAMES_SENT = 1_000


def plain(text: object) -> str:
    """Text that Plotly shows as it is, without reading tags or templates in it."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def rgb_of(color: str) -> np.ndarray:
    return np.array(hex_to_rgb(color), np.uint8)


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

    @property
    def essence(self) -> tuple[object, ...]:
        """All that decides `numbers` and `rgb`."""
        if self._kind == "category":
            return (self._categories[1],)
        return (self.values,) if self._kind == "rgb" else (self.values, self._kind, self.range)

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """These rows' values, or their places among the categories; zero for colours."""
        if self._kind == "rgb":
            return np.zeros(len(rows))
        return (self._categories[1] if self._kind == "category" else self.values)[rows].astype(float)

    def rgb(self, rows: np.ndarray) -> np.ndarray:
        """(K, 3) uint8: the colours that Plotly would give these rows, and grey where there is no value."""
        if self._kind == "rgb":
            return self.values[rows]
        if self._kind == "category":
            return np.array([*map(rgb_of, CATEGORY_COLORS)])[self._categories[1][rows] % len(CATEGORY_COLORS)]
        values = self.numbers(rows)
        scale = np.array([*map(rgb_of, _DIVERGING if self._kind == "signed" else sequential.Viridis)])
        colors = np.column_stack([np.interp(values, np.linspace(*self.range, len(scale)), part) for part in scale.T])
        return np.where(np.isnan(colors), rgb_of(MUTED), np.rint(colors)).astype(np.uint8)

    def legend(self) -> dict[str, Any]:
        """What the viewer needs to put `numbers` into words; nothing for colours."""
        if self._kind == "rgb":
            return {}
        if self._kind == "category":
            names = self._categories[0]
            few = len(names) <= _MOST_NAMES_SENT
            return {"title": self.title, "digits": 4, "categories": [*map(str, names)]} if few else {"title": ""}
        return {"title": self.title, "digits": 12 if self._far_from_zero else 4}

    @property
    def _far_from_zero(self) -> bool:
        low, high = self.range
        return max(abs(low), abs(high)) > 1e3 * (high - low)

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
            values = self.values[rows].astype(np.float64 if self._far_from_zero else np.float32)
            scale = _DIVERGING if self._kind == "signed" else "Viridis"
            colorbar |= {"exponentformat": "none" if self._far_from_zero else "e"}
        return {"color": values, "colorscale": scale, "cmin": low, "cmax": high, "showscale": bar, "colorbar": colorbar}


def sample_rows(count: int, limit: int = 20_000) -> np.ndarray:
    """The rows to draw of `count`, in order, and the same ones every time."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))
