"""The paper's recipe (GAMLA sections 2.2 and 2.3): its tanh autoencoder, its added nodes and its frozen round two.

Taken literally, round one has no reason to keep the directions across the manifold in its hidden layers, and round two
cannot bring them back. So the added nodes already train alongside it. docs/paper.md lists every departure.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.autoencoder import GUIDED_UNTIL, reconstruction_errors, true_scale
from gamla_core.fit.task import Task
from gamla_core.fit.training import mean_length, new_network, train
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.measures import area_vectors, dot, signed_areas, unit
from gamla_core.model.autoencoder import AddedNodes, Autoencoder
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.perceptron import Network

_BATCH = 128
_BOX_BATCH = 64
_BOX_MARGIN = 0.05
_BOX_WEIGHT = 0.05
_NUDGE = 0.03
_GUIDE_HEIGHT = 0.15
_RATES = (2e-2, 3e-3)
_STEPS = (5_000, 500)
# Starts and steps are cut so that their product with the number of weights stays below this.
_EFFORT = 5e7
_MOST_STARTS = 8
# With no guide, tanh units must bend within the data from the start, or a rolled sheet stays folded.
_STUDY_GAIN = 3.0
_SAMPLED = 2_000


def default_layers(dim: int, size: int) -> tuple[int, ...]:
    """Up to four columns, the paper's network for the Swiss roll, in proportion."""
    hidden = (8 * size, 4 * size, 2 * size) if size <= 4 else (size + min(size, 64),)
    return (size, *hidden, dim, *reversed(hidden), size)


def fit_paper(task: Task, dim: int, control_mesh: ControlMesh | None = None) -> Manifold:
    """With the `control_mesh` of a surface, the model has a boundary and can be meshed like any other."""
    guide = None if control_mesh is None or control_mesh.has_seams else _guide(control_mesh, task.seen.points)
    chart, equation = _train(task, task.settings.layers or default_layers(dim, task.seen.points.shape[1]), guide)
    if control_mesh is None:
        return Manifold("descended", task.frame, dim, chart, equation, device=task.seen.points.device)
    projected = project_to_level(
        equation, task.seen.points.new_tensor(control_mesh.vertices), 2 * control_mesh.spacing
    ).points
    slopes, vertices = equation.linearize(projected)[1][:, 0].cpu().numpy(), projected.cpu().numpy()
    side = np.sign(dot(slopes[control_mesh.cells[:, 0]], area_vectors(vertices, control_mesh.cells)).sum()) or 1
    winding = np.sign(signed_areas(chart.encode(projected).cpu().numpy(), control_mesh.cells).sum()) or 1
    turn = torch.diag(task.seen.points.new_tensor([1, winding, side]))
    chart = replace(chart, encoder=chart.encoder.followed_by(turn[:2, :2]), decoder=chart.decoder.fed_by(turn[:2, :2]))
    equation = AddedNodes(equation.network.followed_by(turn[2:, 2:]), equation.decoder.fed_by(turn))
    coordinates = chart.encode(projected).cpu().numpy()
    charts = np.zeros_like(control_mesh.charts)
    control_mesh = replace(
        control_mesh, vertices=vertices, coordinates=coordinates, corners=control_mesh.cells, charts=charts
    )
    return Manifold("surface", task.frame, dim, chart, equation, control_mesh, device=task.seen.points.device)


