"""Round one: solve the decoder's weights, chart by chart."""

import numpy as np
import torch

from gamla_core.fit.splines import blank_spline, solve_spline
from gamla_core.fit.surface.packing import DECODER_CELL
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.spline import Spline

_STIFFNESS = 2e-3


def fit_decoder(control_mesh: ControlMesh, device: torch.device) -> Spline:
    """The spline that carries each chart onto the control mesh; the equation carries what is finer."""
    step = DECODER_CELL * control_mesh.spacing
    whole = blank_spline(control_mesh.coordinates, step, 3, margin=2)
    for chart in range(control_mesh.charts.max() + 1):
        own, cells = control_mesh.coordinate_charts == chart, control_mesh.charts == chart
        coordinates = np.r_[
            control_mesh.coordinates[own], control_mesh.coordinates[control_mesh.corners[cells]].mean(axis=1)
        ]
        points = np.r_[
            control_mesh.vertices[control_mesh.sources[own]],
            control_mesh.vertices[control_mesh.cells[cells]].mean(axis=1),
        ]
        first = np.floor((coordinates.min(axis=0) - whole.origin.numpy()) / step + 1e-9).astype(int)
        last = np.floor((coordinates.max(axis=0) - whole.origin.numpy()) / step).astype(int) + 4
        first, last = np.maximum(first - 1, 0), last + 1
        block = whole.weights[first[0] : last[0], first[1] : last[1]]
        block[:] = solve_spline(
            Spline(block, whole.origin + torch.from_numpy(first * step), step), coordinates, points, _STIFFNESS
        )
    return Spline(whole.weights.to(device), whole.origin.to(device), step)
