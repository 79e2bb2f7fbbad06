"""What a recipe is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from gamla_core.fit.settings import Settings
from gamla_core.model.manifold import Frame
from gamla_core.pointcloud.samples import Samples
from gamla_core.progress import OnStep, Step

_PROBED = 300


@dataclass(frozen=True, eq=False)
class Task:
    """A recipe fits `seen`, and must choose nothing by `held`, which is there to judge the result.

    Both are shuffled, finite and distinct, in the frame and on the device. `rows` counts those that they came from.
    """

    seen: Samples
    held: Samples
    frame: Frame
    rows: int
    settings: Settings
    on_step: OnStep
    unit: str | None = None

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def probe(self) -> Tensor:
        """Enough held-out points for the error curve."""
        return self.held.points[:_PROBED]

    def tell(self, stage: str, fraction: float, residuals: np.ndarray | None = None, preview: Sequence = ()) -> None:
        """Report progress, with the RMS of held-out `residuals` given in the model's frame."""
        error = None if residuals is None else float(np.sqrt(np.square(residuals).mean())) * self.frame.scale
        self.on_step(Step(stage, fraction, error, preview))
