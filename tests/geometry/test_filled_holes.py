import numpy as np
import pytest
import trimesh
from exact import fitted, holed, sphere

import gamla_core as gc


def pierced(u, v):
    points = sphere(u, v)
    return points[np.abs(points[:, 2]) < 1.7]


def cup(u, v):
    """A statue's shape: a dome on a wall, with no base."""
    ring = np.sqrt(1 - np.maximum(2 * v - 1, 0) ** 2)
    return np.c_[ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), 2 * v - 1]


@pytest.mark.parametrize(("shape", "settings"), [(pierced, {}), (cup, {}), (cup, {"charts": 1})])
def test_the_stl_is_a_closed_volume(shape, settings, tmp_path):
    mesh = fitted(shape, 4_000, **settings).quad_mesh(1_000, fill_holes=True)
    gc.write(tmp_path / "print.stl", mesh)
    solid = trimesh.load(tmp_path / "print.stl")
    assert solid.is_volume and len(solid.faces) == 2 * len(mesh.faces)
    assert mesh.quality["Crossing pairs of triangles"] == 0


def test_filled_vertices_are_marked_and_their_uvs_are_at_true_scale():
    mesh = fitted(pierced, 4_000).quad_mesh(1_000, fill_holes=True)
    filled, heights = mesh.fields["filled"], np.abs(mesh.vertices[:, 2])
    assert filled[heights > 1.78].all() and not filled[heights < 1.62].any()
    spanning = filled[mesh.faces].any(axis=1)
    uv, corners = mesh.uv[spanning], mesh.vertices[mesh.faces[spanning]]
    flat = np.linalg.det(uv[:, 2:] - uv[:, :2])
    true = np.linalg.norm(np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]), axis=1)
    assert (flat / true).min() > 0.5 and (flat / true).max() < 2


def test_a_loose_scrap_is_left_out_of_a_solid_and_named():
    ball = trimesh.creation.icosphere(2)
    points = np.r_[ball.vertices, [[2, 0, 0], [2, 0.3, 0], [2, 0, 0.3]]]
    model = gc.Gamla().fit(gc.Dataset(points, faces=np.r_[ball.faces, [len(ball.vertices) + np.arange(3)]]))
    mesh = model.quad_mesh(300, fill_holes=True)
    assert mesh.quality["Open edges"] == 0 and mesh.vertices[:, 0].max() < 1.1
    assert "1 loose scrap" in mesh.notes[0]


def test_a_sheet_says_that_it_is_still_open():
    mesh = fitted(holed).quad_mesh(500, fill_holes=True)
    assert np.hypot(*mesh.vertices[mesh.fields["filled"], :2].T).max() < 0.4
    assert any("not a closed volume" in note for note in mesh.notes)
