"""Bake a scan's colours, and the normals of R = 0, into pictures on a quad mesh."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from gamla_core.errors import InputError
from gamla_core.geometry.base_mesh import BaseMesh
from gamla_core.meshes.locate import ExactLocator
from gamla_core.meshes.measures import as_pairs, dot, unit
from gamla_core.meshes.texels import Texels, Unwrapped, looked_up
from gamla_core.meshes.texture_packing import packed
from gamla_core.meshes.topology import Topology, laplacian, mean_by
from gamla_core.model.scan import Scan
from gamla_core.numerics.blocks import cores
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
_GREY = 128
_BLOCK = 500_000
_NO_COLOURS = "The scan has no colours, so only a normal map was baked."
_UNSEEN = "The scan does not reach {:.0%} of the surface, where colours are blended in from around."
_FEW_UNSEEN = 0.05


def textured(mesh: Shape, flat: np.ndarray, islands: np.ndarray, base_mesh: BaseMesh, scan: Scan) -> Shape:
    """`mesh`, which is in the model's frame, with a texture and with the field "color". See `unwrap` for the rest."""
    sample = None if scan.colors is None else _sampler(scan, base_mesh.spacing)
    if sample and not sample(base_mesh.vertices[: base_mesh.measured])[1].any():
        raise InputError("The scan for the texture lies nowhere near the surface. Is it in the model's frame and unit?")
    uv = as_pairs(packed(flat, islands))
    unwrapped = Unwrapped.of(mesh.vertices, mesh.fields["normal"], mesh.faces, uv)
    texels = Texels(unwrapped, min(_side(_TEXELS_A_CELL * len(base_mesh.faces)), _LARGEST_NORMAL_MAP))
    places, smooth = texels.blend(unwrapped.points).astype(np.float64), unit(texels.blend(unwrapped.normals))
    feet, normals = base_mesh.feet(places, smooth)
    tangents = unit(texels.blend(unwrapped.tangents))
    frames = np.stack([tangents, np.cross(smooth, tangents), smooth], axis=1)
    normal_map = texels.picture(_bytes(127.5 * (1 + dot(frames, normals[:, None]))))
    if sample is None:
        return replace(mesh, texture=Texture(uv, None, normal_map), notes=(*mesh.notes, _NO_COLOURS))

    # Colours are taken on R = 0, which is nearer to the scan than the quads are.
    lifts = texels.picture((feet - places).astype(np.float32))
    side = _side(max(_TEXELS_A_POINT * len(scan.points), _TEXELS_A_QUAD * len(mesh.faces)))
    texels = texels if side <= len(normal_map) else Texels(unwrapped, side)
    places = texels.blend(unwrapped.points) + looked_up(lifts, texels.uv)
    blocks = np.array_split(places, len(places) // _BLOCK + 1)
    colors, seen = map(np.concatenate, zip(*(sample(block.astype(np.float64)) for block in blocks), strict=True))
    spanned = texels.blend(mesh.fields.get("filled", np.zeros(len(mesh.vertices)))[unwrapped.sources]) > 0.5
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


def _sampler(scan: Scan, spacing: float) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """A function from places to the scan's colours there, and to whether it comes near enough to give one.

    A mesh's are interpolated on its nearest face, and a cloud's by Shepard's weights on the nearest points.
    """
    points, colors, faces = scan.points.astype(np.float64), scan.colors, scan.faces
    assert colors is not None
    if faces is not None:
        locate = ExactLocator(points, faces)

        def on_faces(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            location = locate(places)
            return location.blend(colors, faces), location.distance < _REACH * spacing

        return on_faces
    tree = cKDTree(points, balanced_tree=False)
    gap = np.median(tree.query(points[:: len(points) // 1_000 + 1], [min(_NEIGHBOURS, len(points))])[0]) + 1e-9
    search = partial(tree.query, k=_NEIGHBOURS, distance_upper_bound=_REACH * max(gap, spacing))

    def among_points(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, neighbours = search(places, workers=cores())
        weights = 1 / (distances**2 + (gap / 2) ** 2) + 1e-30
        weights /= weights.sum(axis=1, keepdims=True)
        return np.einsum("tk,tkn->tn", weights, colors.take(neighbours, 0, mode="clip")), distances[:, 0] < np.inf

    return among_points


def _vertex_colors(mesh: Shape, corners: np.ndarray, weights: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """(V, 3) the mean of the texels nearest to each vertex. Those with none are filled in harmonically."""
    nearest, count = corners[np.arange(len(corners)), weights.argmax(axis=1)], len(mesh.vertices)
    means, unknown = mean_by(nearest, colors, count), np.bincount(nearest, minlength=count) == 0
    if unknown.any():
        # A slight pull towards grey settles a component that the scan misses altogether.
        rows, pull = laplacian(Topology(mesh.faces).edges, count)[unknown], 1e-9
        solve = factorize(rows[:, unknown] + pull * sparse.eye_array(unknown.sum()))
        means[unknown] = solve(pull * _GREY - rows @ means)
    return means
