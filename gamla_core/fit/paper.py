"""The paper's recipe (GAMLA sections 2.2 and 2.3): its tanh autoencoder, its added nodes and its frozen round two.

From a random start, round one tears a rolled sheet, folds a closed one, and drops the directions across the manifold,
which round two cannot bring back. So the whole bottleneck is also drawn towards the z and R of the default recipe, its
teacher. docs/paper.md lists every departure.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.distillation import (
    FAR,
    NEAR,
    Layers,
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
from gamla_core.fit.task import Task
from gamla_core.fit.training import mean_length, some_rows, train
from gamla_core.geometry.newton import project_to_level
from gamla_core.meshes.measures import dihedral_angles, edge_lengths
from gamla_core.model.autoencoder import AddedNodes, Autoencoder
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold
from gamla_core.model.perceptron import Network
from gamla_core.progress import Step

_DATA_BATCH = 64
# Against the loss on R.
_CHART_WEIGHT, _RECONSTRUCTION_WEIGHT, _BOX_WEIGHT = 0.12, 0.15, 0.0015
_TEACHER_SHARE = 0.25
_TRIAL_BATCHES = 8
_REPORTS = 30
_PREVIEWED = 1_500


def teachers_task(task: Task) -> Task:
    """The task for the default recipe, whose result `fit_paper` needs. It fills the first part of the progress."""

    def on_step(step: Step) -> None:
        task.on_step(Step("Fitting the default recipe as a teacher", _TEACHER_SHARE * step.fraction))

    return replace(task, on_step=on_step)


def fit_paper(task: Task, teacher: Manifold) -> Manifold:
    """A surface keeps its teacher's control mesh, so that it has a boundary and can be meshed like any other."""
    is_surface, device = teacher.kind == "surface" and teacher.is_shape, task.seen.points.device
    generator = torch.Generator(device).manual_seed(task.seed)
    rows = surface_points(teacher, task.seed) if is_surface else task.seen.points
    sizes = task.settings.layers or default_layers(teacher.dim, rows.shape[1], teacher.mesh if is_surface else None)
    lesson = Lesson.of(teacher, rows, Schedule.of(sizes).depth, generator, with_chart=True)
    chart, equation = _train(task, lesson, sizes, generator)
    if not is_surface:
        return Manifold("descended", task.frame, teacher.dim, chart, equation, device=device)
    mesh = teacher.mesh
    vertices = project_to_level(equation, teacher.tensor(mesh.vertices), 2 * mesh.spacing).points
    # The encoder has one value on a cut. The decoder has learned both of its lips, at the teacher's coordinates.
    coordinates = mesh.coordinates if mesh.has_seams else chart.encode(vertices).cpu().numpy()[mesh.sources]
    mesh = replace(mesh, vertices=vertices.cpu().numpy(), coordinates=coordinates)
    return Manifold("surface", task.frame, 2, chart, equation, mesh, device=device)


def default_layers(dim: int, size: int, surface: ControlMesh | None) -> tuple[int, ...]:
    """Up to four columns, three hidden layers each way as for the paper's Swiss roll; the more bent, the wider."""
    unit = 8 if surface is None else int(np.clip(round(3.7 * _bending(surface) ** 0.5), 6, 24))
    hidden = (4 * unit, 3 * unit, 2 * unit) if size <= 4 else (size + min(size, 64),)
    return (size, *hidden, dim, *reversed(hidden), size)


def _bending(mesh: ControlMesh) -> float:
    """The sum of each edge's length times its dihedral angle, at unit area: 0 for a plane, 7 or more if closed."""
    lengths = edge_lengths(mesh.vertices, mesh.topology.sides[mesh.topology.joins[:, 0]])
    return float(lengths @ dihedral_angles(mesh.vertices, mesh.topology)) / mesh.area**0.5


