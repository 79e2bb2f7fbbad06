"""Creases from points: the smooth fit's control mesh is cut where its faces meet, and carried onto them."""

from dataclasses import replace

import numpy as np
import torch

from gamla_core.fit.surface.sharpening.labelling import crossed_edges, crossings, label_vertices
from gamla_core.fit.surface.sharpening.sheets import Evidence, Sheets, assign, fit_sheets, nearby_sites
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.creases import CreasedMesh
from gamla_core.meshes.editing import flip_to_delaunay, split_edges
from gamla_core.meshes.measures import dot, edge_lengths, length, unit, vertex_areas, vertex_normals
from gamla_core.meshes.remeshing import flipped
from gamla_core.meshes.topology import Topology, edge_keys, joins_along, neighbour_mean, sum_by
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.protocols import Equation
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.samples import Samples

_MOST_POINTS = 400_000
# In grains.
_LONGEST_EDGE = 2.7
_BENT = np.radians(8)
_RELAXATIONS = 4


class _Smooth:
    """The smooth surface, in grains."""

    def __init__(self, equation: Equation, spacing: float, grain: float, device: torch.device) -> None:
        self._equation, self._spacing, self._grain, self._device = equation, spacing, grain, device

    def heights(self, points: np.ndarray) -> np.ndarray:
        return self._equation(torch.from_numpy(points * self._grain).to(self._device))[:, 0].cpu().numpy() / self._grain

    def feet(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With their normals. Points stay where R answers for another side."""
        starts = torch.from_numpy(points * self._grain).to(self._device)
        feet, theirs, _ = (part.cpu().numpy() for part in project_to_level(self._equation, starts, self._spacing))
        feet = feet / self._grain
        agrees = ((dot(theirs, normals) > 0.2) & (length(feet - points) < self._spacing / self._grain))[:, None]
        return np.where(agrees, feet, points), np.where(agrees, theirs, normals)


def sharpen(control_mesh: ControlMesh, equation: Equation, samples: Samples, scales: Scales) -> CreasedMesh | None:
    """A fine mesh of the surface with its creases, or None if it has none."""
    some = samples[:_MOST_POINTS]
    grain = max((control_mesh.area / len(some)) ** 0.5, 2 * scales.noise, control_mesh.spacing / 6)
    normals = None if some.normals is None else some.normals.cpu().numpy()
    evidence = Evidence(some.points.cpu().numpy() / grain, normals, scales.noise / grain)
    smooth = _Smooth(equation, control_mesh.spacing, grain, some.points.device)
    vertices, normals, topology = _refined(control_mesh.vertices / grain, control_mesh.cells, smooth)
    sheets = label_vertices(evidence, vertices, normals, topology)
    crossed = crossed_edges(evidence, sheets, vertices, topology, smooth.heights)
    if not crossed.any():
        return None
    mesh = _fitted(*_cut(sheets, vertices, topology, crossed), evidence, smooth)
    return replace(mesh, vertices=mesh.vertices * grain)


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


def _fitted(mesh: CreasedMesh, sheets: Sheets, evidence: Evidence, smooth: _Smooth) -> CreasedMesh:
    """Vertices go onto their sheets, which are fitted again within the creases."""
    for steps in ((1, 4, 14), (1, 4, 14, 45)):
        mesh = _relaxed(mesh, sheets)
        sites, links = mesh.vertices[mesh.sources], Topology(mesh.wedges).edges
        owners = assign(evidence, sheets, sites, nearby_sites(evidence, sites))
        areas = vertex_areas(sites, mesh.wedges)
        sheets = fit_sheets(
            evidence, owners, sites, mesh.normals, areas, links, steps if evidence.noise > 0.05 else (1, 4)
        )
    mesh = _relaxed(mesh, sheets)
    # Away from creases, the smooth surface follows detail that no quadric does.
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
    moves[is_shared] = np.linalg.solve(planes.reshape(-1, 3, 3) + 0.02 * np.eye(3), moves[is_shared, :, None])[..., 0]
    return vertices + moves / np.maximum(length(moves), 1)[:, None]
