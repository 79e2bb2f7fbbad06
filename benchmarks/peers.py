"""GAMLA beside other tools: the same input, in the same process, with time and error."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import trimesh
from scipy.spatial import procrustes
from sklearn.decomposition import PCA
from sklearn.manifold import Isomap

import gamla_core as gc
from benchmarks import inputs
from benchmarks.harness import Options, Table, failed, measured, mebibytes, peak_memory, seconds
from benchmarks.inputs import NOISE, pebble, pebble_distance, pebble_normals, rms
from gamla_core import io, samples
from gamla_core.meshes.measures import corner_angles
from gamla_core.samples.comparison import angle_errors, open3d_normals

NEIGHBOURS = (15, 30, 60, 120, 240)
POISSON_DEPTH = 8
Tools = Mapping[str, Callable[[], Any]]


def run(options: Options) -> list[Table]:
    few = inputs.s_curve(2_000)[0]
    gc.Gamla(dim=2).fit(few)  # first calls load code
    _adam_autoencoder(few, 2, 8, 1)
    with suppress(ImportError):
        _poisson(few[:200])
    count = options.size(50_000, 3_000)
    # UMAP comes last: its compiler stays in memory, and resets the number of threads that torch uses.
    return [*_meshes(count, options), _normals(count), _smoothing(count), _images(options), _charts(options)]


def _compare(table: Table, tools: Tools, judge: Callable[[Any], list[str]], *first_cells: str) -> Table:
    for name, work in tools.items():
        try:
            found, taken = measured(work)
            table.add(*first_cells, name, seconds(taken), mebibytes(peak_memory()), *judge(found))
        except ImportError as missing:
            table.add(*first_cells, name, f"skipped: {missing}")
        except Exception as error:  # the other rows are still wanted
            table.add(*first_cells, name, failed(error))
    return table


def _table(title: str, about: str, *errors: str, first: tuple[str, ...] = ()) -> Table:
    return Table(f"Peers: {title}", about, [*first, "Tool", "Time", "Peak memory", *errors])


def _best_of_sweep(name: str, work: Callable[[int], Any], error: Callable[[Any], float]) -> Tools:
    """Open3D at the usual 30 neighbours, and at the number that the truth shows to be best."""
    try:
        import_module("open3d")
    except ImportError:
        return {name: partial(import_module, "open3d")}
    best = min(NEIGHBOURS, key=lambda count: error(work(count)))
    return {f"{name}, {count} neighbours{' (best)' * (count == best)}": partial(work, count) for count in (30, best)}


def _charts(options: Options) -> Table:
    points, flat = inputs.s_curve(options.size(5_000, 600), NOISE)

    def umap() -> np.ndarray:
        return import_module("umap").UMAP().fit_transform(points)

    def autoencoder() -> np.ndarray:
        return _adam_autoencoder(points, 2, 64, options.size(3_000, 20))(points)[0]

    tools: Tools = {
        "GAMLA": lambda: gc.Gamla(dim=2).fit_transform(points),
        "Isomap, 12 neighbours": partial(Isomap(n_neighbors=12).fit_transform, points),
        "Adam autoencoder": autoencoder,
        "UMAP, first call, which compiles": umap,
        "UMAP, second call": umap,
    }
    about = (
        f"{len(points):,} points on an S-shaped sheet, with noise {NOISE}. The error is the RMS distance from the true "
        "flat coordinates after the best turn and scaling, as a share of their spread. UMAP and the autoencoder do "
        "not aim to keep lengths."
    )
    table = _table("chart", about, "Error")
    return _compare(table, tools, lambda found: [f"{procrustes(flat, found)[2] ** 0.5:.2%}"])


def _normals(count: int) -> Table:
    points = pebble(count, NOISE)

    def error(normals: np.ndarray) -> float:
        return float(angle_errors(normals, pebble_normals(points)).mean())

    tools = {"GAMLA, fit and normals": lambda: gc.Gamla(dim=2).fit(points).normals(points)}
    about = (
        f"{count:,} points on the closed surface, with noise {NOISE}. Open3D's best is chosen against the truth from "
        f"{', '.join(map(str, NEIGHBOURS))} neighbours, and its time leaves out that search and orienting the normals."
    )
    peers = _best_of_sweep("Open3D", partial(open3d_normals, points), error)
    return _compare(_table("normals", about, "Mean error"), {**tools, **peers}, lambda found: [f"{error(found):.2f}°"])


def _smoothing(count: int) -> Table:
    points = pebble(count, 2 * NOISE)

    def error(found: np.ndarray) -> float:
        return rms(pebble_distance(found)) / (2 * NOISE)

    def open3d_mls(neighbours: int) -> np.ndarray:
        nearest = import_module("open3d").geometry.KDTreeSearchParamKNN(neighbours)
        return np.array(_cloud(points).smooth_mls(nearest).points)

    tools: Tools = {"GAMLA, denoise": partial(gc.denoise, points), **_best_of_sweep("Open3D MLS", open3d_mls, error)}
    about = f"{count:,} points on the closed surface, with noise {2 * NOISE}. Open3D's best is chosen as for normals."
    return _compare(_table("denoising", about, "RMS distance / noise"), tools, lambda found: [f"{error(found):.3f}"])


def _meshes(count: int, options: Options) -> tuple[Table, Table]:
    faces = options.size(10_000, 600)
    about = (
        f"{count:,} clean points with no normals. The error is the RMS distance of other true points from the "
        f"result, in bounding radii. Screened Poisson is Open3D's at depth {POISSON_DEPTH}, with its normals."
    )
    surfaces = _table("surface", about, "Error", first=("Shape",))
    about = f"From the same points to about {faces:,} quads, with the surface's time included."
    quads = _table("quads", about, "Error", "Quads", "Mean corner error", "Open edges", first=("Shape",))
    for name, cloud in _shapes(count + 20_000, options.data):
        cloud = cloud - (cloud.min(axis=0) + cloud.max(axis=0)) / 2
        points, truth = np.split(cloud / np.linalg.norm(cloud, axis=1).max(), [count])
        tools = {"GAMLA": partial(gc.Gamla(dim=2).fit, points), "Screened Poisson": partial(_poisson, points)}
        _compare(surfaces, tools, partial(_judge_surface, truth), name)
        routes = {"GAMLA": _gamla_quads, "Screened Poisson and Instant Meshes": _instant_meshes}
        tools = {tool: partial(route, points, faces) for tool, route in routes.items()}
        _compare(quads, tools, partial(_judge_quads, truth), name)
    return surfaces, quads


def _shapes(count: int, folder: Path | None) -> Iterator[tuple[str, np.ndarray]]:
    yield "Stanford Bunny", samples.make("bunny", count).points
    for path in sorted(folder.iterdir()) if folder else []:
        if path.suffix.lower() in io.MESH_FORMATS and (data := gc.read(path)).faces is not None:
            mesh = trimesh.Trimesh(data.points, data.faces, process=False)
            yield path.name, np.asarray(trimesh.sample.sample_surface(mesh, count, seed=0)[0])


def _cloud(points: np.ndarray) -> Any:
    open3d = import_module("open3d")
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def _poisson(points: np.ndarray) -> gc.Shape:
    geometry, cloud = import_module("open3d").geometry, _cloud(points)
    cloud.estimate_normals(geometry.KDTreeSearchParamKNN(15))
    cloud.orient_normals_consistent_tangent_plane(15)
    mesh = geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth=POISSON_DEPTH)[0]
    return gc.Shape(np.array(mesh.vertices), np.array(mesh.triangles))


def _gamla_quads(points: np.ndarray, faces: int) -> gc.Shape:
    return gc.Gamla(dim=2).fit(points).quad_mesh(faces, fill_holes=True)


def _instant_meshes(points: np.ndarray, faces: int) -> gc.Shape:
    remesh_file, surface = import_module("pyinstantmeshes").remesh_file, _poisson(points)
    with TemporaryDirectory() as folder:
        trimesh.Trimesh(surface.vertices, surface.faces, process=False).export(f"{folder}/in.ply")
        # To leave only quads it splits each face in four.
        settings = {"target_face_count": faces // 4, "pure_quad": True, "extrinsic": True}
        remesh_file(f"{folder}/in.ply", f"{folder}/out.obj", **settings)
        # It returns triangles; the quads are in the file.
        lines = Path(folder, "out.obj").read_text()
    vertices = np.array(re.findall(r"^v (\S+) (\S+) (\S+)", lines, re.MULTILINE), float)
    return gc.Shape(vertices, np.array(re.findall("^f" + r" (\d+)\S*" * 4, lines, re.MULTILINE), int) - 1)


def _judge_surface(truth: np.ndarray, found: Any) -> list[str]:
    if isinstance(found, gc.Gamla):
        return [f"{rms(found.distance(truth)):.2e}"]
    scene = import_module("open3d").t.geometry.RaycastingScene()
    triangles = trimesh.geometry.triangulate_quads(found.faces)
    scene.add_triangles(np.ascontiguousarray(found.vertices, "f4"), np.ascontiguousarray(triangles, "u4"))
    return [f"{rms(scene.compute_distance(truth.astype('f4')).numpy()):.2e}"]


def _judge_quads(truth: np.ndarray, mesh: gc.Shape) -> list[str]:
    edges = np.sort(np.stack([mesh.faces, np.roll(mesh.faces, 1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    opened = np.count_nonzero(np.unique(edges, axis=0, return_counts=True)[1] == 1)
    corners = np.abs(np.degrees(corner_angles(mesh.vertices, mesh.faces)) - 90).mean()
    return [*_judge_surface(truth, mesh), f"{len(mesh.faces):,}", f"{corners:.1f}°", f"{opened:,}"]


def _images(options: Options) -> Table:
    (seen, held), steps = inputs.digits(options.size(None, 35)), options.size((1_000, 4_000), (20,))

    def error(found: Any) -> list[str]:
        return [f"{rms(found(held)[1] - held) ** 2 if callable(found) else inputs.round_trip_error(found, held):.2f}"]

    tools = {
        "GAMLA": partial(gc.Gamla(dim=12).fit, seen),
        **{f"Adam autoencoder, {count:,} steps": partial(_adam_autoencoder, seen, 12, 256, count) for count in steps},
        "PCA": partial(PCA(12).fit, seen),
    }
    about = (
        f"{len(seen):,} images of the MNIST sample, in 12 dimensions, judged on {len(held):,} others. The Adam "
        "autoencoder has two hidden ReLU layers each way, batches of 128 and a learning rate of 0.001."
    )
    return _compare(_table("images", about, "Squared error an image"), tools, error)


def _adam_autoencoder(rows: np.ndarray, dim: int, width: int, steps: int) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Train one, and return the function from rows to their codes and reconstructions."""

    def network(first: int, last: int) -> torch.nn.Module:
        layer, relu = torch.nn.Linear, torch.nn.ReLU()
        return torch.nn.Sequential(layer(first, width), relu, layer(width, width), relu, layer(width, last))

    torch.manual_seed(0)
    seen, both = torch.tensor(rows).float(), torch.nn.Sequential(network(len(rows.T), dim), network(dim, len(rows.T)))
    adam = torch.optim.Adam(both.parameters(), 1e-3)
    for chosen in torch.randint(len(seen), (steps, 128)):
        adam.zero_grad()
        (both(seen[chosen]) - seen[chosen]).square().mean().backward()
        adam.step()
    return lambda new: [part(torch.tensor(new).float()).detach().numpy() for part in (both[0], both)]
