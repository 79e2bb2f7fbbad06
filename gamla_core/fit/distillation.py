"""Small tanh networks that learn from a fitted model, their teacher (distillation: Hinton and others, 2015).

The paper's recipe and the compact formula share the samples, the loss on R, the start and the optimiser.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gamla_core.dataset import Dataset
from gamla_core.fit.preparation import training_rows
from gamla_core.fit.training import mean_length, new_network, some_rows
from gamla_core.geometry import projection
from gamla_core.model.manifold import Manifold
from gamla_core.model.perceptron import Network

# Rows of a batch on the manifold, beside it, and far from it.
ON, BESIDE, FAR = 112, 64, 16
NEAR = ON + BESIDE

_SAMPLES, _FEWEST_SAMPLES, _MOST_VALUES = 20_000, 2_000, 150_000
# The RMS length of a step away from the manifold, in the model's frame.
_FAR = 0.35
_BOX_MARGIN = 0.05
# Against those on the manifold, the rows beside it count much at first, and less after this part of the steps.
_FIRST_BESIDE_WEIGHT, _BESIDE_FALLS = 3.0, (0.05, 0.3)
_FAR_WEIGHT = 0.01
# Starts are added while their weights together stay below this.
_WEIGHTS_FOR_FREE, _MOST_STARTS = 3_000, 4
# Steps are cut so that their product with the number of weights stays below this.
_EFFORT = 1.2e8
_FEWEST_STEPS, _MOST_STEPS = 400, 5_000

Layers = list[Tensor]
"""For each layer, (starts, in + 1, out): its weights over its bias. SOAP does best with the two in one matrix."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """Points `on` the teacher's manifold, `beside` it, and `far` from it; half of the far ones fill a box round it.

    Each row is a point, then the teacher's R there, then any chart coordinates; in float32, in the model's frame.
    Those beside the manifold come in pairs, mirrored in it. Such antithetic pairs cancel most of the noise in a batch's
    gradient, which would otherwise drown what they say of R's slope.
    """

    on: Tensor
    beside: Tensor
    far: Tensor
    ambient_dim: int
    codim: int
    beside_weight: float

    @classmethod
    def of(cls, teacher: Manifold, rows: Tensor, depth: float, generator: torch.Generator, with_chart: bool) -> Self:
        """`rows` lie on or near the manifold. Those `beside` it are about `depth` away from them."""
        size = rows.shape[1]
        count = int(np.clip(_MOST_VALUES // size, _FEWEST_SAMPLES, _SAMPLES))
        like: dict = {"generator": generator, "device": rows.device}

        def moved(count: int, step: float) -> Tensor:
            return some_rows(rows, count, generator) + torch.randn(count, size, **like) * step / size**0.5

        def labelled(points: Tensor) -> Tensor:
            coordinates = [projection.encode(teacher, points)] if with_chart else []
            return torch.cat([points, teacher.equation(points), *coordinates], 1).float()

        low, high = rows.aminmax(dim=0)
        margin = _BOX_MARGIN * (high - low).max()
        box = low - margin + (high - low + 2 * margin) * torch.rand(count // 8, size, **like)
        on, far = projection.project(teacher, rows[:count]), torch.cat([moved(count // 8, _FAR), box])
        beside = moved(count // 4, depth)
        pairs = torch.stack([labelled(beside), labelled(2 * projection.project(teacher, beside) - beside)], 1)
        # The deeper they lie, the more they ask R to be the distance, which a small network cannot afford.
        weight = max(0.05 / depth, 0.3)
        return cls(labelled(on), pairs, labelled(far), size, size - teacher.dim, weight)

    def draw(self, generator: torch.Generator, done: float, times: int = 1) -> tuple[Tensor, ...]:
        """A batch, in the order of the three kinds of row: its points, R and coordinates, and the weight of `beside`.

        That weight starts high. R = 0 everywhere suits the rows on the manifold, and training seldom leaves it again.
        """
        kinds = (self.on, ON), (self.beside, BESIDE // 2), (self.far, FAR)
        batch = torch.cat([some_rows(rows, times * count, generator).flatten(0, -2) for rows, count in kinds])
        weight = float(np.interp(done, _BESIDE_FALLS, (_FIRST_BESIDE_WEIGHT, self.beside_weight)))
        return *self.columns(batch), batch.new_full((), weight)

    def columns(self, rows: Tensor) -> Sequence[Tensor]:
        """The points, R and the chart coordinates."""
        return rows.tensor_split([self.ambient_dim, self.ambient_dim + self.codim], dim=1)


def surface_points(teacher: Manifold, seed: int) -> Tensor:
    """Spread by area over a surface's control mesh, however unevenly it was scanned."""
    mesh = Dataset(teacher.mesh.vertices, faces=teacher.mesh.cells)
    return teacher.tensor(training_rows(mesh, np.random.default_rng(seed)))


