"""Train the denoiser's shape prior on generated shapes alone. Run from the checkout:

python -m training.shape_prior
"""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import igl
import numpy as np
import torch
import typer
from safetensors.torch import save_file
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from gamla_core.fit.soap import Eigenbasis
from gamla_core.pointcloud.density_patches import REACH, density_patches
from gamla_core.pointcloud.shape_prior import WEIGHTS, ShapePrior, feet_on, noise_likelihood
from training.shapes import log_uniform, random_shape, ripples

_BATCH, _QUERIES, _POOL, _FRESH = 640, 24, 50_000, 0.3
_PATCHES_A_VIEW, _RATE = 220, 2e-3
# Points on a square of surface whose side is the noise's deviation.
_SPARSEST, _DENSEST = 0.2, 25.0
# Shares of the views; and how far an unknown noise may be from the unit, as a log.
_UNKNOWN_NOISE, _HEAVY_TAILS, _WIDEST_RATIO = 0.27, 0.1, 0.65


class Scene(NamedTuple):
    """Shuffled points of a shape, and points near it with their closest points on it."""

    area: float
    points: np.ndarray
    queries: cKDTree
    feet: np.ndarray


class Examples(NamedTuple):
    """Patches, with queries and feet (S, Q, 3) in their frames, and the truth about the noise."""

    densities: Tensor
    is_known: Tensor
    queries: Tensor
    feet: Tensor
    log_ratios: Tensor


def random_scene(rng: np.random.Generator) -> Scene:
    vertices, faces = random_shape(rng)
    areas = igl.doublearea(vertices, faces).ravel() / 2
    if (area := areas.sum()) < 500:
        return random_scene(rng)
    chosen = rng.permutation(np.repeat(np.arange(len(faces)), rng.poisson(areas * _DENSEST)))
    points = np.einsum("nc,ncx->nx", rng.dirichlet(np.ones(3), len(chosen)), vertices[faces[chosen]])
    # Points are projected more than once, so half of the queries lie close to the surface already.
    queries = points[: int(1.3 * area)]
    queries = queries + rng.choice([0.4, 1.1], (len(queries), 1)) * rng.normal(size=queries.shape)
    feet = igl.point_mesh_squared_distance(queries, vertices, faces)[2]
    return Scene(area, points.astype("f4"), cKDTree(queries), feet)


def random_view(scene: Scene, rng: np.random.Generator) -> Examples:
    """The scene at some size, turned, unevenly sampled, and under fresh noise."""
    size = log_uniform(rng, 0.75, 1.35)
    is_known = rng.random() > _UNKNOWN_NOISE
    log_ratio = rng.normal(0, 0.03) if is_known else rng.uniform(-_WIDEST_RATIO, _WIDEST_RATIO)
    count = min(int(log_uniform(rng, _SPARSEST, _DENSEST) * scene.area * size**2), len(scene.points))
    rows = (rng.integers(len(scene.points)) + np.arange(count)) % len(scene.points)
    # A small part makes a small grid, and leaves room for more views in the pool.
    middle = scene.points[rows[0]]
    offsets = np.abs(scene.points[rows] - middle).max(1)
    side = np.quantile(offsets[:1_000], min(1, 7 * _PATCHES_A_VIEW / scene.area))
    rows = rows[offsets < side + REACH / size]
    if rng.random() < 0.35:
        field = ripples(scene.points[rows], log_uniform(rng, 15, 60), rng, 4)
        rows = rows[rng.random(len(rows)) < 0.65 + 0.3 * field]
    noise = rng.standard_normal((len(rows), 3), "f4")
    if rng.random() < _HEAVY_TAILS:
        noise = noise * np.exp(rng.normal(0, rng.uniform(0.1, 0.4), (len(rows), 1)))
    points = scene.points[rows] + np.exp(log_ratio) / size * noise
    seeds = points[np.abs(scene.points[rows] - middle).max(1) <= side][:_PATCHES_A_VIEW]
    if not len(seeds):
        return random_view(scene, rng)
    turn = size * Rotation.random(rng=rng).as_matrix()

    def posed(places: np.ndarray) -> Tensor:
        return torch.from_numpy(places.astype("f4") @ turn.astype("f4"))

    patches = density_patches(posed(points), posed(seeds))
    near = scene.queries.query(seeds, 2 * _QUERIES)[1][:, rng.integers(2) :: 2]
    queries, feet = (patches.local(posed(places)[near]) for places in (scene.queries.data, scene.feet))
    known, log_ratios = (torch.full([len(seeds)], float(each)) for each in (is_known, log_ratio))
    return Examples(patches.densities, known, queries, feet, log_ratios)


