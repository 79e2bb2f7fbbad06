"""The borders between a mesh's regions: chains from corner to corner, and each region's loops of them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.meshes.measures import dot, unit

# No tessellation of a smooth curve turns by this much.
_CORNER = np.cos(np.radians(42))


class Chain(NamedTuple):
    """`vertices` in order, with the first of `regions` on the left. At the mesh's boundary there is no second.

    facing: (S, 3) the mean normal of the triangles beside each segment; None unless they meet smoothly all along.
    """

    vertices: np.ndarray
    regions: tuple[int, ...]
    facing: np.ndarray | None


class Use(NamedTuple):
    """A chain as one region's loop runs along it, and that region's `sides` of triangles in the loop's order."""

    chain: int
    is_forward: bool
    sides: np.ndarray


@dataclass(frozen=True, eq=False)
class Borders:
    """`loops` has a list for each region. Seen from outside, a loop keeps its region on the left."""

    chains: list[Chain]
    loops: list[list[list[Use]]]

    @classmethod
    def of(cls, mesh: SourceMesh, labels: np.ndarray, pinned: np.ndarray) -> Self:
        """`labels` (F,) are the regions. `pinned` (V,) vertices are corners wherever a border passes through them."""
        topology = mesh.topology
        is_cut = np.not_equal(*labels[topology.joined_faces.T])
        twins, is_smooth = np.full(mesh.faces.size, -1), np.zeros(mesh.faces.size, dtype=bool)
        twins[topology.joins] = topology.joins[:, ::-1]
        is_smooth[topology.joins[~mesh.is_crease]] = True
        sides = np.r_[topology.joins[is_cut].ravel(), topology.open_sides]
        wedges = topology.fans(is_cut).ravel()
        leaving, following = np.full(wedges.max() + 1, -1), np.full(mesh.faces.size, -1)
        leaving[wedges[sides]] = sides
        following[sides] = leaving[wedges[topology.next_corner(sides)]]

        starts, ends = topology.sides.T
        edges = topology.sides[np.r_[topology.joins[is_cut, 0], topology.open_sides]]
        is_corner = pinned | (np.bincount(edges.ravel(), minlength=len(pinned)) != 2)
        before, after = (
            unit(mesh.vertices[ends[own]] - mesh.vertices[starts[own]]) for own in (sides, following[sides])
        )
        is_corner[ends[sides[dot(before, after) < _CORNER]]] = True

        chains: list[Chain] = []
        loops: list[list[list[Use]]] = [[] for _ in range(labels.max() + 1)]
        chain_of: dict[int, int] = {}
        for cycle in _cycles(sides, following):
            if not is_corner[starts[cycle]].any():
                is_corner[starts[cycle].min()] = True
            breaks = np.flatnonzero(is_corner[starts[cycle]])
            region, loop = int(labels[cycle[0] // 3]), []
            for run in np.split(np.roll(cycle, -breaks[0]), breaks[1:] - breaks[0]):
                if (twin := twins[run[-1]]) in chain_of:
                    loop.append(Use(chain_of[twin], False, run))
                    continue
                chain_of[run[0]] = len(chains)
                loop.append(Use(len(chains), True, run))
                regions = (region,) if twin < 0 else (region, int(labels[twin // 3]))
                facing = unit(mesh.normals[run // 3] + mesh.normals[twins[run] // 3]) if is_smooth[run].all() else None
                chains.append(Chain(np.r_[starts[run], ends[run[-1]]], regions, facing))
            loops[region].append(loop)
        return cls(chains, loops)


def _cycles(sides: np.ndarray, following: np.ndarray) -> list[np.ndarray]:
    onward, cycles = dict(zip(sides.tolist(), following[sides].tolist(), strict=True)), []
    for start in np.sort(sides).tolist():
        cycle = []
        while start in onward:
            cycle.append(start)
            start = onward.pop(start)
        if cycle:
            cycles.append(np.array(cycle))
    return cycles
