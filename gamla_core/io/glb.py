"""Binary glTF 2.0. trimesh writes it, but misreads quantized positions, 16-bit colours and clouds without colour."""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from gamla_core.dataset import COLOR_NAMES, UNITS
from gamla_core.errors import InputError
from gamla_core.io import limits, metadata
from gamla_core.io.table import Hints, Table, named
from gamla_core.meshes.measures import as_pairs
from gamla_core.meshes.texels import Unwrapped
from gamla_core.shape import Shape, Texture

COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression"}
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # rows with z up, times this, have y up
OWN_FRAME = 'LOCAL_CS["glTF, with y up",LOCAL_DATUM["Scene",0],UNIT["metre",1]]'
"""The reference system of what is read from glTF, by which it is not turned again on its way back."""


class _Document:
    """A file's JSON tree and its buffers."""

    def __init__(self, raw: bytes) -> None:
        magic, _, size, tree_size = struct.unpack_from("<4sIII", raw)
        if magic != b"glTF":
            raise InputError("it does not begin with 'glTF', so it is not really GLB.")
        limits.check_present(size, len(raw), "bytes")
        self.tree = json.loads(raw[20 : 20 + tree_size])
        if COMPRESSIONS & set(self.tree.get("extensionsRequired", ())):
            raise InputError("its geometry is compressed with Draco or meshopt. Export it without compression.")
        addresses = [buffer.get("uri") for buffer in self.tree.get("buffers", ())]
        if any(uri and not uri.startswith("data:") for uri in addresses):
            raise InputError("its geometry lies in another file, which is not opened. Export it with all embedded.")
        body = memoryview(raw)[28 + tree_size :]
        self.buffers = [base64.b64decode(uri.partition(",")[2]) if uri else body for uri in addresses]
        for accessor in self.tree.get("accessors", ()):
            limits.check_present(accessor["count"], len(raw), "values")

    def primitives(self) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
        """Each part of the scene, with the (4, 4) matrix that places it."""
        nodes, scenes = self.tree.get("nodes", []), self.tree.get("scenes")
        roots = set(range(len(nodes))) - {child for node in nodes for child in node.get("children", ())}
        shown = scenes[self.tree.get("scene", 0)].get("nodes", ()) if scenes else sorted(roots)
        waiting, seen = [(np.eye(4), index) for index in reversed(shown)], set()
        while waiting:
            above, index = waiting.pop()
            if index in seen:
                raise InputError("its nodes do not form a tree, so it is damaged.")
            seen.add(index)
            node = nodes[index]
            matrix = above @ _placement(node)
            waiting += [(matrix, child) for child in reversed(node.get("children", ()))]
            for primitive in self.tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
                if "POSITION" in primitive["attributes"]:
                    yield matrix, primitive

    def count(self, index: int) -> int:
        return self.tree["accessors"][index]["count"]

    def values(self, index: int) -> np.ndarray:
        """(count, width) of an accessor; normalized integers become fractions."""
        accessor = self.tree["accessors"][index]
        kind, shape = np.dtype(COMPONENTS[accessor["componentType"]]), (accessor["count"], WIDTHS[accessor["type"]])
        values = self._stored(accessor, kind, shape) if "bufferView" in accessor else np.zeros(shape, kind)
        if patch := accessor.get("sparse"):
            index_kind = np.dtype(COMPONENTS[patch["indices"]["componentType"]])
            rows = self._stored(patch["indices"], index_kind, (patch["count"], 1))[:, 0]
            values[rows] = self._stored(patch["values"], kind, (patch["count"], shape[1]))
        return np.maximum(values / np.iinfo(kind).max, -1) if accessor.get("normalized") else values

    def _stored(self, place: dict[str, Any], kind: np.dtype, shape: tuple[int, int]) -> np.ndarray:
        view = self.tree["bufferViews"][place["bufferView"]]
        start = view.get("byteOffset", 0) + place.get("byteOffset", 0)
        strides = view.get("byteStride", shape[1] * kind.itemsize), kind.itemsize
        return np.ndarray(shape, kind, self.buffers[view["buffer"]], start, strides).copy()


