"""The decoder: a bicubic spline that carries each chart onto R = 0."""

from dataclasses import replace

import numpy as np
import torch

from gamla_core.fit.splines import blank_spline, solve_spline
from gamla_core.fit.surface.packing import DECODER_CELL
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.measures import signed_areas
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.protocols import Equation
from gamla_core.model.spline import Spline, SplineAtlas

_STIFFNESS = 2e-4
# In square spacings; a usual face has 0.43.
_LARGE_FACE = 0.55


def fit_decoder(control_mesh: ControlMesh, equation: Equation, device: torch.device) -> SplineAtlas:
    """The spline through the control mesh's vertices and its large faces' centres, once those are on R = 0.

    The atlas holds the control mesh with its vertices so moved. R still carries whatever is finer than the cells.
    """

    def projected(points: np.ndarray) -> np.ndarray:
        return (
            project_to_level(equation, torch.from_numpy(points).to(device), control_mesh.spacing).points.cpu().numpy()
        )

    vertices = projected(control_mesh.vertices)
    large = signed_areas(control_mesh.coordinates, control_mesh.corners) > _LARGE_FACE * control_mesh.spacing**2
    places = np.r_[control_mesh.coordinates, control_mesh.coordinates[control_mesh.corners[large]].mean(axis=1)]
    targets = np.r_[vertices[control_mesh.sources], projected(vertices[control_mesh.cells[large]].mean(axis=1))]
    charts = np.r_[control_mesh.coordinate_charts, control_mesh.charts[large]]
    step = DECODER_CELL * control_mesh.spacing
    whole = blank_spline(control_mesh.coordinates, step, 3, margin=2)
    for chart in range(charts.max() + 1):
        coordinates, points = places[charts == chart], targets[charts == chart]
        first = np.floor((coordinates.min(axis=0) - whole.origin.numpy()) / step + 1e-9).astype(int)
        last = np.floor((coordinates.max(axis=0) - whole.origin.numpy()) / step).astype(int) + 4
        first, last = np.maximum(first - 1, 0), last + 1
        block = whole.weights[first[0] : last[0], first[1] : last[1]]
        block[:] = solve_spline(
            Spline(block, whole.origin + torch.from_numpy(first * step), step), coordinates, points, _STIFFNESS
        )
    decoder = Spline(whole.weights.to(device), whole.origin.to(device), step)
    return SplineAtlas(decoder, replace(control_mesh, vertices=vertices))
