"""Slide the vertices of a quad mesh over its surface until the cells are near rectangles, and none is folded."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg

from gamla_core.geometry.quads.draped import Draped
from gamla_core.meshes.measures import dot, length, unit
from gamla_core.meshes.topology import compact, mean_by, sum_by

_SQUARING = 0.05
_INERTIA = 0.05
_FLATTEST = 0.2
_UNTANGLINGS = 6


def relaxed(mesh: Draped, free: np.ndarray, steps: int) -> Draped:
    """Local-global steps (Bouaziz et al. 2012) towards each quad's nearest rectangle. Only `free` vertices move."""
    active = free[mesh.faces].any(axis=1)
    quads, wedges, size = mesh.faces[active], mesh.wedges[active], len(mesh.points)
    ends = np.stack([quads, np.roll(quads, -1, axis=1)], axis=2).ravel()
    differences = sparse.csr_array(
        (np.tile([-1.0, 1.0], quads.size), ends, np.arange(0, len(ends) + 1, 2)), shape=(quads.size, size)
    )
    for _ in range(steps):
        sides, weights = _rectangles(mesh.points[quads], mesh.normals[wedges].sum(axis=1))
        weighted = differences.T * weights
        pull = weighted @ (sides - differences @ mesh.points)
        mesh = mesh.moved(mesh.points + _step(weighted @ differences, pull, mesh.freedoms() * free[:, None, None]))
    return mesh


def _step(springs: sparse.sparray, pull: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
    """(V, 3) the move within `freedoms` that best balances `pull`, by a few conjugate gradients."""
    diagonal = springs.diagonal() + _INERTIA
    count = 2 * len(pull)
    entries = (freedoms / np.sqrt(diagonal)[:, None, None]).ravel()
    columns = np.tile(np.arange(pull.size).reshape(-1, 3), 2).ravel()
    basis = sparse.csr_array((entries, columns, 3 * np.arange(count + 1)), shape=(count, pull.size))
    spread = basis.T

    def stiffness(shares: np.ndarray) -> np.ndarray:
        moves = (spread @ shares).reshape(-1, 3)
        return basis @ (springs @ moves + _INERTIA * moves).ravel()

    shares = cg(LinearOperator((count, count), stiffness, dtype=float), basis @ pull.ravel(), maxiter=10)[0]
    return (spread @ shares).reshape(-1, 3)


def _axes(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means of each quad's opposite sides."""
    rising, falling = corners[:, 2] - corners[:, 0], corners[:, 1] - corners[:, 3]
    return (rising + falling) / 2, (rising - falling) / 2


def _rectangles(corners: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(4 F, 3) the sides of each quad's nearest rectangle, a little more square; and (4 F,) their weights.

    A short side weighs more, since the same shift turns it farther.
    """
    first, second = _axes(corners)
    normals = unit(np.cross(first, second))
    normals = np.where((dot(normals, unit(up)) > 0.3)[:, None], normals, unit(up))
    wide, high = length(first) + 1e-12, length(second) + 1e-12
    along = unit(first / wide[:, None] + np.cross(second / high[:, None], normals))
    aspect = np.clip(high / wide, 1 / 20, 20)
    first = along * (wide * aspect**_SQUARING)[:, None]
    second = np.cross(normals, along) * (high / aspect**_SQUARING)[:, None]
    return np.stack([first, second, -first, -second], axis=1).reshape(-1, 3), np.tile(
        np.c_[aspect, 1 / aspect], 2
    ).ravel()


def uprightness(corners: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(F,) the sine of each quad's worst corner, seen from `up` or from its own normal; negative if it is folded."""
    sides = unit(np.roll(corners, -1, axis=1) - corners)
    turns = np.cross(np.roll(sides, 1, axis=1), sides)
    own = unit(turns.sum(axis=1))
    return np.minimum(dot(turns, own[:, None]).min(axis=1), dot(own, unit(up)))


def untangled(mesh: Draped) -> Draped:
    """Open the corners that are folded or nearly flat, moving ever more of the vertices round them."""
    for attempt in range(_UNTANGLINGS):
        up = unit(mesh.normals[mesh.wedges].sum(axis=1))
        near = uprightness(mesh.points[mesh.faces], up) < (_FLATTEST if attempt < 2 else _FLATTEST / 10)
        if not near.any():
            break
        free = np.zeros(len(mesh.points), dtype=bool)
        for _ in range(1 + (attempt + 1) // 2):
            free[mesh.faces[near]] = True
            near = free[mesh.faces].any(axis=1)
        used, quads = compact(mesh.faces[near])
        targets = mesh.points.copy()
        targets[used] = _unfolded(targets[used], quads, up[near], (mesh.freedoms() * free[:, None, None])[used])
        mesh = mesh.moved(targets)
    return mesh


def _unfolded(points: np.ndarray, quads: np.ndarray, up: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
    """Minimize each corner's distortion over its regularized area (Escobar et al. 2003; Garanzha et al. 2021)."""
    sides = length(np.roll(points[quads], -1, axis=1) - points[quads]) + 1e-12
    after = (sides + np.roll(sides, 2, axis=1)) / 2
    before = np.roll(after, 1, axis=1)
    reach = mean_by(quads.ravel(), np.minimum(after, before).ravel() ** -2, len(points)) ** -0.5
    freedoms = freedoms * reach[:, None, None]

    def placed(shares: np.ndarray) -> np.ndarray:
        return points + np.einsum("vk,vkn->vn", shares.reshape(-1, 2), freedoms)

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

    shares = np.zeros(2 * len(points))
    for softness in (0.3, 0.03):
        shares = minimize(energy, shares, (softness,), "L-BFGS-B", jac=True, options={"maxiter": 20}).x
    return placed(shares)
