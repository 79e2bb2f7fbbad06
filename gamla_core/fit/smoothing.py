"""Move noisy points onto local polynomial fits, at the scales that suit each place."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from gamla_core.fit.local_fits import LocalFits, ball_weights, fewest_neighbours, fit_locally, gather, unit_frame
from gamla_core.fit.strays import find_strays
from gamla_core.fit.surveying import Survey, estimate_dimension, survey
from gamla_core.neighbours import NeighbourIndex
from gamla_core.progress import OnStep, Step, ignore_step

__all__ = ["Smoothed", "Survey", "estimate_dimension", "find_strays", "smooth", "survey"]


@dataclass(frozen=True)
class Smoothed:
    """points (Q, n); normals (Q, n), unit and of either sign; errors (Q,), the standard error across the manifold."""

    points: Tensor
    normals: Tensor
    errors: Tensor


def _curve_order(rows: Tensor) -> Tensor:
    wide = rows[:, rows.std(0).argsort(descending=True)[:3]]
    cells = ((wide / 6 + 0.5).clamp(0, 1) * 4095).long()
    code = torch.zeros_like(cells)
    for bit in range(12):
        code |= (cells >> bit & 1) << (bit * cells.shape[1])
    return (code << torch.arange(cells.shape[1], device=rows.device)).sum(1).argsort(stable=True)


def _one_scale(rows, anchors, index, queries, query_anchors, size, dim, noise, recentre):  # type: ignore[no-untyped-def]
    seeds, count = anchors[:: max(1, size // 6)], 3
    if len(queries) < len(seeds):
        seeds, count = query_anchors, 1
    if recentre:
        seeds = anchors[index.query(seeds, size // 2)[1]].mean(1)
    distances, indices = index.query(seeds, size)
    fits = fit_locally(gather(rows, indices), ball_weights(distances), dim)
    gaps, near = NeighbourIndex(seeds).query(query_anchors, count)
    flat = near.flatten()
    each = LocalFits(dim, *(getattr(fits, f.name)[flat] for f in fields(fits)[1:]))
    terms, heights = each.place(queries.repeat_interleave(near.shape[1], 0)[..., None])
    heights = heights[..., 0] - noise**2 * each.bending()
    slopes = each.slopes(terms)[..., 0]
    across = each.frames[:, dim:] - slopes @ each.frames[:, :dim]
    moves = -((heights / across.square().sum(2))[..., None] * across).sum(1)
    normals = torch.nn.functional.normalize(across[:, -1], dim=1)
    risk = noise**2 * each.leverage(terms)[:, 0] + 0.5 * (each.misfit - noise**2).clamp_min(0) + 1e-16
    return moves.view(*near.shape, -1), normals.view(*near.shape, -1), risk.view(near.shape)


def _blend(parts: list) -> tuple[Tensor, Tensor, Tensor]:
    moves, normals, risk = (torch.cat(part, 1) for part in zip(*parts, strict=True))
    weights = torch.softmax(-2 * risk.log(), 1)
    best = normals[torch.arange(len(risk)), weights.argmax(1)]
    signs = (normals * best[:, None]).sum(2).sign()
    normal = torch.nn.functional.normalize((normals * (signs * weights)[..., None]).sum(1), dim=1)
    return (moves * weights[..., None]).sum(1), normal, (risk * weights).sum(1)


def smooth(
    points: Tensor,
    dim: int,
    *,
    queries: Tensor | None = None,
    found: Survey | None = None,
    seed: int = 0,
    on_step: OnStep = ignore_step,
) -> Smoothed:
    """The points (N, n), or the queries, moved onto the manifold that the points lie near."""
    found = found or survey(points, dim, seed=seed)
    centre, length = unit_frame(points)
    rows, noise = ((points - centre) / length).float(), found.noise / length
    asked = rows if queries is None else ((queries - centre) / length).float()
    rows = rows[_curve_order(rows)]
    anchors, asked_anchors, index = rows, asked, NeighbourIndex(rows)
    fewest = fewest_neighbours(dim)
    if found.resolving > fewest:
        both = torch.cat([rows, asked])
        both = both + _blend([_one_scale(rows, rows, index, both, both, found.resolving, dim, noise, True)])[0]
        anchors, asked_anchors = both[: len(rows)], both[len(rows) :]
        index = NeighbourIndex(anchors)
    sizes = sorted({min(len(rows), max(fewest, int(found.neighbours * f))) for f in (0.25, 0.5, 1, 2, 4)})
    parts = []
    for done, size in enumerate(sizes):
        on_step(Step("Smoothing", done / len(sizes)))
        parts.append(_one_scale(rows, anchors, index, asked, asked_anchors, size, dim, noise, False))
    moves, normals, risk = _blend(parts)
    moves *= (noise**2 / (noise**2 + (risk - noise**2).clamp_min(0) + 1e-20))[:, None]
    start = points if queries is None else queries
    return Smoothed(start + moves.to(start) * length, normals.to(start), risk.sqrt().to(start) * length)
