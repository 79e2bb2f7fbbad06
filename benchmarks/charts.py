"""Unrolling a sheet, in space and in 50 columns, beside Isomap and UMAP."""

from functools import partial
from importlib import import_module

import numpy as np
from scipy.spatial import procrustes
from sklearn.manifold import Isomap

import gamla_core as gc
from benchmarks import inputs
from benchmarks.harness import Options, Table, in_child
from benchmarks.peers import compare, peers_table

NOISE = 0.01
ISOMAP_ROWS = 5_000


def run(options: Options) -> list[Table]:
    # UMAP's compiler stays in memory, and resets the number of threads that torch uses.
    sizes = options.size(((5_000, 3), (5_000, 50), (100_000, 50)), ((600, 50),))
    return [in_child(_charts, *size) for size in sizes]


def _rolled(count: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Beyond three columns each axis is bent into an arc, which keeps all lengths, and the whole is turned."""
    rng, (points, flat) = np.random.default_rng(1), inputs.s_curve(count)
    if columns > 3:
        points = 2 * np.c_[np.sin(points / 2), np.cos(points / 2)] @ np.linalg.qr(rng.normal(size=(columns, 6))).Q.T
    return points + rng.normal(0, NOISE, points.shape), flat


def _isomap(points: np.ndarray) -> np.ndarray:
    fitted = Isomap(n_neighbors=12).fit(points[:ISOMAP_ROWS])
    rest = np.split(points[ISOMAP_ROWS:], range(ISOMAP_ROWS, len(points) - ISOMAP_ROWS, ISOMAP_ROWS))
    return np.vstack([fitted.embedding_, *(fitted.transform(rows) for rows in rest if len(rows))])


def _umap(points: np.ndarray) -> np.ndarray:
    return import_module("umap").UMAP().fit_transform(points)


def _charts(count: int, columns: int) -> Table:
    points, flat = _rolled(count, columns)
    about = (
        f"An S-shaped sheet with noise {NOISE} in each column. The error is the RMS distance from the true flat "
        "coordinates after the best turn and scaling, as a share of their spread; UMAP does not aim to keep lengths. "
        f"Isomap's memory grows with the square of the rows, so it is fitted to {ISOMAP_ROWS:,} and maps the others. "
        "Each tool has run once before, so that loading and compiling do not count."
    )
    table = peers_table(f"chart of {count:,} rows in {columns} columns", about, "Error")
    for name, tool in {"GAMLA": gc.Gamla().fit_transform, "Isomap, 12 neighbours": _isomap, "UMAP": _umap}.items():
        compare(Table("", "", table.columns), {name: partial(tool, points[:4_200])}, lambda chart: [])
        compare(table, {name: partial(tool, points)}, lambda chart: [f"{procrustes(flat, chart)[2] ** 0.5:.2%}"])
    return table