def read(path: Path, hints: Hints) -> Table:
    document = _Document(path.read_bytes())
    parts, notes = _surfaces_or_cloud(document)
    vertices, faces, colors, start = [np.empty((0, 3))], [np.empty((0, 3), dtype=np.int64)], [], 0
    for matrix, primitive in parts:
        attributes = primitive["attributes"]
        vertices.append(document.values(attributes["POSITION"]) @ matrix[:3, :3].T + matrix[:3, 3])
        order = document.values(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(vertices[-1]))
        own = _triangles(order.astype(np.int64) + start, primitive.get("mode", TRIANGLES))
        faces.append(own if np.linalg.det(matrix) > 0 else own[:, ::-1])
        start += len(vertices[-1])
        if "COLOR_0" in attributes:
            color = document.values(attributes["COLOR_0"])[:, :3]
            colors.append(np.rint(color.clip(0, 1) * 255).astype(np.uint8) if color.dtype.kind == "f" else color)
    table, points = Table({}, notes=notes, unit="m", crs=OWN_FRAME), np.concatenate(vertices)
    extras = document.tree["asset"].get("extras")
    if isinstance(extras, dict) and isinstance(written := extras.get("gamla"), dict):
        table.unit, table.crs = "m" if "unit" in written else None, None
        metadata.restore(table, {"crs": written.get("crs")} if written.get("unit") in ("m", None) else {})
        if written.get("turned"):
            points = points @ Y_UP.T
            notes.append("Turned it back to z up, as it was before it was written.")
    table.columns = named("xyz", points)
    if colors and len(colors) == len(parts):
        table.columns |= named(COLOR_NAMES, np.concatenate(colors))
    corners = np.concatenate(faces).ravel()
    table.add_faces(corners, np.full(len(corners) // 3, 3))
    return table


def _surfaces_or_cloud(document: _Document) -> tuple[list[tuple[np.ndarray, dict[str, Any]]], list[str]]:
    """Whichever of surfaces, points and lines has the most vertices. The others mark or annotate it."""
    kinds: dict[str, list[tuple[np.ndarray, dict[str, Any]]]] = {"surfaces": [], "points": [], "lines": []}
    for matrix, primitive in document.primitives():
        mode = primitive.get("mode", TRIANGLES)
        kinds["surfaces" if mode >= TRIANGLES else "points" if mode == POINTS else "lines"].append((matrix, primitive))
    sizes = {kind: sum(document.count(p["attributes"]["POSITION"]) for _, p in parts) for kind, parts in kinds.items()}
    main = max(sizes, key=sizes.__getitem__)
    limits.check_shape(sizes[main], values=sum(document.count(p["indices"]) for _, p in kinds[main] if "indices" in p))
    skipped = {kind: size for kind, size in sizes.items() if size and kind != main}
    return kinds[main], [f"Read its {main}, and skipped its {kind} (vertices: {n:,})." for kind, n in skipped.items()]


def _placement(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _triangles(order: np.ndarray, mode: int) -> np.ndarray:
    if mode == TRIANGLES:
        return order.reshape(-1, 3)
    at = np.arange(len(order) - 2 if mode in (STRIP, FAN) else 0)
    return order[np.column_stack([at, at + 1 + at % 2, at + 2 - at % 2] if mode == STRIP else [at + 1, at + 2, 0 * at])]


def write(path: Path, shape: Shape, triangles: np.ndarray, shift: np.ndarray) -> list[str]:
    """In metres with y up, if the unit is known; else nothing is known of the frame, and it stays as it is.

    The shift becomes the node's translation, which glTF keeps as text and so at full precision.
    """
    turned = shape.unit is not None and metadata.crs_name(shape.crs or "") != metadata.crs_name(OWN_FRAME)
    turn = Y_UP if turned else np.eye(3)
    into_scene = turn * UNITS.get(shape.unit or "", 1.0)
    vertices = (shape.vertices - shift) @ into_scene
    if shape.texture is None:
        mesh = trimesh.Trimesh(vertices, triangles, vertex_colors=shape.fields.get("color"), process=False)
    else:
        mesh = _textured(vertices, shape.fields["normal"] @ turn, shape.faces, shape.texture)
    scene = trimesh.Scene()
    place = trimesh.transformations.translation_matrix(shift @ into_scene)
    scene.add_geometry(mesh, geom_name="surface", transform=place)

    def record(tree: dict[str, Any]) -> None:
        tree["asset"]["extras"] = {"gamla": metadata.of(shape) | {"turned": turned}}
        # trimesh takes every attribute that it is given for a private one.
        if "_TANGENT" in (attributes := tree["meshes"][0]["primitives"][0]["attributes"]):
            attributes["TANGENT"] = attributes.pop("_TANGENT")

    path.write_bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=True, tree_postprocessor=record))
    if shape.unit is None:
        return ["No unit is known, so the coordinates are unchanged. Viewers take GLB to be in metres, with y up."]
    return ["It is in metres with y up, as GLB requires."] if turned or shape.unit != "m" else []


def _textured(vertices: np.ndarray, normals: np.ndarray, quads: np.ndarray, texture: Texture) -> trimesh.Trimesh:
    """With the tangents that the normal map was baked for, so that no viewer has to guess them."""
    mesh = Unwrapped.of(vertices, normals, quads, texture.uv)
    material = trimesh.visual.material.PBRMaterial(
        name="scan",
        baseColorTexture=None if texture.color is None else Image.fromarray(texture.color),
        normalTexture=Image.fromarray(texture.normal),
        metallicFactor=0.0,
        doubleSided=True,
    )
    return trimesh.Trimesh(
        mesh.points,
        mesh.faces,
        vertex_normals=mesh.normals,
        vertex_attributes={"TANGENT": np.c_[mesh.tangents, np.ones(len(mesh.points))].astype(np.float32)},
        visual=trimesh.visual.TextureVisuals(as_pairs(mesh.uv), material),
        process=False,
    )
