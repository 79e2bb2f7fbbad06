"""Each method, from rows of about unit radius to where they belong."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from gamla_core.denoising import cyclegan, modelling
from gamla_core.denoising.balls import counts_within
from gamla_core.denoising.contraction import Contraction
from gamla_core.denoising.creases import with_creases
from gamla_core.denoising.projectors import ZeroSet
from gamla_core.denoising.settings import STEPS, Settings
from gamla_core.errors import InputError
from gamla_core.model.perceptron import Network
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.ordering import morton_order, shuffled
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.smoothing import smooth
from gamla_core.progress import OnStep, Step
from gamla_core.wording import length

_ROWS_A_REPORT = 32_768


@dataclass(frozen=True, eq=False)
class Work:
    """rows: (N, n) without outliers. scale: their unit, in the user's. `noise` is in theirs, the settings are not."""

    rows: Tensor
    dim: int
    scales: Scales
    noise: float
    scale: float
    settings: Settings
    seed: int
    on_step: OnStep
    notes: list[str] = field(default_factory=list)

    def check_noise(self) -> None:
        if self.noise >= 1:
            given = self.noise * self.scale
            raise InputError(f"noise={given:g} is as large as the whole shape: give less than {length(self.scale)}.")

    def radius_holding(self, count: int) -> float:
        probes = self.rows[shuffled(len(self.rows), self.seed, self.rows.device, 128)]
        return float(NeighbourIndex(self.rows).query(probes, count)[0][:, -1].median())

    def in_parts(self, stage: str, move: Callable[[Tensor], Tensor]) -> Tensor:
        moved, parts = torch.empty_like(self.rows), morton_order(self.rows).split(_ROWS_A_REPORT)
        for done, part in enumerate(parts):
            self.on_step(Step(stage, done / len(parts)))
            moved[part] = move(self.rows[part])
        return moved


def auto(work: Work) -> Tensor:
    if work.settings.effort == "fast":
        return smooth(work.rows, work.dim, scales=work.scales, effort="rough", trim=False, on_step=work.on_step).points
    moved = smooth(work.rows, work.dim, scales=work.scales, seed=work.seed, on_step=work.on_step).points
    if (work.dim, work.rows.shape[1]) != (2, 3):
        return moved
    sharp = with_creases(work.rows, moved, work.scales, work.seed, work.on_step)
    if sharp is not moved:
        work.notes.append("Creases were found, and kept sharp.")
    return sharp


def gamla(work: Work) -> Tensor:
    return modelling.projected(modelling.fit_model(work.rows, work.dim, "auto", work.seed, work.on_step), work.rows)


def ysl23(work: Work) -> Tensor:
    given = work.settings.noise
    work.check_noise()
    contract = Contraction(work.rows, work.noise, taper=work.settings.taper, seed=work.seed)
    if counts_within(work.rows, contract.radii.ball).median() < 2:
        if given is not None:
            raise InputError(
                f"noise={given:g} gives a radius of {length(contract.radii.ball * work.scale)}, which holds no "
                f"neighbours: the points are about {length(work.radius_holding(2) * work.scale)} apart."
            )
        work.notes.append("At this noise the radii of ysl23 hold no neighbours, so it took the mean of the nearest 5.")
    return work.in_parts("Contracting", contract)


def zero_set(work: Work) -> Tensor:
    given = work.settings.radius
    suited = work.radius_holding(min(max(work.scales.resolving, work.scales.neighbours // 4), 2_000))
    radius = suited if given is None else given / work.scale
    if counts_within(work.rows, radius).median() <= work.dim:
        raise InputError(
            f"radius={radius * work.scale:g} holds too few neighbours for most points: "
            f"about {length(suited * work.scale)} would suit."
        )
    work.notes.append(f"The radius was {length(radius * work.scale)}.")
    work.on_step(Step("Finding tangents", 0.0))
    manifold = ZeroSet(work.rows, work.dim, radius, fefferman=work.settings.method == "cf18", seed=work.seed)
    return work.in_parts("Following the residual", manifold)


def train_cyclegan(work: Work) -> tuple[Network, Tensor, Tensor]:
    """G_Z, each row's code, and where that code leads."""
    work.check_noise()
    rows, order = work.rows, shuffled(len(work.rows), work.seed, work.rows.device)
    model = modelling.fit_model(rows, work.dim, 1, work.seed, lambda step: work.on_step(Step("Finding a chart", 0.0)))
    starts = modelling.cube_codes(model, rows)
    steps = work.settings.steps or STEPS
    generators = cyclegan.fit_generators(rows[order], starts[order], work.noise, steps, work.seed, work.on_step)
    codes = generators.codes_of(rows, starts)
    return generators.decoder, codes, torch.cat([generators.decode(block) for block in codes.split(2**15)])


MOVERS = {"auto": auto, "gamla": gamla, "ysl23": ysl23, "yx19": zero_set, "cf18": zero_set}
