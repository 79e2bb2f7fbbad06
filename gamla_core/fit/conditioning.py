"""A raw scan, made into the even and evenly noisy points that the surface recipe assumes.

Most clouds are that already, and pass through after a look at a few hundred probes.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.diagnostics.findings import Finding
from gamla_core.fit.task import Task
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.clutter import find_clutter
from gamla_core.pointcloud.local_fits import fewest_neighbours
from gamla_core.pointcloud.noise_estimation import Scales, estimate_scales
from gamla_core.pointcloud.noise_zones import (
    Zone,
    find_zones,
    outliers_by_zone,
    remark,
    smooth_by_zone,
    structured,
    usual_noise,
)
from gamla_core.pointcloud.outliers import find_outliers
from gamla_core.pointcloud.samples import Samples
from gamla_core.pointcloud.scan_lines import ScanLines, find_scan_lines
from gamla_core.pointcloud.smoothing import smooth_away
from gamla_core.pointcloud.thinning import even_sample
from gamla_core.wording import length, percent

_MOST_POINTS, _AMPLE_POINTS = 400_000, 60_000
# Two layers are taken for two scans of one surface if they lie within so many noises, and point spacings, of it.
_LAYER_NOISES, _LAYER_SPACINGS = 8.0, 1.2


@dataclass(frozen=True, eq=False)
class RawScan:
    """index: of the seen points, or the first of them. is_clutter: (N,) for the seen rows, and then the held ones."""

    index: NeighbourIndex
    is_clutter: Tensor
    lines: ScanLines | None

    @classmethod
    def plain(cls, task: Task) -> "RawScan":
        """Taken to have no clutter and no lines."""
        nothing = torch.zeros(len(task.seen) + len(task.held), dtype=torch.bool, device=task.seen.points.device)
        return cls(NeighbourIndex(task.seen.points[:_MOST_POINTS]), nothing, None)

    @classmethod
    def of(cls, task: Task) -> "RawScan":
        scan = cls.plain(task)
        if lines := find_scan_lines(scan.index):
            return replace(scan, lines=lines)
        return replace(scan, is_clutter=find_clutter(scan.index, torch.cat([task.seen.points, task.held.points])))


@dataclass(frozen=True, eq=False)
class Conditioned:
    """samples, scales: what to build the surface from. suspects: (N,) seen and then held rows that were left out.

    noise, loudest: of the measured points, where it is usual and where it is greatest.
    """

    samples: Samples
    scales: Scales
    suspects: Tensor
    noise: float
    loudest: float = 0.0
    findings: tuple[Finding, ...] = ()


def condition(task: Task, scan: RawScan) -> Conditioned:
    result = _without_flaws(task, scan)
    result = result if task.settings.smoothness is None else _at_smoothness(task, result)
    if task.seen.normals is None or result.samples.normals is not None:
        return result
    nearest = scan.index.query(result.samples.points, 1)[1][:, 0]
    return replace(result, samples=replace(result.samples, normals=task.seen.normals[nearest]))


def _without_flaws(task: Task, scan: RawScan) -> Conditioned:
    both, count = torch.cat([task.seen.points, task.held.points]), len(task.seen)
    is_kept = ~scan.is_clutter
    if scan.lines:
        result = _lofted(task, scan.lines, both)
    else:
        scales = estimate_scales(both[is_kept], 2, seed=task.seed)
        index = scan.index if is_kept.all() else NeighbourIndex(task.seen.points[is_kept[:count]][:_MOST_POINTS])
        zones = find_zones(index.points, 2, scales, task.seed, index) if task.settings.smoothness is None else []
        if zones:
            result = _smoothed_by_zone(task, index, zones, both)
            result = replace(result, suspects=result.suspects | scan.is_clutter)
        else:
            suspects = scan.is_clutter.clone()
            suspects[is_kept] = find_outliers(both[is_kept], 2, scales=scales, seed=task.seed)
            result = Conditioned(task.seen[~suspects[:count]], scales, suspects, scales.noise)
    if share := float(scan.is_clutter.double().mean()):
        text = (
            f"{percent(share)} of the points form no surface, as foliage does, and were left out as clutter: colour "
            "by 'stray' to see them."
        )
        result = replace(result, findings=(*result.findings, Finding("clutter", "doubtful", text)))
    return result


def _as_clean(points: Tensor, seed: int) -> tuple[Samples, Scales]:
    """Points whose noise was taken off. What is left is shared by neighbours, and more smoothing cannot remove it."""
    scales = Scales(0.0, estimate_scales(points, 2, seed=seed).spacing, fewest_neighbours(2), 24, smoothed=True)
    return Samples(points), scales


def _lofted(task: Task, lines: ScanLines, both: Tensor) -> Conditioned:
    task.tell("Joining the scan lines", 0.1)
    points = np.r_[lines.knots, lines.lofted()]
    order = np.random.default_rng(task.seed).permutation(len(points))
    samples, scales = _as_clean(both.new_tensor(points[order]), task.seed)
    is_outlier = find_outliers(samples.points, 2, scales=scales, seed=task.seed)
    gaps, nearest = (part[:, 0] for part in NeighbourIndex(both.new_tensor(lines.knots)).query(both, 1))
    suspects = is_outlier[torch.from_numpy(order.argsort())][nearest] | (gaps > 1.5 * lines.step)
    text = f"The points lie on scan lines about {_length(task, lines.gap)} apart, and the surface runs through them."
    if math.isfinite(error := lines.held_out_error()):
        text += (
            " The held-out error is measured on the lines; a whole line left out is typically missed by "
            f"{_length(task, error)}."
        )
    return Conditioned(samples[~is_outlier], scales, suspects, lines.noise, 0.0, (Finding("scan_lines", "good", text),))


def _smoothed_by_zone(task: Task, index: NeighbourIndex, zones: list[Zone], both: Tensor) -> Conditioned:
    task.tell("Smoothing by the local noise", 0.1)
    points, layered = index.points, [zone for zone in zones if _is_layered(zone.scales) and not zone.step]
    zones = [
        replace(zone, scales=structured(points[zone.core], zone.scales, zone.scales.thickness, task.seed))
        if zone in layered
        else zone
        for zone in zones
    ]
    is_outlier = outliers_by_zone(points, 2, zones, task.seed)
    smoothed = smooth_by_zone(points, 2, zones, is_outlier, "half")[~is_outlier]
    chosen = even_sample(smoothed, max(_AMPLE_POINTS, len(smoothed) // 3), np.random.default_rng(task.seed))
    # A row that was not looked at is suspect if it lies beside an outlier, or beside nothing.
    gaps, nearest = (part[:, 0] for part in index.query(both, 1))
    suspects = is_outlier[nearest] | (gaps > 3 * max(zone.scales.spacing for zone in zones))
    if layered:
        share = sum(float(zone.weights.sum()) for zone in layered) / len(points)
        text = (
            f"About {share:.0%} of the points lie in two layers {_length(task, 2 * layered[-1].scales.thickness)} "
            "apart, as if two scans were not quite aligned, and the fit runs between them. If they are the two sides "
            "of a thin wall, give normals or smoothness=0."
        )
        finding = Finding("merged_layers", "doubtful", text)
    else:
        code = "rounded_values" if zones[0].step else "uneven_noise"
        finding = Finding(code, "good", remark(zones, partial(_length, task)))
    loudest = max(zone.scales.noise for zone in zones)
    return Conditioned(*_as_clean(smoothed[chosen], task.seed), suspects, usual_noise(zones), loudest, (finding,))


def _is_layered(scales: Scales) -> bool:
    return scales.wall and scales.thickness < min(_LAYER_NOISES * scales.noise, _LAYER_SPACINGS * scales.spacing)


def _at_smoothness(task: Task, result: Conditioned) -> Conditioned:
    assert task.settings.smoothness is not None
    wavelength, points = task.settings.smoothness / task.frame.scale, result.samples.points
    if wavelength < 2 * result.scales.spacing:
        return replace(result, scales=replace(result.scales, neighbours=fewest_neighbours(2)))
    task.tell("Smoothing", 0.12)
    smoothed = smooth_away(points[:_MOST_POINTS], wavelength, result.scales.spacing)
    samples, scales = _as_clean(smoothed, task.seed)
    return replace(result, samples=samples, scales=scales)


def _length(task: Task, value: float) -> str:
    return length(float(f"{value * task.frame.scale:.2g}"), task.unit)
