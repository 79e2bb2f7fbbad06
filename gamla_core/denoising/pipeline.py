"""From the user's rows to a `Denoised`: the frame, the noise and the outliers are found here for every method."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gamla_core.dataset import UNITS, Dataset
from gamla_core.denoising.designs import is_coarse_design
from gamla_core.denoising.methods import MOVERS, Work, train_cyclegan
from gamla_core.denoising.result import Denoised, Generator
from gamla_core.denoising.settings import Settings
from gamla_core.denoising.subspace import signal_subspace
from gamla_core.errors import InputError
from gamla_core.fit.preparation import frame_for
from gamla_core.fit.settings import asked_dimension, check_settings
from gamla_core.model.manifold import Frame
from gamla_core.model.perceptron import Network
from gamla_core.numerics.devices import choose_device, gpu_memory_errors
from gamla_core.numerics.ordering import shuffled, without_repeats
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.pointcloud.dimension import local_spread
from gamla_core.pointcloud.local_fits import fewest_neighbours
from gamla_core.pointcloud.noise_estimation import estimate_dimension, estimate_scales
from gamla_core.pointcloud.noise_zones import find_zones, outliers_by_zone, remark, smooth_by_zone, usual_noise
from gamla_core.pointcloud.outliers import find_outliers, missing_returns
from gamla_core.pointcloud.voxel_fits import smooth_by_voxel
from gamla_core.progress import OnStep, Step
from gamla_core.rows import for_model
from gamla_core.wording import length

_LOOKING = 0.15
_GLANCED = 2_000


@one_blas_thread()
def denoise_rows(
    data: Dataset,
    settings: Settings,
    *,
    dim: int | None,
    model: Any,
    standardize: bool,
    device: str,
    random_state: int,
    on_step: OnStep,
) -> Denoised:
    started = time.perf_counter()
    check_settings({"dim": dim, "standardize": standardize, "device": device, "random_state": random_state})
    dim = asked_dimension(dim, "auto", None, data.points.shape[1])
    on_step(Step("Looking at the data", 0.02))
    with gpu_memory_errors():
        if model is not None:
            result = _project(data, settings, model)
        elif _estimates_noise(settings) and settings.method != "cyclegan" and is_coarse_design(data):
            notes = ("This mesh is a design, which has no noise, so its vertices were left where they are.",)
            outliers = np.zeros(len(data), dtype=bool)
            result = Denoised(data.points.copy(), np.empty(0), outliers, settings.method, 2, 0.0, 0.0, notes)
        else:
            result = _denoise(data, settings, dim, standardize, choose_device(device), random_state or 0, on_step)
    displacement = np.linalg.norm(result.points - np.where(data.valid[:, None], data.points, np.nan), axis=1)
    on_step(Step("Done", 1.0))
    return replace(result, displacement=displacement, seconds=time.perf_counter() - started)


def _project(data: Dataset, settings: Settings, model: Any) -> Denoised:
    """Rows that the model's data does not support are the outliers."""
    if settings.method != "gamla":
        raise InputError(f"model is a setting of gamla, not of {settings.method}: leave it out.")
    names, matched = model.manifold_.names, for_model(data, model.manifold_)
    if names and data.names and not np.array_equal(data.aligned_to(names).points, data.points, equal_nan=True):
        raise InputError(f"The model's columns are {', '.join(names)}: read the data with those, in that order.")
    back = UNITS[matched.unit] / UNITS[data.unit] if matched.unit and data.unit else 1.0
    feet, described = model.project(matched) * back, model.describe(matched)
    flags = described["stray"] if "stray" in described else described["anomaly"]
    outliers = flags.fillna(False).to_numpy(bool) & data.valid
    points = np.where((outliers | ~data.valid)[:, None], data.points, feet)
    return Denoised(points, np.empty(0), outliers, "gamla", model.dim_, model.report_.noise * back, 0.0)


