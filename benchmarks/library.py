"""Every feature, called from Python."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import gamla_core as gc
from benchmarks.harness import Case, Options, Table, by_size
from benchmarks.inputs import NOISE, pebble, s_curve
from gamla_core import cells, deliverables, flows, samples

QUERIES = ("transform", "equation", "distance", "project", "normals", "curvature", "score_samples", "describe")


@dataclass(frozen=True)
class Size:
    points: int
    quads: int
    rows: int
    cells: int
    steps: int | None = None  # CycleGAN's cost is set by its steps, so it runs at one size


def run(options: Options) -> list[Table]:
    gc.Gamla(dim=2).fit(s_curve(2_000)[0])  # first calls load code
    sizes = options.size(
        [Size(10_000, 2_000, 2_000, 500, 1_000), Size(500_000, 40_000, 50_000, 4_000)], [Size(3_000, 500, 60, 100, 4)]
    )
    surfaces = (
        f"A lumpy closed surface and an S-shaped sheet, with noise {NOISE}. Queries are on the closed one. "
        "Peak memory is the whole process's, with its libraries and inputs."
    )
    return [
        by_size("Library: surfaces", surfaces, _surfaces, sizes),
        by_size(
            "Library: other data",
            "Generated samples; the fits of images are compared with other tools.",
            _others,
            sizes,
        ),
    ]


def _surfaces(size: Size) -> Iterator[Case]:
    points, sheet, count = pebble(size.points, NOISE), s_curve(size.points, NOISE)[0], f"{size.points:,} points"
    closed, opened = gc.Gamla(dim=2), gc.Gamla(dim=2)
    yield "fit, open", count, partial(opened.fit, sheet)
    yield "fit, closed", count, partial(closed.fit, points)
    for query in QUERIES:
        yield query, count, partial(getattr(closed, query), points)
    yield "inverse_transform", count, partial(closed.inverse_transform, closed.transform(points))
    yield "quad_mesh, open", f"{size.quads:,} quads", partial(opened.quad_mesh, size.quads)
    yield "quad_mesh, closed", f"{size.quads:,} quads", partial(closed.quad_mesh, size.quads)
    model = f"model of {count}"
    yield "level_set", model, partial(closed.level_set, 0.03)
    yield "interpolate", model, partial(closed.interpolate, points[0], points[1])
    yield "taylor", model, partial(closed.taylor, points[0])
    yield "to_numpy", model, closed.to_numpy
    yield "flat_pattern", model, partial(deliverables.flat_pattern, opened, "m")
    yield "deviation_map", count, partial(deliverables.deviation_map, opened, sheet)
    with TemporaryDirectory() as folder:
        yield "save", model, partial(closed.save, Path(folder, "model.gamla"))
        yield "load", model, partial(gc.load, Path(folder, "model.gamla"))
    yield "denoise", count, partial(gc.denoise, points)
    few = points[: size.rows * 2 + 1_000]
    for method in ("ysl23", "yx19", "cf18"):
        yield f"denoise, {method}", f"{len(few):,} points", partial(gc.denoise, few, method, dim=2)
    yield "denoise, gamla", f"{len(few):,} points", partial(gc.denoise, few, "gamla", model=closed)
    if size.steps:
        yield "denoise, cyclegan", f"{size.steps:,} steps", partial(gc.denoise, few, "cyclegan", steps=size.steps)


def _others(size: Size) -> Iterator[Case]:
    knot, bands = samples.make("knot", size.points), flows.synthetic_bands(size.rows + 500)
    yield "fit, curve", f"{len(knot):,} points", partial(gc.Gamla(dim=1).fit, knot)
    model, rows = gc.Gamla(dim=3, standardize=True), f"{size.rows:,} × 9"
    yield "fit, table", rows, partial(model.fit, samples.make("controls", size.rows))
    new = samples.make("knockouts", size.rows)
    yield "score_samples, table", rows, partial(model.score_samples, new)
    yield "explain, table", rows, partial(model.explain, new)
    counts = cells.synthetic_cells(size.cells)
    yield "cluster_cells", f"{size.cells:,} cells", partial(gc.cluster_cells, counts)
    yield "principal_flow", f"{len(bands):,} points", partial(flows.principal_flow, bands)
    yield "principal_submanifold", f"{len(bands):,} points", partial(flows.principal_submanifold, bands)
    yield "principal_boundary", f"{len(bands):,} points", partial(flows.principal_boundary, bands, bands.labels)
