"""Sections 3.1, 3.2, 4.1 and 4.2 of the paper, repeated with both recipes and written out as a page."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gamla_core import samples, studies
from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset, listing
from gamla_core.errors import InputError
from gamla_core.estimator import Gamla
from gamla_core.fit.diagnostics.network import misplaced_share
from gamla_core.numerics import limits
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.samples.comparison import angle_errors
from gamla_core.studies import pictures
from gamla_core.wording import length, percent

RECIPES = ("paper", "auto")
# The paper gives no network for the bunny, so its width is chosen from its shape.
_LAYERS = {
    "quadric": (3, 3, 2, 3, 3),
    "cylinder": (3, 6, 6, 2, 6, 6, 3),
    "swiss-roll": (3, 24, 12, 6, 2, 6, 12, 24, 3),
}
_EQUATION_5 = {(1, 0): -0.2, (2, 0): 0.5, (1, 1): 0.2}
_NOISE = 0.01
_NOISE_LEVELS = (0.0, 0.0075, 0.015, 0.0225, 0.03, 0.045)
_HOLE = (0.25, 0.25), 0.4
_PAST_THE_BOUNDARY = 0.25
_PROBES = [[0.3, 0.4, 0.1], [0.43, 0.4, 0.1]]
_TRUE_POINTS = 4_000

Claims = list[tuple[str, str, str]]
"""What the paper says, then what each recipe gives."""


@dataclass(frozen=True)
class Size:
    """points: on each surface. repeats, steps: of each run in section 4.1."""

    points: int = 40_000
    repeats: int = 10
    steps: int = 6_000
    seed: int = 0
    device: str = "auto"
    jobs: int = 1

    def __post_init__(self) -> None:
        limits.STUDY_POINTS.check(points=self.points)
        limits.REPEATS.check(repeats=self.repeats)
        limits.TRAINING_STEPS.check(steps=self.steps)
        limits.SEED.check(seed=self.seed)
        limits.JOBS.check(jobs=self.jobs)


@dataclass
class _Bench:
    """Draws the samples, and fits each only once."""

    size: Size
    on_step: OnStep
    place: Step = Step("Starting", 0.0)
    _fitted: dict[tuple[str, float], list[Gamla]] = field(default_factory=dict)

    def tell(self, stage: str) -> None:
        self.on_step(replace(self.place, stage=f"{self.place.stage}: {stage}"))

    def draw(self, name: str, noise: float = 0.0) -> Dataset:
        return samples.make(name, self.size.points, noise, self.size.seed)

    def truth(self, name: str) -> Dataset:
        return samples.make(name, _TRUE_POINTS, seed=self.size.seed + 1)

    def fit(self, name: str, points: np.ndarray, recipe: str) -> Gamla:
        model = Gamla(2, device=self.size.device, random_state=self.size.seed)
        model.set_params(recipe=recipe, layers=_LAYERS.get(name) if recipe == "paper" else None)
        return model.fit(points, on_step=lambda step: self.tell(f"{name}, {recipe} recipe"))

    def both(self, name: str, noise: float = 0.0) -> list[Gamla]:
        if (name, noise) not in self._fitted:
            self._fitted[name, noise] = [self.fit(name, self.draw(name, noise).points, recipe) for recipe in RECIPES]
        return self._fitted[name, noise]


def reproduce(page: Path, size: Size, sections: Sequence[str] | None = None, on_step: OnStep = ignore_step) -> None:
    """Write the Markdown `page`, and its pictures in a folder of the same name."""
    chosen = list(dict.fromkeys(sections or _SECTIONS))
    if unknown := [number for number in chosen if number not in _SECTIONS]:
        raise InputError(f"There is no section {listing(unknown)} to reproduce: choose from {listing(_SECTIONS)}.")
    bench, folder = _Bench(size, on_step), page.with_suffix("")
    if folder.is_file():
        raise InputError(f"The pictures go in a folder {folder.name}, but a file has that name: choose another.")
    folder.mkdir(exist_ok=True)
    parts = [_heading(page, size, sections)]
    for done, number in enumerate(chosen):
        bench.place = Step(f"Section {number}", done / len(chosen))
        title, work = _SECTIONS[number]
        claims, figure, caption = work(bench)
        with replacing(folder / f"{number}.png") as draft:
            figure.savefig(draft, dpi=90)
        rows = "".join(f"| {' | '.join(claim)} |\n" for claim in claims)
        parts.append(
            f'## {number} {title}\n\n| The paper | `recipe="paper"` | `recipe="auto"` |\n|---|---|---|\n{rows}\n'
            f"![Section {number}](<{folder.name}/{number}.png>)\n\n{textwrap.fill(caption, 120)}\n"
        )
    with replacing(page) as draft:
        draft.write_text("\n".join(parts), encoding="utf-8")


def _heading(page: Path, size: Size, sections: Sequence[str] | None) -> str:
    options = f"--points {size.points} --repeats {size.repeats} --steps {size.steps} --seed {size.seed}"
    options += "".join(f" --section {number}" for number in sections or ())
    about = (
        "The experiments of Shen, Ma and Yang, *Analytical Discovery of Manifold with Machine Learning*, with the "
        f"paper's own networks and with the default recipe. Each surface has {size.points:,} points "
        f"(the paper: 40,000) and one fit; errors are measured at {_TRUE_POINTS:,} other points of the true surface. "
        f"Section 4.1 has {size.repeats} runs of {size.steps:,} steps for each setting "
        "(the paper: 10 runs, of 500 epochs for the noise curve). This command writes the page:"
    )
    command = f"```sh\ngamla reproduce -o {page.name} {options}\n```"
    return f"# The paper, reproduced\n\n{textwrap.fill(about, 120)}\n\n{command}\n"


def _claim(text: str, models: Sequence[Any], measure: Callable[[Any], str]) -> tuple[str, str, str]:
    return text, measure(models[0]), measure(models[1])


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _from_zero(model: Gamla, points: np.ndarray) -> np.ndarray:
    """How far R = 0 lies from the points, to first order. Unlike `distance`, it does not stop at the boundary."""
    manifold = model.manifold_
    values, slopes = manifold.equation.linearize(manifold.tensor(manifold.frame.enter(points)))
    return (values[:, 0] / slopes[:, 0].norm(dim=1)).abs().cpu().numpy() * manifold.frame.scale


def _formulas(bench: _Bench) -> tuple[Claims, Figure, str]:
    quadrics, quadric, cylinder = bench.both("quadric"), bench.truth("quadric"), bench.truth("cylinder")
    expansions = [model.taylor([0, 0, 0], axis=2).coefficients for model in quadrics]
    normals = samples.true_normals(cylinder)
    assert normals is not None

    def angle(model: Gamla) -> str:
        return f"{length(angle_errors(model.normals(cylinder), normals).mean())}°"

    claims = [
        _claim("R = 0 is the quadric (RMS distance)", quadrics, lambda model: length(_rms(model.distance(quadric)))),
        _claim(
            "Its Taylor terms in x1, x1² and x1 x2 are -0.21, 0.52 and 0.21; the true ones are -0.2, 0.5 and 0.2",
            expansions,
            lambda terms: ", ".join(f"{terms[powers]:.4f}" for powers in _EQUATION_5),
        ),
        _claim(
            "No other term up to the third order reaches 0.03 (the largest)",
            expansions,
            lambda terms: length(max(abs(value) for powers, value in terms.items() if powers not in _EQUATION_5)),
        ),
    ]
    for noise, which in ((0.0, "clean"), (_NOISE, f"with noise {_NOISE}")):
        models = bench.both("cylinder", noise)
        claims += [
            _claim(
                f"R = 0 is the cylinder, {which} (RMS distance)", models, lambda m: length(_rms(m.distance(cylinder)))
            ),
            _claim("Its normals match the truth (mean angle)", models, angle),
            _claim(
                "Its Gaussian curvature is 0 (median size)",
                models,
                lambda model: length(np.median(np.abs(model.curvature(cylinder).gaussian))),
            ),
        ]
    angles = np.linspace(0.05, 1.5 * np.pi - 0.05, 200)
    ring = np.c_[0.4 * np.cos(angles) + 0.4, 0.4 * np.sin(angles), 0 * angles]
    curvatures = [[model.curvature(ring).gaussian for model in bench.both("cylinder", s)] for s in (0.0, _NOISE)]
    caption = "The quadric's Taylor terms (Fig. 2C), and the cylinder's Gaussian curvature round x3 = 0 (Fig. 3E)."
    return claims, pictures.formulas(_EQUATION_5, expansions, angles, curvatures), caption


def _unfolding(bench: _Bench) -> tuple[Claims, Figure, str]:
    claims: Claims = []
    for name, title in (("swiss-roll", "Swiss roll"), ("bunny", "bunny")):
        models = bench.both(name)
        residuals = [model.distance(bench.truth(name)) for model in models]
        claims += [
            _claim(f"The {title} lies on R = 0 (RMS distance)", residuals, lambda values: length(_rms(values))),
            _claim(
                "It unfolds into one global chart (charts; share of the surface turned over or misplaced)",
                models,
                _folding,
            ),
            _claim("No claim on lengths (mean stretch)", models, lambda model: percent(model.report_.stretch or 0)),
        ]
    caption = (
        "The points in each chart, coloured by x1, and the chart's grid mapped back as quads (Fig. 4 and 5). The paper "
        f"gives no network for the bunny; the one chosen has the layers {_sizes(bench.both('bunny')[0])}. The bunny "
        "must be cut open to lie flat, and an encoder cannot jump, so the points along the cuts are misplaced."
    )
    return claims, pictures.unfolding({name: bench.both(name) for name in ("swiss-roll", "bunny")}), caption


def _sizes(model: Gamla) -> tuple[int, ...]:
    chart: Any = model.manifold_.chart
    return (*(len(weight) for weight in chart.encoder.weights + chart.decoder.weights), model.n_features_in_)


def _folding(model: Gamla) -> str:
    folded = (model.report_.folds or 0) / len(model.manifold_.mesh.cells)
    share = misplaced_share(model.manifold_) if model.recipe == "paper" else folded
    return f"{model.n_charts_}; {percent(share)}"


def _structure_and_noise(bench: _Bench) -> tuple[Claims, Figure, str]:
    size, truth = bench.size, bench.truth("swiss-roll").points
    half = replace(bench, size=replace(size, points=size.points // 2))
    settings: dict[str, Any] = {"dim": 2, "repeats": size.repeats, "steps": size.steps, "n_jobs": size.jobs}
    settings |= {"device": size.device, "random_state": size.seed, "on_step": lambda step: bench.tell(step.stage)}
    structure = studies.structure_study(half.draw("swiss-roll"), **settings)
    noise = studies.noise_study(half.draw("swiss-roll"), _NOISE_LEVELS, **settings)
    solved = []
    for level in _NOISE_LEVELS:
        model = half.fit("swiss-roll", half.draw("swiss-roll", level).points, "auto")
        solved.append(np.linalg.norm(model.inverse_transform(model.transform(truth)) - truth, axis=1))
    means, curve = structure.groupby(["depth", "width"])["error"].mean(), noise.groupby("noise")["squared_error"].mean()
    squares = [float(np.square(residuals).mean()) for residuals in solved]
    claims = [
        (
            "Depth L and width C both matter (mean error of the best and the worst (L, C))",
            f"{length(means.min())} at {_pair(means.idxmin())}; {length(means.max())} at {_pair(means.idxmax())}",
            f"{length(solved[0].mean())}, with nothing to choose",
        ),
        (
            f"The error is U-shaped in C (at L = 3, for C = {listing(studies.WIDTHS)})",
            ", ".join(map(length, means[3])),
            "does not apply",
        ),
        (
            f"(3, 18) does well up to noise 0.0225 (mean squared error at {listing(map(length, _NOISE_LEVELS))})",
            ", ".join(map(length, curve)),
            ", ".join(map(length, squares)),
        ),
    ]
    caption = (
        f"Fig. 11B and 11D, on {half.size.points:,} points of the Swiss roll. Here the paper's round one runs as "
        "published, from random starts with no teacher. Runs differ widely, so few repeats leave the means rough."
    )
    return claims, pictures.structure_and_noise(structure, noise, squares), caption


def _pair(sizes: tuple[int, int]) -> str:
    return f"({sizes[0]}, {sizes[1]})"


def _extensions(bench: _Bench) -> tuple[Claims, Figure, str]:
    points, (centre, radius) = bench.draw("quadric").points, _HOLE
    holed = points[np.linalg.norm(points[:, :2] - centre, axis=1) > radius]
    models = [bench.fit("quadric", holed, recipe) for recipe in RECIPES]
    x, y = np.mgrid[(slice(-1 - _PAST_THE_BOUNDARY, 1.5 + _PAST_THE_BOUNDARY, 120j),) * 2]
    wider = np.c_[x.ravel(), y.ravel(), (-0.2 * x + 0.5 * x**2 + 0.2 * x * y).ravel()]
    in_hole = np.linalg.norm(wider[:, :2] - centre, axis=1) < radius
    outside = np.abs(wider[:, :2] - 0.25).max(axis=1) > 1.25
    residuals, rolls = [_from_zero(model, wider) for model in models], bench.both("swiss-roll")
    claims = [
        _claim(
            f"R = 0 spans a hole of radius {radius} (RMS distance)", residuals, lambda each: length(_rms(each[in_hole]))
        ),
        _claim(
            f"It goes on past the rim (up to {_PAST_THE_BOUNDARY} out)",
            residuals,
            lambda each: length(_rms(each[outside])),
        ),
        _claim(
            "Beside the Swiss roll, R has opposite signs at P1 and P2: 0.37 and -0.41, in the network's own units",
            rolls,
            lambda model: " and ".join(f"{value:+.3f}" for value in model.equation(_PROBES)[:, 0]),
        ),
        _claim(
            "Points off the manifold are anomalies (share flagged of the line from P1 to P2)",
            rolls,
            lambda model: percent((model.predict(np.linspace(_PROBES[0], _PROBES[1], 50)) < 0).mean()),
        ),
    ]
    caption = "The distance from the true quadric to R = 0, seen from above (Fig. 11C). White lines bound the data."
    return claims, pictures.extensions(x, y, residuals, in_hole | outside), caption


_SECTIONS: dict[str, tuple[str, Callable[[_Bench], tuple[Claims, Figure, str]]]] = {
    "3.1": ("Formulas, normals and curvature", _formulas),
    "3.2": ("Unfolding", _unfolding),
    "4.1": ("Network structure and noise", _structure_and_noise),
    "4.2": ("Extensions of the manifold", _extensions),
}
