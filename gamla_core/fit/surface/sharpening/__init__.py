"""Creases from points: the smooth fit's control mesh is cut where its faces meet, and carried onto them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from gamla_core.fit.surface.meshing import Mesh
from gamla_core.fit.surface.sharpening.corners import joined_corners
from gamla_core.fit.surface.sharpening.labelling import crossings, label_vertices, turns
from gamla_core.fit.surface.sharpening.sheets import Evidence, Sheets, assign, fit_sheets, nearby_sites
from gamla_core.fit.surface.sharpening.testing import crossed_edges, gains_in_normals, gains_over_smooth
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.editing import flip_to_delaunay, split_edges
from gamla_core.meshes.measures import dot, edge_lengths, face_areas, length, unit, vertex_areas, vertex_normals
from gamla_core.meshes.remeshing import flipped
from gamla_core.meshes.topology import Topology, edge_keys, joins_along, neighbour_mean, sum_by
from gamla_core.model.protocols import Equation
from gamla_core.pointcloud.samples import Samples

_MOST_POINTS = 400_000
# In grains.
_LONGEST_EDGE = 2.7
_BENT, _TOO_TIGHT = np.radians([8, 110])
_RELAXATIONS = 4


@dataclass(frozen=True)
class _Smooth:
    """The smooth surface, in grains."""

    equation: Equation
    spacing: float
    grain: float
    device: torch.device

    def heights(self, points: np.ndarray) -> np.ndarray:
        return self.equation(torch.from_numpy(points * self.grain).to(self.device))[:, 0].cpu().numpy() / self.grain

    def feet(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With their normals. Points stay where R answers for another side."""
        starts = torch.from_numpy(points * self.grain).to(self.device)
        feet, theirs, _ = (part.cpu().numpy() for part in project_to_level(self.equation, starts, self.spacing))
        feet = feet / self.grain
        agrees = ((dot(theirs, normals) > 0.2) & (length(feet - points) < self.spacing / self.grain))[:, None]
        return np.where(agrees, feet, points), np.where(agrees, theirs, normals)


def sharpen(mesh: Mesh, equation: Equation, samples: Samples, noise: float) -> CreasedMesh | None:
    """A fine mesh of the smooth surface that `equation` gives, with its creases; or None if it has none."""
    evidence, grain = _evidence(mesh, samples, noise)
    smooth = _Smooth(equation, mesh.spacing, grain, samples.points.device)
    vertices, normals, topology = _refined(mesh.vertices / grain, mesh.faces, smooth)
    sheets = label_vertices(evidence, vertices, normals, topology, trust=2)
    crossed = crossed_edges(sheets, vertices, topology, partial(gains_over_smooth, evidence, smooth.heights))
    if not crossed.any():
        return None
    fine = _with_detail(*_fitted(*_cut(sheets, vertices, topology, crossed), evidence), evidence, smooth)
    return replace(fine, vertices=fine.vertices * grain)


def sharpen_walls(mesh: Mesh, normals: np.ndarray, samples: Samples, noise: float) -> CreasedMesh:
    """For a mesh through points with `normals`. No smooth R is needed, and none could keep a wall's sides apart."""
    evidence, grain = _evidence(mesh, samples, noise)
    vertices, topology = mesh.vertices / grain, mesh.topology
    sheets = label_vertices(evidence, vertices, normals, topology, trust=20)
    crossed = crossed_edges(sheets, vertices, topology, partial(gains_in_normals, evidence))
    # A rim too narrow to have a face of its own is a crease, even if it was round.
    crossed |= turns(sheets, vertices, topology.edges) > _TOO_TIGHT
    fine = _fitted(*_cut(sheets, vertices, topology, crossed), evidence)[0]
    return replace(fine, vertices=fine.vertices * grain)


def _evidence(mesh: Mesh, samples: Samples, noise: float) -> tuple[Evidence, float]:
    """Also the grain."""
    some = samples[:_MOST_POINTS]
    grain = max((face_areas(mesh.vertices, mesh.faces).sum() / len(some)) ** 0.5, 2 * noise, mesh.spacing / 6)
    normals = None if some.normals is None else some.normals.cpu().numpy()
    return Evidence(some.points.cpu().numpy() / grain, normals, noise / grain), grain


def _refined(vertices: np.ndarray, faces: np.ndarray, smooth: _Smooth) -> tuple[np.ndarray, np.ndarray, Topology]:
    """Where the surface bends, edges are halved until a narrow face has vertices of its own."""
    vertices, normals = smooth.feet(vertices, vertex_normals(vertices, faces))
    for _ in range(2):
        topology = Topology(faces)
        edges = topology.edges
        is_bent = np.bincount(edges[edge_lengths(normals, edges) > _BENT].ravel(), minlength=len(vertices)) > 0
        halved = is_bent[edges].any(axis=1) & (edge_lengths(vertices, edges) > _LONGEST_EDGE)
        added, theirs = smooth.feet(vertices[edges[halved]].mean(axis=1), unit(normals[edges[halved]].sum(axis=1)))
        vertices, normals = np.r_[vertices, added], np.r_[normals, theirs]
        faces = flip_to_delaunay(vertices, split_edges(topology, halved), passes=2)
    return vertices, normals, Topology(faces)


