"""Accuracy, time and memory of `cluster_cells`.

python benchmarks/cell_clustering.py accuracy FOLDER    each .npz there holds `X` (cells by genes) and `labels`
python benchmarks/cell_clustering.py size               20,000 synthetic cells by 20,000 genes
"""

import resource
import time
from pathlib import Path

import numpy as np
import typer
from scipy import sparse

from gamla_core.cells import agreement, cluster_cells

commands = typer.Typer()


@commands.command()
def accuracy(folder: Path) -> None:
    """ARI on shuffled cells, with the number of classes given and then estimated."""
    print("| Data | Cells × genes | Classes | ARI | Without fitting | Estimated clusters | Their ARI |")
    for path in sorted(folder.glob("*.npz")):
        data = np.load(path)
        order = np.random.default_rng(0).permutation(len(data["labels"]))
        known, counts = data["labels"][order], data["X"][order]
        counts = 10**counts - 1 if path.stem == "pollen" else counts  # distributed as log10(1 + x)
        given, free = cluster_cells(counts, len(set(known)), compare=True), cluster_cells(counts)
        assert given.labels_without_fitting is not None
        print(
            f"| {path.stem} | {counts.shape[0]:,} × {counts.shape[1]:,} | {given.n_clusters} "
            f"| {agreement(known, given.labels):.2f} | {agreement(known, given.labels_without_fitting):.2f} "
            f"| {free.n_clusters} | {agreement(known, free.labels):.2f} |"
        )


@commands.command()
def size(cells: int = 20_000, genes: int = 20_000, depth: int = 3500) -> None:
    """Twelve types, the rarest under 1% of the cells, with the number of clusters estimated."""
    rng = np.random.default_rng(0)
    shares = 0.72 ** np.arange(12)
    kind = rng.choice(12, cells, p=shares / shares.sum())
    rates = rng.lognormal(0, 1.5, genes) * np.exp(rng.normal(0, 1, (12, genes)) * (rng.random((12, genes)) < 0.08))
    rates *= depth / rates.sum(axis=1, keepdims=True)
    blocks = np.array_split(kind, cells // 200)
    means = (rates[block] * rng.lognormal(0, 0.4, (len(block), 1)) for block in blocks)
    counts = sparse.vstack([sparse.csr_array(rng.poisson(mean).astype(np.float32)) for mean in means], format="csr")
    wall, cpu = time.perf_counter(), time.process_time()
    found = cluster_cells(counts)
    print(f"{counts.nnz / cells / genes:.1%} non-zero: {found.n_clusters} clusters")
    print(f"ARI {agreement(kind, found.labels):.3f}")
    print(f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} s of CPU")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    commands()
