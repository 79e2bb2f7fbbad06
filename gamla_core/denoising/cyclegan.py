"""A chart-supervised form of manifold fitting with CycleGAN (Yao, Su and Yau, 2024).

The generators are taught a fitted model's chart and stay tied to it, which is why they train in a minute.
G_Z decodes codes onto the manifold and G_Y encodes points. Codes are drawn from the chart's own outline within the unit
cube: the whole cube cannot be laid evenly on a shape such as a torus. D_Z and D_Y judge codes and points, and the
contraction F_M takes the noise off what D_Y learns from.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.denoising.contraction import Radii, cylinder_weights, flat_topped, weighted_mean
from gamla_core.fit.training import new_network, train
from gamla_core.model.perceptron import Network
from gamla_core.numerics.blocks import in_blocks
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.progress import OnStep, Step

_CYCLE_WEIGHT = 200.0
_CODE_SHARE = 0.3
_WARM_UP = 0.5
_BATCH, _JUDGED = 256, 32
_GENERATOR, _DISCRIMINATOR = (96, 96, 96), (48, 48)
_REFERENCE, _CONTRACTED = 4_096, 32


def _with_waves(codes: Tensor) -> Tensor:
    """A plain network learns a winding curve slowly; given a few cosines of its input, it need not."""
    dim = codes.shape[1]
    orders = torch.arange(1, 1 + (16 if dim == 1 else 48), device=codes.device, dtype=codes.dtype)
    if dim == 1:
        frequencies, heights = orders[None], 1 / orders
    else:
        # Directions a golden angle apart, on a disc that fills evenly.
        axes = torch.arange(dim, device=codes.device, dtype=codes.dtype)[:, None]
        frequencies = 1.2 * orders.sqrt() * torch.cos(2.39996 * orders * (1 + axes // 2) + math.pi / 2 * axes)
        heights = orders**-0.5
    phases = math.pi * codes @ frequencies
    return torch.cat([4 * codes - 2, heights * phases.cos(), heights * phases.sin()], 1)


def _with_ripples(rows: Tensor) -> Tensor:
    """Likewise for telling apart the turns of a spiral."""
    phases = (rows[:, :3, None] * torch.arange(3, 13, 3, device=rows.device)).flatten(1)
    return torch.cat([3 * rows, phases.cos(), phases.sin()], 1)


@dataclass(frozen=True, eq=False)
class Generators:
    """G_Z and G_Y, for rows of about unit radius."""

    decoder: Network
    encoder: Network

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(_with_waves(codes))

    def encode(self, rows: Tensor) -> Tensor:
        return self.encoder(_with_ripples(rows)) + 0.5

    def codes_of(self, rows: Tensor, starts: Tensor) -> Tensor:
        """G_Y; but beside a closed shape's seam, where it must jump and cannot, the code that the row began with."""

        def choose(points: Tensor, first: Tensor) -> tuple[Tensor]:
            codes = self.encode(points)
            now, before = ((self.decode(each) - points).norm(dim=1, keepdim=True) for each in (codes, first))
            return (torch.where(now > 1.5 * before, first, codes),)

        return in_blocks(choose, rows, starts, size=8_192)[0]


