"""`align` beside Open3D's FPFH features with RANSAC and point-to-plane ICP, from random poses.

python -m benchmarks.alignment [--trials 2] [--data FOLDER]

Each scan has 0.1% of the part's radius as noise. A pose is right if the RMS distance that is left is within 2% of that
at the true pose, since a symmetric part has several. Times include preparing the model, but not fitting it.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import trimesh
import typer
from scipy.spatial.transform import Rotation

import gamla_core as gc
from benchmarks.inputs import rms
from gamla_core import samples

POINTS, NOISE = 60_000, 0.001
# The share of the part that is scanned, and outliers as a share of that.
SCANS = {"whole": (1.0, 0.0), "60%": (0.6, 0.0), "25%": (0.25, 0.0), "60%, with outliers": (0.6, 0.3)}
VOXEL = 0.04


def open3d_pose(model: np.ndarray, scan: np.ndarray) -> np.ndarray:
    """With the settings of Open3D's tutorial on global registration."""
    import open3d as o3d

    registration, search = o3d.pipelines.registration, o3d.geometry.KDTreeSearchParamHybrid
    clouds = [o3d.geometry.PointCloud(o3d.utility.Vector3dVector(each - each.mean(axis=0))) for each in (scan, model)]
    coarse = [cloud.voxel_down_sample(VOXEL) for cloud in clouds]
    for cloud in (*coarse, clouds[1]):
        cloud.estimate_normals(search(2 * VOXEL, 30))
    features = [registration.compute_fpfh_feature(cloud, search(5 * VOXEL, 100)) for cloud in coarse]
    checks = [
        registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        registration.CorrespondenceCheckerBasedOnDistance(1.5 * VOXEL),
    ]
    estimation, stop = registration.TransformationEstimationPointToPoint(), registration.RANSACConvergenceCriteria()
    pose = registration.registration_ransac_based_on_feature_matching(
        *coarse, *features, True, 1.5 * VOXEL, estimation, 3, checks, stop
    ).transformation
    pose = registration.registration_icp(
        *clouds, 0.4 * VOXEL, pose, registration.TransformationEstimationPointToPlane()
    ).transformation
    shift = trimesh.transformations.translation_matrix
    return shift(model.mean(axis=0)) @ pose @ shift(-scan.mean(axis=0))


def trials(data: gc.Dataset, count: int, rng: np.random.Generator) -> Iterator[dict[str, object]]:
    centred = data.points - (data.points.min(axis=0) + data.points.max(axis=0)) / 2
    mesh = trimesh.Trimesh(centred / np.linalg.norm(centred, axis=1).max(), data.faces, process=False)
    model = gc.Gamla().fit(gc.Dataset(np.array(mesh.vertices), faces=data.faces))
    tools: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "GAMLA": lambda scan: model.alignment(scan).matrix,
        "Open3D": partial(open3d_pose, trimesh.sample.sample_surface(mesh, POINTS, seed=0)[0]),
    }
    for kind, (share, outliers) in list(SCANS.items()) * count:
        scan = trimesh.sample.sample_surface(mesh, POINTS, seed=rng.integers(2**32))[0]
        heights = scan @ rng.normal(size=3)
        scan = (scan + rng.normal(0, NOISE, scan.shape))[heights <= np.quantile(heights, share)]
        rows = np.r_[scan, rng.uniform(-1, 1, (int(outliers * len(scan)), 3))]
        rows, best = (
            Rotation.random(random_state=rng).apply(rows) + rng.uniform(-5, 5, 3),
            rms(model.distance(scan[::3])),
        )
        for tool, align in tools.items():
            wall, cpu = time.perf_counter(), time.process_time()
            pose = align(rows)
            times = {"wall (s)": time.perf_counter() - wall, "CPU (s)": time.process_time() - cpu}
            left = rms(model.distance(trimesh.transform_points(rows[: len(scan) : 3], pose)))
            yield {"scan": kind, "tool": tool, "right": left <= 1.02 * best, "roughly right": left <= 2 * best, **times}


def main(count: int = typer.Option(2, "--trials"), data: Path | None = None, seed: int = 0) -> None:
    """--data adds the meshes in a folder to the bracket."""
    paths = sorted(path for path in data.iterdir() if path.suffix in (".stl", ".ply", ".obj", ".off")) if data else []
    meshes, rng = (part for part in (samples.make("bracket"), *map(gc.read, paths))), np.random.default_rng(seed)
    table = pd.DataFrame(row for mesh in meshes if mesh.faces is not None for row in trials(mesh, count, rng))
    summary = {"right": "sum", "roughly right": "sum", "wall (s)": "median", "CPU (s)": "median"}
    for keys in (["scan", "tool"], ["tool"]):
        groups = table.groupby(keys, sort=False)
        typer.echo(groups.agg(summary).assign(trials=groups.size()).round(2).to_string())


if __name__ == "__main__":
    typer.run(main)