def _denoise(
    data: Dataset,
    settings: Settings,
    dim: int | None,
    standardize: bool,
    device: torch.device,
    seed: int,
    on_step: OnStep,
) -> Denoised:
    is_cloud = data.points.shape[1] == 3 and not standardize
    complete = np.flatnonzero(data.valid & ~missing_returns(data.points) if is_cloud else data.valid)
    _check_count(len(complete), "complete", dim)
    frame = frame_for(data.points[complete], standardize)
    entered = torch.from_numpy(frame.enter(data.points[complete])).to(device)
    space = signal_subspace(entered, dim)
    rows = entered @ space.axes.T
    is_fast = settings.effort == "fast"
    dim = _dimension(rows, dim, space.spanned, seed, is_fast)
    if dim < space.spanned:
        # A plane curve stored with a constant z has no noise along z.
        rows, space = rows[:, : space.spanned], replace(space, axes=space.axes[: space.spanned])
    scales = estimate_scales(rows, dim, seed=seed, quick=is_fast)
    if space.noise:
        scales = replace(scales, noise=min(scales.noise, 1.2 * space.noise) or space.noise)

    def report(step: Step) -> None:
        on_step(Step(step.stage, _LOOKING + (0.99 - _LOOKING) * step.fraction))

    zones = find_zones(rows, dim, scales, seed) if settings.method == "auto" and not is_fast else []
    smoothed = None
    if zones:
        is_outlier = outliers_by_zone(rows, dim, zones, seed) | space.odd
        smoothed = smooth_by_zone(rows, dim, zones, is_outlier, "full", report)
    elif is_fast and scales.noise and rows.shape[1] <= 3:
        smoothed, is_outlier = smooth_by_voxel(rows, dim, scales)
    else:
        is_outlier = find_outliers(rows, dim, scales=scales, seed=seed)
    is_outlier |= space.odd
    rows, dropped, kept = rows[~is_outlier], space.dropped[~is_outlier], complete[~is_outlier.cpu().numpy()]
    # Outliers must not set the size of the shape, by which the radii of ysl23 go.
    middle = rows.mean(0)
    size = float((rows - middle).square().sum(1).mean().sqrt())
    rows, scale = (rows - middle) / size, size * frame.scale
    scales = replace(
        scales, noise=scales.noise / size, spacing=scales.spacing / size, thickness=scales.thickness / size
    )
    noise = scales.noise if settings.noise is None else settings.noise / scale
    work, generator = Work(rows, dim, scales, noise, scale, settings, seed, report), None
    if settings.method == "cyclegan":
        decoder, codes, moved = train_cyclegan(work)
        decoder = decoder.followed_by(size * space.axes, middle @ space.axes)
        generator = _generator(decoder, codes, frame, kept, len(data))
    elif smoothed is not None:
        moved = (smoothed[~is_outlier] - middle) / size
    elif _estimates_noise(settings) and not scales.noise:
        moved = rows
        work.notes.append("No noise was found, so the points were left where they are.")
    else:
        moved = MOVERS[settings.method](work)
    if zones:
        noise = usual_noise(zones) / size
        work.notes.append(remark(zones, lambda value: length(float(f"{value * frame.scale:.2g}"), data.unit)))
    points, outliers = data.points.copy(), data.valid.copy()
    points[kept] += (size * (moved - rows) @ space.axes - dropped).cpu().numpy() * (frame.scale * frame.spread)
    outliers[kept] = False
    # Along the few axes that were kept the noise looks larger, since they were chosen with it.
    reported = settings.noise or space.noise * frame.scale or noise * scale
    if standardize:
        work.notes.append("Columns were standardized, so the noise is in units of each one's spread.")
    return Denoised(points, np.empty(0), outliers, settings.method, dim, reported, 0.0, tuple(work.notes), generator)


def _estimates_noise(settings: Settings) -> bool:
    """A given noise or radius is obeyed even on data that has none."""
    return settings.noise is None and settings.radius is None


def _dimension(rows: Tensor, dim: int | None, spanned: int, seed: int, is_fast: bool = False) -> int:
    """`dim`, or an estimate, once there are rows enough for it."""
    if is_fast and len(rows) > _GLANCED:
        few = without_repeats(rows[shuffled(len(rows), seed, rows.device, _GLANCED)])
        # Among so few points a thin tube looks like a curve, so only the highest dimension is believed.
        if len(few) > _GLANCED / 2 and (dim or estimate_dimension(few[:, :spanned], seed=seed)) == spanned - 1 < 3:
            return spanned - 1
    some = rows[shuffled(len(rows), seed, rows.device, 200_000)]
    some = without_repeats(some)
    _check_count(len(some), "distinct", dim)
    dim = dim or local_spread(some[:, :spanned], seed).evident or (spanned if spanned < rows.shape[1] else None)
    if dim is None:
        raise InputError(
            "The points show no thin manifold: they fill their space, or are too few or too noisy. "
            "Set the dimension (dim) to move them onto one all the same."
        )
    _check_count(len(some), "distinct", dim)
    return dim


def _check_count(count: int, which: str, dim: int | None) -> None:
    least = 2 * fewest_neighbours(dim or 1)
    if count < least:
        asked = f" in dimension {dim}" if dim else ""
        raise InputError(f"Denoising{asked} needs at least {least} {which} rows, but the data has {count}.")


def _generator(decoder: Network, codes: Tensor, frame: Frame, kept: np.ndarray, count: int) -> Generator:
    """With the frame folded into the decoder's last layer."""
    weights, biases = ([each.cpu().numpy() for each in part] for part in (decoder.weights, decoder.biases))
    weights[-1], biases[-1] = weights[-1] * (frame.scale * frame.spread), frame.leave(biases[-1])
    every = np.full((count, codes.shape[1]), np.nan)
    every[kept] = codes.cpu().numpy()
    return Generator(every, tuple(weights), tuple(biases))
