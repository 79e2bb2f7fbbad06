"""A fitted model, as a denoiser and as the first chart of the CycleGAN."""

from typing import Literal

import torch
from torch import Tensor

from gamla_core.dataset import Dataset
from gamla_core.fit.pipeline import fit_manifold
from gamla_core.fit.settings import Settings
from gamla_core.geometry import projection
from gamla_core.model.manifold import Manifold
from gamla_core.progress import OnStep


def fit_model(rows: Tensor, dim: int, charts: Literal["auto", 1], seed: int, on_step: OnStep) -> Manifold:
    settings = Settings(dim, charts=charts, device=str(rows.device), random_state=seed)
    return fit_manifold(Dataset(rows.cpu().numpy()), settings, on_step)


def _entered(manifold: Manifold, rows: Tensor) -> Tensor:
    return manifold.tensor(manifold.frame.enter(rows.cpu().numpy()))


def projected(manifold: Manifold, rows: Tensor) -> Tensor:
    feet = projection.project(manifold, _entered(manifold, rows))
    return torch.from_numpy(manifold.frame.leave(feet.cpu().numpy())).to(rows)


def cube_codes(manifold: Manifold, rows: Tensor) -> Tensor:
    """(N, m) chart coordinates of the rows, shrunk evenly into the unit cube."""
    chart = projection.encode(manifold, _entered(manifold, rows)).to(rows)
    chart = chart - chart.amin(0)
    return chart / chart.max()
