"""Turn a graph's sheets square and alike in orientation, carry each a little past its seams, and set them apart."""

from dataclasses import dataclass, replace

import numpy as np

from gamla_core.fit.graph.atlas import Sheet
from gamla_core.fit.graph.landmarks import Landmarks
from gamla_core.fit.graph.layout import square_axes
from gamla_core.fit.surface.packing import pack
from gamla_core.meshes.measures import as_complex, as_pairs, edge_lengths
from gamla_core.meshes.topology import among, sum_by
from gamla_core.model.graph_atlas import FARTHEST

_MOST_TWISTED = 0.02


@dataclass(frozen=True, eq=False)
class Placed:
    """A chart's landmarks: the first `own` of its `members`, and then those just across its seams.

    places: (V, m) their coordinates. slopes: (V, m, k), the derivative of the coordinates at each.
    """

    members: np.ndarray
    own: int
    places: np.ndarray
    slopes: np.ndarray


def place_sheets(sheets: list[Sheet], landmarks: Landmarks) -> tuple[list[Placed], bool]:
    """The charts, and whether they could all be given one orientation."""
    charts, graph = [_squared(sheet, landmarks) for sheet in sheets], landmarks.graph
    numbers, slopes = np.full(graph.size, -1), np.zeros_like(landmarks.tangents)
    for number, chart in enumerate(charts):
        numbers[chart.members], slopes[chart.members] = number, chart.slopes
    uncut = np.concatenate([sheet.members[sheet.graph.edges] for sheet in sheets])
    seams = graph.edges[~among(graph.edges, uncut) & (numbers[graph.edges] >= 0).all(axis=1)]
    seams = np.r_[seams, seams[:, ::-1]]
    agreement = np.sign(np.linalg.det(slopes[seams[:, 0]] @ slopes[seams[:, 1]].mT))
    signs = _orientations(charts, landmarks.points, numbers[seams], agreement)
    is_twisted = agreement * signs[numbers[seams]].prod(axis=1) < 0
    charts = [
        _past_seams(_mirrored(chart, sign), landmarks.points, seams[numbers[seams[:, 0]] == number])
        for number, (chart, sign) in enumerate(zip(charts, signs, strict=True))
    ]
    gutter = 2 * FARTHEST * graph.reach[numbers >= 0].max()
    return _set_apart(charts, gutter), bool(is_twisted.sum() <= _MOST_TWISTED * len(seams))


def _squared(sheet: Sheet, landmarks: Landmarks) -> Placed:
    places = sheet.places - sheet.places.mean(axis=0)
    points, tangents = landmarks.points[sheet.members], landmarks.tangents[sheet.members]
    places = places @ square_axes(places, points)
    start, end = np.r_[sheet.graph.edges, sheet.graph.edges[:, ::-1]].T
    # Least squares on each landmark's edges, in its own tangent plane.
    steps = tangents[start] @ (points[end] - points[start])[..., None]
    gram, right = (
        sum_by(start, (steps * other).reshape(len(start), -1), len(places)).reshape(-1, landmarks.dim, landmarks.dim)
        for other in (steps.mT, (places[end] - places[start])[:, None])
    )
    slopes = (np.linalg.pinv(gram, 1e-3, hermitian=True) @ right).mT @ tangents
    return Placed(sheet.members, len(places), places, slopes)


def _orientations(charts: list[Placed], points: np.ndarray, pairs: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """+1 or -1 for each chart, so that it agrees with its neighbours, the surest first; and faces out if it can."""
    votes, signs = np.zeros((len(charts), len(charts))), np.zeros(len(charts))
    np.add.at(votes, tuple(pairs.T), agreement)
    while not signs.all():
        piece = [int((signs == 0).argmax())]
        signs[piece] = 1
        while (pulls := votes @ signs * (signs == 0)).any():
            piece.append(int(np.abs(pulls).argmax()))
            signs[piece[-1]] = np.sign(pulls[piece[-1]])
        if points.shape[1] == charts[0].places.shape[1] + 1:
            middle = points[np.concatenate([charts[each].members for each in piece])].mean(axis=0)
            frames = (np.concat([charts[k].slopes, points[charts[k].members, None] - middle], axis=1) for k in piece)
            signs[piece] *= 1 if signs[piece] @ [np.linalg.det(each).sum() for each in frames] >= 0 else -1
    return signs


def _mirrored(chart: Placed, sign: float) -> Placed:
    mirror = np.r_[np.ones(chart.places.shape[1] - 1), sign]
    return replace(chart, places=chart.places * mirror, slopes=chart.slopes * mirror[:, None])


def _past_seams(chart: Placed, points: np.ndarray, seams: np.ndarray) -> Placed:
    """Decoders that share the rows on both sides of a seam agree along it. `seams` lead out of this chart."""
    seams = seams[edge_lengths(points, seams).argsort()]
    inner, outer = seams[np.unique(seams[:, 1], return_index=True)[1]].T
    slots = np.searchsorted(chart.members, inner)
    places = chart.places[slots] + np.einsum("nmk,nk->nm", chart.slopes[slots], points[outer] - points[inner])
    slopes = np.r_[chart.slopes, chart.slopes[slots]]
    return Placed(np.r_[chart.members, outer], chart.own, np.r_[chart.places, places], slopes)


def _set_apart(charts: list[Placed], gutter: float) -> list[Placed]:
    """Side by side in the first two coordinates, about the origin."""
    flats = pack([as_complex(chart.places) for chart in charts], gutter)
    middle = np.concatenate([flat[: chart.own] for chart, flat in zip(charts, flats, strict=True)]).mean()
    return [
        replace(chart, places=np.c_[as_pairs(flat - middle), chart.places[:, 2:]])
        for chart, flat in zip(charts, flats, strict=True)
    ]
