"""Binary glTF, both ways, through trimesh."""

import json
import struct
from io import BytesIO
from pathlib import Path

import numpy as np
import trimesh

from gamla_core.dataset import COLOR_NAMES
from gamla_core.errors import InputError
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table, named

COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression"}


def read(path: Path, hints: Hints) -> Table:
    raw = path.read_bytes()
    _check(raw)
    # From memory, so that trimesh has no folder in which to look for the files that this one names.
    scene = trimesh.load_scene(BytesIO(raw), file_type="glb", process=False, skip_materials=True)
    placed = [(scene.graph[node][0], scene.geometry[scene.graph[node][1]]) for node in scene.graph.nodes_geometry]
    limits.check_shape(sum(len(part.vertices) for _, part in placed))
    vertices, corners, colors = [np.empty((0, 3))], [np.empty(0, dtype=np.int64)], []
    for matrix, part in placed:
        corners.append(np.ravel(getattr(part, "faces", corners[0])) + sum(map(len, vertices)))
        vertices.append(np.asarray(part.vertices) @ matrix[:3, :3].T + matrix[:3, 3])
        if getattr(getattr(part, "visual", None), "kind", None) == "vertex":
            colors.append(np.asarray(part.visual.vertex_colors)[:, :3])
    table = Table(named("xyz", np.concatenate(vertices)))
    if colors and len(colors) == len(placed):
        table.columns |= named(COLOR_NAMES, np.concatenate(colors))
    flat = np.concatenate(corners)
    table.add_faces(flat, np.full(len(flat) // 3, 3))
    return table


def _check(raw: bytes) -> None:
    magic, _, size, tree_size = struct.unpack_from("<4sIII", raw)
    if magic != b"glTF":
        raise InputError("it does not begin with 'glTF', so it is not really GLB.")
    limits.check_present(size, len(raw), "bytes")
    tree = json.loads(raw[20 : 20 + tree_size])
    if any(not buffer.get("uri", "data:").startswith("data:") for buffer in tree.get("buffers", ())):
        raise InputError("its geometry lies in another file, which is not opened. Export it with everything embedded.")
    if COMPRESSIONS & set(tree.get("extensionsRequired", ())):
        raise InputError("its geometry is compressed with Draco or meshopt. Export it without compression.")
    for accessor in tree.get("accessors", ()):
        limits.check_present(accessor["count"], len(raw), "values")


def write(path: Path, vertices: np.ndarray, faces: np.ndarray, shift: np.ndarray, colors: np.ndarray | None) -> None:
    """The shift becomes the node's translation, which glTF keeps as text and so at full precision."""
    mesh = trimesh.Trimesh(vertices - shift, faces, vertex_colors=colors, process=False)
    scene = trimesh.Scene()
    scene.add_geometry(mesh, geom_name="surface", transform=trimesh.transformations.translation_matrix(shift))
    path.write_bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=True))
