"""The evidence that travels with a fit."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["good", "doubtful", "bad"]


@dataclass(frozen=True)
class Report:
    """Lengths are in the user's units. A figure that does not apply to the model is None.

    verdict, findings: how far to trust the fit, and sentences that say why and what to try.
    codes: a short fixed name for each finding; none in a model saved before there were codes.
    rms, p95, maximum: distance to the manifold of all the held-out rows, outliers included.
    inlier_rms, inlier_p95: the same of those that the model reaches.
    noise: estimated standard deviation of the data across the manifold.
    coverage: share of held-out rows that the model reaches and reproduces.
    stretch: mean |log| of chart length over true length; 0.01 is 1%.
    folds: cells of the charts that are turned over.
    strays: rows left out because they lie on no surface.
    genus, rims: handles, and boundary loops (outer edges and holes), over all pieces.
    sided: False for a one-sided surface such as a Möbius strip.
    rounded_share: share of the surface at sharp edges that the model has rounded.
    explained, linear_explained: share of the held-out rows' variance that the model keeps, and that PCA would.
    closed, length: a curve's closed pieces, and its whole length.
    creases: the whole length of a surface's sharp edges.
    area, volume: a surface's; it has a volume only if it is closed.
    overlaid, torn: in many columns, the shares of rows that the chart puts beside far ones, and parts from near ones.
    dim_estimated: whether the dimension was taken from the data.
    """

    verdict: Verdict
    findings: tuple[str, ...]
    rows: int
    rms: float
    p95: float
    maximum: float
    inlier_rms: float
    inlier_p95: float
    noise: float
    coverage: float
    seconds: float
    device: str
    seed: int
    recipe: str = "auto"
    charts: int = 1
    pieces: int = 1
    strays: int = 0
    stretch: float | None = None
    folds: int | None = None
    genus: int | None = None
    rims: int | None = None
    sided: bool | None = None
    rounded_share: float | None = None
    explained: float | None = None
    linear_explained: float | None = None
    closed: int | None = None
    length: float | None = None
    creases: float | None = None
    area: float | None = None
    volume: float | None = None
    overlaid: float | None = None
    torn: float | None = None
    dim_estimated: bool = False
    codes: tuple[str, ...] = ()
