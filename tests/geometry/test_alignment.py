"""Poses that are known, because the tests make them."""

import manifold3d
import numpy as np
import pytest
import solids
import trimesh
from scipy.spatial.transform import Rotation

import gamla_core as gc
from gamla_core import samples


@pytest.fixture(scope="module")
def disc():
    """But for a notch and a dimple, with 0.2% of its area, it is the same from every side."""
    solid = manifold3d.Manifold.cylinder(0.3, 1, quality=180)
    solid -= manifold3d.Manifold.cube((0.2, 0.06, 0.2)).translate((0.94, 0, 0.2))
    solid -= manifold3d.Manifold.cube((0.08, 0.08, 0.1)).translate((0, 0.6, 0.27))
    mesh = solids.as_trimesh(solid)
    return mesh, gc.Gamla().fit(gc.Dataset(np.array(mesh.vertices), faces=np.array(mesh.faces), unit="m"))


def scan_of(mesh, count, seed, noise=0.001):
    points = trimesh.sample.sample_surface(mesh, count, seed=seed)[0]
    return points + np.random.default_rng(seed).normal(0, noise, points.shape)


def displaced(points, seed):
    return Rotation.random(random_state=seed).apply(points) + [637_000, 5_849_000, 400]


def test_a_small_notch_decides_the_pose_of_a_disc(disc):
    mesh, model = disc
    scan = scan_of(mesh, 20_000, 0)
    matrix = model.align(moved := displaced(scan, 1))
    np.testing.assert_allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-12)
    assert np.abs(trimesh.transform_points(moved, matrix) - scan).max() < 0.002


def test_half_a_scan_among_outliers_and_in_another_unit_finds_its_place(disc):
    mesh, model = disc
    scan = scan_of(mesh, 20_000, 2)
    scan = scan[scan[:, 0] + scan[:, 1] > 0]
    rows = np.r_[scan, np.random.default_rng(0).uniform(-1.5, 1.5, (3_000, 3)), [[np.nan] * 3]]
    data = gc.Dataset(1000 * displaced(rows, 3), unit="mm")
    alignment = model.alignment(data)
    assert np.abs(alignment.apply(data).points[: len(scan)] - scan).max() < 0.002
    assert alignment.rms == pytest.approx(0.001, rel=0.2) and alignment.overlap > 0.95


def test_symmetry_is_told_and_a_scan_that_is_nearly_in_place_stays_there():
    flange, scan = solids.fitted_flange(), scan_of(solids.flange(), 8_000, 0)
    with pytest.warns(UserWarning, match="another pose fits as well"):
        matrix = flange.align(Rotation.from_rotvec([0, 0.02, 0.03]).apply(scan))
    assert Rotation.from_matrix(matrix[:3, :3]).as_rotvec() == pytest.approx([0, -0.02, -0.03], abs=0.001)
    ball = samples.make("sphere", 2_000, noise=0)
    alignment = gc.Gamla().fit(ball).alignment(ball.points + [3, 0, 0])
    assert alignment.freedoms == 3 and alignment.rms < 0.001


def test_what_cannot_be_aligned_is_told_why(disc):
    mesh, model = disc
    for factor, units in ((1000, "mm against m"), (1 / 1000, "m against mm"), (25.4, "mm against in")):
        with pytest.raises(gc.InputError, match=units):
            model.align(factor * scan_of(mesh, 500, 0))
    with pytest.raises(gc.InputError, match="does not fit the model"):
        model.align(2 * samples.make("sphere", 2_000, noise=0).points)
    with pytest.raises(gc.InputError, match="at least 30 distinct rows"):
        model.align(np.ones((100, 3)))
