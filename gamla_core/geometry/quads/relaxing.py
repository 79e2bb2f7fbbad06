"""Slide the vertices of a quad mesh over its surface until the cells are near rectangles."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from gamla_core.geometry.quads.draped import Draped
from gamla_core.geometry.quads.fields import wished_density
from gamla_core.meshes.measures import dot, length, unit
from gamla_core.meshes.topology import Topology, touching

_EVENING = 0.15
_BEND = 4
_NARROWEST = 20
_INERTIA = 0.05
_TIGHT_TURN = 0.35


def relaxed(mesh: Draped, free: np.ndarray, steps: int) -> Draped:
    """Local-global steps (Bouaziz et al. 2012) towards each quad's nearest rectangle. Only `free` vertices move."""
    active = touching(free, mesh.faces)
    quads, wedges, size = mesh.faces[active], mesh.wedges[active], len(mesh.points)
    ends = Topology(quads).sides.ravel()
    differences = sparse.csr_array(
        (np.tile([-1.0, 1.0], quads.size), ends, np.arange(0, len(ends) + 1, 2)), shape=(quads.size, size)
    )
    at_quads = sparse.csr_array(
        (np.full(quads.size, 0.25), quads.ravel(), 4 * np.arange(len(quads) + 1)), shape=(len(quads), size)
    )
    nearby = at_quads @ (at_quads / np.maximum(at_quads.sum(axis=0), 0.25)).T
    for _ in range(steps):
        axes, normals = _axes(mesh.points.take(quads.T, axis=0)), mesh.normals.take(wedges.T, axis=0)
        lengths = length(axes) + 1e-12
        widths = lengths * _evening(lengths, length(_axes(normals)), nearby)
        sides = _rectangles(axes / lengths[..., None], widths, unit(normals.sum(axis=0)))
        # A short side weighs more, since the same shift turns it farther.
        weighted = differences.T * np.tile(np.clip(lengths[::-1] / lengths, 1 / _NARROWEST, _NARROWEST).T, 2).ravel()
        pull = weighted @ (sides - differences @ mesh.points)
        # The few vertices round a tight curve are all that keeps its shape.
        springs = weighted @ differences + sparse.diags_array(_INERTIA + (mesh.turns() / _TIGHT_TURN) ** 4)
        mesh = mesh.moved(mesh.points + _step(springs, pull, mesh.freedoms() * free[:, None, None]))
    return mesh


def _evening(lengths: np.ndarray, turns: np.ndarray, nearby: sparse.sparray) -> np.ndarray:
    """(2, F) factors that take quads' sides towards the length of those nearby. Across a bend a side counts longer."""
    cell = np.sqrt(lengths.prod(axis=0).mean())
    sizes = np.log(lengths * wished_density(_BEND * turns * cell / lengths))
    return np.exp(_EVENING * np.clip(nearby @ sizes.mean(axis=0) - sizes, -0.7, 0.7))


def _step(springs: sparse.sparray, pull: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
    """(V, 3) the move within `freedoms` that best balances `pull`, by a few conjugate gradients."""
    diagonal = springs.diagonal()
    count = 2 * len(pull)
    entries = (freedoms / np.sqrt(diagonal)[:, None, None]).ravel()
    columns = np.tile(np.arange(pull.size).reshape(-1, 3), 2).ravel()
    basis = sparse.csr_array((entries, columns, 3 * np.arange(count + 1)), shape=(count, pull.size))
    spread = basis.T

    def stiffness(shares: np.ndarray) -> np.ndarray:
        return basis @ (springs @ (spread @ shares).reshape(-1, 3)).ravel()

    shares = cg(LinearOperator((count, count), stiffness, dtype=float), basis @ pull.ravel(), maxiter=10)[0]
    return (spread @ shares).reshape(-1, 3)


def _axes(at_corners: np.ndarray) -> np.ndarray:
    """(2, F, 3) the mean change along each pair of a quad's opposite sides, from values (4, F, 3)."""
    rising, falling = at_corners[2] - at_corners[0], at_corners[1] - at_corners[3]
    return np.stack([rising + falling, rising - falling]) / 2


def _rectangles(directions: np.ndarray, widths: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(4 F, 3) the sides of upright rectangles whose axes are nearest to `directions` (2, F, 3)."""
    normals = unit(np.cross(*directions))
    normals = np.where((dot(normals, up) > 0.3)[:, None], normals, up)
    along = unit(directions[0] + np.cross(directions[1], normals))
    first, second = along * widths[0, :, None], np.cross(normals, along) * widths[1, :, None]
    return np.stack([first, second, -first, -second], axis=1).reshape(-1, 3)
