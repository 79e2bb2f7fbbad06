"""A fitted manifold: charts, one equation, the frame they live in, and the fit's report.

Charts and equations take and give float64 tensors in the model's frame, on the device that holds them.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from gamla_core.model.baseline import Baseline
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.graph_atlas import GraphAtlas
from gamla_core.model.protocols import Chart, Equation
from gamla_core.model.report import Report
from gamla_core.model.scan import Scan

Kind = Literal["surface", "curve", "atlas", "descended"]
"""A surface's points lie on R = 0. Those of a curve, of an atlas in many columns, and of an autoencoder ("descended")
are decoded from coordinates."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Model coordinates are (x - centre) / (spread * scale). `spread` is 1 unless columns were standardized."""

    centre: np.ndarray
    spread: np.ndarray
    scale: float

    def enter(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / (self.spread * self.scale)

    def leave(self, points: np.ndarray) -> np.ndarray:
        return points * (self.spread * self.scale) + self.centre


@dataclass(frozen=True, eq=False)
class Manifold:
    """`control_mesh` is there for curves and surfaces. `baseline` says what normal rows look like.

    `scan` holds the coloured points that a surface was fitted to, if they had colours.
    `part` is the matrix of an AnnData that was fitted, which is then taken from every AnnData.
    """

    kind: Kind
    frame: Frame
    dim: int
    chart: Chart
    equation: Equation
    control_mesh: ControlMesh | None = None
    report: Report | None = None
    names: tuple[str, ...] = ()
    image_shape: tuple[int, ...] | None = None
    device: torch.device = torch.device("cpu")
    baseline: Baseline | None = None
    unit: str | None = None
    crs: str | None = None
    source: str | None = None
    scan: Scan | None = None
    part: str | None = None

    @property
    def mesh(self) -> ControlMesh:
        """The control mesh, for work that only curves and surfaces reach."""
        assert self.control_mesh is not None
        return self.control_mesh

    @property
    def is_shape(self) -> bool:
        """Whether the columns are coordinates of a curve or surface, rather than measurements or pixels."""
        return self.control_mesh is not None and self.ambient_dim <= 3 and bool((self.frame.spread == 1).all())

    @property
    def atlas(self) -> GraphAtlas | None:
        return self.chart if isinstance(self.chart, GraphAtlas) else None

    @property
    def has_sides(self) -> bool:
        """Whether R has one component, whose sign means the same everywhere."""
        parts = self.control_mesh or self.atlas
        return self.ambient_dim - self.dim == 1 and (parts is None or parts.orientable)

    @property
    def ambient_dim(self) -> int:
        return len(self.frame.centre)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), dtype=torch.float64, device=self.device)
