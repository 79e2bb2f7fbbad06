"""Parts of a cloud that a surface leaves out, and holes in it that the surface covers, however small their share."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import pdtrik
from torch import Tensor

from gamla_core.fit.diagnostics.findings import Finding
from gamla_core.fit.diagnostics.held_out import residual_lengths
from gamla_core.geometry import projection
from gamla_core.meshes.measures import dot, unit, vertex_normals
from gamla_core.meshes.topology import component_labels
from gamla_core.model.manifold import Manifold
from gamla_core.numerics.blocks import cores

_FEWEST_POINTS, _MOST_CLUSTERED = 10, 20_000
_HOLE_NEIGHBOURS = 16
# The nearest of them over the farthest. On an even cloud, chance exceeds these once in 4,000 places and in 10^8.
_SPARSE, _EMPTY = 0.65, 0.85
_POINTS_A_PROBE = 8
# More empty places than this share are the pattern of the scan, such as the room between its lines.
_PATTERN = 0.02
# With fewer points to a vertex, the control mesh has holes of its own wherever the cloud has any.
_DENSE = 12


def missing_findings(manifold: Manifold, points: Tensor, limit: float, p95: float) -> Iterator[Finding]:
    """For all the shuffled `points`. Outliers lie beyond `limit`, and most inliers within `p95`; all in the frame."""
    mesh, places = manifold.mesh, points.cpu().numpy()
    gap = (mesh.area / len(places)) ** 0.5
    # A graded mesh follows far finer things than its spacing.
    limit = min(limit, max(3 * p95, 0.7 * gap, mesh.spacing / 10)) if mesh.graded else limit
    distances, nearest = (part.cpu().numpy() for part in mesh.nearest_vertices(points))
    heights = np.abs(dot(places - mesh.vertices[nearest], vertex_normals(mesh.vertices, mesh.cells)[nearest]))
    tried = np.flatnonzero((heights > 0.6 * limit) | (distances > mesh.spacing))
    is_off = residual_lengths(manifold, points[tried]) > limit if len(tried) else tried > 0
    off = places[tried[is_off][:_MOST_CLUSTERED]]
    if parts := _clusters(off, max(3 * gap, mesh.spacing)):
        count = round(len(parts[0]) * is_off.sum() / len(off))
        which = "A part of the cloud is" if len(parts) == 1 else f"{len(parts)} parts of the cloud are"
        yield Finding(
            "missing_parts",
            "doubtful",
            f"{which} too thin, small or sparse to be in the model, {'' if len(parts) == 1 else 'the largest '}with "
            f"{count:,} points near {_place(manifold, off[parts[0]])}: colour by distance to see where, and crop to "
            "it or scan it more densely.",
        )
    # Under noise much deeper than the gaps, the points fill a slab, where chance leaves emptier places.
    if len(places) > _DENSE * len(mesh.vertices) and p95 < 3 * gap and len(holes := _covered_holes(manifold, places)):
        yield Finding(
            "covered_holes",
            "doubtful",
            f"The model covers small holes in the cloud, as near {_place(manifold, holes)}: crop to them to keep them.",
        )


def _clusters(points: np.ndarray, radius: float) -> list[np.ndarray]:
    """Largest first, by DBSCAN (Ester and others, 1996); a core is denser than the scattered points could make it."""
    if len(points) < _FEWEST_POINTS:
        return []
    distances, near = cKDTree(points).query(points, 4 * _FEWEST_POINTS, distance_upper_bound=radius)
    counts = np.isfinite(distances).sum(axis=1) - 1
    # Points with one neighbour, over those with none, give the mean of a Poisson scatter.
    scatter = (counts == 1).sum() / ((counts == 0).sum() + _FEWEST_POINTS)
    own, rank = np.nonzero(
        np.isfinite(distances) & (counts > max(2, pdtrik(1 - 0.1 / len(points), scatter + 1e-3)))[:, None]
    )
    labels = component_labels(np.c_[own, near[own, rank]], len(points))
    sizes = np.bincount(labels)
    return [np.flatnonzero(labels == label) for label in np.argsort(-sizes)[: (sizes >= _FEWEST_POINTS).sum()]]


def _covered_holes(manifold: Manifold, points: np.ndarray) -> np.ndarray:
    """Places on the surface whose nearest points are all about equally far, and lie round them."""
    mesh, tree = manifold.mesh, cKDTree(points, balanced_tree=False)

    def emptiness(places: np.ndarray) -> np.ndarray:
        nearest, farthest = np.moveaxis(tree.query(places, [1, _HOLE_NEIGHBOURS], workers=cores())[0], -1, 0)
        return nearest / farthest

    inner = mesh.vertices[mesh.cells[~mesh.on_boundary[mesh.cells].any(axis=1)]]
    count = max(1, len(points) // (_POINTS_A_PROBE * len(mesh.cells)))
    weights = np.random.default_rng(0).dirichlet(np.full(3, 1.5), 16 * count)
    is_sparse = emptiness(weights[:count] @ inner) > _SPARSE
    if not 0 < is_sparse.sum() < _PATTERN * is_sparse.size:
        return points[:0]
    probes = weights @ inner[is_sparse.any(axis=1)]
    places = projection.project(manifold, manifold.tensor(probes.reshape(-1, 3))).cpu().numpy()
    places = places[emptiness(places) > _EMPTY]
    ways = unit(points[tree.query(places, 8 * _HOLE_NEIGHBOURS)[1]] - places[:, None])
    # The points round a hole lie to both sides, in two directions; those of two scan lines, in one.
    return places[np.linalg.eigvalsh(ways.mT @ ways / ways.shape[1])[:, 1] > 0.25]


def _place(manifold: Manifold, points: np.ndarray) -> str:
    """The middlemost of the points, in the user's coordinates, to a thousandth of the data's size."""
    middle = points[np.square(points - np.median(points, axis=0)).sum(axis=1).argmin()]
    decimals = max(0, 3 - int(np.ceil(np.log10(manifold.frame.scale))))
    return f"({', '.join(f'{value:z.{decimals}f}' for value in manifold.frame.leave(middle))})"
