"""A deviation map as a picture: PNG to look at, TIFF to measure in."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageColor

from gamla_core.atomic import in_memory, replacing
from gamla_core.deliverables.deviation import Deviation
from gamla_core.deliverables.labels import label_offsets
from gamla_core.errors import InputError
from gamla_core.wording import length, round_step, titled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAP_FORMATS = (".png", ".tif", ".tiff")
MOST_MARKED = 10
_DPI = 100
# In pixels.
_WIDTH, _MARGIN, _LEGEND_FOOT, _SCALE_BAR = 1400, 40, 95, 240
_CORNER, _LEGEND = np.array([90, 175]), np.array([640, 16])
_DESCRIPTION = 270
_PIXEL_SCALE, _TIE_POINT, _NO_DATA = 33550, 33922, 42113  # TIFF tags that GIS programs read

Stops = list[tuple[float, str]]


def color_stops(deviation: Deviation, tolerance: float) -> Stops:
    """Lengths and their colours: pale within the tolerance, and from there blue below and red above."""
    reach = max(float(np.nanpercentile(np.abs(deviation.raster.values), 99.95)), 1.5 * tolerance)
    below = [(-reach, "#0b3a7a"), (-tolerance, "#4d9be0"), (-tolerance, "#b9d6dc")]
    return [*below, (0.0, "#dfe8d8"), (tolerance, "#eadfae"), (tolerance, "#f2814d"), (reach, "#9e0f1f")]


def colors_of(values: np.ndarray, stops: Stops) -> np.ndarray:
    """(..., 3) uint8; white for NaN."""
    places, channels = [place for place, _ in stops], np.array([ImageColor.getrgb(color) for _, color in stops]).T
    mixed = np.stack([np.interp(values, places, channel) for channel in channels], axis=-1)
    return np.nan_to_num(mixed, nan=255).round().astype(np.uint8)


def write_map(path: str | os.PathLike[str], deviation: Deviation, tolerance: float | None = None) -> None:
    """The unrolled map, to scale. PNG has colours, a legend and the worst regions; TIFF has the values as float32."""
    suffix, raster = Path(path).suffix.lower(), deviation.raster
    if suffix not in MAP_FORMATS:
        raise InputError(f"{Path(path).name}: a map is written as .png or .tif.")
    tolerance = deviation.tolerance(tolerance)
    recorded = json.dumps({"unit": deviation.scan.unit, **deviation.settings(tolerance)})
    with replacing(path) as draft:
        if suffix == ".png":
            _figure(deviation, tolerance).savefig(draft, dpi=_DPI, metadata={"Description": recorded})
            return
        left, top = raster.origin + [0, len(raster.values) * raster.pixel]
        tags = {_PIXEL_SCALE: (raster.pixel, raster.pixel, 0.0), _TIE_POINT: (0.0, 0.0, 0.0, left, top, 0.0)}
        picture = Image.fromarray(raster.values[::-1].astype(np.float32))
        with in_memory(draft) as content:
            picture.save(content, "TIFF", tiffinfo=tags | {_NO_DATA: "nan", _DESCRIPTION: recorded})


def _figure(deviation: Deviation, tolerance: float) -> "Figure":
    """Each cell of the raster is a whole number of pixels, so that the picture can be measured."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize
    from matplotlib.figure import Figure

    raster, stops, unit = deviation.raster, color_stops(deviation, tolerance), deviation.scan.unit
    zoom, sides = max(_WIDTH // max(raster.values.shape), 1), np.array(raster.values.shape[::-1])
    size = np.maximum(sides * zoom, [_LEGEND[0] + _MARGIN + _SCALE_BAR, 0]) + _CORNER + _MARGIN
    figure = Figure(figsize=size / _DPI, dpi=_DPI)
    axes = figure.add_axes((*(_CORNER / size), *(sides * zoom / size)))
    (left, bottom), (right, top) = raster.origin, raster.origin + sides * raster.pixel
    colors = colors_of(raster.values, stops)
    axes.imshow(colors, origin="lower", extent=(left, right, bottom, top), interpolation="nearest", aspect="auto")
    axes.set(xlabel=titled(deviation.axes[0], unit), ylabel=titled(deviation.axes[1], unit))
    axes.minorticks_on()
    axes.grid(color="black", alpha=0.12, linewidth=0.6)
    box = {"facecolor": "white", "boxstyle": "round", "linewidth": 0.5}
    places = deviation.regions(tolerance).head(MOST_MARKED)[list(deviation.axes)].to_numpy()
    look: dict[str, Any] = {"textcoords": "offset pixels", "bbox": box, "arrowprops": {"arrowstyle": "-"}}
    for number, (place, away) in enumerate(zip(places, label_offsets(places / raster.pixel * zoom), strict=True), 1):
        axes.annotate(str(number), tuple(place), tuple(away), ha="center", va="center", **look)

    reach = stops[-1][0]
    shades = ListedColormap(colors_of(np.linspace(-reach, reach, 512), stops) / 255)
    legend = figure.add_axes((*([_CORNER[0], _LEGEND_FOOT] / size), *(_LEGEND / size)))
    figures = (f"{name}: {value}. " for name, value in deviation.reference_figures.items())
    against = "" if deviation.reference == "auto" else f"Against the scan's own {deviation.reference}. "
    caption = f"{against}{''.join(figures)}\nPale is within ±{length(tolerance, unit)}. "
    caption += f"One pixel is {raster.pixel / zoom:.6g} {unit or 'units'}."
    bar = figure.colorbar(ScalarMappable(Normalize(-reach, reach), shades), legend, orientation="horizontal")
    bar.set_label(f"{titled('deviation', unit)}\n{caption}", loc="left")

    step = round_step(_SCALE_BAR / 2.5 * raster.pixel / zoom)
    corner = np.array([_CORNER[0] + _LEGEND[0] + _MARGIN, _LEGEND_FOOT])
    scale = figure.add_axes((*(corner / size), *([step / raster.pixel * zoom, _LEGEND[1] / 2] / size)))
    scale.imshow([[0, 1, 0, 1, 0]], cmap="gray", extent=(0, step, 0, 1), aspect="auto")
    scale.set_xticks([0, step], ["0", length(step, unit)])
    scale.set_yticks([])
    return figure
