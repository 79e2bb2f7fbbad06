"""Random shapes, rich in parts about as thin as the noise is deep. The unit of length is the noise's deviation."""

import igl
import numpy as np
from manifold3d import Manifold
from scipy.spatial.transform import Rotation

Mesh = tuple[np.ndarray, np.ndarray]
_VOXEL, _VOXELS = 0.6, 100


def log_uniform(rng: np.random.Generator, low: float, high: float, size: int | None = None) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def ripples(points: np.ndarray, wavelength: float, rng: np.random.Generator, waves: int = 12) -> np.ndarray:
    """(N,) a smooth random field of unit variance."""
    frequencies = rng.normal(size=(3, waves)) * (2 * np.pi / wavelength / 3**0.5)
    return np.cos((points @ frequencies + rng.uniform(0, 2 * np.pi, waves)).astype("f4")).sum(1) * (2 / waves) ** 0.5


def random_shape(rng: np.random.Generator) -> Mesh:
    """A creature or a machined part; some are bent, and some cut open as a scan is."""
    is_creature = rng.random() < 0.5
    vertices, faces = _creature(rng) if is_creature else _part(rng)
    if is_creature or rng.random() < 0.25:
        for wavelength, slope in ((60, 0.04), (log_uniform(rng, 9, 25), 0.025 * is_creature)):
            bends = np.stack([ripples(vertices, wavelength, rng) for _ in range(3)], 1)
            vertices = vertices + rng.uniform(0, slope) * wavelength * bends
    if rng.random() < 0.25:
        field = ripples(vertices, 60, rng)
        faces = faces[(field[faces] > np.quantile(field, 0.4)).all(1)]
    return vertices, faces.astype(np.int64)


def _creature(rng: np.random.Generator) -> Mesh:
    """A tree of tapered limbs, lobes and fins: rounded boxes, in a smooth union of their distance fields."""
    axis = (np.arange(_VOXELS) - _VOXELS / 2) * _VOXEL
    grid = np.stack(np.meshgrid(axis, axis, axis, indexing="ij")[::-1], -1).astype("f4")
    blend, girth = log_uniform(rng, 0.25, 1.1), log_uniform(rng, 1.1, 3.8)
    total, joints = np.full(grid.shape[:3], 1e-30), [(np.zeros(3), 0.0)]
    for number in range(rng.integers(10, 24)):
        turn, kind = Rotation.random(rng=rng).as_matrix(), rng.random()
        radius, half = girth * log_uniform(rng, 0.45, 1.8), np.array([rng.uniform(2, 13), 0, 0])
        squash = np.array([1, 1, rng.uniform(0.6, 1)])
        if number < 2 and kind < 0.55:
            radius = rng.uniform(4, 13)
        elif kind < 0.15:
            radius, half[1] = log_uniform(rng, 0.5, 2.5), rng.uniform(2, 9)
        elif kind < 0.27:
            radius, half[0], squash[2] = rng.uniform(4, 10), half[0] / 3, rng.uniform(0.12, 0.4)
        elif kind < 0.35:
            half[1:] = rng.uniform(0, 5, 2)
        extent = np.abs(turn.T) @ half + 1.3 * radius
        joint, depth = joints[rng.integers(len(joints))]
        turn[0] *= np.sign(turn[0] @ joint + rng.normal(0, 4))
        room = np.maximum(axis[-1] - 2 - extent, 0)
        middle = np.clip(joint + turn[0] * (0.6 * depth + half[0]), -room, room)
        joints.append((middle + turn[0] * half[0], radius))
        low, high = (np.searchsorted(axis, middle + sign * (extent + 5 * blend)) for sign in (-1, 1))
        box = tuple(map(slice, low[::-1], high[::-1]))
        local = (grid[box] - middle.astype("f4")) @ (turn.T / squash).astype("f4")
        taper = 1 - rng.uniform(-0.1, 0.4) * np.clip(local[..., 0] / half[0], -1, 1)
        distances = np.linalg.norm(np.maximum(np.abs(local) - half.astype("f4"), 0), axis=-1) - radius * taper
        total[box] += np.exp(-distances.astype("f8") * squash[2] ** 0.5 / blend)
    field = -blend * np.log(total)
    if rng.random() < 0.12:
        field = np.maximum(np.abs(field - 1) - rng.uniform(0.6, 2), grid[..., 0] - rng.uniform(-5, 10))
    return igl.marching_cubes(field.ravel(), grid.reshape(-1, 3).astype("f8"), *[_VOXELS] * 3)[:2]


def _part(rng: np.random.Generator) -> Mesh:
    """Plates, bars, pipes and blocks of like gauge, mostly square to each other, with holes and pockets."""
    gauge, solid = log_uniform(rng, 1.3, 5), Manifold()
    kinds = rng.choice(7, rng.integers(5, 13), p=rng.dirichlet([2, 2, 1, 1.5, 1, 0.4, 2]))
    for kind in [rng.choice([0, 1, 3, 4, 5]), *np.sort(kinds)]:
        thin, wide, long = gauge * log_uniform(rng, 0.65, 1.5), rng.uniform(6, 30), rng.uniform(15, 50)
        radius = log_uniform(rng, 1.5, 16)
        if kind == 0:
            piece = Manifold.cube((long, wide, thin), True)
        elif kind == 1:
            piece = Manifold.cube((thin * log_uniform(rng, 1, 2.5), thin, long), True)
        elif kind == 2:
            piece = _cylinder(long, 0.6 * thin, rng.uniform(0.7, 1))
        elif kind == 3:
            height, taper = log_uniform(rng, 3, 25), rng.choice([1, rng.uniform(0.5, 1)])
            bore = _cylinder(height + 0.1, radius, taper).translate((0, 0, rng.choice([0, thin])))
            piece = _cylinder(height, radius + thin, taper) - bore
        elif kind == 4:
            is_round = rng.random() < 0.4
            piece = _cylinder(wide / 2, radius) if is_round else Manifold.cube(tuple(rng.uniform(5, 28, 3)), True)
        elif kind == 5:
            piece = Manifold.hull_points(rng.uniform(-17, 17, (rng.integers(6, 20), 3)))
        else:
            is_round = rng.random() < 0.7
            piece = _cylinder(60, min(radius, 6)) if is_round else Manifold.cube(tuple(rng.uniform(3, 14, 3)), True)
        angles = 90 * rng.integers(4, size=3) + rng.uniform(-45, 45, 3) * (rng.random(3) < 0.15)
        piece = piece.rotate(tuple(angles)).translate(tuple(rng.uniform(-16, 16, 3)))
        solid = solid - piece if kind == 6 else solid + piece
    mesh = solid.refine_to_length(2.0).to_mesh64()
    return np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts)


def _cylinder(height: float, radius: float, taper: float = 1.0) -> Manifold:
    return Manifold.cylinder(height, radius, radius * taper, 48, True)
