"""From points to a surface and to quads, beside screened Poisson and Instant Meshes, on many shapes."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import trimesh

import gamla_core as gc
from benchmarks.harness import Options, Table, measured, mebibytes, peak_memory, seconds
from benchmarks.inputs import open3d_cloud, pebble, rms
from gamla_core import io, samples
from gamla_core.meshes.diagonals import split_quads
from gamla_core.meshes.locate import ExactLocator
from gamla_core.meshes.measures import corner_angles

POISSON_DEPTH = 8
PROBES = 20_000


class Result(NamedTuple):
    """The time of the quads includes that of the surface."""

    surface_time: float
    surface_error: float
    quads_time: float
    quads_error: float
    corner_error: float
    memory: float

    def cells(self) -> list[str]:
        return [
            *(seconds(self.surface_time), f"{self.surface_error:.2e}"),
            *(seconds(self.quads_time), f"{self.quads_error:.2e}"),
            *(f"{self.corner_error:.1f}°", mebibytes(self.memory)),
        ]


def run(options: Options) -> list[Table]:
    count, faces = options.size((50_000, 10_000), (3_000, 600))
    about = (
        f"{count:,} clean points with no normals, to a surface and on to about {faces:,} quads. Errors are the RMS "
        "distance of other true points, in bounding radii. The peer is Open3D's screened Poisson at depth "
        f"{POISSON_DEPTH}, with its normals, and then Instant Meshes."
    )
    headings = ["Surface", "Surface error", "Surface and quads", "Quads' error"]
    each = Table("Peers: shapes", about, ["Shape", "Tool", *headings, "Mean corner error", "Peak memory"])
    try:
        _peer(*[pebble(300)] * 2, 100)  # first calls load code
    except ImportError as missing:
        return [Table(each.title, f"Skipped: {missing}.", [])]
    _gamla(*[pebble(2_000)] * 2, 100)
    ratios = {}
    for name, cloud in _shapes(count + PROBES, options.data):
        cloud = cloud - (cloud.min(axis=0) + cloud.max(axis=0)) / 2
        points, truth = np.split(cloud / np.linalg.norm(cloud, axis=1).max(), [count])
        ours, theirs = _gamla(points, truth, faces), _peer(points, truth, faces)
        each.add(name, "GAMLA", *ours.cells())
        each.add("", "Peer", *theirs.cells())
        ratios[name] = np.divide(theirs, ours)[:4]
    about = f"The peer's time or error over GAMLA's, on {len(ratios)} shapes. Above 1, GAMLA is faster or closer."
    summary, names, table = (
        Table("Peers: shapes in brief", about, ["", *headings]),
        list(ratios),
        np.array([*ratios.values()]),
    )
    summary.add("Median", *(f"{ratio:.1f}×" for ratio in np.median(table, axis=0)))
    summary.add("Worst", *(f"{column.min():.1f}× ({names[column.argmin()]})" for column in table.T))
    return [summary, each]


def _shapes(count: int, folder: Path | None) -> Iterator[tuple[str, np.ndarray]]:
    yield "Stanford Bunny", samples.make("bunny", count).points
    for path in sorted(folder.iterdir()) if folder else []:
        if path.suffix.lower() in io.MESH_FORMATS and (data := gc.read(path)).faces is not None:
            mesh = trimesh.Trimesh(data.points, data.faces, process=False)
            yield path.stem, np.asarray(trimesh.sample.sample_surface(mesh, count, seed=0)[0])


def _gamla(points: np.ndarray, truth: np.ndarray, faces: int) -> Result:
    (model, fitting), memory = measured(lambda: gc.Gamla(dim=2).fit(points)), peak_memory()
    quads, laying = measured(lambda: model.quad_mesh(faces, fill_holes=True))
    memory = max(memory, peak_memory())
    return Result(fitting, rms(model.distance(truth)), fitting + laying, *_quad_errors(truth, quads), memory)


def _peer(points: np.ndarray, truth: np.ndarray, faces: int) -> Result:
    (surface, fitting), memory = measured(lambda: _poisson(points)), peak_memory()
    quads, laying = measured(lambda: _instant_meshes(surface, faces))
    memory, error = max(memory, peak_memory()), rms(ExactLocator(surface.vertices, surface.faces)(truth).distance)
    return Result(fitting, error, fitting + laying, *_quad_errors(truth, quads), memory)


def _quad_errors(truth: np.ndarray, mesh: gc.Shape) -> tuple[float, float]:
    distances = ExactLocator(mesh.vertices, split_quads(mesh.faces, mesh.vertices))(truth).distance
    return rms(distances), np.abs(np.degrees(corner_angles(mesh.vertices, mesh.faces)) - 90).mean()


def _poisson(points: np.ndarray) -> gc.Shape:
    geometry, cloud = import_module("open3d").geometry, open3d_cloud(points)
    cloud.estimate_normals(geometry.KDTreeSearchParamKNN(15))
    cloud.orient_normals_consistent_tangent_plane(15)
    mesh = geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth=POISSON_DEPTH)[0]
    return gc.Shape(np.array(mesh.vertices), np.array(mesh.triangles))


def _instant_meshes(surface: gc.Shape, faces: int) -> gc.Shape:
    remesh_file = import_module("pyinstantmeshes").remesh_file
    with TemporaryDirectory() as folder:
        trimesh.Trimesh(surface.vertices, surface.faces, process=False).export(f"{folder}/in.ply")
        # To leave only quads it splits each face in four.
        settings = {"target_face_count": faces // 4, "pure_quad": True, "extrinsic": True}
        remesh_file(f"{folder}/in.ply", f"{folder}/out.obj", **settings)
        # It returns triangles; the quads are in the file.
        lines = Path(folder, "out.obj").read_text()
    vertices = np.array(re.findall(r"^v (\S+) (\S+) (\S+)", lines, re.MULTILINE), float)
    return gc.Shape(vertices, np.array(re.findall("^f" + r" (\d+)\S*" * 4, lines, re.MULTILINE), int) - 1)
