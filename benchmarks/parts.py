"""Meshes, creases, textures, alignment, sections, STEP and selections, called from Python, beside other tools."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import trimesh

import gamla_core as gc
from benchmarks.alignment import open3d_pose
from benchmarks.harness import Case, Options, Table, by_size
from benchmarks.inputs import bracket, bracket_scan, open3d_cloud, painted, pebble, scene
from gamla_core import deliverables, isolating

STEPS = ("floor", "cluster", "thin=0.02", "loop=0:0,1:0,0:1")


def run(options: Options) -> list[Table]:
    gc.Gamla(dim=2).fit(pebble(2_000))  # first calls load code
    if find_spec("open3d"):
        open3d_cloud(pebble(10))
    sizes = options.size([(0, 30_000), (3, 300_000)], [(0, 6_000)])
    parts = (
        "The bracket sample, as it is and with each triangle split in 64, and scans of it with 0.05 mm of noise. "
        "A row that names another tool does the same work as the one above it; Open3D's distance is in float32, and "
        "trimesh's sections are not measured for girth, area and diameter."
    )
    scans = "The closed surface, coloured; and the same standing on a floor among stray points."
    return [by_size("Library: parts", parts, _parts, sizes), by_size("Library: raw scans", scans, _scans, sizes)]


def _parts(size: tuple[int, int]) -> Iterator[Case]:
    design, scan, model, cloud = bracket(size[0]), bracket_scan(size[1]), gc.Gamla(), gc.Gamla(dim=2)
    mesh, moved = trimesh.Trimesh(design.points, design.faces, process=False), np.roll(scan, 1, axis=1) + 100
    faces, points, quads = f"{len(mesh.faces):,} triangles", f"{len(scan):,} points", size[1] // 6
    yield "fit, mesh", faces, partial(model.fit, design)
    yield "distance, mesh", points, partial(model.distance, scan)
    if has_open3d := find_spec("open3d"):
        yield "distance, mesh: Open3D", points, partial(_open3d_distance, mesh, scan)
    yield "transform, mesh", points, partial(model.transform, scan)
    yield "quad_mesh, creased", f"{quads:,} quads", partial(model.quad_mesh, quads)
    yield "alignment", points, partial(model.alignment, moved)
    if has_open3d:
        yield "alignment: Open3D", points, partial(open3d_pose, bracket_scan(60_000, 1) / 56, moved / 56)
    yield "deviation_map, mesh", points, partial(deliverables.deviation_map, model, scan)
    heights = np.arange(1.0, 80, 2)
    yield "40 sections", faces, partial(deliverables.section_series, model, at=heights, along="x")
    yield "40 sections: trimesh", faces, partial(mesh.section_multiplane, [0, 0, 0], [1, 0, 0], heights)
    yield "fit, cloud with creases", points, partial(cloud.fit, scan)
    yield "creases", points, cloud.creases
    yield "brep, mesh", faces, model.brep
    yield "brep, cloud with creases", points, partial(cloud.brep, unit="mm")


def _open3d_distance(mesh: trimesh.Trimesh, points: np.ndarray) -> np.ndarray:
    import open3d

    rays = open3d.t.geometry.RaycastingScene()
    rays.add_triangles(np.array(mesh.vertices, "f4"), np.array(mesh.faces, "u4"))
    return rays.compute_signed_distance(points.astype("f4")).numpy()


def _scans(size: tuple[int, int]) -> Iterator[Case]:
    count = size[1]
    model, points = gc.Gamla(dim=2).fit(painted(count)), f"{3 * count:,} points"
    yield "quad_mesh, textured", f"{count:,} points", partial(model.quad_mesh, min(count // 3, 10_000), texture=True)
    yield "brep, free-form", f"{count:,} points", partial(model.brep, unit="mm")
    data = scene(3 * count)
    cloud = open3d_cloud(data.points) if find_spec("open3d") else None
    for step in STEPS:
        yield f"isolate, {step.partition('=')[0]}", points, partial(isolating.isolate, data, step)
        if cloud and step == "floor":
            yield "isolate, floor: Open3D", points, partial(cloud.segment_plane, 0.015, 3, 1_000)
        if cloud and step.startswith("thin"):
            yield "isolate, thin: Open3D", points, partial(cloud.voxel_down_sample, 0.02)
