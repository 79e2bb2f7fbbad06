"""Scan lines, uneven noise, rounded depths, overlaps, zeros, clutter and pieces, on generated scans."""

import numpy as np
import pytest
import torch
from exact import noisy, rms, saddle, sphere, square
from scipy.spatial.transform import Rotation

import gamla_core as gc
from gamla_core import denoising
from gamla_core.errors import InputError
from gamla_core.numerics.neighbours import NeighbourIndex
from gamla_core.pointcloud.rounding import rounding_steps
from gamla_core.pointcloud.scan_lines import find_scan_lines


def rings(around, along):
    turns, y = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 2 * np.pi, around, endpoint=False), along))
    return noisy(np.c_[2 * np.cos(turns), y, 2 * np.sin(turns)], 0.002)


def indexed(points):
    return NeighbourIndex(torch.from_numpy(np.random.default_rng(0).permutation(points)))


def tilt(normals, true):
    cosines = np.abs((normals * true).sum(axis=-1)) / np.linalg.norm(true, axis=-1)
    return np.degrees(np.arccos(cosines.clip(max=1)))


@pytest.mark.parametrize(("around", "gap", "error"), [(600, 1.0, 0.002), (20, 1.6, 0.02)])
def test_sections_are_one_tube_with_open_ends(around, gap, error):
    model = gc.Gamla().fit(rings(around, gap * np.arange(8)))
    assert (model.dim_, model.n_charts_, model.report_.rims) == (2, 1, 2)
    assert "scan_lines" in model.report_.codes
    assert np.ptp(model.chart_ranges_[0]) == pytest.approx(7 * gap, abs=0.3)
    between = model.project(rings(50, gap * (np.arange(7) + 0.5)))
    assert rms(np.hypot(between[:, 0], between[:, 2]) - 2) < error


@pytest.mark.parametrize(("turns", "is_surface"), [(7, False), (40, True)])
def test_a_spring_is_a_curve_and_a_profiler_s_helix_a_surface(turns, is_surface):
    angles = np.linspace(0, 2 * np.pi * turns, 300 * turns)
    assert find_scan_lines(indexed(np.c_[np.cos(angles), np.sin(angles), angles / 20])).is_surface == is_surface


def test_lines_that_spread_with_range_are_joined():
    angles, dips = np.mgrid[0:6.28:600j, 0.25:0.8:12j].reshape(2, -1)
    lines = find_scan_lines(indexed(np.c_[np.cos(angles), np.sin(angles), 0 * angles] / np.tan(dips)[:, None]))
    assert lines.is_surface
    assert lines.is_linked.any(axis=1).mean() > 0.99


def test_fit_and_denoiser_follow_noise_that_grows_fiftyfold():
    x, y = square(8_000) * np.array([[2], [1]])
    noise, true = 2e-4 * 7**x, 0.003 * np.sin(35 * y) * np.exp(-4 * x**2)
    points = np.c_[x, y, true + noise * np.random.default_rng(1).normal(size=len(x))]
    result, model = denoising.run(points), gc.Gamla().fit(points)
    described = model.describe(points)
    for heights, local in (result.points[:, 2], result.local_noise), (model.project(points)[:, 2], described.noise):
        left = (heights - true) / noise
        assert rms(left[x < 0.4]) < 0.7
        assert rms(left[x > 1.6]) < 0.3
        assert np.quantile(local / noise, [0.1, 0.9]) == pytest.approx(1, abs=0.5)
    assert model.report_.verdict == "good"
    assert described.stray.mean() < 0.001


def test_rounded_depths_are_no_terraces_in_any_frame():
    x, y = np.mgrid[-0.5:0.5:90j, -0.5:0.5:90j].reshape(2, -1)
    z, turn = np.sqrt(4 - x**2 - y**2), Rotation.from_rotvec([0.3, 0.7, -0.4]).as_matrix()
    points = np.c_[x, y, (z / 0.01).round() * 0.01] @ turn
    model = gc.Gamla().fit(points)
    assert "rounded_values" in model.report_.codes
    assert np.median(tilt(model.normals(points), np.c_[x, y, z] @ turn)) < 0.5


