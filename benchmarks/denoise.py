"""Accuracy and time of the denoisers. Run from the checkout:

python -m benchmarks.denoise peers bunny.ply     every method, and Open3D's smoothers at their best settings
python -m benchmarks.denoise punet FOLDER        Chamfer and point-to-mesh error on the PU-Net test meshes
python -m benchmarks.denoise cyclegan            error and coverage on the shapes of Yao, Su and Yau
"""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import open3d as o3d
import trimesh
import typer
from open3d.core import Tensor
from scipy.spatial import cKDTree

import gamla_core as gc
from gamla_core import denoising

commands = typer.Typer(help=__doc__)
Denoiser = Callable[[np.ndarray], np.ndarray]


def unit_mesh(path: Path) -> trimesh.Trimesh:
    """Centred on its bounding box, with its farthest vertex at radius one."""
    mesh = trimesh.load_mesh(path, process=False)
    mesh.remove_unreferenced_vertices()
    vertices = mesh.vertices - mesh.bounds.mean(axis=0)
    return trimesh.Trimesh(vertices / np.linalg.norm(vertices, axis=1).max(), mesh.faces)


def distances_to(mesh: trimesh.Trimesh, points: np.ndarray) -> np.ndarray:
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(Tensor.from_numpy(mesh.vertices.astype("f4")), Tensor.from_numpy(mesh.faces.astype("u4")))
    return scene.compute_distance(Tensor.from_numpy(points.astype("f4"))).numpy()


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def open3d_settings(noise: float, spacing: float) -> dict[str, Iterator[tuple[str, Denoiser]]]:
    """Radii about the best for this noise, each with a search that holds its whole ball."""

    def smoothed(name: str, radius: float, extra: tuple[float, ...], points: np.ndarray) -> np.ndarray:
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
        search = o3d.geometry.KDTreeSearchParamRadius(radius)
        if extra:
            cloud.estimate_normals(search)
        return np.asarray(getattr(cloud, name)(search, *extra).points)

    radii = [factor * (2 * spacing + 3 * noise) for factor in (0.4, 0.55, 0.7, 0.85, 1.0, 1.4)]
    return {
        "Open3D smooth_mls": ((f"radius {r:.3f}", partial(smoothed, "smooth_mls", r, ())) for r in radii),
        "Open3D smooth_bilateral": (
            (f"radius {r:.3f}, sigma_r {k * noise:g}", partial(smoothed, "smooth_bilateral", r, (r / 2, k * noise)))
            for r, k in itertools.product(radii, (3, 10, 100))
        ),
    }


@commands.command()
def peers(mesh_file: Path, count: int = 50_000, seed: int = 0, cyclegan: bool = False) -> None:
    """Error is RMS distance to the mesh over the noise. Gaps are from the mesh to the cloud, over the clean cloud's."""
    mesh, rng = unit_mesh(mesh_file), np.random.default_rng(seed)
    clean, probes = (trimesh.sample.sample_surface(mesh, size, seed=rng)[0] for size in (count, 20_000))
    clean_gaps = rms(cKDTree(clean).query(probes)[0])
    gc.denoise(clean[:2_000])
    print(f"{'noise':>6} {'method':<24} {'error':>6} {'gaps':>5} {'seconds':>7}  best setting")
    for noise in (0.005, 0.01, 0.02):
        cloud = clean + noise * rng.normal(size=clean.shape)
        ours = [name for name in denoising.METHODS if cyclegan or name != "cyclegan"]
        entrants = {name: iter([("", partial(gc.denoise, method=name))]) for name in ours}
        entrants['auto, effort="fast"'] = iter([("", partial(gc.denoise, effort="fast"))])
        for name, settings in (entrants | open3d_settings(noise, (mesh.area / count) ** 0.5)).items():
            runs = []
            for setting, denoiser in settings:
                started = time.perf_counter()
                points = denoiser(cloud)
                seconds = time.perf_counter() - started
                gaps = rms(cKDTree(points).query(probes)[0]) / clean_gaps
                runs.append((rms(distances_to(mesh, points)) / noise, gaps, seconds, setting))
            print("{:6} {:<24} {:6.3f} {:5.2f} {:7.2f}  {}".format(noise, name, *min(runs)), flush=True)


def chamfer(points: np.ndarray, clean: np.ndarray) -> float:
    return rms(cKDTree(clean).query(points)[0]) ** 2 + rms(cKDTree(points).query(clean)[0]) ** 2


