"""SOAP (Vyas and others, 2024): Adam in the eigenbasis of Shampoo's preconditioner.

The units of a small tanh network are nearly collinear, so its loss is a narrow valley that lies across Adam's axes.
The eigenvectors of G G^T and G^T G, for a layer's gradient G, lie along that valley.
"""

import torch
from torch import Tensor

_MEMORY = 0.99
_REFRESH_EVERY = 10
# A longer side keeps its own axes, since turning them would cost more than the rest of the step.
_LONGEST_SIDE = 256


def refreshes_at(step: int) -> bool:
    return step < _REFRESH_EVERY or step % _REFRESH_EVERY == 0


class Eigenbasis:
    """For the gradients of a stack of matrices shaped `like`. Its tensors change in place, as a CUDA graph needs."""

    def __init__(self, like: Tensor, longest_side: int = _LONGEST_SIDE) -> None:
        self._axes = {
            side: torch.eye(size, device=like.device).repeat(len(like), 1, 1)
            for side, size in (("rows", like.shape[1]), ("columns", like.shape[2]))
            if 1 < size <= longest_side
        }
        self._moments = {side: torch.zeros_like(axes) for side, axes in self._axes.items()}

    def observe(self, gradient: Tensor) -> Tensor:
        for side, moment in self._moments.items():
            factor = gradient if side == "rows" else gradient.mT
            moment.baddbmm_(factor, factor.mT, beta=_MEMORY)
        return gradient

    def enter(self, matrices: Tensor) -> Tensor:
        for side, axes in self._axes.items():
            matrices = axes.mT.bmm(matrices) if side == "rows" else matrices.bmm(axes)
        return matrices

    def leave(self, matrices: Tensor) -> Tensor:
        for side, axes in self._axes.items():
            matrices = axes.bmm(matrices) if side == "rows" else matrices.bmm(axes.mT)
        return matrices

    def refresh(self, momentum: Tensor) -> None:
        """One round of orthogonal iteration, carrying `momentum` along. `eigh` would make the host wait."""
        plain = self.leave(momentum)
        for side, axes in self._axes.items():
            moment = self._moments[side]
            # The shift keeps still the axes along which there has been no gradient.
            shift = 1e-7 * moment.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
            axes.copy_(torch.linalg.qr(moment @ axes + shift * axes).Q)
        momentum.copy_(self.enter(plain))
