"""A deviation map, on the surface and unrolled."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gamla_core.deliverables import Deviation
from gamla_core.deliverables.labels import label_offsets
from gamla_core.deliverables.maps import MOST_MARKED, Stops, color_stops
from gamla_core.figures.coloring import MUTED, Coloring
from gamla_core.figures.plots import histogram
from gamla_core.figures.scene import Scene
from gamla_core.wording import decimals_for, titled

# About how many pixels the longer side of a chart takes in a small view.
_CHART_PIXELS = 300


def deviation_scenes(deviation: Deviation, tolerance: float, regions: pd.DataFrame) -> tuple[Scene, Scene]:
    """The surface in space and its chart, in shared colours, with the worst `regions` numbered."""
    unit, shape, raster = deviation.scan.unit, deviation.shape, deviation.raster
    stops = color_stops(deviation, tolerance)
    title, reach = titled("deviation", unit), stops[-1][0]
    worst = regions.head(MOST_MARKED)

    space = Scene(shape.vertices, deviation.scan.column_names, unit)
    colors = Coloring(shape.fields["deviation"], title, "signed", (-reach, reach))
    trace = space.mesh(shape, colors, bar=False)
    space.figure.data[trace].update(colorscale=colorscale(stops))
    # A flat surface within tolerance is too pale to see on a light page without its outline.
    space.segments(deviation.outline.vertices, deviation.outline.faces, MUTED)

    sides = np.array(raster.values.shape[::-1]) * raster.pixel
    chart, (across, up) = Scene(raster.origin + [[0], [1]] * sides, deviation.axes, unit), deviation.axes
    (x0, y0), pixel = raster.origin + raster.pixel / 2, raster.pixel
    chart.figure.add_heatmap(
        z=raster.values.astype(np.float32),
        **{"x0": x0, "y0": y0, "dx": pixel, "dy": pixel, "zmin": -reach, "zmax": reach},
        colorscale=colorscale(stops),
        colorbar=colors.style(slice(1))["colorbar"] | {"exponentformat": "none"},
        hoverongaps=False,
        hovertemplate=f"{across} %{{x:.4g}}<br>{up} %{{y:.4g}}<br>deviation %{{z:.3g}}<extra></extra>",
    )
    if not deviation.unroll:
        chart.segments(deviation.outline.fields["z"], deviation.outline.faces, MUTED)
    in_space, in_chart = worst[["x", "y", "z"]].to_numpy(), worst[[across, up]].to_numpy()
    # Regions that are close in space are close in the chart too, so one layout of the labels serves both.
    offsets = label_offsets(in_chart * [1, -1] * _CHART_PIXELS / sides.max())
    for row, (number, depth) in enumerate(zip(worst["region"], worst["depth"], strict=True)):
        color = stops[0 if depth < 0 else -1][1]
        space.callout(in_space[row], str(number), offsets[row], color)
        chart.callout(in_chart[row], str(number), offsets[row], color)
    return space, chart


def deviation_histogram(deviation: Deviation, tolerance: float) -> go.Figure:
    """Every measured row, with the tolerance shaded."""
    reach = 1.2 * color_stops(deviation, tolerance)[-1][0]
    figure = histogram(deviation.values, titled("deviation", deviation.scan.unit), (-reach, reach))
    figure.add_vrect(-tolerance, tolerance, fillcolor=MUTED, opacity=0.15, line_width=0, layer="below")
    return figure.update_xaxes(exponentformat="none")


def region_headings(unit: str | None) -> dict[str, str]:
    """Headings for the columns of `Deviation.regions`."""
    return {"region": "Region", "depth": titled("Depth", unit), "area": titled("Area", unit and f"{unit}²")}


def region_formats(tolerance: float, columns: Iterable[str]) -> dict[str, str]:
    """printf formats for the same columns. Places are as fine as the tolerance, however far from the origin."""
    place = f"%.{decimals_for(tolerance)}f"
    return {name: "%.3g" if name in ("depth", "area") else place for name in columns if name != "region"}


def colorscale(stops: Stops) -> list[list[float | str]]:
    low, high = stops[0][0], stops[-1][0]
    return [[(place - low) / (high - low), color] for place, color in stops]
