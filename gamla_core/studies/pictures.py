"""The reproduction's pictures. Matplotlib draws them, since Plotly needs a browser to make a PNG."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from gamla_core.estimator import Gamla
from gamla_core.figures.coloring import ACCENT, HIGHLIGHT, INK, MUTED

_LOOKS = {"paper": HIGHLIGHT, "auto": ACCENT}

Terms = Mapping[tuple[int, int], float]


def formulas(true: Terms, fitted: Sequence[Terms], angles: np.ndarray, curvatures: Sequence[Sequence[Any]]) -> Figure:
    figure = Figure((12, 3.4), layout="constrained")
    bars, *rings = figure.subplots(1, 3, width_ratios=[1.5, 1, 1])
    powers, places = list(fitted[0]), np.arange(len(fitted[0]))
    for shift, terms, (name, color) in zip((-1, 0, 1), (true, *fitted), {"true": MUTED, **_LOOKS}.items(), strict=True):
        bars.bar(places + 0.28 * shift, [terms.get(each, 0) for each in powers], 0.28, color=color, label=name)
    names = ["".join(f"x_{axis}^{{{p if p > 1 else ''}}}" for axis, p in enumerate(each, 1) if p) for each in powers]
    bars.set_xticks(places, [f"${name or 1}$" for name in names])
    bars.set(title="Taylor terms of the quadric")
    bars.legend()
    for axes, title, both in zip(rings, ("clean", "noisy"), curvatures, strict=True):
        for values, color in zip(both, _LOOKS.values(), strict=True):
            axes.plot(np.degrees(angles), values, color=color)
        axes.set(title=f"Gaussian curvature, {title}", xlabel="degrees round the cylinder")
    return figure


def unfolding(shapes: Mapping[str, Sequence[Gamla]]) -> Figure:
    figure = Figure((12, 3 * len(shapes)), layout="constrained")
    for row, models in enumerate(shapes.values()):
        for column, (recipe, model) in enumerate(zip(_LOOKS, models, strict=True)):
            place, surface, quads = 4 * row + 2 * column + 1, model.surface(), model.quad_mesh(2_000, "chart")
            points = surface.vertices[surface.faces].mean(axis=1)
            chart: Any = figure.add_subplot(len(shapes), 4, place, title=f"{recipe}: chart", aspect="equal")
            chart.scatter(*model.transform(points).T, c=points[:, 0], s=1, linewidths=0)
            space: Any = figure.add_subplot(len(shapes), 4, place + 1, projection="3d", title=f"{recipe}: grid")
            look = {"facecolors": "white", "edgecolors": INK, "linewidths": 0.3}
            space.add_collection3d(Poly3DCollection(quads.vertices[quads.faces], **look))
            space.set_box_aspect(np.ptp(quads.vertices, axis=0), zoom=1.25)
            space.view_init(15, -75)
            space.set_axis_off()
    return figure


def structure_and_noise(structure: pd.DataFrame, noise: pd.DataFrame, solved: Sequence[float]) -> Figure:
    figure = Figure((10, 3.6), layout="constrained")
    heat, curve = figure.subplots(1, 2)
    means = structure.pivot_table("error", "depth", "width")
    figure.colorbar(heat.imshow(means, norm=LogNorm(), origin="lower", aspect="auto"), label="mean error")
    heat.set_xticks(range(means.shape[1]), means.columns)
    heat.set_yticks(range(means.shape[0]), means.index)
    heat.set(xlabel="width C", ylabel="depth L", title="The paper's round one")
    averages = noise.groupby("noise")["squared_error"].mean()
    curve.plot(noise["noise"], noise["squared_error"], ".", color=_LOOKS["paper"], alpha=0.4)
    for values, (name, color) in zip((averages, solved), _LOOKS.items(), strict=True):
        curve.semilogy(averages.index, values, color=color, label=name)
    curve.set(xlabel="noise", ylabel="mean squared error", title="Error on the true roll")
    curve.legend()
    return figure


def extensions(x: np.ndarray, y: np.ndarray, residuals: Sequence[np.ndarray], is_empty: np.ndarray) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    for axes, recipe, values in zip(figure.subplots(1, 2), _LOOKS, residuals, strict=True):
        shown = axes.pcolormesh(x, y, values.reshape(x.shape).clip(min=1e-6), norm=LogNorm(1e-6, 0.1))
        axes.contour(x, y, is_empty.reshape(x.shape), [0.5], colors="white", linewidths=1)
        axes.set(title=recipe, xlabel="$x_1$", ylabel="$x_2$", aspect="equal")
    figure.colorbar(shown, label="distance to R = 0")
    return figure
