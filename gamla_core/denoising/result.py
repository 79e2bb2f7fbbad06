"""What denoising gives, and its file."""

import json
import os
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.numerics import limits
from gamla_core.wording import length

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

RECORD_SUFFIX = ".denoised"
_FORMAT = 1
_SAMPLED_AMONG = 16
_FACTS = ("method", "dim", "noise", "seconds", "notes")


@dataclass(frozen=True, eq=False)
class Generator:
    """A trained CycleGAN's G_Z, in the user's frame and units.

    codes: (N, m), G_Y of each row; NaN for rows that were left out.
    weights, biases: the decoder's layers.
    """

    codes: np.ndarray
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """(K, m) -> (K, n)."""
        from gamla_core.denoising.cyclegan import decode_with

        return decode_with(self.weights, self.biases, codes)

    def sample(self, count: int = 10_000, seed: int = 0) -> np.ndarray:
        """(count, n) new points of the estimated manifold, from codes between those of neighbouring rows."""
        from gamla_core.numerics.blocks import cores

        limits.POINTS.check(count=count)
        limits.SEED.check(seed=seed)
        limits.check_values(count, self.weights[-1].shape[1])
        rng, known = np.random.default_rng(seed), self._known
        starts = known.data[np.resize(rng.permutation(known.n), count)]
        others = known.query(starts, min(_SAMPLED_AMONG, known.n), workers=cores())[1]
        corners = np.take_along_axis(others, rng.integers(others.shape[1], size=(count, known.m + 1)), axis=1)
        shares = rng.dirichlet(np.ones(known.m + 1), count)
        return self.decode(np.einsum("kc,kcm->km", shares, known.data[corners]))

    def interpolate(self, start: int, end: int, steps: int = 9) -> np.ndarray:
        """(steps, n) along the straight line between two rows' codes; where that leaves the data, the nearest code."""
        for row in (start, end):
            if not limits.Limit("a row", 0, len(self.codes) - 1).allows(row) or np.isnan(self.codes[row]).any():
                last = len(self.codes) - 1
                raise InputError(f"Row {row} has no code: give a number from 0 to {last} that is no outlier or gap.")
        limits.PATH_STEPS.check(steps=steps)
        limits.check_values(steps, self.weights[-1].shape[1])
        known, line = self._known, np.linspace(self.codes[start], self.codes[end], steps)
        gaps, nearest = known.query(line)
        usual = np.median(known.query(known.data[:: known.n // 500 + 1], [min(12, known.n)])[0])
        return self.decode(np.where((gaps > 2 * usual)[:, None], known.data[nearest], line))

    @cached_property
    def _known(self) -> "cKDTree":
        from scipy.spatial import cKDTree

        return cKDTree(self.codes[np.isfinite(self.codes).all(axis=1)])


@dataclass(frozen=True, eq=False)
class Denoised:
    """Row for row with the input, in its frame and units.

    points: (N, n). Outliers and rows with NaN are as they were.
    displacement: (N,) how far each row moved.
    outliers: (N,) bool, rows that lie on no part of the manifold.
    noise: the standard deviation of one coordinate, as given or estimated; in spreads for standardized columns.
    """

    points: np.ndarray
    displacement: np.ndarray
    outliers: np.ndarray
    method: str
    dim: int | None
    noise: float
    seconds: float
    notes: tuple[str, ...] = ()
    generator: Generator | None = None

    @cached_property
    def local_noise(self) -> np.ndarray:
        """(N,) the noise round each row, by how far its neighbours moved. NaN for rows with NaN."""
        from gamla_core.pointcloud.local_noise import local_noise

        is_finite, width = np.isfinite(self.displacement), self.points.shape[1]
        codimension, noise = max(1, width - (self.dim or 0)), np.full(len(self.points), np.nan)
        if width > 3:
            # So many columns tell a row's noise by themselves.
            return np.where(self.outliers, self.noise, self.displacement / codimension**0.5)
        moved = np.flatnonzero(is_finite & ~self.outliers)
        noise[is_finite] = local_noise(
            self.points[moved], self.displacement[moved], self.points[is_finite], codimension
        )
        return noise

    def applied_to(self, data: Dataset, drop_outliers: bool = False) -> Dataset:
        """`data` with these points, and with the attributes `displacement`, `outlier` and `noise` beside its own."""
        moved = replace(data, points=self.points, notes=(), part=None)
        moved = moved.with_results(
            {"displacement": self.displacement, "outlier": self.outliers, "noise": self.local_noise}
        )
        return moved.take(~self.outliers) if drop_outliers and self.outliers.any() else moved

    def figures(self, unit: str | None = None) -> dict[str, str]:
        """By name, as the command and the page show them."""
        return {
            "Noise": length(self.noise, unit),
            "RMS displacement": length(float(np.sqrt(np.nanmean(self.displacement**2))), unit),
            "Outliers": f"{self.outliers.sum():,}",
            **({"Dimension": str(self.dim)} if self.dim else {}),
            "Time": f"{self.seconds:.1f} s",
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {"points": self.points, "displacement": self.displacement, "outliers": self.outliers}
        facts = {"format": _FORMAT, **{name: getattr(self, name) for name in _FACTS}}
        if generator := self.generator:
            facts["layers"], arrays["codes"] = len(generator.weights), generator.codes
            arrays |= {f"weights{i}": each for i, each in enumerate(generator.weights)}
            arrays |= {f"biases{i}": each for i, each in enumerate(generator.biases)}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, facts=json.dumps(facts), **arrays)


def load_record(path: str | os.PathLike[str]) -> Denoised:
    """Open what `Denoised.save` wrote."""
    try:
        with np.load(path) as stored:
            facts = json.loads(str(stored["facts"]))
            newer, layers = facts["format"] > _FORMAT, range(facts.get("layers", 0))
            weights, biases = (tuple(stored[f"{part}{i}"] for i in layers) for part in ("weights", "biases"))
            result = Denoised(
                stored["points"],
                stored["displacement"],
                stored["outliers"],
                generator=Generator(stored["codes"], weights, biases) if layers else None,
                **{name: facts[name] for name in _FACTS},
            )
    except OSError as error:
        raise InputError(f"{Path(path).name} could not be read: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{Path(path).name} is damaged, or was not written by `gamla denoise --record`.") from error
    if newer:
        raise InputError(f"{Path(path).name} was written by a newer GAMLA Explorer. Upgrade to read it.")
    return replace(result, notes=tuple(result.notes))