def batches(scenes: list[Scene], rng: np.random.Generator) -> Iterator[Examples]:
    """Drawn from a pool of many views, whose oldest examples are steadily replaced."""
    pool = [part.new_empty(_POOL, *part.shape[1:]) for part in random_view(scenes[0], rng)]
    made, wanted = 0, _POOL / 4
    while True:
        while made < wanted:
            view = random_view(scenes[rng.integers(len(scenes))], rng)
            slots = (made + torch.arange(len(view.densities))) % _POOL
            for whole, part in zip(pool, view, strict=True):
                whole[slots] = part
            made += len(slots)
        wanted += _FRESH * _BATCH
        chosen = torch.from_numpy(rng.integers(min(made, _POOL), size=_BATCH))
        yield Examples(*(whole[chosen] for whole in pool))


def losses(prior: ShapePrior, batch: Examples) -> Tensor:
    """Of the feet, of their stated errors, and of the beliefs about the noise."""
    surfels, beliefs = prior(batch.densities, batch.is_known[:, None])
    steps, _, log_errors = feet_on(surfels, batch.queries)
    wanted = batch.feet - batch.queries
    errors = steps - wanted
    across = (errors * torch.nn.functional.normalize(wanted, dim=2)).sum(2).square()
    # The median of two likely sheets is one of them, where their mean would lie between.
    distances = (0.8 * across + 0.2 * errors.square().sum(2) + 0.2**2).sqrt() - 0.2
    stated = across.detach().clamp_max(1) / log_errors.exp() + log_errors
    weights = 0.25 + 0.75 * batch.is_known
    noise = -noise_likelihood(beliefs, batch.log_ratios[:, None])[:, 0] * (1 - batch.is_known)
    return torch.stack([(distances.mean(1) * weights).mean(), (stated.mean(1) * weights).mean(), noise.mean()])


class Soap:
    """Adam in each matrix's `Eigenbasis`. The batches are large, so even the longest sides are worth turning."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters, self.steps = list(parameters), 0
        self.matrices = [each.detach().view(1, len(each), -1) for each in self.parameters]
        self.moments = [torch.zeros(2, *matrix.shape) for matrix in self.matrices]
        self.bases = [Eigenbasis(matrix, matrix.numel() if matrix.shape[2] > 1 else 1) for matrix in self.matrices]

    def step(self, rate: float) -> None:
        parts = zip(self.parameters, self.matrices, self.moments, self.bases, strict=True)
        for parameter, matrix, (mean, square), basis in parts:
            gradient, parameter.grad = parameter.grad.view_as(matrix), None
            if self.steps % 3 == 0:
                basis.observe(gradient)
            if self.steps in (0, 3, 9) or self.steps % 21 == 0:
                basis.refresh(mean)
            gradient = basis.enter(gradient)
            mean.lerp_(gradient, 0.07)
            square.lerp_(gradient.square(), max(0.01, 1 / (1 + self.steps)))
            matrix.sub_(basis.leave(mean / square.sqrt().add_(1e-9)), alpha=rate)
        self.steps += 1


def untrained() -> ShapePrior:
    """Its surfels start on a flattened ball, and its beliefs about the noise are vague."""
    prior = ShapePrior()
    with torch.no_grad():
        prior.surfels.weight *= 0.1
        prior.noise.weight *= 0.1
        prior.noise.bias[2:] = torch.tensor([-0.5, 0.5, -1, -1])
        starts = prior.surfels.bias.view(10, -1)
        starts[:3] = torch.randn_like(starts[:3]) * torch.tensor([[1.0], [0.9], [0.5]])
        starts[3:6] = torch.stack([0.1 * starts[0], 0.3 * starts[1], starts[2].sign()])
    return prior


def train(prior: ShapePrior, examples: Iterator[Examples], steps: int, output: Path) -> None:
    """What is saved is a running mean of the weights (Polyak and Juditsky, 1992)."""
    optimizer, recent = Soap(prior.parameters()), []
    averaged = AveragedModel(prior, multi_avg_fn=get_ema_multi_avg_fn(0.99))
    for step, batch in zip(range(1, steps + 1), examples, strict=False):
        parts = losses(prior, batch)
        recent.append(parts.detach())
        (parts @ torch.tensor([1.0, 0.02, 0.06])).backward()
        torch.nn.utils.clip_grad_norm_(prior.parameters(), 1.0)
        optimizer.step(_RATE * min(optimizer.steps / 40, 1.35 * (1.03 - step / steps), 1))
        averaged.update_parameters(prior)
        if step % 250 == 0 or step == steps:
            means = " ".join(f"{mean:.4f}" for mean in torch.stack(recent).mean(0).tolist())
            print(f"step {step}: losses {means}, {time.process_time():.0f} s", flush=True)
            save_file({name: weights.half() for name, weights in averaged.module.state_dict().items()}, output)
            recent = []


def main(output: Path = WEIGHTS, shapes: int = 320, steps: int = 3_800, seed: int = 0) -> None:
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    train(untrained(), batches([random_scene(rng) for _ in range(shapes)], rng), steps, output)


if __name__ == "__main__":
    typer.run(main)
