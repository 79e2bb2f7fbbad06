import numpy as np
import pytest
import trimesh

from gamla_core.meshes import crossings
from gamla_core.meshes.crossings import crossing_triangles, overlapping_balls
from gamla_core.meshes.editing import joined
from gamla_core.meshes.uncrossing import uncrossed


def sheet(height, cells=20, shift=0.0):
    x, y = (np.indices((cells + 1, cells + 1)).reshape(2, -1) * 2 / cells - 1) + shift
    first = (np.arange(cells)[:, None] * (cells + 1) + np.arange(cells)).ravel()
    return np.c_[x, y, height(x, y)], first[:, None] + [0, cells + 1, cells + 2, 1]


def test_balls_of_all_sizes_are_paired_as_by_brute_force():
    rng = np.random.default_rng(0)
    centres, radii = rng.random((400, 3)), 0.02 * rng.lognormal(size=400)
    touching = np.linalg.norm(centres[:, None] - centres, axis=2) <= radii[:, None] + radii
    assert sorted(np.sort(overlapping_balls(centres, radii)).tolist()) == np.argwhere(np.triu(touching, 1)).tolist()


def test_the_count_is_that_of_open3d():
    o3d = pytest.importorskip("open3d")
    balls = trimesh.creation.icosphere(2) + trimesh.creation.icosphere(3, 0.4).apply_translation((0.9, 0.1, 0.23))
    other = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(balls.vertices), o3d.utility.Vector3iVector(balls.faces)
    )
    pairs = crossing_triangles(np.array(balls.vertices), np.array(balls.faces))
    assert len(pairs) == len(other.get_self_intersecting_triangles()) > 50


def test_slabs_and_suspects_find_the_same_pairs(monkeypatch):
    vertices, faces = joined([sheet(lambda x, y: 0.1 * np.sin(5 * x) * y), sheet(lambda x, y: 0 * x, 23, 0.01)])

    def pairs(*suspects):
        return sorted(sorted(pair) for pair in crossing_triangles(vertices, faces, *suspects).tolist())

    whole, suspects = pairs(), vertices[:, 0] > 0.5
    assert [pair for pair in pairs(suspects) if suspects[pair].any()] == [
        pair for pair in whole if suspects[pair].any()
    ]
    monkeypatch.setattr(crossings, "_SLAB", 50)
    assert pairs() == whole and len(whole) > 100


def test_flat_and_sharp_neighbours_do_not_cross():
    box = trimesh.creation.box((1, 2, 0.01)).subdivide().apply_transform(trimesh.transformations.euler_matrix(1, 2, 3))
    assert not len(crossing_triangles(np.array(box.vertices), np.array(box.faces)))


@pytest.mark.parametrize("are_wound_alike", [False, True])
def test_a_bulge_is_drawn_back_through_a_sheet_and_little_else_moves(are_wound_alike):
    bulge, quads = sheet(lambda x, y: 0.15 * np.exp(-8 * (x * x + y * y)) - 0.1)
    vertices, faces = joined(
        [(bulge, quads if are_wound_alike else quads[:, ::-1]), sheet(lambda x, y: 0 * x, 23, 0.01)]
    )
    assert len(crossing_triangles(vertices, faces)) > 20
    parted = uncrossed(vertices, faces, np.arange(len(vertices)) < len(bulge))
    moves = np.linalg.norm(parted - vertices, axis=1)
    assert not len(crossing_triangles(parted, faces))
    assert moves.max() < 0.08 and moves[len(bulge) :].max() < 0.03
    assert not moves[np.hypot(*vertices[:, :2].T) > 0.6].any()
