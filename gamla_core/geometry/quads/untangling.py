"""Open the corners of quads that are folded or nearly flat."""

from dataclasses import replace

import numpy as np
import scipy

from gamla_core.geometry.quads.draped import Draped
from gamla_core.meshes.measures import area_vectors, dot, face_areas, length, unit
from gamla_core.meshes.topology import compact, grown, mean_by, sum_by, touching
from gamla_core.numerics.blocks import by_rows

# Sines of corner angles.
_POOR, _FOLDED = 0.15, 0.01
_RELUCTANCE = 10.0
_FARTHEST = 1.5
_RELEASED_RINGS = (1, 1, 2, 2, 3)
_SIZE_PROBES = 10_000


def uprightness(points: np.ndarray, quads: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(F,) the sine of each quad's worst corner, seen from `up` or from its own normal; negative if it is folded."""

    def of_block(quads: np.ndarray, up: np.ndarray) -> np.ndarray:
        corners = points.take(quads.T, axis=0)
        sides = unit(np.roll(corners, -1, axis=0) - corners)
        turns = np.cross(np.roll(sides, 1, axis=0), sides)
        own = unit(turns.sum(axis=0))
        return np.minimum(dot(turns, own).min(axis=0), dot(own, up))

    return by_rows(of_block, quads, up)


def untangled(mesh: Draped) -> Draped:
    """By sliding vertices over the surface."""
    for least, rings in ((_POOR, 1), (_FOLDED, 2)):
        up = mesh.ups()
        tangled = uprightness(mesh.points, mesh.faces, up) < least
        if not tangled.any():
            break
        mesh = mesh.moved(_opened(mesh.points, mesh.faces, tangled, rings, up, mesh.freedoms()))
    return mesh


def released(mesh: Draped) -> Draped:
    """Where a detail is too intricate for the quads round it, they leave it a little rather than fold."""
    up = mesh.ups()
    tangled = uprightness(mesh.points, mesh.faces, up) < _FOLDED
    if not tangled.any():
        return mesh
    usual = np.median(np.sqrt(face_areas(mesh.points, mesh.faces[:: len(up) // _SIZE_PROBES + 1])))
    near = _round(mesh.faces, tangled, sum(_RELEASED_RINGS) + 1)[1]
    (used, quads), up, tangled, points = compact(mesh.faces[near]), up[near], tangled[near], mesh.points.copy()
    for rings in _RELEASED_RINGS:
        vectors = area_vectors(points[used], quads)
        seen = np.where((dot(unit(vectors), up) > 0.3)[:, None], unit(vectors), up)
        # A vertex whose edges are long is the most costly to move, in distance from the surface.
        sizes = mean_by(quads.ravel(), np.repeat(np.sqrt(length(vectors)), 4), len(used))
        freedoms = np.eye(3) / (1 + _RELUCTANCE * sizes / usual)[:, None, None]
        points[used] = _opened(points[used], quads, tangled, rings, seen, freedoms)
        tangled = uprightness(points[used], quads, up) < _FOLDED
        if not tangled.any():
            break
    return replace(mesh, points=points)


def _round(quads: np.ndarray, marked: np.ndarray, rings: int) -> tuple[np.ndarray, np.ndarray]:
    """(V,) the vertices within `rings` of the `marked` quads, of which their own are the first; (F,) their quads."""
    inner = grown(np.bincount(quads[marked].ravel(), minlength=quads.max() + 1) > 0, quads, rings - 1)
    return inner, touching(inner, quads)


def _opened(
    points: np.ndarray, quads: np.ndarray, tangled: np.ndarray, rings: int, up: np.ndarray, freedoms: np.ndarray
) -> np.ndarray:
    """The points, with those within `rings` of the `tangled` quads moved within their `freedoms`."""
    (free, near), points = _round(quads, tangled, rings), points.copy()
    used, own = compact(quads[near])
    points[used] = _unfolded(points[used], own, up[near], freedoms[used] * free[used, None, None])
    return points


def _unfolded(points: np.ndarray, quads: np.ndarray, up: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
    """Minimize each corner's distortion over its regularized area (Escobar et al. 2003; Garanzha et al. 2021)."""
    sides = length(np.roll(points[quads], -1, axis=1) - points[quads]) + 1e-12
    after = (sides + np.roll(sides, 2, axis=1)) / 2
    before = np.roll(after, 1, axis=1)
    reach = mean_by(quads.ravel(), np.minimum(after, before).ravel() ** -2, len(points)) ** -0.5
    freedoms = freedoms * reach[:, None, None]

    def placed(shares: np.ndarray) -> np.ndarray:
        return points + np.einsum("vk,vkn->vn", shares.reshape(len(points), -1), freedoms)

    def energy(shares: np.ndarray, softness: float) -> tuple[float, np.ndarray]:
        corners = placed(shares)[quads]
        onward = (np.roll(corners, -1, axis=1) - corners) / after[..., None]
        back = -np.roll(onward, 1, axis=1)
        left = np.cross(up[:, None], onward)
        right = np.roll(left, 1, axis=1)
        areas = dot(left, back)
        root = np.hypot(areas, softness)
        positive = np.where(areas > 0, (areas + root) / 2, softness**2 / (2 * (root + np.abs(areas))))
        distortions = (dot(onward, onward) + dot(back, back) + 1) / positive
        twice, ratio = (2 / positive)[..., None], (distortions / root)[..., None]
        by_side = (twice * onward - ratio * right - np.roll(twice * back - ratio * left, -1, axis=1)) / after[..., None]
        slopes = sum_by(quads.ravel(), (np.roll(by_side, 1, axis=1) - by_side).reshape(-1, 3), len(points))
        return distortions.sum() + shares @ shares, np.einsum("vkn,vn->vk", freedoms, slopes).ravel() + 2 * shares

    shares = np.zeros(freedoms.size // 3)
    for softness in (0.3, 0.03):
        shares = scipy.optimize.minimize(
            energy,
            shares,
            (softness,),
            "L-BFGS-B",
            jac=True,
            bounds=scipy.optimize.Bounds(-_FARTHEST, _FARTHEST),
            options={"maxiter": 15},
        ).x
    return placed(shares)
