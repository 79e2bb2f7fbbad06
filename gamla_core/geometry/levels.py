"""Level sets R(x) = c (GAMLA Fig. 7D). They are grown from the fitted surface, so R's ghost sheets never appear."""

import numpy as np

from gamla_core.errors import InputError, NotApplicableError
from gamla_core.geometry import projection
from gamla_core.geometry.applicability import require
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.editing import split_long_edges
from gamla_core.meshes.holes import hole_vertices
from gamla_core.meshes.measures import boundary_conormals, face_areas, length, unit
from gamla_core.meshes.offsetting import offset
from gamla_core.meshes.topology import Topology, compact, neighbour_mean
from gamla_core.model.manifold import Manifold
from gamla_core.numerics import limits
from gamla_core.shape import Shape

_MOST_RINGS = 24
_MOST_STAGES = 8
_FEWEST_FACES = 12_000


def level_set(manifold: Manifold, level: float, extend: float = 0.0) -> Shape:
    """Triangles on R = `level`, with fields "normal" and "extrapolated".

    With `extend`, a length, it goes on across holes and that far past the boundary (Fig. 11C).
    """
    control_mesh, scale = require(manifold, "levels"), manifold.frame.scale
    limits.NUMBER.check(c=level)
    limits.LENGTH_OR_ZERO.check(extend=extend)
    if level and not control_mesh.orientable:
        raise NotApplicableError("This surface has no sides, so R has no consistent sign: only level 0 can be drawn.")
    level, extend, spacing = level / scale, extend / scale, control_mesh.spacing
    to_span = hole_vertices(control_mesh.vertices, control_mesh.topology) & (extend > 0)
    base_mesh = BaseMesh.of(manifold, control_mesh, by_chart=False, to_span=to_span)
    values, faces = np.c_[base_mesh.vertices, np.arange(len(base_mesh.values)) >= base_mesh.measured], base_mesh.faces
    if len(faces) < _FEWEST_FACES / 2 and not len(base_mesh.creases):
        values, faces = split_long_edges(values, faces, 1.5 * spacing * (len(faces) / _FEWEST_FACES) ** 0.5)
    is_grown = extend > 0 and len(Topology(faces).boundary) > 0
    if is_grown:
        values, faces = _grown(manifold, values, faces, extend, spacing)
    base = _projected(manifold, values[:, :3], spacing)
    if level and len(base_mesh.creases):
        sources, vertices, faces = offset(base, faces, base_mesh.creases, level, spacing)
        base, values = base[sources], values[sources]
    else:
        vertices = _lifted(manifold, base, faces, level, spacing)
    # Far from the data the triangles grow, so that their number stays bounded.
    longest = max(2.1 * spacing, abs(level) / 4, 2.1 * extend / _MOST_RINGS * is_grown)
    values, faces = split_long_edges(np.c_[vertices, base, values[:, 3]], faces, longest)
    base, extrapolated = values[:, 3:6], values[:, 6] > 0
    vertices = _projected(manifold, values[:, :3], spacing, level)
    kept = _within_reach(manifold, vertices, base, level)[faces].all(axis=1)
    share = float(np.average(kept, weights=face_areas(base, faces)))
    used, faces = compact(faces[kept])
    normals = manifold.equation.normals(manifold.tensor(vertices[used])).cpu().numpy()
    notes = {
        "This level lies wholly beyond the surface's reach, so it is empty.": not kept.any(),
        f"Over {min(100 * (1 - share), 99):.2g}% of the surface this level lies beyond the reach and would cross "
        "itself; that part is left out.": kept.any() and not kept.all(),
        "The parts marked as extrapolated have no data beneath them.": extrapolated[used].any(),
    }
    return Shape(
        manifold.frame.leave(vertices[used]),
        faces,
        {"normal": normals, "extrapolated": extrapolated[used]},
        quality={"Share within reach": share},
        notes=tuple(text for text, applies in notes.items() if applies),
    )


def _within_reach(manifold: Manifold, vertices: np.ndarray, base: np.ndarray, level: float) -> np.ndarray:
    """(V,) whether each vertex lies on the level, and no other part of the surface is much nearer than its `base`."""
    points, spacing = manifold.tensor(vertices), manifold.mesh.spacing
    value, slope = (part[:, 0].cpu().numpy() for part in manifold.equation.linearize(points))
    within = np.abs(value - level) < 0.05 * spacing * length(slope)
    # A base is known only to within a cell: it lies on a chord, and its vertex has slid along the level.
    least = 0.7 * length(vertices - base) - 0.5 * spacing
    lifted = np.flatnonzero(within & (least > 0))
    feet = projection.project(manifold, points[lifted]).cpu().numpy()
    within[lifted] = length(vertices[lifted] - feet) > least[lifted]
    return within


def _projected(manifold: Manifold, points: np.ndarray, spacing: float, level: float = 0.0) -> np.ndarray:
    return project_to_level(manifold.equation, manifold.tensor(points), spacing, level).points.cpu().numpy()


def _lifted(manifold: Manifold, base: np.ndarray, faces: np.ndarray, level: float, spacing: float) -> np.ndarray:
    """The mesh carried to the level in stages, and evened out after each so that it slides over small creases."""
    topology, vertices = Topology(faces), base
    average = neighbour_mean(topology.edges, len(base), own_weight=2)
    slope = np.median(length(manifold.equation.linearize(manifold.tensor(base))[1].cpu().numpy()))
    cells = abs(level) / slope / spacing
    # A short lift needs little evening out, and more would carry the vertices of a thin part to its other side.
    stages, evening = int(min(np.ceil(cells), _MOST_STAGES)), min(cells, 1) * ~topology.on_boundary[:, None]
    for stage in range(1, stages + 1):
        value, gradient = (part[:, 0].cpu().numpy() for part in manifold.equation.linearize(manifold.tensor(vertices)))
        lift = (level * stage / stages - value) / np.maximum(length(gradient), 0.3 * slope)
        vertices = vertices + average @ (average @ (lift[:, None] * unit(gradient)))
        vertices = vertices + evening * (average @ vertices - vertices)
    return vertices


def _grown(
    manifold: Manifold, values: np.ndarray, faces: np.ndarray, distance: float, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Add rings of triangles along R = 0 beyond every boundary."""
    topology = Topology(faces)
    ring, sides = compact(topology.boundary)
    if distance > (most := limits.MOST_EXTENSION * np.linalg.norm(np.ptp(values[:, :3], axis=0))):
        asked, most = (each * manifold.frame.scale for each in (distance, most))
        raise InputError(f"extend={asked:g} is more than twice the surface's size: give at most {0.995 * most:.3g}.")
    heading = boundary_conormals(values[:, :3], topology)[ring]
    along = neighbour_mean(sides, len(ring), own_weight=1)
    rings = int(np.clip(np.ceil(distance / spacing), 1, _MOST_RINGS))
    for _ in range(rings):
        heading = unit(along @ (along @ heading))
        reached = _projected(manifold, values[ring, :3] + heading * distance / rings, spacing)
        heading, outer = reached - values[ring, :3], len(values) + np.arange(len(ring))
        (start, end), (far_start, far_end) = ring[sides.T], outer[sides.T]
        faces = np.r_[faces, np.c_[end, start, far_start], np.c_[end, far_start, far_end]]
        values, ring = np.r_[values, np.c_[reached, np.ones(len(ring))]], outer
    return values, faces
