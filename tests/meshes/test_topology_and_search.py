import numpy as np
import pytest
import trimesh

from gamla_core.meshes.locate import ExactLocator, _in_strips, nearest_in_cells
from gamla_core.meshes.measures import face_areas
from gamla_core.meshes.topology import Assembly, stable_order, turned_by_vote


@pytest.mark.parametrize("largest", [20, 2**62])
def test_the_order_of_keys_is_numpys_stable_one(largest):
    keys = np.random.default_rng(0).integers(largest, size=100).repeat(3)[::-1]
    assert np.array_equal(stable_order(keys), np.argsort(keys, kind="stable"))


def test_blocks_are_assembled_as_by_plain_addition():
    rng = np.random.default_rng(0)
    cells, blocks, expected = rng.integers(8, size=(12, 3)), rng.normal(size=(12, 3, 3)) * (1 + 2j), 0.5j * np.eye(9)
    np.add.at(expected, (cells[:, :, None], cells[:, None]), blocks)
    assert Assembly(cells, 9)(blocks, 0.5j).toarray() == pytest.approx(expected)


def test_slivers_are_searched_in_strips_with_the_same_answers():
    rod = trimesh.creation.cylinder(1, 6, sections=200).apply_transform(trimesh.transformations.euler_matrix(1, 2, 3))
    vertices, faces = np.array(rod.vertices), np.array(rod.faces)
    *pieces, owners = _in_strips(vertices, faces)
    assert len(owners) > 3 * len(faces)
    assert np.bincount(owners, face_areas(*pieces)) == pytest.approx(face_areas(vertices, faces))
    points = np.random.default_rng(0).normal(size=(60, 3))
    every = nearest_in_cells(points.repeat(len(faces), axis=0), np.tile(vertices[faces], (len(points), 1, 1)))[1]
    assert ExactLocator(vertices, faces)(points).distance == pytest.approx(every.reshape(60, -1).min(axis=1))


def test_one_false_join_is_outvoted():
    ring = np.c_[np.arange(8), np.roll(np.arange(8), -1)]
    pairs = np.r_[ring, ring + 8, np.c_[np.arange(8), np.arange(8) + 8]]
    turned = turned_by_vote(pairs, np.r_[np.full(16, 5.0), 3.0, -np.ones(7)], 16)
    assert (turned[:8] == turned[0]).all() and (turned[8:] != turned[0]).all()
