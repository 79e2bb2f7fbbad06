"""For tables and images of any dimension: one denoising autoencoder (Vincent and others, 2008)."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.graph.layout import square_axes
from gamla_core.fit.graph.metric import graph_chart
from gamla_core.fit.task import Task
from gamla_core.fit.training import mean_length, new_network, train
from gamla_core.model.autoencoder import Autoencoder
from gamla_core.model.manifold import Manifold
from gamla_core.model.offsets import NormalOffsets
from gamla_core.model.perceptron import Network
from gamla_core.pointcloud.dimension import Spread, principal_axes

_COMPONENTS = 128
_WIDTHS = (64, 256)
_BATCH = 128
_STEPS_A_ROW, _MOST_STEPS = 8, 2_000
_RATE = 8e-3
_DECAY = 0.4
# The spread of the leading components as the networks see them; at this size SiLU bends within the data.
_GAIN = 3.0
# Noise on the input, as a share of the way to the nearest other row.
_JITTER = 0.35
_POLISHING_STEPS = 3
_SAMPLED = 2_000
_MOST_VALIDATING = 64
_LEAD = 1.0


def fit_autoencoder(task: Task, dim: int, spread: Spread) -> Manifold:
    chart, points = train_autoencoder(task, dim, spread), task.seen.points
    task.tell("Round two: the complement", 0.88)
    reference = chart.jet(chart.encode(points[:_SAMPLED]))[1].mean(0)
    return Manifold("descended", task.frame, dim, chart, NormalOffsets.about(chart, reference), device=points.device)


def train_autoencoder(task: Task, dim: int, spread: Spread, most_steps: int = _MOST_STEPS) -> Autoencoder:
    """Round one (GAMLA section 2.2), on the rows' leading principal components."""
    # The model is chosen on validation rows of its own: the held-out ones must judge a choice that they had no part in.
    spared = min(len(task.seen) // 8 + 1, _MOST_VALIDATING)
    points, validation = task.seen.points[:-spared], task.seen.points[-spared:]
    generator = torch.Generator(points.device).manual_seed(task.seed)
    basis, deviations = principal_axes(task.seen.points, max(_COMPONENTS, 2 * dim))
    size, gain = len(basis), _GAIN / float(deviations[:dim].square().mean().sqrt())
    rows = (points @ basis.T * gain).float()
    width = max(int(np.clip(8 * size, *_WIDTHS)), 4 * dim)
    encoder = new_network((size, width, width, dim), "silu", 1, generator)
    decoder = new_network((dim, width, width, size), "silu", 1, generator)
    guide = _guide(rows[: 3 * _SAMPLED], dim)
    jitter = _JITTER * spread.nearest * gain / size**0.5

    def draw(done: float) -> tuple[Tensor, ...]:
        picked = torch.randint(len(rows), (_BATCH,), **like)
        if guide is not None:
            picked[: _BATCH // 2] %= len(guide)
        batch = rows[picked]
        noisy = batch + jitter * torch.randn(batch.shape, **like)
        if guide is None:
            return noisy, batch
        return noisy, batch, guide[picked[: _BATCH // 2]]

    def loss(noisy: Tensor, batch: Tensor, *guidance: Tensor) -> Tensor:
        coordinates = encoder(noisy)
        errors = mean_length(decoder(coordinates) - batch)
        return errors + _LEAD * mean_length(coordinates[:, : _BATCH // 2] - guidance[0]) if guidance else errors

    def trained(steps: int) -> Autoencoder:
        identity = torch.eye(size).to(basis)
        return Autoencoder(
            basis, encoder.start(0).fed_by(identity * gain), decoder.start(0).followed_by(identity / gain), steps
        )

    like: dict = {"generator": generator, "device": rows.device}
    train(
        encoder.parameters + decoder.parameters,
        draw,
        loss,
        steps=min(_STEPS_A_ROW * len(rows), most_steps),
        rate=_RATE,
        decay=_DECAY,
        report=lambda done: task.tell(
            "Round one: training", 0.1 + 0.7 * done, reconstruction_errors(trained(0), task.probe)
        ),
    )
    chart = trained(_POLISHING_STEPS)
    matrix, centre = true_scale(chart, points[:_SAMPLED])
    if guide is not None:
        level = (chart.encoder(points[:_SAMPLED] @ basis.T) - centre) @ matrix
        matrix = matrix @ matrix.new_tensor(square_axes(level.cpu().numpy(), rows[:_SAMPLED].cpu().numpy()))
    chart = replace(
        chart,
        encoder=chart.encoder.followed_by(matrix, -centre @ matrix),
        decoder=chart.decoder.fed_by(torch.linalg.inv(matrix), centre),
    )
    return _best([_flat(chart), _resolved(chart, points), chart], validation)


def _best(charts: list[Autoencoder], validation: Tensor) -> Autoencoder:
    """The first, unless another beats it by more than chance would on so few rows (two standard errors, paired)."""
    errors = np.array([reconstruction_errors(chart, validation) for chart in charts])
    gains = errors[0] - errors
    is_sure = gains.mean(axis=1) > 2 * gains.std(axis=1) / len(validation) ** 0.5
    return charts[int((gains.mean(axis=1) * is_sure).argmax())]


def reconstruction_errors(chart: Autoencoder, points: Tensor) -> np.ndarray:
    return (chart.decode(chart.encode(points)) - points).norm(dim=1).cpu().numpy()


def true_scale(chart: Autoencoder, points: Tensor) -> tuple[Tensor, Tensor]:
    """A matrix and a centre, such that lengths in (z - centre) @ matrix are true on average, the widest axis first."""
    coordinates = chart.encoder(points @ chart.basis.T)
    tangents = chart.decoder.jet(coordinates)[1]
    sizes, axes = torch.linalg.eigh((tangents @ tangents.mT).mean(0))
    matrix, centre = axes * sizes.clamp(min=1e-12 * float(sizes[-1])).sqrt(), coordinates.mean(0, keepdim=True)
    level = (coordinates - centre) @ matrix
    return matrix @ torch.linalg.eigh(level.T @ level).eigenvectors.flip(1), centre


def _guide(rows: Tensor, dim: int) -> Tensor | None:
    """The graph's chart of the rows, if they have one. Left to itself, a network tears a roll and mixes factors."""
    places = graph_chart(rows.cpu().double().numpy(), dim)
    return None if places is None else rows.new_tensor(places * _GAIN / np.sqrt(np.square(places).mean()))


def _resolved(chart: Autoencoder, points: Tensor) -> Autoencoder:
    """With the decoder's last layer solved by least squares, which training only nears on clean data."""
    points = points[: 4 * _SAMPLED if len(chart.basis) < _COMPONENTS else 0]
    if not len(points):
        return chart
    coordinates, decoder = chart.encode(points), chart.decoder
    hidden = torch.nn.functional.pad(decoder.last_hidden(coordinates), (0, 1), value=1)
    residuals = points @ chart.basis.T - decoder(coordinates)
    ridge = (100 * residuals.square().mean() + 1e-9) * torch.eye(hidden.shape[1]).to(hidden)
    change = torch.linalg.solve(hidden.T @ hidden + ridge, hidden.T @ residuals)
    weights, biases = decoder.weights[-1] + change[:-1], decoder.biases[-1] + change[-1:]
    return replace(
        chart, decoder=Network((*decoder.weights[:-1], weights), (*decoder.biases[:-1], biases), decoder.activation)
    )


def _flat(chart: Autoencoder) -> Autoencoder:
    """The principal subspace, which is exact for linear data and steadier when rows are few."""
    dim = chart.encoder.weights[-1].shape[1]
    identity = Network((torch.eye(dim).to(chart.basis),), (chart.basis.new_zeros(1, dim),), "silu")
    return Autoencoder(chart.basis[:dim], identity, identity, 0)