def test_a_grid_and_a_staircase_are_not_rounded():
    x, y = np.mgrid[:1:100j, :1:100j].reshape(2, -1)
    assert rounding_steps(indexed(np.c_[x, y, noisy(0.3 * np.sin(5 * x), 0.002)])) is None
    assert rounding_steps(indexed(np.c_[x, y, (5.99 * x // 1) * 0.12])) is None


def test_two_scans_that_nearly_coincide_are_one_surface():
    x, y = np.c_[square(4_000), square(4_000, seed=3) + np.array([[0.5], [0]])]
    points = noisy(np.c_[x, y, np.repeat([0, 0.012], 4_000)], 0.0012)
    model = gc.Gamla().fit(points)
    assert (model.report_.pieces, model.report_.verdict) == (1, "doubtful")
    assert "merged_layers" in model.report_.codes
    assert np.median(tilt(model.normals(points[np.abs(x - 0.75) < 0.2]), [0, 0, 1])) < 1


@pytest.mark.parametrize("apart", [2, 3, 4])
def test_two_close_grids_are_fitted_exactly_or_not_called_good(apart):
    x, y = np.tile(np.mgrid[:50, :50].reshape(2, -1), 2)
    report = gc.Gamla().fit(np.c_[x, y, np.repeat([0.0, apart], 2_500)]).report_
    assert report.verdict != "good" or report.rms < 0.02


def test_smoothness_takes_short_ripples_and_leaves_long_ones():
    x, y = square(12_000)
    short, long = 0.004 * np.sin(2 * np.pi * x / 0.1), 0.02 * np.sin(2 * np.pi * y / 0.5)
    points, is_inner = np.c_[x, y, short + long], np.maximum(np.abs(x - 0.5), np.abs(y - 0.5)) < 0.4
    kept, smoothed = (gc.Gamla(smoothness=each).fit(points).project(points[is_inner]) for each in (None, 0.1))
    assert rms(kept - points[is_inner]) < 1e-4
    assert rms(smoothed[:, 2] - 0.02 * np.sin(2 * np.pi * smoothed[:, 1] / 0.5)) < 0.15 * rms(short)


def test_rows_of_zeros_and_of_codes_are_strays_however_far_the_scan_is():
    points = np.r_[saddle(*square(2_000)) + np.array([637_000, 4_849_000, 400]), np.zeros((1_500, 3))]
    points[-3:] = np.finfo(np.float32).max
    report = gc.Gamla().fit(points).report_
    assert (report.verdict, report.strays, report.rows) == ("good", 1_500, 3_500)
    assert denoising.run(points).outliers[2_000:].all()


def test_a_surface_through_the_origin_keeps_its_row_of_zeros():
    x, y = np.mgrid[-20:21, -20:21].reshape(2, -1)
    assert gc.Gamla().fit(np.c_[x, y, x * y / 50]).report_.strays == 0


def test_foliage_is_left_out_and_the_ground_is_fitted():
    bush = np.random.default_rng(0).uniform((0.3, 0.3, 0.4), (0.7, 0.7, 0.8), (3_000, 3))
    model = gc.Gamla().fit(np.r_[noisy(np.c_[square(5_000).T, np.zeros(5_000)], 0.001), bush])
    assert (model.report_.pieces, model.report_.verdict) == (1, "doubtful")
    assert "clutter" in model.report_.codes
    assert model.report_.strays == pytest.approx(3_000, abs=30)


def test_pieces_are_listed_by_size_and_can_be_kept():
    ball = sphere(*square(1_000))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    points = np.r_[ball, 1.5 * ball + [4, 0, 0], 0.8 * ball + [0, 4, 0]]
    model = gc.Gamla().fit(points)
    assert model.pieces().area.to_numpy() == pytest.approx(4 * np.pi * np.array([1.5, 1, 0.8]) ** 2, rel=0.04)
    assert model.describe(points[::1_000]).piece.tolist() == [1, 0, 2]
    for keep, middles in ("largest", [[4, 0, 0]]), ([1, 2], [[0, 0, 0], [0, 4, 0]]):
        kept = gc.Gamla(keep_pieces=keep).fit(points)
        assert kept.pieces()[["x", "y", "z"]].to_numpy() == pytest.approx(np.array(middles), abs=0.05)
        assert (kept.report_.verdict, kept.report_.rows) == ("good", 1_000 * len(middles))
    with pytest.raises(InputError, match="has 3 pieces"):
        gc.Gamla(keep_pieces=[3]).fit(points)


@pytest.mark.parametrize(
    "settings", [{"keep_pieces": "all"}, {"keep_pieces": []}, {"keep_pieces": [-1]}, {"smoothness": -1.0}]
)
def test_unusable_settings_are_named(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))}=.* cannot be used"):
        gc.Gamla(**settings).fit(saddle(*square(200)))