def point_to_mesh(points: np.ndarray, mesh: trimesh.Trimesh, candidates: int = 32) -> float:
    """Two-sided, as PyTorch3D's. A face's nearest point is sought among those nearest to its centre."""
    near = points[cKDTree(points).query(mesh.triangles_center, candidates)[1].ravel()]
    feet = trimesh.triangles.closest_point(np.repeat(mesh.triangles, candidates, axis=0), near)
    from_faces = np.square(feet - near).sum(axis=1).reshape(-1, candidates).min(axis=1)
    return rms(distances_to(mesh, points)) ** 2 + float(np.nanmean(from_faces))


@commands.command()
def punet(folder: Path, method: str = "auto", seed: int = 0, each: bool = False) -> None:
    """ScoreDenoise's protocol: Poisson-disk samples in the unit sphere, Gaussian noise, mean squares times 1e4."""
    meshes, rng = {path.stem: unit_mesh(path) for path in sorted(folder.glob("*.off"))}, np.random.default_rng(seed)
    o3d.utility.random.seed(seed)
    print(f"{len(meshes)} meshes\n{'points':>6} {'noise':>5} {'Chamfer':>7} {'to mesh':>7}")
    for count in (10_000, 50_000):
        scores: dict[float, list[tuple[float, float]]] = {0.01: [], 0.02: [], 0.03: []}
        for name, mesh in meshes.items():
            parts = (
                o3d.utility.Vector3dVector(np.array(mesh.vertices)),
                o3d.utility.Vector3iVector(np.array(mesh.faces)),
            )
            clean = np.asarray(o3d.geometry.TriangleMesh(*parts).sample_points_poisson_disk(count, 3).points)
            centre = (clean.min(axis=0) + clean.max(axis=0)) / 2
            radius = np.linalg.norm(clean - centre, axis=1).max()
            clean = (clean - centre) / radius
            for noise, found in scores.items():
                result = denoising.run(clean + noise * rng.normal(size=clean.shape), method)
                errors = chamfer(result.points, clean), point_to_mesh(result.points * radius + centre, mesh)
                found.append((1e4 * errors[0], 1e4 * errors[1]))
                if each:
                    print(f"{count:6} {noise:5} {found[-1][0]:7.2f} {found[-1][1]:7.2f}  {name} {result.figures()}")
        for noise, found in scores.items():
            print("{:6} {:5} {:7.2f} {:7.2f}".format(count, noise, *np.mean(found, axis=0)), flush=True)


def published_shape(name: str, t: np.ndarray, u: np.ndarray) -> np.ndarray:
    a, b = 2 * np.pi * t, 2 * np.pi * u
    if name == "torus":
        return np.c_[(1 + np.cos(b) / 2) * np.cos(a), (1 + np.cos(b) / 2) * np.sin(a), np.sin(b) / 2]
    return np.c_[np.cos(a), np.sin(a)] if name == "circle" else np.c_[t * np.cos(3 * a), t * np.sin(3 * a)]


@commands.command()
def cyclegan(seed: int = 0, steps: int | None = None, discriminators: bool = True) -> None:
    """10,000 points with noise 0.01. Coverage is the share of the shape within 0.03 of 100,000 generated points."""
    rng = np.random.default_rng(seed)
    print(f"{'shape':<7} {'generated':>9} {'above 0.03':>10} {'coverage':>8} {'denoised':>8} {'seconds':>7}")
    for name in ("circle", "spiral", "torus"):
        clean = published_shape(name, *rng.random((2, 10_000)))
        with nullcontext() if discriminators else patch("gamla_core.denoising.cyclegan._adversarial", _no_loss):
            result = denoising.run(clean + 0.01 * rng.normal(size=clean.shape), "cyclegan", steps=steps)
        assert result.generator is not None
        made = result.generator.sample(100_000)
        both = np.r_[made[:10_000], result.points]
        if name == "torus":
            errors = np.abs(np.hypot(np.hypot(both[:, 0], both[:, 1]) - 1, both[:, 2]) - 0.5)
        else:
            along = np.linspace(0, 1, 1_000_000)
            errors = cKDTree(published_shape(name, along, along)).query(both)[0]
        generated, denoised = np.split(errors, 2)
        covered = (cKDTree(made).query(published_shape(name, *rng.random((2, 10_000))))[0] < 0.03).mean()
        figures = f"{generated.mean():9.2e} {(generated > 0.03).mean():10.2%} {covered:8.2%} {denoised.mean():8.2e}"
        print(f"{name:<7} {figures} {result.seconds:7.0f}", flush=True)


def _no_loss(judge, real, shown, made):
    """Zero, in a form that the training loop can still differentiate by the discriminator's weights."""
    return 0 * judge(real[:1]).sum()


if __name__ == "__main__":
    commands()
