"""Geometry on its way to a figure or a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Texture:
    """Square pictures on a quad mesh, (side, side, 3) uint8 with the top row first.

    uv: (F, 4, 2) each corner's place in them, from 0 to 1, with v up.
    color: None if the scan had no colours.
    normal: in tangent space, with green up (OpenGL and glTF), relative to the shape's field "normal".
    """

    uv: np.ndarray
    color: np.ndarray | None
    normal: np.ndarray

    def reversed(self) -> "Texture":
        """For the mesh turned inside out. The pictures are mirrored, so that no face is mirrored in them."""
        normal = self.normal[:, ::-1].copy()
        normal[..., 1] = 255 - normal[..., 1]
        color = None if self.color is None else self.color[:, ::-1]
        return Texture(self.uv[:, ::-1] * [-1, 1] + [1, 0], color, normal)


@dataclass(frozen=True, eq=False)
class Shape:
    """Vertices, cells and named fields, in the user's frame and units.

    vertices: (V, n) float64.
    faces: (F, k) vertex indices: segments (k = 2), triangles or quads; none for a cloud.
    fields: one value or vector a vertex. Exporters know "normal" (V, 3) and "color" (V, 3) uint8.
    uv: (F, k, m) chart coordinates of each face's corners, which differ across a seam.
    quality: named figures on the whole shape.
    notes: plain sentences that belong beside the picture.
    unit, crs: the length unit and the reference system of the vertices, as in `Dataset`.
    settings: what made the shape; written files record them.
    texture: baked pictures, if they were asked for.
    """

    vertices: np.ndarray
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), dtype=np.int64))
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    uv: np.ndarray | None = None
    quality: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unit: str | None = None
    crs: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    texture: Texture | None = None
