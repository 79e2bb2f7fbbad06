"""What holds for every fitted surface, whether it has one chart or many."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from exact import fitted, holed, moebius, pipe, rms, roll, sphere, square, torus, two_objects
from scipy.spatial import cKDTree

every_shape = pytest.mark.parametrize("shape", [roll, holed, sphere, torus, pipe, moebius, two_objects])


def probes(shape, count=800):
    return shape(*(0.02 + 0.96 * square(count, seed=5)))


@pytest.mark.parametrize(
    ("shape", "pieces", "genus", "rims"),
    [(roll, 1, 0, 1), (holed, 1, 0, 2), (sphere, 1, 0, 0), (torus, 1, 1, 0), (pipe, 1, 0, 2), (two_objects, 2, 0, 1)],
)
def test_topology_is_found(shape, pieces, genus, rims):
    report = fitted(shape).report_
    assert (report.pieces, report.genus, report.rims, report.folds) == (pieces, genus, rims, 0)
    assert (report.verdict, report.sided) == ("good", True)
    assert report.rms <= report.maximum < 1e-3
    assert report.stretch < 0.1


@every_shape
def test_decoding_undoes_encoding(shape):
    model, points = fitted(shape), probes(shape)
    assert np.abs(model.inverse_transform(model.transform(points)) - points).max() < 2e-4


@every_shape
def test_lifted_points_project_back_and_r_is_their_distance(shape):
    model, points = fitted(shape), probes(shape)
    lift = np.random.default_rng(0).uniform(-0.02, 0.02, len(points))
    lifted = points + lift[:, None] * model.normals(points)
    signed = np.abs if shape is moebius else np.asarray
    assert rms(model.project(lifted) - points) < 1e-4
    assert rms(model.distance(lifted) - signed(lift)) < 5e-5
    assert rms(signed(model.equation(lifted)[:, 0]) - signed(lift)) < 5e-5


@every_shape
def test_a_row_maps_alike_alone_and_in_a_batch(shape):
    model, points = fitted(shape), probes(shape) + 0.01
    together = model.transform(points)
    assert model.transform(points[::-1])[::-1] == pytest.approx(together, abs=1e-10)
    assert model.transform(points[7]) == pytest.approx(together[7:8], abs=1e-10)


@every_shape
def test_charts_do_not_overlap(shape):
    model, points = fitted(shape), probes(shape, 5_000)
    chart = model.transform(points)
    pairs = cKDTree(chart).query_pairs(0.02, output_type="ndarray")
    assert np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1).max() < 0.06
    assert model.supports(chart).mean() > 0.999


@pytest.mark.parametrize("shape", [roll, sphere, torus])
def test_an_offset_decodes_to_that_level(shape):
    model = fitted(shape)
    beside = model.inverse_transform(model.transform(probes(shape)), offset=0.03)
    assert model.equation(beside)[:, 0] == pytest.approx(0.03, abs=1e-5)


def test_r_has_no_jump_across_charts_or_patches():
    turn = np.linspace(0, 2 * np.pi, 40_000)
    values = fitted(sphere).equation(2.05 * np.c_[np.cos(turn), 0.6 * np.sin(turn), 0.8 * np.sin(turn)])[:, 0]
    assert fitted(sphere).n_charts_ > 1
    assert np.abs(np.diff(values)).max() < 1e-5


def test_rows_with_nan_keep_their_places():
    model, points = fitted(roll), probes(roll, 5)
    gappy = points.copy()
    gappy[2, 1] = np.nan
    found = model.project(gappy)
    assert np.isnan(found[2]).all()
    assert np.delete(found, 2, axis=0) == pytest.approx(np.delete(model.project(points), 2, axis=0))
    assert model.describe(gappy)["supported"].tolist() == [True, True, False, True, True]


def test_no_rows_give_no_results():
    model, nothing = fitted(sphere), np.empty((0, 3))
    assert model.transform(nothing).shape == (0, 2)
    assert model.normals(nothing).shape == model.inverse_transform(np.empty((0, 2))).shape == (0, 3)


def test_far_points_find_the_true_nearest_point():
    directions = sphere(*square(300, seed=2)) / 2
    for radius in (0.5, 3, 50):
        assert fitted(sphere).distance(radius * directions) == pytest.approx(radius - 2, abs=2e-3)


def test_the_manifold_ends_near_the_rim_although_r_goes_on():
    model, middle_of_hole = fitted(holed), [[0.0, 0.0, 0.0]]
    assert abs(model.equation(middle_of_hole)[0, 0]) < 2e-3
    assert 0.2 < abs(model.distance(middle_of_hole)[0]) < 0.36


def test_a_path_on_a_sphere_is_a_great_circle():
    path = fitted(sphere).interpolate([2, 0, 0], [-1.2, 1.6, 0], steps=21)
    assert np.linalg.norm(path, axis=1) == pytest.approx(2, abs=1e-4)
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).sum() == pytest.approx(2 * np.arccos(-0.6), rel=0.005)


def test_a_path_on_the_roll_is_straight_in_its_chart():
    model, ends = fitted(roll), roll(np.array([0.1, 0.8]), np.array([0.7, 0.4]))
    chart = model.transform(model.interpolate(*ends, steps=15))
    assert chart == pytest.approx(np.linspace(chart[0], chart[-1], 15), abs=0.01)


@pytest.mark.parametrize("threads", [2, 8])
def test_sharing_rows_between_cores_changes_no_result(threads):
    model, points, before = fitted(torus), probes(torus, 70_000) + 0.01, torch.get_num_threads()
    some = slice(None, None, 700)
    torch.set_num_threads(threads)
    try:
        with torch.no_grad():
            shared = model.describe(points)[some]
        # The workers' own shares must not become the default of later threads.
        assert ThreadPoolExecutor().submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    columns = ["z1", "z2", "distance", "nx", "ny", "nz", "k1", "k2"]
    assert shared[columns].to_numpy() == pytest.approx(model.describe(points[some])[columns].to_numpy(), abs=1e-9)


@every_shape
def test_normals_follow_the_gradient_of_r(shape):
    model, points = fitted(shape), probes(shape)
    normals = model.normals(points)
    steps = [model.equation(points + step) - model.equation(points - step) for step in 1e-7 * np.eye(3)]
    assert rms(np.cross(np.hstack(steps) / 2e-7, normals)) < 1e-3
    assert np.array_equal(model.describe(points)[["nx", "ny", "nz"]], normals)
