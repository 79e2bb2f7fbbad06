"""Small sets of free faces that may each lie on one primitive, and the primitives that fit them."""

from collections.abc import Iterator, Sequence

import numpy as np

from gamla_core.geometry.primitives.fitting import centred, guesses, refined
from gamla_core.geometry.primitives.partition import FREE, Partition
from gamla_core.geometry.primitives.source import COPLANAR, SourceMesh
from gamla_core.geometry.primitives.surfaces import Cone, Cylinder, Plane, Primitive, Sphere, Torus
from gamla_core.meshes.topology import component_labels, groups

# The simplest first; but the two rims of a bore or a chamfer lie on a sphere too, so that comes after them.
KINDS = (Plane, Cylinder, Cone, Sphere, Torus)
_SEEDS_TOGETHER, _SEED_POINTS, _REGION_POINTS = 48, 32, 4_000
# A side this short for its face is the end of a fillet's strip, which a seed does not cross.
_SHORT = 0.25
# A flat facet this many times as wide as its neighbours is no strip of a curved face.
_WIDE = 2.5
# In bounding radii.
_LARGEST_RADIUS = 200.0
_FLATTEST_CONE = np.cos(np.radians(89.2))


def compact_seeds(partition: Partition, size: int, tried: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Sets of `size` faces, by breadth-first search from faces not yet `tried`, which it marks."""
    mesh, is_free = partition.mesh, partition.labels == FREE
    longest = mesh.side_lengths.max(axis=1)
    is_open = mesh.side_lengths > _SHORT * np.maximum(longest[:, None], longest[mesh.neighbours])
    across, seeds = np.where(is_open & is_free[mesh.neighbours], mesh.neighbours, -1), []
    starts = np.flatnonzero(is_free & ~tried)
    # By chance, but large faces sooner: a design's long fillet has few, and a small blend has thousands.
    waits = rng.exponential(size=len(starts)) / np.sqrt(mesh.areas[starts] + 1e-60)
    for start in starts[np.argsort(waits)].tolist():
        if tried[start]:
            continue
        seed, seen = [start], {start, -1}
        for face in seed:
            seed += (new := [other for other in across[face].tolist() if other not in seen])
            seen.update(new)
            if len(seed) >= size:
                seeds.append(np.array(seed))
                break
        tried[seed[: size // 3] if len(seed) >= size else seed] = True
        if len(seeds) == _SEEDS_TOGETHER:
            break
    return seeds


def wide_facets(partition: Partition) -> list[np.ndarray]:
    """Sets of coplanar faces that stand out from the strips beside them."""
    mesh, is_free = partition.mesh, partition.labels == FREE
    pairs = mesh.topology.joined_faces
    is_smooth = is_free[pairs].all(axis=1) & ~mesh.is_crease
    is_flat = is_smooth & (mesh.bends < COPLANAR)
    facets, outer_sides = component_labels(pairs[is_flat], len(is_free)), mesh.side_lengths.flatten()
    outer_sides[mesh.topology.joins[is_flat]] = 0
    widths = 2 * np.bincount(facets, mesh.areas) / (np.bincount(np.repeat(facets, 3), outer_sides) + 1e-300)
    beside, borders = np.zeros_like(widths), facets[pairs[is_smooth & ~is_flat]]
    np.maximum.at(beside, borders.ravel(), widths[borders[:, ::-1]].ravel())
    wide = np.flatnonzero(is_free & ((widths > _WIDE * beside) & (np.bincount(facets) > 1))[facets])
    return groups(wide, facets[wide])


def fits(
    partition: Partition, seeds: list[np.ndarray], band: float, kinds: Sequence[type[Primitive]] = KINDS
) -> Iterator[tuple[np.ndarray, Primitive]]:
    """Seeds, each with a primitive within `band` of a sample of it: kind by kind, and as long as it is still free."""
    if not seeds:
        return
    mesh = partition.mesh
    corners = [np.unique(mesh.faces[seed]) for seed in seeds]
    (faces, face_weights), (vertices, weights) = _padded(seeds), _padded(corners)
    face_weights *= np.sqrt(mesh.areas[faces] + 1e-300)
    points, counts = mesh.vertices[vertices], np.array([len(own) for own in corners])
    for kind in kinds:
        rows = np.flatnonzero((partition.labels[faces[:, 0]] == FREE) & ((counts > kind.freedoms) | (kind is Plane)))
        if not len(rows):
            continue
        if kind is Plane:
            (fitted,) = guesses(Plane, points[rows], points[rows], weights[rows])
        else:
            starts = guesses(kind, mesh.centres[faces[rows]], mesh.normals[faces[rows]], face_weights[rows])
            rows = np.tile(rows, len(starts))
            together = map(np.concatenate, zip(*((each.point, each.axis, each.sizes) for each in starts), strict=True))
            fitted = refined(kind(*together), points[rows], weights[rows], steps=25)
        worst = np.abs(fitted.distance(points[rows])).max(axis=1)
        order = np.argsort(worst)[: np.count_nonzero(worst <= band)]
        for best in order[np.sort(np.unique(rows[order], return_index=True)[1])]:
            seed, primitive = seeds[rows[best]], fitted[best]
            if (partition.labels[seed] != FREE).any() or not is_real(primitive, mesh):
                continue
            # A few vertices fit a curved surface by chance, so then the faces between them must lie on it too.
            is_few = counts[rows[best]] <= 2 * kind.freedoms
            if not is_few or np.abs(primitive.distance(mesh.centres[seed])).max() <= partition.tolerance:
                yield seed, primitive


def is_real(primitive: Primitive, mesh: SourceMesh) -> bool:
    """Whether its sizes are ones that a CAD program can work with."""
    if isinstance(primitive, Cone) and abs(np.cos(primitive.half_angle)) < _FLATTEST_CONE:
        return False
    radii = primitive.sizes if isinstance(primitive, Torus) else primitive.sizes[:1]
    return bool(((radii > 0) & (radii < _LARGEST_RADIUS * mesh.radius)).all())


def refitted(primitive: Primitive, mesh: SourceMesh, members: np.ndarray) -> Primitive:
    points = mesh.vertices[_spread(np.unique(mesh.faces[members]), _REGION_POINTS)]
    better = refined(centred(primitive, points)[None], points[None], np.ones((1, len(points))), steps=8)[0]
    return better if is_real(better, mesh) else primitive


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).astype(int)]


def _padded(lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A sample of each list as one array, and weights that are 0 where a short list is repeated."""
    samples = [_spread(own, _SEED_POINTS) for own in lists]
    counts = np.array([len(own) for own in samples])
    is_own = np.arange(counts.max()) < counts[:, None]
    return np.array([np.resize(own, counts.max()) for own in samples]), is_own.astype(float)
