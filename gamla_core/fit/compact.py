"""A compact formula for any surface: one small tanh network, trained to be its R."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gamla_core.errors import InputError, NotApplicableError
from gamla_core.fit.distillation import (
    Lesson,
    Schedule,
    as_network,
    best_start,
    equation_loss,
    mean_slopes,
    new_layers,
    outputs,
    surface_points,
)
from gamla_core.fit.training import train
from gamla_core.geometry import projection
from gamla_core.geometry.applicability import require
from gamla_core.model.manifold import Manifold
from gamla_core.model.perceptron import Network
from gamla_core.numerics import limits
from gamla_core.progress import OnStep, Step

# A step costs little without a decoder, so there are more of them, on larger batches.
_PATIENCE, _BATCHES, _TRIAL_BATCHES = 3, 2, 16
_HELD_OUT = 5_000


def fit_compact(surface: Manifold, hidden: Sequence[int], seed: int, on_step: OnStep) -> tuple[Network, Tensor]:
    """R in the model's frame, with these `hidden` layer sizes; and points of the surface held out to judge it."""
    limits.COMPACT_WIDTH.check_each(hidden=() if hidden is None else hidden)
    limits.SEED.check(random_state=seed)
    if len(hidden) > limits.MOST_COMPACT_LAYERS:
        raise InputError(f"{len(hidden)} hidden layers are too many: give at most {limits.MOST_COMPACT_LAYERS}.")
    if not require(surface, "compact formula").orientable:
        raise NotApplicableError("This surface has no sides, so no smooth formula changes sign across all of it.")
    on_step(Step("Sampling the surface", 0.0))
    sizes, generator = (surface.ambient_dim, *hidden, 1), torch.Generator(surface.device).manual_seed(seed)
    schedule = Schedule.of(sizes, _PATIENCE)
    held, seen = surface_points(surface, seed).tensor_split([_HELD_OUT])
    lesson = Lesson.of(surface, seen, schedule.depth, generator, with_chart=False)
    on_surface = lesson.columns(lesson.on)[0]
    layers = new_layers(sizes, on_surface, schedule.starts, generator)

    def loss(points: Tensor, levels: Tensor, coordinates: Tensor, beside_weight: Tensor) -> Tensor:
        return equation_loss(outputs(layers, points) - levels, beside_weight)

    train(
        layers,
        lambda done: lesson.draw(generator, done, _BATCHES),
        loss,
        steps=schedule.steps,
        rate=schedule.rate,
        soap=True,
        report=lambda done: on_step(Step("Training the compact network", 0.1 + 0.9 * done)),
    )
    network = as_network(layers).start(best_start(layers, loss, *lesson.draw(generator, 1.0, _TRIAL_BATCHES)))
    return network.followed_by(1 / mean_slopes(network, on_surface)[None]), projection.project(surface, held)
