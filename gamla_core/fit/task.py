"""What a recipe is given."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from torch import Tensor

from gamla_core.model.manifold import Frame
from gamla_core.progress import OnStep, Step

_PROBED = 300


@dataclass(frozen=True, eq=False)
class Task:
    """`seen` and `held` are shuffled, finite rows in the frame, on the device. The rest are `Gamla`'s settings."""

    seen: Tensor
    held: Tensor
    frame: Frame
    dim: int | None
    recipe: str
    layers: tuple[int, ...] | None
    charts: Literal["auto", 1]
    seam: float
    false_alarm_rate: float
    seed: int
    on_step: OnStep

    @property
    def probe(self) -> Tensor:
        """Enough held-out rows for the error curve."""
        return self.held[:_PROBED]

    def tell(self, stage: str, fraction: float, residuals: np.ndarray | None = None) -> None:
        """Report progress, with the typical size of held-out `residuals` given in the model's frame."""
        error = None if residuals is None else float(np.sqrt(np.square(typical(residuals)).mean())) * self.frame.scale
        self.on_step(Step(stage, fraction, error))


def typical(residuals: np.ndarray) -> np.ndarray:
    """All but the largest few, which outliers would otherwise dominate."""
    return residuals[residuals <= np.quantile(residuals, 0.95)]
