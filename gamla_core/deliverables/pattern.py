"""A surface's charts as pieces to cut from flat stock, and how much the stock must stretch to take its shape."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.dataset import UNITS, known_unit
from gamla_core.deliverables.corners import with_sharp_corners
from gamla_core.geometry.applicability import require
from gamla_core.geometry.differential import chart_scales
from gamla_core.meshes.measures import as_complex
from gamla_core.meshes.topology import Topology, mean_by
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.shape import Shape
from gamla_core.wording import length, percent

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

DEVELOPABLE = 0.005
"""The 95th percentile of strain up to which a surface is taken to unroll without stretching."""


@dataclass(frozen=True, eq=False)
class Piece:
    """outline, holes: closed loops (K, 2) in chart coordinates. middle: a place inside, for a label."""

    outline: np.ndarray
    holes: tuple[np.ndarray, ...]
    middle: np.ndarray


@dataclass(frozen=True, eq=False)
class Pattern:
    """The pieces as seen from the side of the normals, at 1:1 in `unit`.

    shape: the surface, with the fields "z" and "strain".
    strain: (F,) for each triangle, the change of length from flat to formed in the direction where that is greatest;
        0.01 is a stretch of 1%, and negative is a gathering.
    flat_areas, areas: (F,) of each triangle, flat and on the surface.
    """

    pieces: tuple[Piece, ...]
    shape: Shape
    strain: np.ndarray
    flat_areas: np.ndarray
    areas: np.ndarray
    unit: str | None
    notes: tuple[str, ...]

    def figures(self) -> dict[str, str]:
        """The pattern in a few figures, by name."""
        flat, formed = self.flat_areas.sum(), self.areas.sum()
        width, height = np.ptp(self.shape.fields["z"], axis=0)
        return {
            "3D area": _area(formed, self.unit),
            "Flat area": _area(flat, self.unit),
            "Flat against 3D": f"{flat / formed - 1:+.2%}",
            "Mean strain": percent(float(np.average(np.abs(self.strain), weights=self.areas))),
            "95th percentile": percent(_high_strain(self.strain, self.areas)),
            "Size": f"{length(width)} × {length(height, self.unit)}",
            "Pieces": str(len(self.pieces)),
            "Holes": str(sum(len(piece.holes) for piece in self.pieces)),
        }


@one_blas_thread()
def flat_pattern(model: "FittedModel", unit: str | None = None) -> Pattern:
    """In `unit`, by default the model's. For a model without one it names the data's, which a 1:1 drawing needs.

    >>> from gamla_core import Gamla, deliverables, samples
    >>> model = Gamla().fit(samples.make("holed-sheet", 3_000))
    >>> (piece,) = deliverables.flat_pattern(model, "m").pieces
    >>> len(piece.holes)
    2
    """
    manifold = model.manifold_
    require(manifold, "flat pattern")
    unit = unit and known_unit(unit)
    surface = model.surface()
    z, faces = surface.fields["z"], surface.faces
    # From the decoder and not from the triangles, whose straight edges cut across a curved surface.
    formed = 1 / chart_scales(manifold, manifold.tensor(z[faces].mean(axis=1) / manifold.frame.scale))
    strain = formed[np.arange(len(faces)), np.abs(formed - 1).argmax(axis=1)] - 1
    factor = UNITS[model.unit_] / UNITS[unit] if unit and model.unit_ else 1.0
    z, unit = z * factor, unit or model.unit_
    flat_areas = np.abs(_enclosed(z[faces]))
    areas = flat_areas * formed.prod(axis=1)

    charts, loops = surface.fields["chart"], Topology(faces).loops
    pieces = []
    for chart in np.unique(charts):
        boundaries = sorted(
            (z[loop] for loop in loops if charts[loop[0]] == chart), key=lambda boundary: -abs(_enclosed(boundary))
        )
        if manifold.equation.resolution(manifold.mesh.spacing):
            boundaries = [
                with_sharp_corners(loop, manifold.mesh.spacing * manifold.frame.scale * factor) for loop in boundaries
            ]
        inside = z[faces[charts[faces[:, 0]] == chart]].mean(axis=1)
        clearance = cKDTree(np.vstack(boundaries)).query(inside)[0]
        pieces.append(Piece(boundaries[0], tuple(boundaries[1:]), inside[clearance.argmax()]))

    notes = []
    if (high := _high_strain(strain, areas)) > DEVELOPABLE:
        notes.append(
            "This surface is doubly curved, so no flat piece takes its shape exactly: the material must stretch or "
            f"gather by up to {percent(high)}, and by more on a twentieth of the area."
        )
    if model.report_.folds:
        notes.append("The pattern overlaps itself in places. Fit again with automatic charts, which cuts it further.")
    fields = {"z": z, "strain": mean_by(faces.ravel(), np.repeat(strain, 3)[:, None], len(z))[:, 0]}
    shape = Shape(surface.vertices * factor, faces, fields, unit=unit)
    return Pattern(tuple(pieces), shape, strain, flat_areas, areas, unit, tuple(notes))


def _area(value: float, unit: str | None) -> str:
    digits = f"{value:,.0f}" if value >= 1e4 else f"{value:.5g}"
    return f"{digits} {unit}²" if unit else digits


def _enclosed(loops: np.ndarray) -> np.ndarray:
    """Signed areas of polygons (..., K, 2)."""
    corners = as_complex(loops)
    return (corners.conj() * np.roll(corners, -1, axis=-1)).imag.sum(axis=-1) / 2


def _high_strain(strain: np.ndarray, areas: np.ndarray) -> float:
    return float(np.percentile(np.abs(strain), 95, weights=areas, method="inverted_cdf"))
