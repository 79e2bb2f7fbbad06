"""Which rows a fit sees, and in what frame."""

import numpy as np
import torch

from gamla_core.dataset import NORMAL_NAMES, Dataset, is_numeric
from gamla_core.errors import InputError
from gamla_core.fit.settings import Settings
from gamla_core.meshes.measures import area_vectors, face_areas, unit
from gamla_core.model.manifold import Frame
from gamla_core.numerics.devices import choose_device
from gamla_core.numerics.ordering import distinct_rows, morton_order
from gamla_core.pointcloud.outliers import is_absurd
from gamla_core.pointcloud.samples import Samples

_MESH_SAMPLES = (50_000, 400_000)
_MOST_ROWS, _MOST_SORTED = 1_000_000, 10_000_000
_FEWEST_ROWS = 5
# A table's false alarms are set on its held-out rows, so it spares more of them; images need theirs to learn from.
_HELD_OF_SHAPES, _HELD_OF_TABLES, _HELD_OF_WIDE_ROWS = 0.04, 0.25, 0.08
_MOST_HELD = 2_000
WIDE = 64
_ROUNDING, _MOST_ROUNDED_VALUES = 3 * float(np.finfo(np.float32).eps), 32
_SPREAD_OF_A_CONSTANT = 0.01


def prepare(data: Dataset, settings: Settings) -> tuple[Samples, Frame, np.ndarray]:
    """For resolved settings: shuffled samples, their frame, and the usable rows that they came from, as given."""
    rng = np.random.default_rng(settings.seed)
    rows, face_normals = _rows_and_face_normals(data, rng)
    _check_count(len(rows), "complete", settings.dim)
    standardize = bool(settings.standardize)
    is_table = standardize or rows.shape[1] > 3
    usable = ~is_absurd(rows, standardize) if is_table else slice(None)
    rows = rows[usable]
    frame = frame_for(rows, standardize)
    samples = shuffled_samples(rows, frame, choose_device(settings.device), rng)
    _check_count(len(samples), "distinct", settings.dim)
    assert samples.rows is not None
    if face_normals is not None:
        given = None if is_table else samples.points.new_tensor(face_normals)[samples.rows]
        return Samples(samples.points, given), frame, rows
    numbers = np.flatnonzero(data.valid)[usable][samples.rows.cpu().numpy()]
    normals = None if is_table else _given_normals(data, numbers)
    given = None if normals is None else samples.points.new_tensor(normals)
    return Samples(samples.points, given, samples.rows.new_tensor(numbers)), frame, rows


def hold_out(samples: Samples, is_shape: bool) -> tuple[Samples, Samples]:
    """The shuffled samples to fit, and those to judge the fit by and to set its false alarms on."""
    count, size = samples.points.shape
    share = _HELD_OF_SHAPES if is_shape else _HELD_OF_WIDE_ROWS if size > WIDE else _HELD_OF_TABLES
    held = int(np.clip(share * count, min(count // 8 + 1, 200), _MOST_HELD))
    return samples[:-held], samples[-held:]


def training_rows(data: Dataset, rng: np.random.Generator) -> np.ndarray:
    """The finite rows; or for a mesh, points spread over its faces by area, since its vertices need not be."""
    return _rows_and_face_normals(data, rng)[0]


def _rows_and_face_normals(data: Dataset, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
    faces = _complete_faces(data)
    if faces is None:
        finite = data.valid
        return data.points if finite.all() else data.points[finite], None
    areas, count = face_areas(data.points, faces), int(np.clip(len(faces) // 2, *_MESH_SAMPLES))
    faces = faces[rng.choice(len(faces), count, p=areas / areas.sum())]
    corners, weights = data.points[faces], rng.dirichlet(np.ones(3), count)
    points = corners[:, 0] + np.einsum("nk,nkd->nd", weights, corners - corners[:, :1])
    return points, unit(area_vectors(data.points, faces))


def _complete_faces(data: Dataset) -> np.ndarray | None:
    """Those with finite corners, if the data is a mesh with any area."""
    if data.faces is None or data.points.shape[1] != 3:
        return None
    faces = data.faces[data.valid[data.faces].all(axis=1)]
    return faces if face_areas(data.points, faces).sum() > 0 else None


def _given_normals(data: Dataset, rows: np.ndarray) -> np.ndarray | None:
    columns = [data.attributes[name] for name in NORMAL_NAMES if name in data.attributes]
    if len(columns) != 3 or data.points.shape[1] != 3 or not all(map(is_numeric, columns)):
        return None
    normals = np.column_stack([column[rows] for column in columns]).astype(np.float64)
    normals[~np.isfinite(normals).all(axis=1)] = 0
    return unit(normals)


def _check_count(count: int, which: str, dim: int | None) -> None:
    least = _FEWEST_ROWS + 2 * ((dim or 1) - 1)
    if count < least:
        counted = f"{count} sample{'s' * (count != 1)}"
        asked = f" of dimension {dim}" if dim else ""
        raise InputError(f"A manifold{asked} needs at least {least} {which} rows, but the data has only {counted}.")


def frame_for(rows: np.ndarray, standardize: bool) -> Frame:
    """Centred, and scaled so that rows lie about one unit out."""
    some = rows[:: len(rows) // 200_000 + 1]
    centre = some[0] + (some - some[0]).mean(axis=0)
    deviations = np.sqrt(np.square(some - centre).mean(axis=0))
    if not (deviations > 1e-13 * np.abs(centre)).any():
        raise InputError("All the points are the same, so there is no shape to fit.")
    spread = _spreads(some, np.abs(centre), deviations) if standardize else np.ones_like(centre)
    return Frame(centre, spread, float(np.linalg.norm(deviations / spread)))


def _spreads(rows: np.ndarray, sizes: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Standard deviations; but rounding must not weigh like a measurement, so a constant column goes by its size."""
    is_constant = deviations <= 1e-13 * sizes
    # Clock times and map coordinates vary as little for their size, but take many more values than float32 could.
    for column in np.flatnonzero(deviations <= _ROUNDING * sizes):
        is_constant[column] |= len(np.unique(rows[:, column])) <= _MOST_ROUNDED_VALUES
    return np.where(is_constant, np.where(sizes > 0, _SPREAD_OF_A_CONSTANT * sizes, 1), deviations)


def shuffled_samples(rows: np.ndarray, frame: Frame, device: torch.device, rng: np.random.Generator) -> Samples:
    """In the frame, and without repeats, so that no row is both fitted and held out. Often repeated rows come early."""
    most, numbers = _MOST_SORTED if rows.shape[1] <= 3 else _MOST_ROWS, np.arange(len(rows))
    if len(rows) > most:
        numbers = np.sort(rng.choice(len(rows), most, replace=False))
        rows = rows[numbers]
    samples = Samples(torch.from_numpy(frame.enter(rows)).to(device), rows=torch.from_numpy(numbers).to(device))
    chosen = torch.from_numpy(rng.permutation(min(len(rows), _MOST_ROWS)))
    if len(rows) > _MOST_ROWS:
        # One of every few neighbours, through the depth of the noise too, has nearly the local means of them all.
        places = (chosen + torch.from_numpy(rng.random(_MOST_ROWS))) * (len(rows) / _MOST_ROWS)
        chosen = morton_order(samples.points)[places.long().clamp(max=len(rows) - 1)]
    samples = samples[chosen]
    return samples[distinct_rows(samples.points)[0].sort().values]
