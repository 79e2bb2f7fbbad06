"""Sheets: quadrics fitted at the vertices of a mesh, each to the points on its own side of any crease.

Each point belongs to one vertex. The moments of those points diffuse along the mesh's edges, so a neighbourhood of any
width costs the same, and none reaches across a cut or through a thin wall. Lengths are in grains: see `Evidence`.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.measures import dot, length, tangent_frames
from gamla_core.meshes.topology import neighbour_mean, sum_by
from gamla_core.numerics.blocks import cores

# In homogeneous coordinates a quadric has 10 terms, and their products are 35.
_TERMS, _QUARTICS = (list(combinations_with_replacement(range(4), degree)) for degree in (2, 4))
_FIRST, _SECOND = np.array(_TERMS).T
_GRAM = np.array([[_QUARTICS.index(tuple(sorted(one + other))) for one in _TERMS] for other in _TERMS])
# Standard deviations expected of a sheet's height, slopes and second-order terms.
_PRIOR = np.array([1.0, 0.5, 0.5, 0.1, 0.1, 0.1])
_LEAST_NOISE = 0.01
_CANDIDATES = 5
# The distance that a turn of one radian counts for, between points with normals.
_TURN = 2.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """The measured points, with oriented normals if they came with any.

    Lengths are in grains: the finest detail that the points can show, which is their spacing unless noise is deep.
    """

    points: np.ndarray
    normals: np.ndarray | None
    noise: float

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False)

    @cached_property
    def monomials(self) -> np.ndarray:
        """(N, 35) of degree up to four."""
        lifted = _lifted(self.points).T
        return np.stack([lifted[a] * lifted[b] * lifted[c] * lifted[d] for a, b, c, d in _QUARTICS], axis=1)

    @property
    def variance(self) -> float:
        return self.noise**2 + _LEAST_NOISE**2


class Sheets(NamedTuple):
    """forms: (S, 4, 4) symmetric; at x = (1, point), x'Fx is the height above the sheet.

    centres, spreads: the mean of the points fitted, and their variance along the sheet.
    risks: the squared error expected at the centre.
    """

    forms: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    risks: np.ndarray

    @classmethod
    def tangent_to(cls, points: np.ndarray, normals: np.ndarray) -> "Sheets":
        forms = np.zeros((len(points), 4, 4))
        forms[:, 0] = np.c_[-dot(points, normals), normals] / 2
        return cls(forms + forms.mT, points, np.ones(len(points)), np.full(len(points), 0.3))

    def chosen(self, which: np.ndarray) -> "Sheets":
        return Sheets(*(part.take(which, axis=0) for part in self))

    def at(self, points: np.ndarray, which: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Signed distances of points (..., 3), and unit normals there: of the sheets `which`, or of each in turn."""
        lifted = _lifted(points)
        halves = np.einsum("...ij,...j->...i", self.forms if which is None else self.forms.take(which, axis=0), lifted)
        slopes = np.maximum(length(halves[..., 1:]), 1e-9)
        return dot(halves, lifted) / (2 * slopes), halves[..., 1:] / slopes[..., None]


def _lifted(points: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones_like(points[..., :1]), points], axis=-1)


