"""The one training loop: AdamW (Loshchilov and Hutter, 2019), or SOAP, on several starts at once.

Nothing is read back from the device between reports.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor

from gamla_core.fit.soap import Eigenbasis, refreshes_at
from gamla_core.model.perceptron import Network

_RAMP = 0.05
_MOMENTUM, _SOAP_MOMENTUM, _MEMORY = 0.9, 0.95, 0.99
_STEPS_BEFORE_CAPTURE = 3


def new_network(
    sizes: Sequence[int], activation: Literal["tanh", "silu"], starts: int, generator: torch.Generator
) -> Network:
    """`starts` random networks with these layer sizes, in float32 on the generator's device."""
    device = generator.device
    weights = tuple(
        torch.randn(starts, fan_in, fan_out, generator=generator, device=device) * math.sqrt(2 / (fan_in + fan_out))
        for fan_in, fan_out in pairwise(sizes)
    )
    return Network(weights, tuple(torch.zeros(starts, 1, size, device=device) for size in sizes[1:]), activation)


def mean_length(residuals: Tensor) -> Tensor:
    """The paper's loss (Eq. 1 and 3) for each start. Lengths are not squared, so outliers pull no harder."""
    return torch.linalg.vector_norm(residuals, dim=-1).mean(-1)


def some_rows(rows: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return rows[torch.randint(len(rows), (count,), generator=generator, device=rows.device)]


def train(
    parameters: Sequence[Tensor],
    draw: Callable[[float], tuple[Tensor, ...]],
    loss: Callable[..., Tensor],
    *,
    steps: int,
    rate: float,
    decay: float = 0.0,
    soap: bool = False,
    report: Callable[[float], None] = lambda done: None,
    reports: int = 12,
) -> None:
    """Lower `loss(*draw(done))`, summed over starts, by changing `parameters` in place; `done` runs from 0 to 1.

    With `soap`, each parameter is a stack of matrices, and the steps are taken in its `Eigenbasis`.
    torch.optim is not used: its first call imports the compiler, which takes longer than many of these fits.
    """

    def parts(whole: Tensor) -> list[Tensor]:
        pieces = whole.split([parameter.numel() for parameter in parameters])
        return [piece.view_as(parameter) for piece, parameter in zip(pieces, parameters, strict=True)]

    flat = _joined(parameters).detach()
    for parameter, part in zip(parameters, parts(flat), strict=True):
        parameter.data = part
        parameter.requires_grad_()
    mean, square, move = (torch.zeros_like(flat) for _ in range(3))
    pace, means, moves = flat.new_zeros(()), parts(mean), parts(move)
    bases = [Eigenbasis(part) for part in moves if soap]
    momentum = _SOAP_MOMENTUM if soap else _MOMENTUM

    def step(*batch: Tensor) -> None:
        with torch.enable_grad():
            slopes: Sequence[Tensor] = torch.autograd.grad(loss(*batch).sum(), parameters)
        if soap:
            slopes = [basis.enter(basis.observe(part)) for basis, part in zip(bases, slopes, strict=True)]
        slope = _joined(slopes)
        mean.lerp_(slope, 1 - momentum)
        square.mul_(_MEMORY).addcmul_(slope, slope, value=1 - _MEMORY)
        torch.div(mean, square.sqrt().add_(1e-12), out=move)
        change = _joined([basis.leave(part) for basis, part in zip(bases, moves, strict=True)]) if soap else move
        flat.addcmul_(change.add_(flat, alpha=decay), pace, value=-1)

    # Most happens early, so reports are closer together there.
    reported = {math.ceil(steps * (number / (reports + 1)) ** 2) for number in range(1, reports + 1)}
    with torch.no_grad():
        advance = _as_graph(step, draw(0.0)) if flat.is_cuda else step
        # Capturing the graph took trial steps.
        mean.zero_()
        square.zero_()
        for count in range(1, steps + 1):
            done = count / (steps + 1)
            unbiased = math.sqrt(1 - _MEMORY**count) / (1 - momentum**count)
            pace.fill_(rate * unbiased * min(done / _RAMP, (1 - done) / (1 - _RAMP)))
            advance(*draw(done))
            if soap and refreshes_at(count):
                for basis, part in zip(bases, means, strict=True):
                    basis.refresh(part)
            if count in reported:
                report(done)
    for parameter in parameters:
        parameter.requires_grad_(False)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat([part.flatten() for part in parts])


def _as_graph(step: Callable[..., None], example: tuple[Tensor, ...]) -> Callable[..., None]:
    """`step` as one CUDA launch. The pace is still zero, so the trial steps move nothing."""
    inputs, graph = [tensor.clone() for tensor in example], torch.cuda.CUDAGraph()
    with torch.cuda.device(inputs[0].device):
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_STEPS_BEFORE_CAPTURE):
                step(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            step(*inputs)

    def replay(*batch: Tensor) -> None:
        for fixed, fresh in zip(inputs, batch, strict=True):
            fixed.copy_(fresh)
        graph.replay()

    return replay
