"""Which rows a fit sees, and in what frame."""

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.manifold import Frame
from gamla_core.meshes.measures import face_areas

_MESH_SAMPLES = (50_000, 400_000)
_MOST_ROWS = 1_000_000
_MOST_HELD = 2_000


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


def frame_for(rows: np.ndarray, standardize: bool) -> Frame:
    """Centred, and scaled so that rows lie about one unit out."""
    if len(rows) < 3:
        raise InputError(f"There are only {len(rows)} complete rows, which is too few to fit.")
    some = rows[:: len(rows) // 200_000 + 1]
    centre = some[0] + (some - some[0]).mean(axis=0)
    deviations = np.sqrt(np.square(some - centre).mean(axis=0))
    if not (deviations > 1e-13 * np.abs(centre)).any():
        raise InputError("All the points are the same, so there is no shape to fit.")
    spread = np.where(deviations > 1e-13 * np.abs(centre), deviations, 1) if standardize else np.ones_like(centre)
    return Frame(centre, spread, float(np.linalg.norm(deviations / spread)))


def split_rows(rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled rows to fit on, and others to judge the fit by. Repeats are dropped, so that none is on both sides."""
    if len(rows) > _MOST_ROWS:
        rows = rows[np.sort(rng.choice(len(rows), _MOST_ROWS, replace=False))]
    rows = rows[rng.permutation(len(rows))]
    fingerprints = (rows - rows[0]) @ rng.normal(size=rows.shape[1])
    rows = rows[np.sort(np.unique(fingerprints, return_index=True)[1])]
    held = int(np.clip(len(rows) // 25, min(len(rows) // 8 + 1, 200), _MOST_HELD))
    return rows[held:], rows[:held]