def nearby_sites(evidence: Evidence, sites: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(N, k) the sites that each point might belong to."""
    points = evidence.points
    if evidence.normals is not None:
        points, sites = np.c_[points, _TURN * evidence.normals], np.c_[sites, _TURN * normals]
    return cKDTree(sites).query(points, min(_CANDIDATES, len(sites)), workers=cores())[1]


def assign(evidence: Evidence, sheets: Sheets, sites: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(N,) the site, of those `near`, whose sheet explains each point best; -1 if none does."""
    owners, least = np.full(len(near), -1), np.full(len(near), np.inf)
    for site in near.T:
        heights, normals = sheets.at(evidence.points, site)
        squares = heights**2 / (evidence.variance + 0.03**2 + 2 * sheets.risks[site])
        offsets = evidence.points - sites[site]
        costs = squares + dot(offsets, offsets) / 2
        if evidence.normals is not None:
            turns = 1 - dot(normals, evidence.normals)
            costs, squares = costs + 10 * turns, np.where(turns > 1.3, np.inf, squares)
        better = (costs < least) & (squares < 4**2)
        owners[better], least[better] = site[better], costs[better]
    return owners


def fit_sheets(
    evidence: Evidence,
    owners: np.ndarray,
    sites: np.ndarray,
    normals: np.ndarray,
    areas: np.ndarray,
    links: np.ndarray,
    steps: tuple[int, ...],
) -> Sheets:
    """At `sites` with rough `normals`: a blend of the fits after each number of `steps` of diffusion along `links`."""
    size = len(sites)
    moments = np.c_[sum_by(owners % (size + 1), evidence.monomials, size + 1)[:size], areas]
    diffuse, features = neighbour_mean(links, size, own_weight=1), _local_features(sites, normals)
    fits = []
    for step in range(1, steps[-1] + 1):
        moments = diffuse @ moments
        if step in steps:
            fits.append(_solved(moments, features, sites, evidence.variance))
    weights = np.stack([fit.risks for fit in fits]) ** -2.0
    weights /= weights.sum(axis=0)
    return Sheets(*(np.einsum("ks,ks...->s...", weights, np.stack(parts)) for parts in zip(*fits, strict=True)))


def _local_features(sites: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(S, 7, 10): 1, u, v, uu, uv, vv and h of each site's frame, as combinations of the quadric's terms."""
    u, v, h = (np.c_[-dot(sites, axis), axis] for axis in (*tangent_frames(normals), normals))
    one = np.broadcast_to(np.eye(4)[0], u.shape)
    first, second = np.stack([one, u, v, u, u, v, h], axis=1), np.stack([one, one, one, u, v, v, one], axis=1)
    return first[..., _FIRST] * second[..., _SECOND] + first[..., _SECOND] * second[..., _FIRST] * (_FIRST != _SECOND)


def _solved(moments: np.ndarray, features: np.ndarray, sites: np.ndarray, variance: float) -> Sheets:
    """Ridge regression of heights, from the moments about the origin and, last among them, the area."""
    masses = moments[:, 0] + 1e-9
    gram = features @ (moments / masses[:, None]).take(_GRAM, axis=1) @ features.mT
    (uu, uv), (_, vv) = (gram[:, 1:3, 1:3] - gram[:, 0, 1:3, None] * gram[:, 0, None, 1:3]).transpose(1, 2, 0)
    spreads = np.sqrt(np.maximum(uu * vv - uv**2, 1e-4))
    # Gaussian weights count for as many points as lie on 4 pi times their variance.
    counts = 4 * np.pi * spreads * masses / moments[:, -1] + 1e-3
    ridges = np.eye(6) * (variance / counts)[:, None, None] / _PRIOR**2
    solution = np.linalg.solve(gram[:, :6, :6] + ridges, gram[:, :6, 6:])[..., 0]
    residual = np.c_[-solution, np.ones(len(gram))]
    misfits = np.einsum("si,sij,sj->s", residual, gram, residual) * counts / np.maximum(counts - 4, counts / 4)
    # The usual misfit is the noise as these weights see it; chance adds to it.
    usual = min(float(np.quantile(misfits, 0.3)), 1.2 * variance)
    excess = np.maximum(misfits - usual * (1 + 1.5 * np.sqrt(2 / counts)), 0)
    forms = np.zeros((len(gram), 4, 4))
    forms[:, _FIRST, _SECOND] = np.einsum("si,sij->sj", residual, features) / 2
    centres = np.where(masses[:, None] > 1e-6, moments[:, 1:4] / masses[:, None], sites)
    risks = 2 * variance / np.maximum(counts, 1) + excess + 0.3**2 * np.exp(-counts / 2)
    return Sheets(forms + forms.mT, centres, spreads, risks)
