"""Points that belong to no part of the manifold."""

import torch
from torch import Tensor

from gamla_core.fit.local_fits import fewest_neighbours, fit_locally, gather, unit_frame
from gamla_core.fit.surveying import Survey, survey
from gamla_core.neighbours import NeighbourIndex


def find_strays(points: Tensor, dim: int, *, found: Survey | None = None, seed: int = 0) -> Tensor:
    """(N,) bool. A sparse part of a scan is still thin and holds its own points, so it is not flagged."""
    found = found or survey(points, dim, seed=seed)
    centre, length = unit_frame(points)
    rows, noise = ((points - centre) / length).float(), found.noise / length
    index = NeighbourIndex(rows)
    reach = index.query(rows, 7)[0][:, -1]
    suspects = (reach > 1.7 * reach.median()).nonzero()[:, 0]
    strays = torch.zeros(len(rows), dtype=torch.bool, device=rows.device)
    if not len(suspects):
        return strays
    distances, indices = index.query(rows[suspects], 1 + fewest_neighbours(dim))
    fits = fit_locally(gather(rows, indices[:, 1:]), torch.ones_like(distances[:, 1:]), dim)
    height = fits.place(rows[suspects, :, None])[1].square().mean(1)[:, 0].sqrt()
    off = height + fits.misfit.sqrt() > 0.2 * distances[:, -1]
    alone = reach[suspects] > 3 * reach[indices[:, 1:]].median(1).values
    strays[suspects] = (off | alone) & (distances[:, -1] > 4.5 * noise)
    return strays
