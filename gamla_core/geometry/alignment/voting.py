"""Guesses at a scan's pose, by the votes of point pair features (Drost and others, 2010).

A scan's normals have no side, so a feature ignores the second normal's, and each first normal is tried both ways.
Planes make some features so common that they say nothing; the rarest vote first, until a budget is spent.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from gamla_core.meshes.measures import length, tangent_frames

_MODEL_POINTS, _MOST_MODEL_POINTS = 900, 5_000
_CELLS_ACROSS_A_SCAN = 12
_REACH = 20  # cells
_TILTS, _HEADINGS, _TURNS = 5, 6, 30
_KEYS = (_REACH + 1) * (2 * _REACH + 1) * _TILTS * _HEADINGS
_VOTERS, _VOTES, _PEAKS = 48, 30_000, 3


@dataclass(frozen=True, eq=False)
class Oriented:
    """(N, 3) points in random order, and their unit normals."""

    points: np.ndarray
    normals: np.ndarray

    def __getitem__(self, index: np.ndarray | slice) -> "Oriented":
        return Oriented(self.points[index], self.normals[index])

    def thinned(self, cell: float) -> "Oriented":
        """One point for each cube and each way of facing, so that narrow faces keep some."""
        cubes = np.c_[self.points // cell, np.abs(self.normals).argmax(axis=1)].astype(np.int64)
        return self[np.sort(np.unique(cubes @ [1 << 42, 1 << 22, 4, 1], return_index=True)[1])]

    @property
    def frames(self) -> np.ndarray:
        """(N, 3, 3) right-handed rows, of which the last is the normal."""
        return np.stack([*tangent_frames(self.normals), self.normals], axis=1)


def voted_poses(model: Oriented, area: float, scan: Oriented) -> np.ndarray:
    """(B, 4, 4), right to within a cell and a few degrees if right at all."""
    span = 2 * float(np.quantile(length(scan.points - np.median(scan.points, axis=0)), 0.95))
    cell = (area / _MODEL_POINTS) ** 0.5
    cell *= (len(model.thinned(cell).points) / _MODEL_POINTS) ** 0.5
    cell = float(np.clip(span / _CELLS_ACROSS_A_SCAN, cell * (_MODEL_POINTS / _MOST_MODEL_POINTS) ** 0.5, cell))
    model, scan, reach = model.thinned(cell), scan.thinned(cell), min(span, _REACH * cell)
    pairs = cKDTree(model.points).query_pairs(reach, output_type="ndarray")
    first, second, frames = pairs.ravel(), pairs[:, ::-1].ravel(), model.frames
    keys, turns = _features(model, first, second, cell)
    order, counts = np.argsort(keys, kind="stable"), np.bincount(keys, minlength=_KEYS)
    firsts, turns, starts = first[order] * _TURNS, turns[order], np.cumsum(counts) - counts

    poses = []
    for side in (scan, Oriented(scan.points, -scan.normals)):
        for voter, frame in enumerate(side[:_VOTERS].frames):
            (others,) = np.nonzero(length(side.points - side.points[voter]) < reach)
            own_keys, own_turns = _features(side, np.full_like(others, voter), others, cell)
            rarest = np.argsort(counts[own_keys])
            rarest = rarest[np.cumsum(counts[own_keys[rarest]]) <= _VOTES]
            sizes = counts[own_keys[rarest]]
            matches = np.repeat(starts[own_keys[rarest]] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
            steps = (turns[matches] - np.repeat(own_turns[rarest], sizes) + (_TURNS + 0.5)).astype(np.int32) % _TURNS
            votes = np.bincount(firsts[matches] + steps, minlength=len(frames) * _TURNS).reshape(-1, _TURNS)
            for peak in np.argsort(votes.max(axis=1))[-_PEAKS:]:
                angle, pose = 2 * np.pi * votes[peak].argmax() / _TURNS, np.eye(4)
                cos, sin = np.cos(angle), np.sin(angle)
                pose[:3, :3] = frames[peak].T @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]] @ frame
                pose[:3, 3] = model.points[peak] - pose[:3, :3] @ side.points[voter]
                poses.append(pose)
    return np.array(poses)


def _features(cloud: Oriented, first: np.ndarray, second: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """A key for each pair that no rigid motion changes, and its angle about the first normal, in `_TURNS`."""
    points, normals = (cloud.points / cell).astype(np.float32), cloud.normals.astype(np.float32)
    frames = cloud[: first.max() + 1].frames.astype(np.float32).take(first, axis=0)
    x, y, height = np.einsum("pij,pj->ip", frames, points.take(second, axis=0) - points.take(first, axis=0))
    nx, ny, nz = np.einsum("pij,pj->ip", frames, normals.take(second, axis=0))
    turns = np.arctan2(y, x)
    tilts = np.rint(np.arccos(np.abs(nz).clip(max=1)) * ((_TILTS - 1) / (np.pi / 2)))
    headings = np.rint((np.arctan2(ny, nx) - turns) * (_HEADINGS / np.pi)).astype(np.int16) % _HEADINGS * (tilts > 0)
    places = np.rint(np.sqrt(x * x + y * y)) * (2 * _REACH + 1) + np.rint(height) + _REACH
    return ((places * _TILTS + tilts) * _HEADINGS + headings).astype(np.uint16), turns * (_TURNS / (2 * np.pi))