def _train(
    task: Task, lesson: Lesson, sizes: Sequence[int], generator: torch.Generator
) -> tuple[Autoencoder, AddedNodes]:
    """In training, the bottleneck is (z, R) with z centred and of RMS length one."""
    middle, size = len(sizes) // 2, lesson.ambient_dim
    # Given layers may be barely wide enough for the shape, and then need longer.
    schedule = Schedule.of(sizes, patience=2 if task.settings.layers else 1)
    dim, data = sizes[middle], task.seen.points.float()
    on_manifold, _, coordinates = lesson.columns(lesson.on)
    centre = coordinates.mean(0, keepdim=True)
    spread = float((coordinates - centre).square().sum(1).mean().sqrt())

    def draw(done: float, times: int = 1) -> tuple[Tensor, ...]:
        points, levels, coordinates, beside_weight = lesson.draw(generator, done, times)
        taught = torch.cat([(coordinates - centre) / spread, levels], 1)
        return torch.cat([points, some_rows(data, times * _DATA_BATCH, generator)]), taught, beside_weight

    trial = draw(1.0, _TRIAL_BATCHES)
    encoder = new_layers((*sizes[:middle], size), on_manifold, schedule.starts, generator)
    decoder = new_layers((size, *sizes[middle + 1 :]), trial[1][: _TRIAL_BATCHES * NEAR], schedule.starts, generator)

    def best() -> tuple[Network, Network]:
        which = best_start(encoder, partial(_loss, dim, encoder, decoder), *trial)
        return as_network(encoder).start(which), as_network(decoder).start(which)

    def telling(stage: str, begin: float, end: float) -> Callable[[float], None]:
        def report(done: float) -> None:
            chart, shown = _chart(*best(), centre.double(), spread), task.seen.points[:_PREVIEWED]
            errors = (chart.decode(chart.encode(task.probe)) - task.probe).norm(dim=1).cpu().numpy()
            # A curve's one coordinate is drawn against the first column.
            preview = torch.cat([torch.cat([chart.encode(shown), shown[:, :1]], 1)[:, :2], shown[:, :1]], 1)
            task.tell(stage, begin + (end - begin) * done, errors, preview.round(decimals=3).tolist())

        return report

    train(
        encoder + decoder,
        draw,
        partial(_loss, dim, encoder, decoder),
        steps=schedule.steps,
        rate=schedule.rate,
        soap=True,
        report=telling("Round one: training", _TEACHER_SHARE, 0.86),
        reports=_REPORTS,
    )
    encoder, decoder = _round_two(
        dim, encoder, decoder, draw, schedule, telling("Round two: the added nodes", 0.86, 0.9)
    )
    return _chart(*best(), centre.double(), spread), _added_nodes(*best(), centre.double(), spread, on_manifold)


def _loss(dim: int, encoder: Layers, decoder: Layers, points: Tensor, taught: Tensor, beside_weight: Tensor) -> Tensor:
    """For each start. `points` are a lesson's batch, whose bottleneck is `taught`, and then rows of the data."""
    near = len(taught) // (NEAR + FAR) * NEAR
    starts, counts = len(encoder[0]), [near, len(taught) - near, len(points) - len(taught)]
    latent = outputs(encoder, points)
    on_lesson, on_data = latent.split([len(taught), counts[2]], dim=1)
    chart_errors, level_errors = (on_lesson - taught).tensor_split([dim], dim=2)
    # The data passes through the first m nodes alone (Eq. 1), and far points through all of them (Eq. 3).
    without_added = torch.nn.functional.pad(on_data[..., :dim], (0, points.shape[1] - dim))
    decoded = outputs(decoder, torch.cat([taught[:near].expand(starts, -1, -1), on_lesson[:, near:], without_added], 1))
    near_errors, far_errors, data_errors = (decoded - points).split(counts, dim=1)
    return (
        _RECONSTRUCTION_WEIGHT * (mean_length(data_errors) + mean_length(near_errors)) / 2
        + _BOX_WEIGHT * mean_length(far_errors)
        + _CHART_WEIGHT * mean_length(chart_errors[:, :near])
        + equation_loss(level_errors, beside_weight)
    )


def _round_two(
    dim: int,
    encoder: Layers,
    decoder: Layers,
    draw: Callable[[float], tuple[Tensor, ...]],
    schedule: Schedule,
    report: Callable[[float], None],
) -> tuple[Layers, Layers]:
    """Only the weights into and out of the added nodes move, so G and its decoder stay as they are."""
    into_z, into_added = (part.clone() for part in encoder[-1].tensor_split([dim], dim=2))
    from_z, from_added, bias = (part.clone() for part in decoder[0].tensor_split([dim, -1], dim=1))

    def joined() -> tuple[Layers, Layers]:
        last, first = torch.cat([into_z, into_added], 2), torch.cat([from_z, from_added, bias], 1)
        return [*encoder[:-1], last], [first, *decoder[1:]]

    train(
        [into_added, from_added],
        lambda done: draw(1.0),
        lambda *batch: _loss(dim, *joined(), *batch),
        steps=schedule.steps // 12,
        rate=schedule.rate / 30,
        soap=True,
        report=report,
        reports=1,
    )
    return joined()


def _chart(encoder: Network, decoder: Network, centre: Tensor, spread: float) -> Autoencoder:
    """The first m nodes of the bottleneck, back in the teacher's units. It is linear, so they are free to choose."""
    identity = torch.eye(len(encoder.weights[0])).to(centre)
    own = identity[: centre.shape[1]]
    there, back = encoder.followed_by(own.T * spread, centre), decoder.fed_by(own / spread, -centre @ own / spread)
    return Autoencoder(identity, there, back, steps=0)


def _added_nodes(encoder: Network, decoder: Network, centre: Tensor, spread: float, points: Tensor) -> AddedNodes:
    """The other nodes, in units that make R a length on average at these `points`."""
    dim = centre.shape[1]
    added = torch.eye(points.shape[1]).to(centre)[:, dim:]
    slopes = mean_slopes(encoder.followed_by(added), points)
    scales = torch.cat([centre.new_full((dim,), 1 / spread), slopes])
    shift = torch.nn.functional.pad(-centre / spread, (0, len(slopes)))
    return AddedNodes(encoder.followed_by(added / slopes), decoder.fed_by(scales.diag(), shift))
