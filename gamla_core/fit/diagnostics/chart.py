"""Whether a chart in many columns is true to the rows' neighbour graph, and its residual as low as it could be."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse.csgraph import dijkstra

from gamla_core.fit.diagnostics.findings import Finding
from gamla_core.fit.graph.neighbourhoods import nearest
from gamla_core.fit.task import Task
from gamla_core.geometry.differential import chart_scales
from gamla_core.meshes.measures import length, stretches
from gamla_core.meshes.topology import link_matrix
from gamla_core.model.manifold import Manifold
from gamla_core.model.report import Report
from gamla_core.pointcloud.dimension import principal_axes, signal_rank
from gamla_core.wording import percent

_ROWS, _PROBES, _FEWEST = 3_000, 600, 100
_COMPONENTS = 64
_NEIGHBOURS, _CLOSEST = 12, 3
_MOST_HOPS = 4
# In the radii of neighbourhoods.
_FAR = 3.0
_DOUBTFUL_SHARE, _BAD_SHARE = 0.015, 0.2
_MOST_STRETCH = 0.15
_MOST_EXCESS, _MOST_MISSED = 2.5, 0.04
# In the model's frame, a residual this small is no fault, whatever the others are.
NEGLIGIBLE = 0.02


def judge_chart(report: Report, task: Task, manifold: Manifold) -> tuple[Report, list[Finding]]:
    """The report with the chart's figures, and what they say. Measured in the components above the noise."""
    points = torch.cat([task.held.points[:_PROBES], task.seen.points])[:_ROWS]
    if len(points) < _FEWEST:
        return report, []
    basis, deviations = principal_axes(points, _COMPONENTS)
    basis = basis[: max(signal_rank(deviations, *points.shape), manifold.dim + 1)]
    coordinates = manifold.chart.encode(points)
    rows, places = (points @ basis.T).cpu().numpy(), coordinates.cpu().numpy()
    distances, near = (part[:, 1:] for part in nearest(rows, rows, _NEIGHBOURS + 1))
    is_torn = length(places[near[:, :_CLOSEST]] - places[:, None]) > _FAR * distances[:, -1:]
    report = replace(
        report,
        overlaid=_overlaid(rows, places, near, distances[:, -1]),
        torn=float(is_torn.any(axis=1).mean()),
        stretch=float(stretches(chart_scales(manifold, coordinates[:_PROBES])).mean()),
    )
    held = slice(min(len(task.held), _PROBES))
    local = _local_residuals(rows, near[held], manifold.dim)
    residuals = ((points[held] - manifold.chart.decode(coordinates[held])) @ basis.T).norm(dim=1).cpu().numpy()
    is_missed = residuals > np.maximum(_MOST_EXCESS * np.maximum(local, np.median(local)), NEGLIGIBLE)
    return report, list(_findings(report, manifold, float(is_missed.mean())))


def _overlaid(rows: np.ndarray, places: np.ndarray, near: np.ndarray, radii: np.ndarray) -> float:
    """The share of rows that have a neighbour in the chart from far away, in space or along the graph."""
    probes = np.arange(min(_PROBES, len(rows)))
    beside = nearest(places, places[probes], _CLOSEST + 1)[1]
    links = link_matrix(np.c_[np.repeat(np.arange(len(rows)), near.shape[1]), near.ravel()], len(rows))
    hops = np.take_along_axis(dijkstra(links, indices=probes, unweighted=True, limit=_MOST_HOPS), beside, axis=1)
    is_far = length(rows[beside] - rows[probes, None]) > _FAR * np.maximum(radii[probes, None], radii[beside])
    return float((is_far | np.isinf(hops)).any(axis=1).mean())


def _local_residuals(rows: np.ndarray, near: np.ndarray, dim: int) -> np.ndarray:
    """What the simplest denoiser leaves of the first rows: their distances to the PCA planes of their neighbours."""
    middles = rows[near].mean(axis=1, keepdims=True)
    planes = np.linalg.svd(rows[near] - middles, full_matrices=False).Vh[:, :dim]
    offsets = rows[: len(near), None] - middles
    return length(offsets - offsets @ planes.mT @ planes)[:, 0]


def _findings(report: Report, manifold: Manifold, missed: float) -> Iterator[Finding]:
    assert report.overlaid is not None and report.torn is not None and report.stretch is not None
    if report.overlaid > _DOUBTFUL_SHARE:
        yield Finding(
            "overlaid",
            "bad" if report.overlaid > _BAD_SHARE else "doubtful",
            f"The chart puts {percent(report.overlaid)} of the rows beside rows from far away, so equal coordinates "
            "do not mean like rows: try a higher dimension, or fit each group of rows alone.",
        )
    if report.torn > _DOUBTFUL_SHARE and manifold.atlas is None:
        yield Finding(
            "torn",
            "doubtful",
            f"The chart parts {percent(report.torn)} of the rows from their nearest neighbours, as it must if they lie "
            "on something closed: like rows may have unlike coordinates.",
        )
    if report.stretch > _MOST_STRETCH:
        yield Finding(
            "stretched",
            "doubtful" if manifold.atlas else "good",
            f"Lengths in the chart are typically {percent(np.expm1(report.stretch))} off: read it for order, and not "
            "for distances.",
        )
    if missed > _MOST_MISSED:
        yield Finding(
            "residual_above_noise",
            "doubtful",
            f"{percent(missed)} of the held-out rows lie much farther from the model than from the plane through "
            "their neighbours, so it misses structure that they have: colour by distance to see where.",
        )
