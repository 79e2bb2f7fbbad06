"""Two-dimensional pictures of the cells before and after fitting."""

from dataclasses import replace

import numpy as np
from sklearn.manifold import TSNE
from sklearn.neighbors import KNeighborsRegressor

from gamla_core.cells.result import CellClusters
from gamla_core.numerics import limits
from gamla_core.numerics.threads import one_blas_thread
from gamla_core.progress import OnStep, Step, ignore_step

_MOST_EMBEDDED = 2000


@one_blas_thread()
def with_tsne(result: CellClusters, *, random_state: int = 0, on_step: OnStep = ignore_step) -> CellClusters:
    """Add t-SNE pictures. Beyond 2,000 cells, the rest are placed among their nearest embedded cells."""
    limits.SEED.check(random_state=random_state)
    present = np.flatnonzero(result.labels >= 0)
    present = present[np.lexsort(result.unfitted[present].T)]
    sample = np.random.default_rng(random_state).permutation(present)[:_MOST_EMBEDDED]
    pictures = {}
    for done, (name, points) in enumerate((("unfitted", result.unfitted), ("fitted", result.fitted))):
        on_step(Step(f"Drawing the {name} cells", done / 2))
        # The same start for both keeps each cluster on the same side of the two pictures.
        start = result.unfitted[sample][:, [0, min(1, points.shape[1] - 1)]]
        start *= 1e-4 / max(start.std(), 1e-12)
        perplexity = min(40, (len(sample) - 1) / 3)
        places = TSNE(perplexity=perplexity, init=start, max_iter=500).fit_transform(points[sample])
        pictures[name] = np.full((len(points), 2), np.nan)
        pictures[name][present] = KNeighborsRegressor(3).fit(points[sample], places).predict(points[present])
        pictures[name][sample] = places
    return replace(result, tsne=pictures)
