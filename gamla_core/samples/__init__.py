"""Data sets to try things on. None needs a network; assets/CREDITS.md credits those that are not generated."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.numerics import limits
from gamla_core.samples import collections, parts, shapes


@dataclass(frozen=True)
class Sample:
    """count, noise: the defaults; None where the rows are fixed."""

    title: str
    about: str
    draw: Callable[[np.random.Generator, int], Dataset]
    count: int | None = 40_000
    noise: float | None = 0.0


SAMPLES = {
    "bunny": Sample(
        "Stanford Bunny", "A closed scan with thin ears. Stanford Computer Graphics Laboratory.", shapes.bunny, 50_000
    ),
    "bracket": Sample(
        "Machined bracket", "A generated CAD mesh with sharp edges, a fillet and five holes.", parts.bracket, None, None
    ),
    "swiss-roll": Sample("Swiss roll", "A rolled sheet that unrolls with no stretch.", shapes.swiss_roll),
    "quadric": Sample("Quadric", "The surface z = -0.2 x + 0.5 x² + 0.2 x y.", shapes.quadric),
    "cylinder": Sample("Three-quarter cylinder", "An open cylinder of radius 0.4.", shapes.cylinder),
    "holed-sheet": Sample("Holed sheet", "A wavy sheet with two holes.", shapes.holed_sheet),
    "sphere": Sample("Sphere", "A closed surface of radius 0.5, which no single chart covers.", shapes.sphere),
    "torus": Sample("Torus", "A closed surface with one handle.", shapes.torus),
    "pipe": Sample("Pipe", "A tube of radius 0.2 that unrolls to one strip.", shapes.pipe),
    "moebius": Sample("Möbius strip", "A surface with only one side.", shapes.moebius),
    "spiral": Sample("Spiral", "An open curve in the plane.", shapes.spiral, 3_000, 0.005),
    "circle": Sample("Circle", "A noisy unit circle in the plane.", shapes.circle, 10_000, 0.01),
    "knot": Sample("Trefoil knot", "A closed curve in space.", shapes.knot, 5_000, 0.005),
    "rotating-shape": Sample(
        "Rotating shape", "Pictures of one shape at every angle: a closed curve.", collections.rotating_shape, 720
    ),
    "mnist": Sample(
        "MNIST digits",
        "Handwritten 2s, 3s and 7s. Yann LeCun, Corinna Cortes and Christopher Burges, CC BY-SA 3.0.",
        collections.mnist,
        None,
        None,
    ),
    "breast-cancer": Sample(
        "Breast cancer table",
        "30 measurements of 569 tumours. Wolberg, Street and Mangasarian, CC BY 4.0.",
        collections.breast_cancer,
        None,
        None,
    ),
    "controls": Sample(
        "Synthetic phenotypes: controls", "Nine invented indicators of normal mice.", collections.controls, 4_000, None
    ),
    "knockouts": Sample(
        "Synthetic phenotypes: knockouts",
        "The same invented indicators, with two planted types of anomaly. Score them against the controls.",
        collections.knockouts,
        2_000,
        None,
    ),
}


def make(name: str, count: int | None = None, noise: float | None = None, seed: int = 0) -> Dataset:
    """A sample, with Gaussian noise of this standard deviation added to every coordinate.

    Surfaces carry their true normal as the attributes `true_nx`, `true_ny` and `true_nz`, and the generated ones
    their curvatures as `true_gaussian` and `true_mean`.
    """
    if name not in SAMPLES:
        raise InputError(f"There is no sample '{name}'; the samples are {', '.join(SAMPLES)}.")
    limits.POINTS.check(count=count)
    limits.LENGTH_OR_ZERO.check(noise=noise)
    limits.SEED.check(seed=seed)
    sample, rng = SAMPLES[name], np.random.default_rng(seed)
    if (count is not None and sample.count is None) or (noise and sample.noise is None):
        raise InputError(f"The sample '{name}' has a fixed {'size' if count and not sample.count else 'noise level'}.")
    data = sample.draw(rng, count or sample.count or 0)
    noise = sample.noise if noise is None else noise
    return replace(data, points=data.points + rng.normal(0, noise, data.points.shape)) if noise else data


def true_normals(data: Dataset) -> np.ndarray | None:
    """(N, 3), if `data` is a sample surface."""
    known = all(name in data.attributes for name in shapes.TRUE_NORMAL)
    return np.column_stack([data.attributes[name] for name in shapes.TRUE_NORMAL]) if known else None
