"""Judge a fitted surface on rows that it did not see, and say in words what is wrong with it."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from gamla_core.fit.task import Task
from gamla_core.geometry import differential, projection
from gamla_core.geometry.describing import is_sharp, stray_distance
from gamla_core.manifold import Manifold
from gamla_core.meshes.measures import area_vectors, dot, face_areas, mean_stretch, signed_areas, unit
from gamla_core.report import Report
from gamla_core.skeleton import Skeleton

_SHAPE_PROBES = 1_500


def assess(task: Task, manifold: Manifold, rows: int, noise: float, points: Tensor, suspects: Tensor) -> Report:
    """`points` are the seen rows, then the held ones; `suspects` marks those that were left out as strays."""
    task.tell("Checking the fit", 0.93)
    skeleton, scale = manifold.skeleton, task.frame.scale
    assert skeleton is not None
    misses, suspect = _misses(manifold, task.held), suspects[len(task.seen) :].cpu().numpy()
    limit = stray_distance(skeleton, np.quantile(misses[~suspect] if not suspect.all() else misses, 0.95))
    strays = int((_misses(manifold, points[suspects]) > limit).sum())
    coverage = float((misses <= limit).mean() / max(1 - (suspect & (misses > limit)).mean(), 1e-9))
    misses = misses[~suspect | (misses <= limit)]
    report = Report(
        verdict="good",
        findings=(),
        rows=rows,
        rms=float(np.sqrt(np.square(misses).mean())) * scale,
        p95=float(np.quantile(misses, 0.95)) * scale,
        maximum=float(misses.max()) * scale,
        noise=noise * scale,
        coverage=coverage,
        seconds=0.0,
        device=manifold.device.type,
        seed=task.seed,
        recipe=task.recipe,
        charts=int(skeleton.charts.max()) + 1,
        strays=round(strays * max(1, rows / len(points)) if len(points) >= 900_000 else strays),
    )
    report, unresolved = _with_shape(report, manifold, skeleton)
    return _with_verdict(report, unresolved, report.p95 / scale / skeleton.spacing, report.p95 / scale)


def _misses(manifold: Manifold, points: Tensor) -> np.ndarray:
    return (projection.project(manifold, points) - points).norm(dim=1).cpu().numpy()


def _with_shape(report: Report, manifold: Manifold, skeleton: Skeleton) -> tuple[Report, int]:
    """The report with the figures of a surface, and the number of faces at which R and the skeleton disagree."""
    topology, vertices, faces = skeleton.topology, skeleton.vertices, skeleton.cells
    some = slice(None, None, len(faces) // _SHAPE_PROBES + 1)
    middles = manifold.tensor(vertices[faces].mean(axis=1))
    slopes = unit(manifold.equation.linearize(middles)[1][:, 0].cpu().numpy())
    agreement = dot(slopes, unit(area_vectors(vertices, faces)))
    feet = projection.land(manifold.equation, middles[some], skeleton.spacing)
    curvatures = differential.principal_curvatures(manifold.equation, feet)[1].cpu().numpy()
    scales = differential.chart_scales(
        manifold, manifold.tensor(skeleton.coordinates[skeleton.corners[some]].mean(axis=1))
    )
    return replace(
        report,
        pieces=int(topology.pieces.max()) + 1,
        stretch=mean_stretch(scales, face_areas(vertices, faces[some])),
        folds=int((signed_areas(skeleton.coordinates, skeleton.corners) <= 0).sum()),
        genus=topology.genus if skeleton.sided else None,
        rims=len(topology.loops),
        sided=skeleton.sided,
        rounded_share=float(is_sharp(skeleton, curvatures).mean()),
    ), int(((agreement if skeleton.sided else np.abs(agreement)) < 0.3).sum())


def _with_verdict(report: Report, unresolved: int, roughness: float, thickness: float) -> Report:
    """`roughness` and `thickness` are the 95th percentile of the error over the spacing, and over the data's size."""
    faults = {
        f"Only {report.coverage:.0%} of the points lie on the fitted surface: crop away clutter, or check that the "
        "points form a surface.": report.coverage < 0.8,
        "The points lie far from any one surface: they may fill a volume, so check the columns, or try another "
        "dimension.": thickness > 0.2 or roughness > 2,
        f"The surface fell apart into {report.pieces} pieces: the points are too sparse or too scattered, so crop "
        "away clutter or scan more densely.": report.pieces >= 60,
    }
    doubts = {
        f"{1 - report.coverage:.0%} of the points lie off the fitted surface, on parts too small or too sparse to "
        "follow: colour by error to see them.": 0.8 <= report.coverage < 0.97,
        f"The charts fold at {report.folds} cells, where coordinates are not unique: try charts='auto'.": bool(
            report.folds
        ),
        f"The charts stretch lengths by {report.stretch or 0:.0%} on average: try charts='auto', which makes more "
        "of them.": (report.stretch or 0) > 0.15,
        "Some parts are thinner or sharper than the spacing of the points, so the number of holes and handles may be "
        "wrong: scan them more densely.": unresolved > 8,
    }
    remarks = {
        "The surface has no sides, like a Möbius strip: distances are unsigned.": report.sided is False,
        f"{report.strays:,} stray points were left out.": report.strays > 0,
        f"Sharp edges were rounded on {report.rounded_share or 0:.1%} of the surface: colour by 'sharp' to see "
        "where.": (report.rounded_share or 0) > 0.005,
    }
    findings = tuple(text for text, applies in (faults | doubts | remarks).items() if applies)
    verdict = "bad" if any(faults.values()) else "doubtful" if any(doubts.values()) else "good"
    return replace(report, verdict=verdict, findings=findings)  # type: ignore[arg-type]
