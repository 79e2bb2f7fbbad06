"""A quad mesh in a scene: with its texture, and with filled holes set apart from measured surface."""

from dataclasses import replace

import numpy as np

from gamla_core.figures.coloring import HIGHLIGHT, SURFACE, Coloring
from gamla_core.figures.scene import Scene
from gamla_core.meshes.measures import as_complex
from gamla_core.meshes.texels import looked_up
from gamla_core.shape import Shape

_MOST_CELLS = 50_000


def draw_quads(scene: Scene, mesh: Shape, color: Coloring | str | None = None, *, edges: bool = False) -> None:
    """color: by default the texture's colours, if there are any."""
    spanning = mesh.fields["filled"][mesh.faces].sum(axis=1) > 1 if "filled" in mesh.fields else False
    measured = np.flatnonzero(~np.broadcast_to(spanning, len(mesh.faces)))
    surface = Shape(mesh.vertices, mesh.faces[measured])
    if color is None and mesh.texture is not None and mesh.texture.color is not None:
        surface, uv = _subdivided(surface, as_complex(mesh.texture.uv[measured]))
        color = Coloring(looked_up(mesh.texture.color, uv))
    scene.mesh(surface, color or SURFACE)
    if np.any(spanning):
        scene.mesh(replace(mesh, faces=mesh.faces[spanning]), HIGHLIGHT, name="Filled holes")
    if edges:
        scene.edges(mesh)


def _subdivided(mesh: Shape, uv: np.ndarray) -> tuple[Shape, np.ndarray]:
    """Smaller quads, and their vertices' places in the texture. Plotly can only colour vertices."""
    cuts = max(1, int(np.sqrt(_MOST_CELLS / len(mesh.faces))))
    s, t = np.indices((cuts + 1, cuts + 1)).reshape(2, -1)
    weights = np.c_[(cuts - s) * (cuts - t), s * (cuts - t), s * t, (cuts - s) * t]
    cells = np.flatnonzero((s < cuts) & (t < cuts))[:, None] + np.array([0, cuts + 1, cuts + 2, 1])
    # Quads share a point if it is the same whole-number blend of the same vertices, which random labels tell.
    labels = np.random.default_rng(0).integers(2**45, size=len(mesh.vertices))
    _, first, shared = np.unique((labels[mesh.faces] @ weights.T).ravel(), return_index=True, return_inverse=True)
    points = (weights / cuts**2 @ mesh.vertices[mesh.faces]).reshape(-1, 3)[first]
    faces = shared.reshape(len(mesh.faces), -1)[:, cells].reshape(-1, 4)
    return Shape(points, faces), (uv @ weights.T).ravel()[first] / cuts**2
