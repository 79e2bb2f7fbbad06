"""Plotly figures of points and shapes. Nothing here knows about the app."""

from gamla_core.figures.coloring import (
    ACCENT,
    CATEGORY_COLORS,
    HIGHLIGHT,
    INK,
    MUTED,
    SURFACE,
    Coloring,
    plain,
    sample_rows,
)
from gamla_core.figures.columns import color_by, color_choices
from gamla_core.figures.plots import contact_sheet, histogram, pictures_of, pixels, plot
from gamla_core.figures.quads import draw_quads
from gamla_core.figures.scene import Scene
from gamla_core.figures.space import Space

__all__ = [
    "ACCENT",
    "CATEGORY_COLORS",
    "HIGHLIGHT",
    "INK",
    "MUTED",
    "SURFACE",
    "Coloring",
    "Scene",
    "Space",
    "color_by",
    "color_choices",
    "contact_sheet",
    "draw_quads",
    "histogram",
    "pictures_of",
    "pixels",
    "plain",
    "plot",
    "sample_rows",
]
