"""A manifold of two or three dimensions in many columns: landmarks, their graph, flat charts, and last the decoders.

The stages are those of a surface in space, with a neighbour graph in place of triangles.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse

from gamla_core.fit.gaussian_process import fit_trend
from gamla_core.fit.graph.atlas import cut_into_sheets
from gamla_core.fit.graph.landmarks import MOST_DIMENSIONS, Landmarks, flat_landmarks
from gamla_core.fit.graph.neighbourhoods import nearest
from gamla_core.fit.graph.placing import Placed, place_sheets
from gamla_core.fit.task import Task
from gamla_core.model.graph_atlas import FARTHEST, GraphAtlas
from gamla_core.model.manifold import Manifold
from gamla_core.model.offsets import NormalOffsets
from gamla_core.model.spline import Spline
from gamla_core.pointcloud.dimension import principal_axes, signal_rank

_MOST_ROWS = 60_000
_COMPONENTS = 128
_MOST_LEFT_OUT = 0.15
_PROBES, _SURE = 3_000, 5.0
# The first guess at the noise is a share of the landmarks' edges.
_ROUGH_NOISE = 0.08
_LANDMARKS_A_CELL = {2: 3, 3: 10}
_ROWS_A_CELL, _MOST_ROWS_A_CELL = 6, 100


def fit_atlas(task: Task) -> Manifold | None:
    """None if the rows lie flat at no scale in the dimension that was asked for, or in any if none was."""
    if not 2 <= (task.settings.dim or 2) <= MOST_DIMENSIONS:
        return None
    task.tell("Finding tangent planes", 0.1)
    seen = task.seen.points[:_MOST_ROWS]
    centre = seen.mean(0)
    basis, deviations = principal_axes(seen - centre, _COMPONENTS)
    rows = ((seen - centre) @ basis.T).cpu().numpy()
    rank = max(signal_rank(deviations, *seen.shape), MOST_DIMENSIONS + 1)
    signal = np.ascontiguousarray(rows[:, :rank])
    if (landmarks := flat_landmarks(signal, task.settings.dim)) is None:
        return None
    task.tell("Round one: unfolding", 0.3)
    graph, dim = landmarks.graph, landmarks.dim
    sheets = cut_into_sheets(landmarks, whole=task.settings.charts == 1)
    if sum(len(sheet.members) for sheet in sheets) < (1 - _MOST_LEFT_OUT) * graph.size:
        return None
    gaps, cells = (part[:, 0] for part in nearest(landmarks.points, signal, 1))
    is_used = _signal_columns(rows, signal)
    rows, basis = rows[:, is_used], basis[torch.from_numpy(is_used)]
    cells[gaps > FARTHEST * graph.reach[cells]] = -1
    placed, orientable = place_sheets(sheets, landmarks)
    decoders = []
    for number, chart in enumerate(placed):
        task.tell("Fitting the decoders", 0.5 + 0.35 * number / len(placed))
        decoders.append(_decoder(chart, landmarks, rows, cells))
    atlas = replace(_assembled(placed, decoders, landmarks, basis, centre), orientable=orientable)
    task.tell("Round two: the complement", 0.88)
    return Manifold("atlas", task.frame, dim, atlas, _equation(atlas), device=seen.device)


def _equation(atlas: GraphAtlas) -> NormalOffsets:
    """In codimension one it grows outwards."""
    feet, tangents = atlas.jet(atlas.coordinates[torch.from_numpy(atlas.pieces == atlas.pieces[0])])
    equation = NormalOffsets.about(atlas, tangents[0])
    is_inward = len(feet.T) == len(tangents[0]) + 1 and (equation.normals(feet) * (feet - feet.mean(0))).sum() < 0
    return replace(equation, side=-1.0 if is_inward else 1.0)


def _signal_columns(rows: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """Those of the `signal`, and any weaker in which its nearest neighbours agree by more than chance would have it."""
    probes = rows[:_PROBES]
    beside = rows[nearest(signal, signal[:_PROBES], 2)[1][:, 1]]
    is_smooth = (probes * beside).mean(axis=0) > _SURE * np.square(probes).mean(axis=0) / len(probes) ** 0.5 + 1e-24
    return is_smooth | (np.arange(rows.shape[1]) < signal.shape[1])


def _decoder(chart: Placed, landmarks: Landmarks, rows: np.ndarray, cells: np.ndarray) -> Spline:
    """Through the rows of the chart's cells, each of which starts where its landmark's own linear map puts it."""
    most_cells = len(chart.members) // _LANDMARKS_A_CELL[landmarks.dim] + 1
    # A chart that was cut open has some landmarks twice.
    pairs = (_indicator(cells, landmarks) @ _indicator(chart.members, landmarks).T).nonzero()
    members, slots = (each[: _MOST_ROWS_A_CELL * most_cells] for each in pairs)
    offsets = (rows[members, : landmarks.points.shape[1]] - landmarks.points[cells[members]])[:, None]
    coordinates = torch.from_numpy(chart.places[slots] + (offsets @ chart.slopes[slots].mT)[:, 0])
    points, noise = torch.from_numpy(rows[members]), _ROUGH_NOISE * np.median(landmarks.graph.lengths)
    return fit_trend(points, coordinates, noise, per_cell=_ROWS_A_CELL, most_cells=most_cells, retries=2)[0]


def _indicator(indices: np.ndarray, landmarks: Landmarks) -> sparse.csr_array:
    """A row for each index, which marks that landmark; a negative one marks none."""
    (rows,) = np.nonzero(indices >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, indices[rows])), (len(indices), len(landmarks.points)))


def _assembled(
    placed: list[Placed], decoders: list[Spline], landmarks: Landmarks, basis: torch.Tensor, centre: torch.Tensor
) -> GraphAtlas:
    members = np.concatenate([chart.members[: chart.own] for chart in placed])
    coordinates = [torch.from_numpy(chart.places[: chart.own]) for chart in placed]
    graph = landmarks.graph.part(members)
    return GraphAtlas(
        basis,
        centre,
        tuple(replace(each, weights=each.weights.to(basis), origin=each.origin.to(basis)) for each in decoders),
        torch.cat([decoder(places) for decoder, places in zip(decoders, coordinates, strict=True)]).to(basis),
        torch.cat(coordinates).to(basis),
        np.repeat(np.arange(len(placed)), [chart.own for chart in placed]),
        graph.components,
        graph.edges,
        basis.new_tensor(graph.reach),
    )
