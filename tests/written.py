"""Small files and meshes for the tests of readers and writers."""

import json
import struct
import tempfile
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct

import gamla_core as gc


def to_bytes(name, thing):
    with tempfile.TemporaryDirectory() as folder:
        gc.write(Path(folder, name), thing)
        return Path(folder, name).read_bytes()


def folded_ball(seed):
    """A closed quad mesh, so jumbled that many quads are concave or cross themselves, and some share two sides."""
    rng = np.random.default_rng(seed)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) + np.mgrid[:4, :4].reshape(2, -1, 1).transpose(1, 2, 0)
    lids = [np.dstack([square[:, ::way], np.full((16, 4), height)]) for way, height in ((-1, 0), (1, 4))]
    corners = np.concatenate([np.roll(lid, turn, axis=2) for lid in lids for turn in range(3)])
    vertices, quads = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    vertices, quads = vertices - 2 + rng.normal(0, 0.6, vertices.shape), quads.reshape(-1, 4)
    (a, b, c, d), middles = quads[:20].T, len(vertices) + np.arange(20)
    vertices = np.vstack([vertices, vertices[quads[:20]].mean(axis=1) + rng.normal(0, 0.2, (20, 3))])
    return gc.Shape(vertices, np.vstack([np.c_[a, b, c, middles], np.c_[a, middles, c, d], quads[20:]]))


def las_file(path, keys, minor=2, withheld=()):
    """Ten points, with these GeoTIFF keys."""
    cloud = laspy.create(point_format=1, file_version=f"1.{max(minor, 1)}")
    directory = GeoKeyDirectoryVlr()
    directory.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
    directory.geo_keys_header.number_of_keys = len(keys)
    cloud.header.vlrs.append(directory)
    cloud.x, cloud.y, cloud.z = 500 * np.random.default_rng(0).random((3, 10))
    cloud.withheld = np.isin(np.arange(10), withheld)
    cloud.write(path)
    raw = path.read_bytes()
    path.write_bytes(raw[:25] + bytes([minor]) + raw[26:])
    return path


def glb_file(path, primitives, arrays, **node):
    """One node. Each array becomes an accessor, and is normalized if it has whole numbers in several columns."""
    kinds = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}
    tree = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0, **node}]}
    tree |= {"meshes": [{"primitives": primitives}], "accessors": [], "bufferViews": []}
    body = b""
    for index, values in enumerate(arrays):
        rows = [row.tobytes() + bytes(-row.nbytes % 4) for row in values]
        view = {"buffer": 0, "byteOffset": len(body), "byteLength": sum(map(len, rows)), "byteStride": len(rows[0])}
        accessor = {"bufferView": index, "componentType": kinds[values.dtype.name], "count": len(values)}
        tree["bufferViews"].append(view)
        tree["accessors"].append(accessor | {"type": f"VEC{values.shape[1]}", "normalized": values.dtype.kind != "f"})
        body += b"".join(rows)
    text = json.dumps(tree | {"buffers": [{"byteLength": len(body)}]}).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(body), b"BIN") + body
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
    return path
