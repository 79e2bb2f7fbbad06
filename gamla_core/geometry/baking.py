"""Bake a scan's colours, and the normals of R = 0, into pictures on a quad mesh."""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse

from gamla_core.errors import InputError
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.meshes.locate import ExactLocator
from gamla_core.meshes.measures import as_pairs, dot, unit
from gamla_core.meshes.texels import Texels, Unwrapped, looked_up
from gamla_core.meshes.texture_packing import packed
from gamla_core.meshes.topology import Topology, laplacian, mean_by
from gamla_core.model.scan import Scan
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.numerics.sparse_solvers import factorize
from gamla_core.shape import Shape, Texture

_SIDES = (512, 4096)
_TEXELS_A_POINT = 2.5
_TEXELS_A_QUAD = 12
# R has no detail finer than its patches, so the normal map can be smaller than the colours.
_LARGEST_NORMAL_MAP = 1024
_TEXELS_A_CELL = 24
_NEIGHBOURS = 4
# A place has a colour if the scan comes within this many of its own spacings, or of the control mesh's.
_REACH = 3
_BLOCK = 500_000
_NO_COLOURS = "The scan has no colours, so only a normal map was baked."
_UNSEEN = "The scan does not reach {:.0%} of the surface, where colours are blended in from around."
_FEW_UNSEEN = 0.05


def textured(mesh: Shape, flat: np.ndarray, islands: np.ndarray, base_mesh: BaseMesh, scan: Scan) -> Shape:
    """`mesh`, which is in the model's frame, with a texture and with the field "color". See `unwrap` for the rest."""
    uv = as_pairs(packed(flat, islands))
    unwrapped = Unwrapped.of(mesh.vertices, mesh.fields["normal"], mesh.faces, uv)
    texels = Texels(unwrapped, min(_side(_TEXELS_A_CELL * len(base_mesh.faces)), _LARGEST_NORMAL_MAP))
    places, smooth = texels.blend(unwrapped.points).astype(np.float64), unit(texels.blend(unwrapped.normals))
    feet, normals = base_mesh.feet(places, smooth)
    tangents = unit(texels.blend(unwrapped.tangents))
    frames = np.stack([tangents, np.cross(smooth, tangents), smooth], axis=1)
    normal_map = texels.picture(_bytes(127.5 * (1 + dot(frames, normals[:, None]))))
    if scan.colors is None:
        return replace(mesh, texture=Texture(uv, None, normal_map), notes=(*mesh.notes, _NO_COLOURS))

    # Colours are taken on R = 0, which is nearer to the scan than the quads are.
    lifts = texels.picture((feet - places).astype(np.float32))
    side = _side(max(_TEXELS_A_POINT * len(scan.points), _TEXELS_A_QUAD * len(mesh.faces)))
    texels = texels if side <= len(normal_map) else Texels(unwrapped, side)
    colors, seen = _colors(scan, texels.blend(unwrapped.points) + looked_up(lifts, texels.uv), base_mesh.spacing)
    if not seen.any():
        raise InputError("The scan for the texture lies nowhere near the surface. Is it in the model's frame and unit?")
    if "filled" in mesh.fields:
        spanned = texels.blend(mesh.fields["filled"][unwrapped.sources]) > 0.5
    else:
        spanned = np.zeros_like(seen)
    unseen = (~seen & ~spanned).mean()
    seen &= ~spanned
    at_vertices = _vertex_colors(mesh, unwrapped.sources[texels.corners[seen]], texels.weights[seen], colors[seen])
    colors[~seen] = texels.blend(at_vertices[unwrapped.sources])[~seen]
    return replace(
        mesh,
        fields={**mesh.fields, "color": _bytes(at_vertices)},
        texture=Texture(uv, texels.picture(_bytes(colors)), normal_map),
        notes=mesh.notes + (_UNSEEN.format(unseen),) * bool(unseen > _FEW_UNSEEN),
    )


def _side(texels: float) -> int:
    """The power of two whose square has that many."""
    return int(np.clip(2 ** np.ceil(np.log2(texels) / 2), *_SIDES))


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _colors(scan: Scan, places: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The scan's colours at `places`, and whether it comes near enough to each.

    A mesh's are interpolated on its nearest face, and a cloud's by Shepard's weights on the nearest points.
    """
    assert scan.colors is not None
    if scan.faces is not None:
        location = ExactLocator(scan.points.astype(np.float64), scan.faces)(places.astype(np.float64))
        return location.blend(scan.colors, scan.faces), location.distance < _REACH * spacing
    points = torch.from_numpy(scan.points)
    index = NeighbourIndex(points)
    gap = max(float(index.query(points[:: len(points) // 1_000 + 1], _NEIGHBOURS)[0][:, -1].median()), 1e-9)
    colors, nearest = [], []
    for block in torch.from_numpy(places).split(_BLOCK):
        distances, neighbours = (part.numpy() for part in index.query(block, _NEIGHBOURS))
        weights = 1 / (distances**2 + (gap / 2) ** 2)
        colors.append(np.einsum("tk,tkn->tn", weights / weights.sum(axis=1, keepdims=True), scan.colors[neighbours]))
        nearest.append(distances[:, 0])
    return np.concatenate(colors), np.concatenate(nearest) < _REACH * max(gap, spacing)


def _vertex_colors(mesh: Shape, corners: np.ndarray, weights: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """(V, 3) the mean of the texels nearest to each vertex. Those with none are filled in harmonically."""
    nearest, count = corners[np.arange(len(corners)), weights.argmax(axis=1)], len(mesh.vertices)
    means, unknown = mean_by(nearest, colors, count), np.bincount(nearest, minlength=count) == 0
    if unknown.any():
        # A slight pull towards the mean settles a component that the scan misses altogether.
        rows, pull = laplacian(Topology(mesh.faces).edges, count)[unknown], 1e-9
        solve = factorize(rows[:, unknown] + pull * sparse.eye_array(unknown.sum()))
        means[unknown] = solve(pull * colors.mean(axis=0) - rows @ means)
    return means
