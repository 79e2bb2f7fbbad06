"""A quick look at a cloud through a few hundred probes: its dimension, noise and best neighbourhood size."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gamla_core.fit.local_fits import (
    ball_weights,
    fewest_neighbours,
    fit_locally,
    gather,
    principal_frames,
    shuffled,
    unit_frame,
)
from gamla_core.neighbours import NeighbourIndex

_PROBES = 192
_MOST_POINTS = 64_000
_WIDEST = 1024
# A neighbourhood shows the manifold, not a blob of noise, once its thickness is below this share of its radius.
_THIN = 0.3
_CLEAR_GAP = 0.15
_FAINT_GAP = 0.5


@dataclass(frozen=True)
class Survey:
    """Lengths are in the points' units.

    noise: standard deviation of one coordinate; next to nothing for a clean cloud.
    spacing: side of the cube of manifold that holds one point, where the density is typical.
    neighbours: the size of the local fit that best predicts held-out points.
    resolving: the smallest neighbourhood that is wider than the noise is thick.
    """

    noise: float
    spacing: float
    neighbours: int
    resolving: int


def _some_rows(points: Tensor, seed: int) -> tuple[Tensor, float]:
    some = points[shuffled(len(points), seed, points.device, _MOST_POINTS)]
    centre, length = unit_frame(some)
    return ((some - centre) / length).float(), length


def estimate_dimension(points: Tensor, *, seed: int = 0) -> int | None:
    """The first clear gap in local variances as neighbourhoods outgrow the noise; None if the points fill space."""
    rows, _ = _some_rows(points, seed)
    size = min(len(rows), max(32, min(4 * rows.shape[1], 96)))
    probes, best, found = rows[:_PROBES], _FAINT_GAP, None
    while rows.shape[1] > 1 and size >= 4:
        indices = NeighbourIndex(rows).query(probes, size)[1]
        around = gather(rows, indices)
        variances = torch.linalg.svdvals(around - around.mean(2, keepdim=True)).square()[:, : size // 4 + 1]
        floor = 1e-8 * variances[:, :1] + 1e-30
        gaps = ((variances[:, 1:] + floor) / (variances[:, :-1] + floor)).median(0).values.tolist()
        if min(gaps) < _CLEAR_GAP:
            return next(dim for dim, gap in enumerate(gaps, 1) if gap < _CLEAR_GAP)
        if min(gaps) < best:
            best, found = min(gaps), 1 + gaps.index(min(gaps))
        if len(rows) < 8 * size:
            break
        rows = rows[: len(rows) // 2]
    return found


def survey(points: Tensor, dim: int, *, seed: int = 0) -> Survey:
    """Measure points (N, n) near a manifold of dimension `dim`, in a time that does not grow with N."""
    rows, length = _some_rows(points, seed)
    fewest = min(fewest_neighbours(dim), len(rows))
    probes, thinning = rows[:_PROBES], 0
    thinness = []
    while True:
        some = rows[: len(rows) >> thinning]
        distances, indices = NeighbourIndex(some).query(probes, 2 * fewest)
        variances = principal_frames(gather(some, indices), torch.ones_like(distances))[1]
        ratio = variances[:, dim:].mean(1) / (2 * variances[:, :dim].mean(1) * (dim + 2) / 2).clamp_min(1e-30)
        thinness.append(float(ratio.median().sqrt()))
        if thinness[-1] < _THIN * 0.85 or len(some) < 16 * fewest:
            break
        thinning += 1
    thinning = thinness.index(min(thinness))
    resolving = fewest << (thinning + 1) if thinning else fewest
    rows = rows[: len(rows) >> max(0, thinning - 2)]
    first = resolving >> max(0, thinning - 2)
    index = NeighbourIndex(rows)
    if thinning:
        probes = rows[index.query(probes, first)[1]].mean(1)
    distances, indices = index.query(probes, max(first, min(_WIDEST, len(rows) // 4)))
    around = gather(rows, indices)
    sizes = [first << step for step in range(12) if first << step <= indices.shape[1]] or [indices.shape[1]]
    misfits, errors = [], []
    for size in sizes:
        weights = ball_weights(distances[:, :size])
        fits = fit_locally(around[..., :size], weights, dim)
        if size == sizes[0]:
            along = fits.place(around[..., :size])[0][:, 1 : 1 + dim].square().sum(1)
            inner = along.topk(max(1, size // 3), largest=False).indices
        terms, heights = fits.place(around.gather(2, inner[:, None].expand(-1, around.shape[1], -1)))
        kept = (1 - weights.gather(1, inner) * fits.leverage(terms)).clamp_min(0.05)
        errors.append((heights.square().mean(1) / kept.square()).mean(1))
        misfits.append(float(fits.misfit.median()))
        if len(errors) > 1 and errors[-1].median() > 1.5 * errors[0].median():
            break
    scores = torch.stack(errors).clamp_min(1e-20).log().mean(1)
    factor = len(points) / len(rows)
    variance = misfits[0]
    if not thinning and len(misfits) > 1:
        variance = max(0.0, min(misfits[0] * 1.08, misfits[0] * 1.08 - (misfits[1] - misfits[0]) / 2))
    ball = math.pi ** (dim / 2) / math.gamma(dim / 2 + 1)
    reach = float(distances[:, sizes[0] - 1].median())
    return Survey(
        noise=math.sqrt(variance) * length,
        spacing=reach * (ball / (sizes[0] * factor)) ** (1 / dim) * length,
        neighbours=round(sizes[int(scores.argmin())] * (factor if variance else 1)),
        resolving=round(resolving * (len(points) / min(len(points), _MOST_POINTS) if thinning else 1)),
    )
