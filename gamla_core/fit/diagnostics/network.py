"""Diagnostics of the paper's network on a surface."""

from collections.abc import Iterator

import numpy as np

from gamla_core.fit.diagnostics.findings import Finding
from gamla_core.meshes.measures import area_vectors, dot, length
from gamla_core.model.autoencoder import Autoencoder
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
        share = misplaced_share(manifold)
        yield Finding(
            "cut_open",
            "good" if share < _NARROW_BAND else "doubtful",
            f"The shape was cut open to lie flat. The encoder cannot jump, so {percent(share)} of the surface, mostly "
            "along the cuts, gets coordinates that are turned over or belong elsewhere.",
        )


def misplaced_share(manifold: Manifold) -> float:
    """Of the surface's area, where the encoder turns it over, or strays from the control mesh's chart."""
    assert isinstance(manifold.chart, Autoencoder)
    mesh = manifold.mesh
    centres, areas = mesh.vertices[mesh.cells].mean(axis=1), area_vectors(mesh.vertices, mesh.cells)
    coordinates, slopes = (part.cpu().numpy() for part in manifold.chart.encoder.jet(manifold.tensor(centres)))
    is_turned = dot(np.cross(slopes[..., 0], slopes[..., 1]), areas) <= 0
    is_astray = length(coordinates - mesh.coordinates[mesh.corners].mean(axis=1)) > _ASTRAY
    return float(np.average(is_turned | is_astray, weights=length(areas)))