def equation_loss(errors: Tensor, beside_weight: Tensor) -> Tensor:
    """For each start, from the errors of R (starts, rows, n - m) on one of a lesson's batches.

    The rows on the manifold place R = 0, and those beside it keep R from going flat. The far ones give R the right
    sign, which clears other sheets of R = 0 away, but they count for little.
    """
    times = errors.shape[1] // (NEAR + FAR)
    on, beside, far = errors.split([times * ON, times * BESIDE, times * FAR], dim=1)
    near = torch.linalg.vector_norm(torch.cat([on, beside_weight * beside], 1), dim=(1, 2)) / (times * NEAR) ** 0.5
    return near + _FAR_WEIGHT * mean_length(far)


@dataclass(frozen=True)
class Schedule:
    """How to train networks with these layer sizes. `depth` is for their `Lesson`."""

    starts: int
    steps: int
    rate: float
    depth: float

    @classmethod
    def of(cls, sizes: Sequence[int], patience: float = 1.0) -> Self:
        """`patience` multiplies the steps."""
        weights = sum(fan_in * fan_out for fan_in, fan_out in pairwise(sizes))
        # Larger networks go on gaining for longer; wider layers add up more changes, so each must be smaller.
        steps = min(patience * (1_200 + weights / 6), max(_EFFORT / weights, _FEWEST_STEPS), _MOST_STEPS)
        rate = np.clip(0.7 / max(sizes), 1e-3, 3e-2)
        # R would go flat if the rows beside the manifold lay within the error that the network must make.
        depth = np.clip(0.55 / weights**0.25, 0.06, 0.25)
        return cls(int(np.clip(_WEIGHTS_FOR_FREE // weights, 1, _MOST_STARTS)), int(steps), float(rate), float(depth))


def new_layers(sizes: Sequence[int], inputs: Tensor, starts: int, generator: torch.Generator) -> Layers:
    """Each first-layer unit bends at one of the `inputs`, and the more sharply, the more units there are."""
    network = new_network(sizes, "tanh", starts, generator)
    first = 0.5 * (sizes[1] / sizes[0]) ** 0.5 * torch.empty_like(network.weights[0]).normal_(generator=generator)
    centres = some_rows(inputs, starts * sizes[1], generator).unflatten(0, (starts, -1))
    weights, biases = (first, *network.weights[1:]), (-(centres.mT * first).sum(1, keepdim=True), *network.biases[1:])
    return [torch.cat(layer, 1) for layer in zip(weights, biases, strict=True)]


def outputs(layers: Layers, values: Tensor) -> Tensor:
    """What `as_network` would give, in half as many operations; it is their number that sets a step's time."""
    values = values.expand(len(layers[0]), -1, -1)
    for depth, layer in enumerate(layers):
        weight, bias = layer.split([layer.shape[1] - 1, 1], dim=1)
        values = torch.baddbmm(bias, values.tanh() if depth else values, weight)
    return values


def as_network(layers: Layers) -> Network:
    weights, biases = zip(*(layer.split([layer.shape[1] - 1, 1], dim=1) for layer in layers), strict=True)
    return Network(weights, biases, "tanh")


def best_start(layers: Layers, loss: Callable[..., Tensor], *batch: Tensor) -> int:
    return int(loss(*batch).nan_to_num(np.inf).argmin()) if len(layers[0]) > 1 else 0


def mean_slopes(network: Network, points: Tensor) -> Tensor:
    """(out,) by which to divide the outputs, for them to be distances on average."""
    few = points[: 16_000 // points.shape[1] ** 2 + 8].double()
    return network.jet(few)[1].norm(dim=1).mean(0).clamp(min=1e-12)
