"""Foliage and other clutter: dense points that form no sheet at any scale, in a scene whose other points do."""

import numpy as np
import torch
from torch import Tensor

from gamla_core.meshes.topology import component_labels
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.local_fits import quadric_misfits

_PROBES, _MOST_SITES, _FEWEST_POINTS = 128, 20_000, 2_000
_NEIGHBOURS, _SITES_POOLED = 32, 9
# A quadric's misfit over its radius; points that fill a ball give about 0.3.
_THIN, _THICK = 0.12, 0.16
_LEAST_SHARE, _SMALLEST_SHEET, _LEAST_DEEP = 0.12, 0.015, 0.1
# Scattered points, this many times as far apart as those of the sheets, are plain outliers.
_SPARSE = 4


def find_clutter(index: NeighbourIndex, points: Tensor) -> Tensor:
    """(N,) marks those of the `points` that lie in clutter; `index` holds a shuffled sample of them."""
    nothing, sample = torch.zeros_like(points[:, 0], dtype=torch.bool), index.points
    if len(sample) < _FEWEST_POINTS:
        return nothing
    thickness, radii = _thickness(index, sample[:_PROBES])
    is_thin = thickness < _THIN
    is_thick = (thickness > _THICK) & (radii < _SPARSE * radii[is_thin].median())
    if min(is_thin.sum(), is_thick.sum()) < _LEAST_SHARE * _PROBES:
        return nothing
    # Deep noise is thick too, but only in a narrow view.
    wider = [NeighbourIndex(sample[: len(sample) // step]) for step in (4, 16)]

    def thinnest(sites: Tensor) -> tuple[Tensor]:
        return (torch.stack([_thickness(each, sites)[0] for each in (index, *wider)]).amin(0),)

    if (thinnest(sample[:_PROBES])[0][is_thick] > _THICK).sum() < _LEAST_SHARE * _PROBES:
        return nothing
    sites = NeighbourIndex(sample[:_MOST_SITES])
    thickness = in_blocks(thinnest, sites.points, size=8_192)[0]
    near = sites.query(sites.points, _SITES_POOLED)[1]
    is_sheet = (thickness[near].median(1).values < (_THIN + _THICK) / 2).cpu().numpy()
    # A leaf is a sheet too, but a small one.
    pairs = np.c_[np.repeat(np.arange(len(near)), _SITES_POOLED), near.cpu().numpy().ravel()]
    islands = component_labels(pairs[is_sheet[pairs].all(axis=1)], len(near))
    is_clutter = np.bincount(islands)[islands] <= max(1, _SMALLEST_SHEET * is_sheet.sum())
    marks = torch.from_numpy(is_clutter).to(points.device)
    # An acute edge is thick at every scale too, but only in a band beside its two sheets.
    is_deep = marks[sites.query(sites.points[marks], 3 * _NEIGHBOURS)[1]].all(1)
    return marks[sites.query(points, 1)[1][:, 0]] if is_deep.sum() > _LEAST_DEEP * marks.sum() else nothing


def _thickness(index: NeighbourIndex, sites: Tensor) -> tuple[Tensor, Tensor]:
    distances, near = index.query(sites, _NEIGHBOURS)
    return quadric_misfits(index.points, near, 2) / distances[:, -1], distances[:, -1]
