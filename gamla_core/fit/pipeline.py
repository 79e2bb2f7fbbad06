"""From a data set to a manifold with its report, by whichever recipe suits."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gamla_core.dataset import Dataset
from gamla_core.devices import choose_device, explaining_memory
from gamla_core.errors import InputError
from gamla_core.fit.assessment import assess
from gamla_core.fit.preparation import frame_for, split_rows, training_rows
from gamla_core.fit.smoothing import estimate_dimension, find_strays, survey
from gamla_core.fit.surface import fit_surface
from gamla_core.fit.task import Task
from gamla_core.manifold import Manifold
from gamla_core.progress import OnStep, Step


def fit_manifold(
    data: Dataset, on_step: OnStep, *, standardize: bool, device: str, random_state: int, **settings: Any
) -> Manifold:
    """The keywords are `Gamla`'s settings."""
    started, rng = time.perf_counter(), np.random.default_rng(random_state)
    on_step(Step("Looking at the data", 0.02))
    rows = training_rows(data, rng)
    frame = frame_for(rows, standardize)
    with explaining_memory():
        seen, held = (torch.from_numpy(frame.enter(part)).to(choose_device(device)) for part in split_rows(rows, rng))
        task = Task(seen, held, frame, seed=random_state, on_step=on_step, **settings)
        manifold = _solve(task, len(rows))
    assert manifold.report is not None
    report = replace(manifold.report, seconds=time.perf_counter() - started)
    on_step(Step("Done", 1.0, report.rms))
    return replace(manifold, report=report, names=data.names, image_shape=data.image_shape)


def _solve(task: Task, rows: int) -> Manifold:
    dim = task.dim or estimate_dimension(task.seen, seed=task.seed)
    if (dim, task.seen.shape[1]) != (2, 3) or task.recipe != "auto":
        raise InputError("Only surfaces in three dimensions can be fitted.")
    both = torch.cat([task.seen, task.held])
    found = survey(both, dim, seed=task.seed)
    suspects = find_strays(both, dim, found=found, seed=task.seed)
    manifold = fit_surface(task, task.seen[~suspects[: len(task.seen)]], found)
    return replace(manifold, report=assess(task, manifold, rows, found.noise, both, suspects))