def decode_with(weights: Sequence[np.ndarray], biases: Sequence[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """G_Z from its stored layers."""
    decoder = Network(tuple(map(torch.from_numpy, weights)), tuple(map(torch.from_numpy, biases)), "silu")
    return in_blocks(lambda block: (decoder(_with_waves(block)),), torch.tensor(codes), size=8_192)[0].numpy()


def contracted(points: Tensor, reference: Tensor, radii: Radii) -> Tensor:
    """F_M, by plain comparison with a small reference sample, so that a GPU never waits for the host."""
    closeness = torch.addmm(reference.square().sum(1), points, reference.T, beta=-0.5)
    near = closeness.topk(min(_CONTRACTED, len(reference)), sorted=False).indices
    offsets = reference[near] - points[:, None]
    squares = offsets.square().sum(2)[:, None]
    towards = weighted_mean(offsets, (1 - squares / radii.ball**2).clamp_min(0) ** 3)
    along = torch.nn.functional.normalize(towards, dim=2) @ offsets.mT
    return points + weighted_mean(offsets, cylinder_weights(along, squares, radii, flat_topped))[:, 0]


def _frozen(network: Network) -> Network:
    return replace(network, weights=_detached(network.weights), biases=_detached(network.biases))


def _detached(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(tensor.detach() for tensor in tensors)


def _adversarial(judge: Network, real: Tensor, shown: Tensor, made: Tensor) -> Tensor:
    """The least-squares losses of a discriminator, which sees `real` and `shown`, and of the generator of `made`."""
    real_score, shown_score = judge(torch.cat([real, shown.detach()])).chunk(2)
    judging = ((real_score - 1).square().mean() + shown_score.square().mean()) / 2
    return judging + (_frozen(judge)(made) - 1).square().mean()


def fit_generators(rows: Tensor, starts: Tensor, noise: float, steps: int, seed: int, on_step: OnStep) -> Generators:
    """For shuffled rows (N, n) of about unit radius, with codes (N, m) in the unit cube to start from."""
    rows, starts = rows.float(), starts.float()
    (count, width), dim = rows.shape, starts.shape[1]
    random = torch.Generator(rows.device).manual_seed(seed)

    def network(*sizes: int) -> Network:
        drawn = new_network(sizes, "silu", 1, random)
        return Network(tuple(2**0.5 * each[0] for each in drawn.weights), tuple(b[0] for b in drawn.biases), "silu")

    nets = Generators(
        network(_with_waves(starts[:1]).shape[1], *_GENERATOR, width),
        network(_with_ripples(rows[:1]).shape[1], *_GENERATOR, dim),
    )
    judge_codes, judge_points = network(dim, *_DISCRIMINATOR, 1), network(width, *_DISCRIMINATOR, 1)
    reference = rows[:_REFERENCE]
    lateral = max(noise * math.sqrt(width - dim), float(NeighbourIndex(reference).query(reference, 4)[0].median()))
    radii = Radii(5 * lateral, lateral, 5 * lateral)
    cleaned = in_blocks(lambda block: (contracted(block, reference, radii),), rows, size=1_024)[0]

    tolerance = 2 * max(noise * width**0.5, 0.005)

    def draw(done: float) -> tuple[Tensor, ...]:
        chosen = torch.randint(count, (_BATCH,), generator=random, device=rows.device)
        return chosen, noise * torch.randn(_JUDGED, width, generator=random, device=rows.device)

    def following_the_chart(chosen: Tensor, jitter: Tensor) -> Tensor:
        points, codes = rows[chosen], starts[chosen]
        return (nets.decode(codes) - points).norm(dim=1).mean() + (nets.encode(points) - codes).abs().mean()

    def playing(chosen: Tensor, jitter: Tensor) -> Tensor:
        # One half of the batch goes from points to codes and back, the other from codes to points and back.
        points, codes, half = rows[chosen], starts[chosen], _BATCH // 2
        decoded = nets.decode(codes[half:])
        made = decoded[:_JUDGED] + jitter
        encoded, returned_codes = nets.encode(torch.cat([points[:half], made.detach()])).split([half, _JUDGED])
        residuals = torch.cat([nets.decode(encoded), decoded]) - points
        # At a seam G_Y must jump and cannot; the logarithm keeps those few residuals from bending G_Z.
        cycle = tolerance * torch.log1p(residuals.square().sum(1) / tolerance**2).mean()
        wanted = codes[: half + _JUDGED]
        cycle = cycle + _CODE_SHARE * (torch.cat([encoded, returned_codes]) - wanted).abs().mean()
        shown = contracted(made.detach(), reference, radii)
        on_points = _adversarial(judge_points, cleaned[chosen[:_JUDGED]], shown, made)
        on_codes = _adversarial(judge_codes, codes[-_JUDGED:], encoded[:_JUDGED], encoded[:_JUDGED])
        return _CYCLE_WEIGHT * cycle + on_points + on_codes

    generating = nets.decoder.parameters + nets.encoder.parameters
    warm = max(1, round(_WARM_UP * steps))
    train(
        generating,
        draw,
        following_the_chart,
        steps=warm,
        rate=6e-3,
        report=lambda done: on_step(Step("Teaching the generators the chart", 0.2 * done)),
    )
    train(
        generating + judge_codes.parameters + judge_points.parameters,
        draw,
        playing,
        steps=max(1, steps - warm),
        rate=5e-4,
        report=lambda done: on_step(Step("Training against the discriminators", 0.2 + 0.8 * done)),
    )
    return Generators(*(_in_double(each) for each in (nets.decoder, nets.encoder)))


def _in_double(network: Network) -> Network:
    return Network(tuple(w.double() for w in network.weights), tuple(b.double() for b in network.biases), "silu")
