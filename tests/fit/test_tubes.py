"""Tubes unroll along their centre lines."""

import numpy as np
import pytest

import gamla_core as gc
from gamla_core.meshes.centre_line import CentreLine
from gamla_core.meshes.tubes import find_tube


def bent(along, around, bend=5.0, height=1.0):
    """`along` a circle of radius `bend`, and `around` an ellipse that is 1 wide each way and `height` high."""
    radius = bend + np.sin(around)
    return np.c_[radius * np.cos(along / bend), radius * np.sin(along / bend), height * np.cos(around)]


@pytest.mark.parametrize(
    ("length", "wrap", "height", "girth"),
    [(18, 2 * np.pi, 0.6, 5.105), (8, np.pi, 1, np.pi), (2, 2 * np.pi, 1, 2 * np.pi)],
    ids=["oval U-bend", "vault", "stub"],
)
def test_z1_is_the_chainage_and_z2_the_girth(length, wrap, height, girth):
    rng = np.random.default_rng(0)
    along, around = rng.uniform((0, -wrap / 2), (length, wrap / 2), (5_000, 2)).T
    points = bent(along, around, height=height)
    model = gc.Gamla().fit(points + 0.001 * rng.normal(size=points.shape))
    z1, z2 = model.transform(points).T
    assert (model.n_charts_, model.report_.folds, model.report_.verdict) == (1, 0, "good")
    assert min(np.std(z1 - along), np.std(z1 + along)) < 0.02
    assert np.ptp(z2) == pytest.approx(girth, rel=0.03)


def test_a_cone_keeps_its_exact_pattern():
    height, around = np.random.default_rng(0).uniform(0, (3, 2 * np.pi), (4_000, 2)).T
    model = gc.Gamla().fit(np.c_[(1 + height / 6) * np.cos(around), (1 + height / 6) * np.sin(around), height])
    assert model.n_charts_ == 1
    assert model.report_.stretch < 0.003


def test_a_dome_is_no_tube():
    points = np.random.default_rng(0).normal(size=(4_000, 3))
    points = points[points[:, 2] > 0]
    mesh = gc.Gamla().fit(points / np.linalg.norm(points, axis=1, keepdims=True)).manifold_.mesh
    assert find_tube(mesh.vertices, mesh.topology) is None


def test_a_centre_line_locates_what_it_places():
    turns = np.linspace(0, 6, 400)
    line = CentreLine(np.c_[np.cos(turns), np.sin(turns), turns])
    chainages, offsets = np.linspace(-1, 9, 50), 0.3 * np.exp(1j * np.arange(50))
    assert line.chainages[-1] == pytest.approx(6 * 2**0.5, rel=1e-4)
    assert np.c_[line.locate(line.place(chainages, offsets))] == pytest.approx(np.c_[chainages, offsets], abs=1e-3)
