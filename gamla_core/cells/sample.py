"""Synthetic cells whose types are known."""

import numpy as np

from gamla_core.cells.counts import Counts, as_names, numbered, to_sparse

_SHARES = (0.3, 0.22, 0.18, 0.14, 0.1, 0.06)


def synthetic_cells(cells: int = 900, genes: int = 1500, seed: int = 0) -> Counts:
    """Negative binomial counts for six made-up types in three related pairs, at uneven depth."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(len(_SHARES), cells, p=_SHARES)
    family, own = (rng.normal(0, 1.0, (rows, genes)) * (rng.random((rows, genes)) < 0.08) for rows in (3, 6))
    rates = rng.lognormal(0, 1.2, genes) * np.exp(family.repeat(2, axis=0) + own)
    depth = 0.6 * genes * rng.lognormal(0, 0.5, (cells, 1))
    means = (rates / rates.sum(axis=1, keepdims=True))[kind] * depth
    matrix = to_sparse(rng.negative_binomial(2, 2 / (2 + means)))
    types = {"synthetic type": as_names("ABCDEF")[kind]}
    note = "These cells are synthetic: drawn from a random model, not measured."
    return Counts(matrix, numbered("cell", cells), numbered("gene", genes), types, (note,))