def round_one_errors(
    seen: Tensor, held: Tensor, layers: Sequence[int], starts: int, steps: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Round one alone, as the paper has it: each start's mean, and mean squared, reconstruction error on `held`."""
    generator, middle = torch.Generator(seen.device).manual_seed(seed), len(layers) // 2
    rows, held = (_STUDY_GAIN * seen).float(), (_STUDY_GAIN * held).float()
    encoder = new_network(layers[: middle + 1], "tanh", starts, generator)
    decoder = new_network(layers[middle:], "tanh", starts, generator)
    train(
        encoder.parameters + decoder.parameters,
        lambda done: (_some(rows, _BATCH, generator),),
        lambda batch: mean_length(decoder(encoder(batch)) - batch),
        steps=steps,
        rate=_rate(layers),
    )
    lengths = (decoder(encoder(held)) - held).norm(dim=2).double() / _STUDY_GAIN
    return lengths.mean(1).cpu().numpy(), lengths.square().mean(1).cpu().numpy()


def _train(task: Task, layers: Sequence[int], guide: Tensor | None) -> tuple[Autoencoder, AddedNodes]:
    generator, rows = torch.Generator(task.seen.points.device).manual_seed(task.seed), task.seen.points.float()
    middle, size = len(layers) // 2, rows.shape[1]
    dim, weights = layers[middle], sum(a * b for a, b in pairwise(layers))
    starts = int(np.clip(_EFFORT / _STEPS[0] / weights, 1, _MOST_STARTS))
    steps = int(np.clip(min(10 * _EFFORT / weights, 20 * len(rows)), _STEPS[1], _STEPS[0]))
    encoder = new_network((*layers[:middle], size), "tanh", starts, generator)
    decoder = new_network((size, *layers[middle + 1 :]), "tanh", starts, generator)
    low, high = rows.aminmax(dim=0)
    low, sides = low - _BOX_MARGIN * (high - low), (high - low) * (1 + 2 * _BOX_MARGIN)
    is_added = (torch.arange(size, device=rows.device) >= dim).float()

    axes = torch.eye(min(size, 3), device=rows.device)
    is_guided = (torch.arange(starts, device=rows.device) % 4 < 3).float()

    def in_box(count: int) -> Tensor:
        return low + sides * torch.rand(count, size, generator=generator, device=rows.device)

    def batch(data: Tensor, count: int) -> tuple[Tensor, ...]:
        ways = torch.randn(3, size, generator=generator, device=rows.device) / 3**0.5 if size > 3 else axes
        return data, in_box(count), (data[:count] + _NUDGE * ways[:, None]).flatten(0, 1)

    def draw(done: float) -> tuple[Tensor, ...]:
        drawn = batch(_some(rows, _BATCH, generator), _BOX_BATCH)
        if guide is None:
            return drawn
        return *drawn, *_some(guide, _BOX_BATCH, generator).split(size, dim=1), is_guided * float(done < GUIDED_UNTIL)

    def losses(network: Network, back: Network, data: Tensor, box: Tensor, nudged: Tensor, *guidance: Tensor) -> Tensor:
        inputs = [data, box, nudged, *guidance[:1]]
        on_data, on_box, on_nudged, *guided = network(torch.cat(inputs)).split([len(each) for each in inputs], dim=1)
        errors = back(torch.cat([on_data * (1 - is_added), on_box], dim=1)) - torch.cat(inputs[:2])
        data_errors, box_errors = errors.split([len(data), len(box)], dim=1)
        # R counts as a distance, over its own slope; otherwise a flat R would meet R = 0 on the data.
        values = on_data[:, None, : len(box), dim:]
        slopes = (on_nudged[..., dim:].unflatten(1, (-1, len(box))) - values).norm(dim=(1, 3)) / _NUDGE
        values = values.norm(dim=(1, 3))
        added = _BOX_WEIGHT * mean_length(box_errors) + (values / (slopes + values + 1e-12)).mean(1)
        if guidance:
            added = added.lerp(mean_length(guided[0] - guidance[1]), guidance[2])
        return mean_length(data_errors) + added

    def best() -> tuple[Network, Network]:
        which = int(losses(encoder, decoder, *trial).nan_to_num(np.inf).argmin())
        return encoder.start(which), decoder.start(which)

    def telling(stage: str, begin: float, share: float) -> Callable[[float], None]:
        return lambda done: task.tell(
            stage, begin + share * done, reconstruction_errors(_split(*best(), dim)[0], task.probe)
        )

    # The starts are compared on seen rows, which networks this small cannot learn by heart.
    trial = batch(rows[:_SAMPLED], min(len(rows), _SAMPLED))
    train(
        encoder.parameters + decoder.parameters,
        draw,
        partial(losses, encoder, decoder),
        steps=steps,
        rate=_rate(layers),
        report=telling("Round one: training", 0.47, 0.35),
    )
    # Round two: only the weights into and out of the added nodes move, so G and its decoder stay as they are.
    added = encoder.weights[-1], encoder.biases[-1], decoder.weights[0]
    masks = is_added, is_added, is_added[:, None]
    frozen = [weight * (1 - mask) for weight, mask in zip(added, masks, strict=True)]
    moving = [weight * mask for weight, mask in zip(added, masks, strict=True)]

    def joined() -> tuple[Network, Network]:
        into, bias, out = (fixed + free * mask for fixed, free, mask in zip(frozen, moving, masks, strict=True))
        return (
            replace(encoder, weights=(*encoder.weights[:-1], into), biases=(*encoder.biases[:-1], bias)),
            replace(decoder, weights=(out, *decoder.weights[1:])),
        )

    train(
        moving,
        lambda done: batch(_some(rows, _BATCH, generator), _BATCH),
        lambda *drawn: losses(*joined(), *drawn),
        steps=steps // 10,
        rate=_rate(layers) / 100,
        report=telling("Round two: the added nodes", 0.82, 0.08),
    )
    encoder, decoder = joined()
    return _in_true_lengths(*best(), dim, task.seen.points[:_SAMPLED])


def _split(encoder: Network, decoder: Network, dim: int) -> tuple[Autoencoder, AddedNodes]:
    identity = torch.eye(len(encoder.weights[0])).to(encoder.weights[0])
    chart = Autoencoder(identity, encoder.followed_by(identity[:, :dim]), decoder.fed_by(identity[:dim]), steps=0)
    return chart, AddedNodes(encoder.followed_by(identity[:, dim:]), decoder)


def _in_true_lengths(encoder: Network, decoder: Network, dim: int, points: Tensor) -> tuple[Autoencoder, AddedNodes]:
    """The bottleneck is linear, so its units are free to choose: those in which z and R are lengths on average."""
    chart, equation = _split(encoder, decoder, dim)
    matrix, centre = true_scale(chart, points)
    slopes = equation.linearize(points[: _SAMPLED * 8 // points.shape[1] ** 2 + 8])[1].norm(dim=2).mean(0)
    matrix = torch.block_diag(matrix, torch.diag(1 / slopes.clamp(min=1e-12)))
    centre = torch.nn.functional.pad(centre, (0, len(slopes)))
    return _split(encoder.followed_by(matrix, -centre @ matrix), decoder.fed_by(torch.linalg.inv(matrix), centre), dim)


def _guide(control_mesh: ControlMesh, like: Tensor) -> Tensor:
    """Rows of a point beside the surface and its bottleneck. From a random start, training tears a rolled sheet."""
    coordinates = control_mesh.coordinates[control_mesh.corners].mean(axis=1) - control_mesh.coordinates.mean(axis=0)
    heights = np.resize(np.linspace(-_GUIDE_HEIGHT, _GUIDE_HEIGHT, 7), len(coordinates))[:, None]
    points = control_mesh.vertices[control_mesh.cells].mean(axis=1) + heights * unit(
        area_vectors(control_mesh.vertices, control_mesh.cells)
    )
    return like.new_tensor(np.c_[points, coordinates / np.abs(coordinates).max(axis=0), 2 * heights]).float()


def _some(rows: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return rows[torch.randint(len(rows), (count,), generator=generator, device=rows.device)]


def _rate(layers: Sequence[int]) -> float:
    """Wider layers add up more steps, so each must be smaller."""
    return float(np.clip(0.35 / max(layers), _RATES[1], _RATES[0]))
