"""Move noisy points onto the manifold that they lie near."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gamla_core.denoising.result import Denoised, Generator, load_record
from gamla_core.denoising.settings import METHODS, Settings
from gamla_core.progress import OnStep, ignore_step, shows_progress

if TYPE_CHECKING:
    from gamla_core.rows import Rows

__all__ = ["METHODS", "Denoised", "Generator", "denoise", "load_record", "run"]


def denoise(X: "Rows", method: str = "auto", **settings: Any) -> np.ndarray:
    """The rows of X, (N, n), moved onto their manifold. `run` has the settings, and tells more.

    >>> import numpy as np
    >>> from gamla_core import denoise, samples
    >>> ring = samples.make("circle", 2_000, noise=0.02).points
    >>> before, after = (np.linalg.norm(points, axis=1).std() for points in (ring, denoise(ring)))
    >>> bool(after < before / 4)
    True
    """
    points = run(X, method, **settings).points
    return points.reshape(X.shape) if isinstance(X, np.ndarray) else points


@shows_progress
def run(
    X: "Rows",
    method: str = "auto",
    *,
    dim: int | None = None,
    effort: str = "full",
    noise: float | None = None,
    radius: float | None = None,
    taper: bool = False,
    steps: int | None = None,
    model: Any = None,
    standardize: bool | None = None,
    device: str = "auto",
    random_state: int = 0,
    on_step: OnStep = ignore_step,
) -> Denoised:
    """Denoise an array, a DataFrame or a Dataset by one of `METHODS`. What is not given is estimated.

    dim: the manifold's dimension.
    effort: for auto; "fast" makes one pass of quadrics, which rounds edges and merges thin parts.
    noise: for ysl23 and cyclegan, the standard deviation of one coordinate.
    radius: for yx19 and cf18, of the ball that is averaged over.
    taper: for ysl23, the slides' tapered cylinder in place of the released flat one.
    steps: for cyclegan, how long it trains.
    model: for gamla, a fitted `Gamla` to project onto; without it one is fitted.
    standardize: divide each column by its spread first; by default for a Dataset of measurements only.
    """
    # Pages and `gamla generate --help` import this package, and should not wait for torch.
    from gamla_core.denoising.pipeline import denoise_rows
    from gamla_core.rows import as_dataset

    data = as_dataset(X)
    return denoise_rows(
        data,
        Settings(method, noise, radius, taper, steps, effort),
        dim=dim,
        model=model,
        standardize=data.kind == "measurements" if standardize is None else standardize,
        device=device,
        random_state=random_state,
        on_step=on_step,
    )
