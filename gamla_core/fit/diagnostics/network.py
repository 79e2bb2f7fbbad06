"""Diagnostics of the paper's network on a surface."""

from collections.abc import Iterator

import numpy as np

from gamla_core.fit.diagnostics.findings import Finding
from gamla_core.meshes.measures import face_areas, length, signed_areas
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.wording import percent

# In the model's frame.
_CLOSE, _ASTRAY = 0.02, 0.1
_NARROW_BAND = 0.1


def network_findings(report: Report, manifold: Manifold) -> Iterator[Finding]:
    if report.inlier_rms > max(_CLOSE * manifold.frame.scale, 2 * report.noise):
        text = "The network is too small to follow this shape: give wider layers, or leave them out."
        yield Finding("small_network", "doubtful", text)
    if manifold.mesh.has_seams:
        share = _share_astray(manifold)
        yield Finding(
            "cut_open",
            "good" if share < _NARROW_BAND else "doubtful",
            f"The shape was cut open to lie flat. The encoder cannot jump, so {percent(share)} of the surface, mostly "
            "along the cuts, gets coordinates that are turned over or belong elsewhere.",
        )


def _share_astray(manifold: Manifold) -> float:
    mesh = manifold.mesh
    coordinates = manifold.chart.encode(manifold.tensor(mesh.vertices)).cpu().numpy()
    is_moved = length(coordinates[mesh.cells].mean(axis=1) - mesh.coordinates[mesh.corners].mean(axis=1)) > _ASTRAY
    is_astray = is_moved | (signed_areas(coordinates, mesh.cells) <= 0)
    return float(np.average(is_astray, weights=face_areas(mesh.vertices, mesh.cells)))
