"""Which rows a fit sees, and in what frame."""

import numpy as np
import torch
from torch import Tensor

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.meshes.measures import face_areas
from gamla_core.model.manifold import Frame
from gamla_core.numerics.ordering import curve_order, without_repeats

_MESH_SAMPLES = (50_000, 400_000)
_MOST_ROWS, _MOST_SORTED = 1_000_000, 10_000_000
_MOST_HELD = 2_000
_WILD = 10_000


def training_rows(data: Dataset, rng: np.random.Generator) -> np.ndarray:
    """The finite rows; or for a mesh, points spread over its faces by area, since its vertices need not be."""
    finite = np.isfinite(data.points).all(axis=1)
    if data.faces is not None and data.points.shape[1] == 3:
        faces = data.faces[finite[data.faces].all(axis=1)]
        areas = face_areas(data.points, faces)
        if areas.sum() > 0:
            count = int(np.clip(len(faces) // 2, *_MESH_SAMPLES))
            corners = data.points[faces[rng.choice(len(faces), count, p=areas / areas.sum())]]
            weights = rng.dirichlet(np.ones(3), count)
            return corners[:, 0] + np.einsum("nk,nkd->nd", weights, corners - corners[:, :1])
    return data.points if finite.all() else data.points[finite]


def usual_ranges(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the width of the middle 90% of its values."""
    low, middle, high = np.quantile(rows[:: rows.size // 1_000_000 + 1], [0.05, 0.5, 0.95], axis=0)
    return middle, high - low


def is_wild(rows: np.ndarray, standardize: bool) -> np.ndarray:
    """(N,) rows so far out, as with a code for a missing value, that they would flatten all the others."""
    middle, widths = usual_ranges(rows)
    widths = widths if standardize else np.full_like(widths, widths.max())
    reach = np.where(widths > 0, _WILD * widths, np.inf)
    return ((rows < middle - reach) | (rows > middle + reach)).any(axis=1)


def frame_for(rows: np.ndarray, standardize: bool) -> Frame:
    """Centred, and scaled so that rows lie about one unit out."""
    some = rows[:: len(rows) // 200_000 + 1]
    centre = some[0] + (some - some[0]).mean(axis=0)
    deviations = np.sqrt(np.square(some - centre).mean(axis=0))
    if not (deviations > 1e-13 * np.abs(centre)).any():
        raise InputError("All the points are the same, so there is no shape to fit.")
    spread = np.where(deviations > 1e-13 * np.abs(centre), deviations, 1) if standardize else np.ones_like(centre)
    return Frame(centre, spread, float(np.linalg.norm(deviations / spread)))


def shuffled_points(rows: np.ndarray, frame: Frame, device: torch.device, rng: np.random.Generator) -> Tensor:
    """In the frame, and without repeats, so that no row is both fitted and held out. Often repeated rows come early."""
    most = _MOST_SORTED if rows.shape[1] <= 3 else _MOST_ROWS
    if len(rows) > most:
        rows = rows[np.sort(rng.choice(len(rows), most, replace=False))]
    points, chosen = torch.from_numpy(frame.enter(rows)).to(device), rng.permutation(min(len(rows), _MOST_ROWS))
    if len(rows) > _MOST_ROWS:
        # One of every few neighbours, through the depth of the noise too, has nearly the local means of them all.
        places = (chosen + rng.random(_MOST_ROWS)) * (len(rows) / _MOST_ROWS)
        points = points[curve_order(points)[places.astype(np.int64).clip(max=len(rows) - 1)]]
    else:
        points = points[chosen]
    return without_repeats(points)


def held_count(rows: int, share: float) -> int:
    """How many rows to judge the fit by, and to set its false alarms on."""
    return int(np.clip(share * rows, min(rows // 8 + 1, 200), _MOST_HELD))
