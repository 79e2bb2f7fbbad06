"""A small network that reads a patch of noisy density, and tells the surface and the noise that most likely gave it.

This is amortized Bayesian inference: `training/shape_prior.py` fits it to generated shapes under known noise, so that
its answers approach the posterior's. The unit of length is the noise's deviation, as far as that is known.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gamla_core.pointcloud.density_patches import PATCH, stencil

WEIGHTS = Path(__file__).with_name("shape_prior.safetensors")
_WIDTH, _GATED, _BLOCKS, _SURFELS = 256, 192, 4, 20
# Patches that are denser than any in training are only more exact.
_DENSEST = 5.0


class Feet(NamedTuple):
    """For S patches of Q points: steps to the surface and its normals (S, Q, 3), and logs of squared errors (S, Q)."""

    steps: Tensor
    normals: Tensor
    log_errors: Tensor


class ShapePrior(nn.Module):
    """A residual perceptron with gated units (Shazeer, 2020)."""

    def __init__(self) -> None:
        super().__init__()
        nodes = stencil(*PATCH)
        self.window: Tensor
        self.register_buffer("window", torch.softmax(-nodes.square().sum(1) / 32, 0), persistent=False)
        self.entry, self.context = nn.Linear(len(nodes), _WIDTH), nn.Linear(3, _WIDTH)
        self.gates = nn.ModuleList(nn.Linear(_WIDTH, 2 * _GATED) for _ in range(_BLOCKS))
        self.returns = nn.ModuleList(nn.Linear(_GATED, _WIDTH) for _ in range(_BLOCKS))
        self.surfels, self.noise = nn.Linear(_WIDTH, 10 * _SURFELS), nn.Linear(_WIDTH, 6)

    def forward(self, densities: Tensor, is_known: Tensor | bool) -> tuple[Tensor, Tensor]:
        """Surfels (S, 10, K) and beliefs (S, 6) about the noise. `is_known` (S, 1) says if the unit is the noise."""
        level = (densities @ self.window).clamp_min(1e-3)[:, None]
        known_level = level.clamp_max(_DENSEST)
        context = torch.cat([known_level.log() / 2, known_level.rsqrt() / 2, level * 0 + is_known], 1)
        state = self.entry(densities / level - 0.6) + self.context(context)
        for gate, back in zip(self.gates, self.returns, strict=True):
            switch, value = gate(nn.functional.layer_norm(state, [_WIDTH])).chunk(2, 1)
            state = state + back(nn.functional.silu(switch) * value)
        state = nn.functional.layer_norm(state, [_WIDTH])
        return self.surfels(state).unflatten(1, (10, _SURFELS)), self.noise(state)


def feet_on(surfels: Tensor, points: Tensor) -> Feet:
    """Project points (S, Q, 3) onto a soft mixture of small planes, each of which claims the points near it."""
    centres, normals, (bias, sharpness, flatness, doubt) = 2 * surfels[:, :3], surfels[:, 3:6], surfels[:, 6:].unbind(1)
    normals = normals * (normals.square().sum(1, keepdim=True) + 1e-6).rsqrt()
    sharpness, squares = (sharpness / 2).exp()[:, None] / 2, points.square().sum(2, keepdim=True)
    lifted = torch.cat([points, torch.ones_like(squares), squares], 2).mT
    planes = torch.cat([normals, -(normals * centres).sum(1, keepdim=True)], 1)
    balls = torch.cat([2 * centres, -centres.square().sum(1, keepdim=True), -torch.ones_like(sharpness)], 1) * sharpness
    heights = planes.mT @ lifted[:, :4]
    logits = balls.mT @ lifted + (2 * bias[..., None] - (flatness / 2).exp()[..., None] / 2 * heights.square())
    shares = torch.softmax(logits.clamp_min(logits.detach().amax(1, keepdim=True) - 30), 1)
    steps = -(normals @ (shares * heights)).mT
    likeliest = normals.mT.take_along_dim(shares.detach().mT.argmax(2, keepdim=True), 1)
    return Feet(steps, likeliest, (doubt[:, None] @ shares.detach())[:, 0] + math.log(0.1))


def noise_likelihood(beliefs: Tensor, log_ratios: Tensor) -> Tensor:
    """(S, R) logs, for ratios (S or 1, R) of the noise to the unit. Two normal laws: a thick sheet may be a wall."""
    shares, means, sharpness = beliefs[..., None].split(2, 1)
    scores = (log_ratios[:, None] - means / 4) * (sharpness / 2 + 1.5).exp()
    return (shares.log_softmax(1) + sharpness / 2 - scores.square() / 2).logsumexp(1)


@cache
def trained_prior(device: torch.device) -> ShapePrior:
    from safetensors.torch import load_file

    with torch.random.fork_rng(devices=[]):
        prior = ShapePrior()
    prior.load_state_dict(load_file(WEIGHTS))
    return prior.to(device).requires_grad_(False)
