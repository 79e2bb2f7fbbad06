"""The best pose of a scan on a surface, and whether another is as good. Everything here is in the model's frame.

Votes give hundreds of guesses, which ICP thins on a grid and then on the surface itself. Machined parts are nearly
symmetric, and a sample of rows misses the small hole that tells two poses apart. So the leader is checked on all rows.
Those that it leaves off the surface join the sample as witnesses, and the leader's symmetric images compete again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.geometry.alignment.icp import (
    Contact,
    GridSurface,
    Linearized,
    Surface,
    exact_surface,
    losses,
    motions,
    moved,
    refined,
)
from gamla_core.geometry.alignment.voting import Oriented, voted_poses
from gamla_core.geometry.quantities import triangles
from gamla_core.meshes.measures import area_vectors, dot, length, unit
from gamla_core.model.manifold import Manifold

MOST_ROWS = 60_000
_MODEL_SAMPLES = 40_000
_ORIENTED, _NEIGHBOURS = 4_000, 16
_ISOLATED = 3.0  # times the usual distance to the neighbours
_SAMPLE, _POLISHED_ON, _FIRST_CHECKED, _WITNESSES = 240, 3_000, 5_000, 40
_FINALISTS, _RIVALS, _CHECKS = 16, 8, 4
_SWEEP = np.linspace(-np.pi, np.pi, 120, endpoint=False)
# In the scan's size: how far a row may lie from the model and count as on it, and how far apart two poses are distinct.
_ON_THE_MODEL, _DISTINCT = 0.02, 0.1
_AS_GOOD = 0.03  # mean loss
_OUTLYING = 4 * 1.4826  # median gaps
# The mean square by which a unit motion lifts the rows off the surface, below which it is open.
_OPEN = 3e-4


class Pose(NamedTuple):
    """A (4, 4) matrix, and the contact of the rows that it places."""

    matrix: np.ndarray
    contact: Contact


@dataclass(frozen=True, eq=False)
class Scan:
    """`rows` are in random order. `dense` lists some that are no strays, and `oriented` holds those of them on a face.

    spacing: the usual distance to the `_NEIGHBOURS`. size: the median distance from the middle. thickness: the noise.
    """

    rows: np.ndarray
    tree: cKDTree
    dense: np.ndarray
    oriented: Oriented
    spacing: float
    size: float
    thickness: float

    @classmethod
    def of(cls, rows: np.ndarray) -> "Scan":
        """Normals are by local PCA, where the rows are neither isolated nor at an edge."""
        tree = cKDTree(rows, balanced_tree=False)
        distances, near = tree.query(rows[:_ORIENTED], min(_NEIGHBOURS, len(rows)))
        around = rows[near] - rows[near].mean(axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(around.mT @ around / near.shape[1])
        spacing, roughness = float(np.quantile(distances[:, -1], 0.3)), variances[:, 0] / (variances[:, 1] + 1e-300)
        is_dense = distances[:, -1] <= _ISOLATED * spacing
        is_flat = is_dense & (roughness <= max(np.quantile(roughness[is_dense], 0.8), 0.05))
        oriented = Oriented(rows[:_ORIENTED], axes[..., 0])[is_flat]
        size = float(np.median(length(oriented.points - np.median(oriented.points, axis=0))))
        thickness = float(np.median(np.abs(variances[is_flat, 0])) ** 0.5)
        return cls(rows, tree, np.flatnonzero(is_dense), oriented, spacing, size, thickness)

    @property
    def near(self) -> float:
        """Rows this close to the model are on it."""
        return max(_ON_THE_MODEL * self.size, 4 * self.thickness)

    def scale(self, gaps: np.ndarray) -> float:
        """The gap beyond which a row is an outlier."""
        close = gaps[gaps <= max(3 * self.near, gaps.min())]
        return max(_OUTLYING * float(np.median(close)), 1e-6 * self.size)

    def witnesses(self, gaps: np.ndarray, scale: float) -> np.ndarray:
        """Rows off the surface that are no strays, spread so that one large dent does not crowd out the rest."""
        off = self.rows[np.flatnonzero(gaps > scale)][:_ORIENTED]
        off = off[self.tree.query(off, [min(_NEIGHBOURS, len(self.rows))])[0][:, 0] <= _ISOLATED * self.spacing]
        return np.r_[Oriented(off, 0 * off).thinned(_DISTINCT * self.size).points, off][:_WITNESSES]

    def fits(self, pose: Pose) -> bool:
        """Whether the rows that it leaves off the surface are no more than the tails of the noise."""
        return len(self.witnesses(pose.contact.gaps, 1.25 * self.scale(pose.contact.gaps))) < 3

    def apart(self, poses: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(B, C) the mean distance between the rows as two poses place them."""
        some = self.oriented.points[:16]
        return length(moved(poses, some)[:, None] - moved(others, some)).mean(axis=2)


