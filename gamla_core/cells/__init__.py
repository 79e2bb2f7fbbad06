"""Single-cell clustering by manifold fitting."""

from gamla_core.cells.clustering import cluster_cells
from gamla_core.cells.counts import Counts
from gamla_core.cells.files import layers, read_counts, write_clusters
from gamla_core.cells.picture import with_tsne
from gamla_core.cells.result import CellClusters, agreement
from gamla_core.cells.sample import synthetic_cells

__all__ = [
    "CellClusters",
    "Counts",
    "agreement",
    "cluster_cells",
    "layers",
    "read_counts",
    "synthetic_cells",
    "with_tsne",
    "write_clusters",
]
