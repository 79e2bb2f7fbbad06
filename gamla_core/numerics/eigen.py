"""Eigenvectors of many small symmetric matrices."""

import torch
from torch import Tensor

# On a GPU, torch's solver takes half a megabyte of scratch space for each matrix, however small.
_GPU_BLOCK = 1_024
_CLOSED_FORM_FROM = 256


def principal_directions(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues (S, n), largest first, and eigenvectors as rows (S, n, n), of positive semi-definite matrices."""
    if matrices.shape[1] == 3 and (matrices.is_cuda or len(matrices) >= _CLOSED_FORM_FROM):
        values, vectors = _three_by_three(matrices.double())
        return values.to(matrices), vectors.to(matrices)
    parts = [
        torch.linalg.eigh(block) for block in matrices.split(_GPU_BLOCK if matrices.is_cuda else len(matrices) + 1)
    ]
    values, vectors = (torch.cat(each) for each in zip(*parts, strict=True))
    return values.flip(1).clamp_min(0), vectors.flip(2).mT


def _three_by_three(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Cardano's formula gives the eigenvalue that stands apart, whose vector is well defined; a turn gives the rest."""
    full = matrices.permute(1, 2, 0).contiguous()
    eye = torch.eye(3).to(full)[..., None]
    centred = full - eye * (full[0, 0] + full[1, 1] + full[2, 2]) / 3
    centred = centred / (centred.square().sum((0, 1)) / 6).sqrt().clamp_min(1e-150)
    determinant = (centred[0] * _cross(centred[1], centred[2])).sum(0)
    apart = 2 * torch.cos(torch.acos((determinant.abs() / 2).clamp_max(1)) / 3)
    rows = centred - eye * apart.copysign(determinant)
    # Any two rows span the plane across the vector; the largest cross product is the surest.
    first, second, third = _cross(rows[0], rows[1]), _cross(rows[0], rows[2]), _cross(rows[1], rows[2])
    lone = _unit(_longer(_longer(first, second), third))
    zero = torch.zeros_like(lone[0])
    u = _unit(_longer(torch.stack([-lone[1], lone[0], zero]), torch.stack([zero, -lone[2], lone[1]])))
    v = _cross(lone, u)
    along_u, along_v = (full * u).sum(1), (full * v).sum(1)
    a, b, c = (u * along_u).sum(0), (v * along_u).sum(0), (v * along_v).sum(0)
    angle, middle, spread = torch.atan2(2 * b, a - c) / 2, (a + c) / 2, torch.hypot((a - c) / 2, b)
    wide, narrow = u * angle.cos() + v * angle.sin(), v * angle.cos() - u * angle.sin()
    values = torch.stack([((full * lone).sum(1) * lone).sum(0), middle + spread, middle - spread])
    vectors, is_largest = torch.stack([lone, wide, narrow]), determinant >= 0
    values, vectors = (torch.where(is_largest, each, each.roll(-1, 0)) for each in (values, vectors))
    return values.T.clamp_min(0), vectors.permute(2, 0, 1).contiguous()


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack([first[i - 2] * second[i - 1] - first[i - 1] * second[i - 2] for i in range(3)])


def _longer(first: Tensor, second: Tensor) -> Tensor:
    return torch.where(first.square().sum(0) >= second.square().sum(0), first, second)


def _unit(vectors: Tensor) -> Tensor:
    return vectors * vectors.square().sum(0).rsqrt()