class Search:
    def __init__(self, manifold: Manifold, scan: Scan) -> None:
        vertices, faces = triangles(manifold)
        corners, vectors, rng = vertices[faces], area_vectors(vertices, faces), np.random.default_rng(0)
        areas = length(vectors)
        chosen = rng.choice(len(faces), _MODEL_SAMPLES, p=areas / areas.sum())
        points = np.einsum("nk,nkd->nd", rng.dirichlet(np.ones(3), _MODEL_SAMPLES), corners[chosen])
        self._scan, self._area, self._samples = scan, float(areas.sum()), Oriented(points, unit(vectors[chosen]))
        self._exact, self._grid = exact_surface(manifold), GridSurface(self._samples)
        self._symmetries = _principal_turns(corners, areas / areas.sum())
        # Narrow faces hold a pose in place, so they get more than their share of the sample.
        self._sample = np.r_[scan.oriented.thinned(scan.size / 5).points, scan.oriented.points][:_SAMPLE]

    def best(self) -> tuple[Pose, bool]:
        """Also whether a distinct pose fits as well. Of such poses, one near the scan's present place is preferred."""
        scan, sample, cell = self._scan, self._sample, self._grid.cell
        poses = refined(self._grid, voted_poses(self._samples, self._area, scan.oriented), sample[:80], [5 * cell] * 2)
        poses = poses[np.argsort(self._costs(self._grid, poses, sample, 2 * cell))[: len(poses) // 2]]
        poses = refined(self._grid, poses, sample, cell * np.array([4, 3, 2, 1.5, 1]))
        finalists = self._distinct(poses[np.argsort(self._costs(self._grid, poses, sample, cell))], _FINALISTS)
        stays = refined(self._exact, np.eye(4)[None], sample, scan.size * np.array([0.3, 0.2, 0.1]))
        stays = stays[scan.apart(stays, np.eye(4)[None])[:, 0] < scan.size]
        poses = refined(self._exact, np.r_[stays, finalists], sample, np.geomspace(2 * cell, scan.near, 4))
        costs = self._costs(self._exact, poses, sample, scan.near)
        is_in_place = len(stays) and costs[0] < costs.min() + _AS_GOOD
        best = self._checked(self._polished(poses[0 if is_in_place else costs.argmin()], sample[:0]))
        checked, witnesses, is_tied = [best], sample[:0], False
        for _ in range(_CHECKS):
            scale = scan.scale(best.contact.gaps)
            witnesses = np.r_[scan.witnesses(checked[-1].contact.gaps, scale), witnesses]
            if (rival := self._rival(best, poses, witnesses, np.array([each.matrix for each in checked]))) is None:
                break
            rival = self._polished(rival, witnesses)
            if scan.apart(best.matrix[None], rival[None]).item() < 0.1 * scale:
                break
            for count in (_FIRST_CHECKED, MOST_ROWS):
                pose = self._checked(rival, count)
                gain, is_even = _compared(best.contact.gaps[:count], pose.contact.gaps, scale)
                if gain < 0 and not is_even:
                    break
            checked.append(pose)
            is_far = scan.apart(best.matrix[None], checked[-1].matrix[None]).item() > _DISTINCT * scan.size
            is_tied = (is_tied or is_far) if is_even else (is_tied and gain < 0)
            if gain > 0 and not (is_even and is_in_place):
                best, is_in_place = checked[-1], False
            if is_tied and scan.fits(best):
                break
        return best, bool(is_tied)

    def _checked(self, matrix: np.ndarray, count: int = MOST_ROWS) -> Pose:
        return Pose(matrix, self._exact(moved(matrix, self._scan.rows[:count])))

    def _polished(self, matrix: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
        scan, scale = self._scan, self._scan.near
        rows = np.r_[scan.rows[:_POLISHED_ON], self._sample, witnesses]
        for _ in range(12):
            placed = moved(matrix, rows)
            contact = self._exact(placed)
            scale = max(scan.scale(contact.gaps), scale / 3)
            matrix = Linearized.at(placed, contact, scale).step() @ matrix
            if scale == scan.scale(contact.gaps) and length(moved(matrix, rows) - placed).mean() < 0.02 * scale:
                break
        return matrix

    def _rival(self, best: Pose, others: np.ndarray, witnesses: np.ndarray, checked: np.ndarray) -> np.ndarray | None:
        """The likeliest pose not yet checked, if the sample and the witnesses take it for about as good as `best`."""
        scan, cell, scale = self._scan, self._grid.cell, self._scan.scale(best.contact.gaps)
        # Two symmetries make a third, so a few poses of a die or a cube give all the others.
        products = ((others @ np.linalg.inv(best.matrix))[:, None] @ others).reshape(-1, 4, 4)
        poses = np.r_[[best.matrix], np.r_[self._symmetries, _slides(scan, best)] @ best.matrix, others, products]
        costs = self._costs(self._grid, poses, self._sample[:100], 2 * cell)
        poses = poses[costs < costs[0] + 2 * _AS_GOOD]
        poses = poses[scan.apart(poses, checked).min(axis=1) > _DISTINCT * scan.size / 2]
        few = np.r_[self._sample[:20], witnesses[:: len(witnesses) // _WITNESSES + 1]]
        poses = self._distinct(poses[np.argsort(self._costs(self._exact, poses, few, scan.near))], _RIVALS)
        rows = np.r_[self._sample[:120], witnesses]
        poses = refined(self._exact, np.r_[[best.matrix], poses], rows, np.geomspace(2 * scan.near, scale, 4))
        # A pose close to the leader can gain only where that leaves rows off the surface.
        least = _DISTINCT * scan.size if scan.fits(best) else scale
        poses = np.r_[[best.matrix], poses[scan.apart(poses, checked).min(axis=1) > least]]
        costs = self._costs(self._exact, poses, rows, scale)
        return poses[1 + costs[1:].argmin()] if (costs[1:] < costs[0] + _AS_GOOD).any() else None

    def _distinct(self, poses: np.ndarray, count: int) -> np.ndarray:
        """The first `count` that are not near an earlier one."""
        kept = poses[:0]
        while len(poses) and len(kept) < count:
            kept = np.r_[kept, poses[:1]]
            poses = poses[self._scan.apart(poses, poses[:1])[:, 0] > _DISTINCT * self._scan.size]
        return kept

    @staticmethod
    def _costs(surface: Surface, poses: np.ndarray, points: np.ndarray, scale: float) -> np.ndarray:
        return losses(surface(moved(poses, points)).gaps, scale).mean(axis=1) if len(poses) else np.empty(0)


def _compared(gaps: np.ndarray, rival: np.ndarray, scale: float) -> tuple[float, bool]:
    """By how much a rival's loss is lower; and whether that is chance, or as little as a design's facets make."""
    own = losses(gaps, scale)
    gains, more_off = own - losses(rival, scale), (rival > 2 * scale).sum() - (gaps > 2 * scale).sum()
    slight = 0.02 * own.sum() if abs(more_off) < 3 else 0
    return float(gains.sum()), bool(abs(gains.sum()) < max(3 * length(gains) + 1, slight))


def open_freedoms(scan: Scan, pose: Pose) -> int:
    """In how many directions the scan can slide or turn and stay on the surface (Gelfand and others, 2003)."""
    return int((np.linalg.eigvalsh(linearized(scan, pose).gram) < _OPEN).sum())


def linearized(scan: Scan, pose: Pose) -> Linearized:
    return Linearized.at(moved(pose.matrix, scan.rows), pose.contact, scan.scale(pose.contact.gaps))


def _slides(scan: Scan, pose: Pose) -> np.ndarray:
    """Motions along the twist that the surface holds least: about its axis, or straight if it hardly turns."""
    system = linearized(scan, pose)
    turn, shift = np.linalg.eigh(system.gram)[1][:, 0].reshape(2, 3)
    if length(turn) < 0.2:
        return motions(0 * _SWEEP[:, None] * turn, system.centre, _SWEEP[:, None] / 2 * system.size * shift)
    return motions(_SWEEP[:, None] * unit(turn), system.centre + np.cross(turn, shift) * system.size / dot(turn, turn))


def _principal_turns(corners: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Turns about each principal axis of the triangles, also after a flip. A near symmetry is close to one of them."""
    middles = corners.mean(axis=1)
    centre = shares @ middles
    nodes = np.concatenate([corners - centre, 3 * (middles - centre)[:, None]], axis=1).reshape(-1, 3)
    axes = np.linalg.eigh(nodes.T * np.repeat(shares, 4) @ nodes)[1].T
    turns = motions(_SWEEP[:, None, None] * axes, centre)
    return np.r_[turns, turns @ motions(np.pi * np.roll(axes, 1, axis=0), centre)].reshape(-1, 4, 4)
