"""What is baked is judged in the written files, as other programs read them."""

import json
import struct
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh
from exact import fitted, holed, moebius, paint, painted, pipe, roll, saddle, sphere, square, torus
from matplotlib.path import Path as Polygon
from PIL import Image

import gamla_core as gc
from gamla_core.errors import InputError
from gamla_core.meshes.measures import as_complex
from gamla_core.meshes.texture_packing import packed
from gamla_core.meshes.unwrapping import unwrap


@cache
def globe():
    return replace(fitted(sphere).quad_mesh(500, texture=painted(sphere(*square(20_000)))), unit="m")


def probed(mesh, *values):
    """Per-vertex values at random points of a mesh."""
    rng = np.random.default_rng(0)
    corners, weights = mesh.faces[rng.integers(len(mesh.faces), size=3_000)], rng.dirichlet(np.ones(3), 3_000)
    return [np.einsum("qk,qkn->qn", weights, np.asarray(each)[corners]) for each in values]


def pixels(picture, uv):
    return trimesh.visual.color.uv_to_color(uv, picture)[:, :3].astype(float)


def opened(path):
    return trimesh.load(path, process=False, force="mesh")


def test_glb_holds_the_colours_and_the_normals_that_the_quads_lose(tmp_path):
    mesh = fitted(torus).quad_mesh(100, texture=painted(torus(*square(20_000))))
    gc.write(tmp_path / "ring.glb", mesh, unit="m")
    (ring,) = trimesh.load(tmp_path / "ring.glb", process=False).geometry.values()
    raw = (tmp_path / "ring.glb").read_bytes()
    size = struct.unpack_from("<I", raw, 12)[0]
    tree = json.loads(raw[20 : 20 + size])
    attributes = tree["meshes"][0]["primitives"][0]["attributes"]
    assert set(attributes) == {"POSITION", "NORMAL", "TANGENT", "TEXCOORD_0"}

    def stored(name):
        view = tree["bufferViews"][tree["accessors"][attributes[name]]["bufferView"]]
        return np.frombuffer(raw, "<f4", view["byteLength"] // 4, 28 + size + view["byteOffset"]).reshape(
            len(ring.vertices), -1
        )

    places, uv, normals, tangents = probed(ring, ring.vertices, ring.visual.uv, stored("NORMAL"), stored("TANGENT"))
    x, y, z = (pixels(ring.visual.material.normalTexture, uv) / 127.5 - 1).T[..., None]
    shaded = x * tangents[:, :3] + y * np.cross(normals, tangents[:, :3]) * tangents[:, 3:] + z * normals
    places, normals, shaded = (each[:, [0, 2, 1]] * [1, -1, 1] for each in (places, normals, shaded))
    axis = places * [1, 1, 0] / np.hypot(*places[:, :2].T)[:, None]
    true = (places - axis) / np.linalg.norm(places - axis, axis=1, keepdims=True)
    assert np.abs(pixels(ring.visual.material.baseColorTexture, uv) - paint(axis + 0.4 * true)).mean() < 2

    def error(vectors):
        return (np.linalg.norm(np.cross(vectors, true), axis=1) / np.linalg.norm(vectors, axis=1)).mean()

    assert error(shaded) < 0.5 * error(normals)


def test_obj_comes_with_its_material_beside_it_or_in_a_zip(tmp_path):
    notes = gc.write(tmp_path / "my #1 globe.obj", globe())
    beside = {path.name for path in tmp_path.iterdir()}
    assert beside == {"my #1 globe.obj", "my_1_globe.mtl", "my_1_globe_color.png", "my_1_globe_normal.png"}
    assert "my_1_globe.mtl" in notes[0]
    gc.write(tmp_path / "my #1 globe.zip", globe())
    with zipfile.ZipFile(tmp_path / "my #1 globe.zip") as archive:
        assert set(archive.namelist()) == beside
        archive.extractall(tmp_path / "unpacked")
    mesh = opened(tmp_path / "unpacked" / "my #1 globe.obj")
    places, uv = probed(mesh, mesh.vertices, mesh.visual.uv)
    assert np.abs(pixels(mesh.visual.material.image, uv) - paint(places)).mean() < 2
    assert np.abs(globe().fields["color"] - paint(globe().vertices)).mean() < 3


def test_a_mesh_turned_inside_out_keeps_its_colours():
    texture, turned = globe().texture, globe().texture.reversed()
    before, after = (pixels(Image.fromarray(each.color), each.uv.mean(axis=1)) for each in (texture, turned))
    assert np.abs(before - after).mean() < 1
    assert (np.linalg.det(turned.uv[:, 2:] - turned.uv[:, :2]) > 0).all()


@pytest.mark.parametrize("shape", [sphere, roll, pipe, moebius])
def test_islands_fill_the_square_and_neither_fold_nor_overlap(shape):
    mesh = fitted(shape).quad_mesh(400)
    uv = mesh.uv.copy()
    uv[:30] = np.random.default_rng(0).random((30, 4, 2))
    flat = packed(*unwrap(mesh.vertices, mesh.faces, as_complex(uv), np.zeros(len(uv), bool)))
    uv = np.stack([flat.real, flat.imag], axis=2)
    sides = np.roll(uv, -1, axis=1) - uv
    assert uv.min() > 0 and uv.max() < 1
    assert (np.linalg.det(np.stack([np.roll(sides, 1, axis=1), sides], axis=2)) > 0).all()
    assert np.linalg.det(uv[:, 2:] - uv[:, :2]).sum() / 2 > 0.55
    probes = np.random.default_rng(1).random((5_000, 2))
    assert sum(Polygon(quad).contains_points(probes).astype(int) for quad in uv).max() == 1


def test_a_filled_hole_takes_its_colour_from_around():
    points = holed(*square(10_000))
    scan = gc.Dataset(points, attributes=dict.fromkeys(("red", "green", "blue"), 128 + 100 * points[:, 0]))
    mesh = fitted(holed).quad_mesh(500, fill_holes=True, texture=scan)
    seen = pixels(Image.fromarray(mesh.texture.color), mesh.texture.uv.mean(axis=1))[:, 0]
    assert seen == pytest.approx(128 + 100 * mesh.vertices[mesh.faces, 0].mean(axis=1), abs=8)


def test_the_colours_of_a_coarse_mesh_are_interpolated():
    box = trimesh.creation.box()
    scan = gc.Dataset(
        box.vertices, faces=box.faces, attributes=dict(zip(("red", "green", "blue"), box.vertices.T + 0.5, strict=True))
    )
    mesh = gc.Gamla().fit(scan).quad_mesh(100, texture=True)
    seen = pixels(Image.fromarray(mesh.texture.color), mesh.texture.uv.mean(axis=1))
    assert seen == pytest.approx(255 * (mesh.vertices[mesh.faces].mean(axis=1) + 0.5), abs=4)


def test_a_scan_that_cannot_give_colours_says_why(tmp_path):
    model, points = fitted(saddle), saddle(*square(2_000))
    with pytest.raises(InputError, match="nowhere near"):
        model.quad_mesh(100, texture=painted(points + 100))
    with pytest.raises(InputError, match="holds no colours"):
        model.quad_mesh(100, texture=True)
    assert "does not reach" in model.quad_mesh(100, texture=painted(points[points[:, 0] > 0])).notes[-1]
    plain = model.quad_mesh(100, texture=points)
    assert "only a normal map" in plain.notes[-1]
    gc.write(tmp_path / "plain.glb", plain)
    assert opened(tmp_path / "plain.glb").visual.material.baseColorTexture is None
