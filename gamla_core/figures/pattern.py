"""A flat pattern beside the surface that it forms, coloured by strain."""

import numpy as np
from PIL import Image, ImageDraw

from gamla_core.deliverables import Pattern
from gamla_core.deliverables.drawings import strain_stops
from gamla_core.figures.coloring import INK, Coloring
from gamla_core.figures.scene import Scene

_PIXELS = 250_000
_PAPER = "rgba(255,255,255,0.7)"


def pattern_scenes(pattern: Pattern, names: tuple[str, ...] = ()) -> tuple[Scene, Scene]:
    """The surface in space, and the pieces to scale."""
    shape, reach = pattern.shape, 100 * strain_stops(pattern)[-1][0]
    colors = Coloring(100 * shape.fields["strain"], "strain (%)", "signed", (-reach, reach))
    space = Scene(shape.vertices, names, pattern.unit)
    space.mesh(shape, colors, bar=False)

    z = shape.fields["z"]
    flat = Scene(z, ("z1", "z2"), pattern.unit)
    pixel, style = float(np.sqrt(np.ptp(z, axis=0).prod() / _PIXELS)), colors.style(slice(1))
    corners = (z[shape.faces] - z.min(axis=0)) / pixel + 0.5
    picture = Image.new("F", tuple(corners.max(axis=(0, 1)).astype(int) + 1), np.nan)
    pen = ImageDraw.Draw(picture)
    for triangle, strain in zip(corners.reshape(-1, 6).tolist(), 100 * pattern.strain, strict=True):
        pen.polygon(triangle, float(strain))
    flat.figure.add_heatmap(
        z=np.asarray(picture),
        **{"x0": z[:, 0].min(), "y0": z[:, 1].min(), "dx": pixel, "dy": pixel, "zmin": -reach, "zmax": reach},
        colorscale=style["colorscale"],
        colorbar=style["colorbar"],
        hoverongaps=False,
        hovertemplate="strain %{z:.2f}%<extra></extra>",
    )
    loops = [loop for piece in pattern.pieces for loop in (piece.outline, *piece.holes)]
    flat.path(np.vstack([part for loop in loops for part in (loop, loop[:1], [np.nan] * 2)]), "#5b6b7c", width=1.5)
    for number, piece in enumerate(pattern.pieces if len(pattern.pieces) > 1 else ()):
        x, y = piece.middle
        flat.figure.add_annotation(x=x, y=y, text=str(number), showarrow=False, font={"color": INK}, bgcolor=_PAPER)
    return space, flat