def _cut(sheets: Sheets, vertices: np.ndarray, topology: Topology, crossed: np.ndarray) -> tuple[CreasedMesh, Sheets]:
    """As in extended marching cubes (Kobbelt and others, 2001): a face crossed twice holds a crease, thrice a corner.

    Also each wedge's sheet.
    """
    count, faces = len(vertices), split_edges(topology, crossed)
    vertices = np.r_[vertices, crossings(sheets, vertices, topology.edges[crossed])]
    is_middle = (faces >= count).all(axis=1)
    middles = faces[is_middle]
    corners = np.repeat(len(vertices) + np.arange(len(middles)), 3)
    fans = np.c_[Topology(middles).sides, corners]
    vertices, whole = np.r_[vertices, vertices[middles].mean(axis=1)], Topology(np.r_[faces[~is_middle], fans])
    inner = whole.edges[(whole.edges >= count).all(axis=1)]
    is_rim = np.isin(edge_keys(inner), edge_keys(fans[:, :2]))
    sources, wedges = whole.split(joins_along(whole, inner[~is_rim]))
    labels, sides = np.where(sources < count, sources, -1), Topology(wedges).sides
    for own, other in (sides.T, sides.T[::-1]) * 2:
        takes = (labels[own] < 0) & (labels[other] >= 0)
        labels[own[takes]] = labels[other[takes]]
    sheets = sheets.chosen(labels)
    return CreasedMesh(vertices, sources, sheets.at(vertices[sources])[1], wedges), sheets


def _fitted(mesh: CreasedMesh, sheets: Sheets, evidence: Evidence) -> tuple[CreasedMesh, Sheets]:
    """Vertices go onto their sheets, which are fitted again within the creases."""
    for steps in ((1, 4, 14), (1, 4, 14, 45)):
        mesh, kept = joined_corners(_relaxed(mesh, sheets))
        sheets = sheets.chosen(kept)
        sites, links = mesh.vertices[mesh.sources], Topology(mesh.wedges).edges
        owners = assign(evidence, sheets, sites, nearby_sites(evidence, sites, mesh.normals))
        areas = vertex_areas(sites, mesh.wedges)
        sheets = fit_sheets(
            evidence, owners, sites, mesh.normals, areas, links, steps if evidence.noise > 0.05 else (1, 4)
        )
    return _relaxed(mesh, sheets), sheets


def _with_detail(mesh: CreasedMesh, sheets: Sheets, evidence: Evidence, smooth: _Smooth) -> CreasedMesh:
    """Away from creases, the smooth surface follows detail that no quadric does."""
    beside = (np.bincount(mesh.sources) > 1)[mesh.sources] * 1.0
    diffuse = neighbour_mean(Topology(mesh.wedges).edges, len(beside), own_weight=1)
    share = 1 / (1 + ((0.05 * evidence.variance) / sheets.risks) ** 2)
    share *= 1 - (8 * (diffuse @ (diffuse @ (diffuse @ beside))) + beside).clip(max=1)
    own, vertices, normals = np.flatnonzero(share > 0.02), mesh.vertices.copy(), mesh.normals.copy()
    feet, theirs = smooth.feet(vertices[mesh.sources[own]], normals[own])
    vertices[mesh.sources[own]] += share[own, None] * (feet - vertices[mesh.sources[own]])
    normals[own] += share[own, None] * (theirs - normals[own])
    return replace(mesh, vertices=vertices, normals=unit(normals))


def _relaxed(mesh: CreasedMesh, sheets: Sheets) -> CreasedMesh:
    """Vertices onto their sheets, and those near a crease evenly spread, which undoes any fold that cutting made."""
    size, creases = len(mesh.vertices), mesh.creases
    degrees = np.bincount(creases.ravel(), minlength=size)
    along = neighbour_mean(creases, size, own_weight=1)
    for _ in range(2):
        topology, vertices = Topology(mesh.faces), mesh.vertices
        across = neighbour_mean(topology.edges, size, own_weight=1)
        is_free = ((across @ (across @ degrees) > 0) & ~topology.on_boundary & (degrees <= 2))[:, None]
        for _ in range(_RELAXATIONS):
            evened = np.where(degrees[:, None] > 0, along @ vertices, across @ vertices)
            vertices = _onto_sheets(np.where(is_free, evened, vertices), mesh.sources, sheets)
        mesh = flipped(replace(mesh, vertices=vertices, normals=sheets.at(vertices[mesh.sources])[1]), 2)
    return mesh


def _onto_sheets(vertices: np.ndarray, sources: np.ndarray, sheets: Sheets) -> np.ndarray:
    """A Newton step to where each vertex's sheets meet, damped in the directions that they hardly fix."""
    heights, normals = sheets.at(vertices[sources])
    moves = sum_by(sources, -heights[:, None] * normals, len(vertices))
    is_shared = np.bincount(sources) > 1
    own = is_shared[sources]
    planes = sum_by(sources[own], (normals[own, :, None] * normals[own, None]).reshape(-1, 9), len(vertices))[is_shared]
    planes = planes.reshape(-1, 3, 3)
    moves[is_shared] = np.linalg.solve(planes @ planes + 0.05**2 * np.eye(3), planes @ moves[is_shared, :, None])[
        ..., 0
    ]
    return vertices + moves / np.maximum(length(moves), 1)[:, None]
