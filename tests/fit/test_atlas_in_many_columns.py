"""Manifolds in more than three columns, against their closed forms."""

import runpy

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial import cKDTree

import gamla_core as gc
from gamla_core.fit import pipeline
from gamla_core.fit.graph.metric import graph_chart

NOISE = 0.01


def turned(points, columns):
    return points @ np.linalg.qr(np.random.default_rng(1).normal(size=(columns, points.shape[1]))).Q.T


def noisy(points):
    return points + NOISE * np.random.default_rng(2).normal(size=points.shape)


def uniform(count, *sides):
    return np.random.default_rng(3).random((count, len(sides))) * sides


def sphere(count, columns):
    directions = np.random.default_rng(4).normal(size=(count, columns))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def scroll(flat):
    """Rolled along an involute, whose arc length is known."""
    angle = np.sqrt(2 * flat[:, 0] / 0.1 + 9)
    spiral = 0.1 * (1 - 1j * angle) * np.exp(1j * angle)
    return np.c_[spiral.real, spiral.imag, np.cos(flat[:, 1]), np.sin(flat[:, 1])]


def rms(rows):
    return np.sqrt(np.square(rows).sum() / len(rows))


def chart_error(chart, flat):
    chart, flat = chart - chart.mean(0), flat - flat.mean(0)
    return rms(chart @ orthogonal_procrustes(chart, flat)[0] - flat) / rms(flat)


def overlaid(points, chart):
    beside = cKDTree(chart).query(chart, 2)[1][:, 1]
    return (np.linalg.norm(points[beside] - points, axis=1) > 0.5).mean()


@pytest.fixture(scope="module")
def ball():
    points = turned(2 * sphere(2_000, 3), 9)
    return gc.Gamla().fit(noisy(points)), points


def test_a_scroll_with_a_hole_and_outliers_unrolls_at_true_scale():
    flat = uniform(2_500, 6, 2)
    flat = flat[np.linalg.norm(flat - [3, 1], axis=1) > 0.5]
    points = turned(scroll(flat), 40)
    outliers = turned(uniform(25, 2, 2, 2, 2) - 1, 40)
    model = gc.Gamla().fit(np.r_[noisy(points), outliers])
    chart = model.transform(points)
    assert (model.manifold_.kind, model.dim_, model.n_charts_, model.report_.verdict) == ("atlas", 2, 1, "good")
    assert chart_error(chart, flat) < 0.01
    assert abs(np.corrcoef(chart[:, 0], flat[:, 0])[0, 1]) > 0.999
    assert rms(model.inverse_transform(chart) - points) < 0.8 * NOISE
    assert np.median(np.abs(model.curvature(points).gaussian)) < 0.1
    assert model.supports([chart.mean(axis=0), chart[0]]).tolist() == [False, True]


def test_each_coordinate_of_a_cube_follows_one_factor():
    flat = uniform(2_000, 3, 3, 3)
    points = np.c_[np.cos(flat), np.sin(flat)]
    chart = gc.Gamla().fit(noisy(points)).transform(points)
    assert chart_error(chart, flat) < 0.02
    assert (np.abs(np.corrcoef(chart.T, flat.T)[:3, 3:]).max(axis=0) > 0.99).all()


def test_a_flat_torus_is_cut_open_into_one_chart():
    angles = uniform(2_000, 2 * np.pi, 2 * np.pi)
    points = np.c_[np.cos(angles), np.sin(angles)]
    model = gc.Gamla().fit(noisy(points))
    assert model.n_charts_ == 1 and model.report_.stretch < 0.02
    assert overlaid(points, model.transform(points)) == 0


def test_a_sphere_gets_an_atlas_with_its_geometry(ball):
    model, points = ball
    assert model.n_charts_ > 1 and model.report_.verdict == "good"
    assert overlaid(points, model.transform(points)) == 0
    assert np.median(np.abs(model.curvature(points).gaussian - 0.25)) < 0.01
    tangents = model.tangents(points)
    assert np.allclose(tangents @ tangents.mT, np.eye(2))
    assert rms(tangents @ points[..., None] / 2) < 0.02
    assert np.median(np.abs(np.linalg.norm(model.equation(1.1 * points), axis=1) - 0.2)) < 0.003
    assert set(model.describe(points)["chart"]) == set(range(model.n_charts_))


def test_a_row_is_mapped_alike_alone_and_comes_back_with_its_offset(ball):
    model, points = ball
    rows = noisy(points[:50])
    chart = model.transform(rows)
    assert np.allclose(np.vstack([model.transform(row) for row in rows[:5]]), chart[:5], atol=1e-9)
    assert np.allclose(model.inverse_transform(chart, offset=model.equation(rows)), rows, atol=1e-4)
    assert model.transform(np.full((1, 9), np.nan)).shape == (1, 2)


def test_a_path_crosses_seams_along_a_great_circle(ball):
    model, points = ball
    charts = model.describe(points)["chart"].to_numpy()
    far = np.where(charts != charts[0], np.abs(points @ points[0] + 2), np.inf).argmin()
    path = model.interpolate(points[0], points[far], 40)
    assert np.allclose(np.linalg.norm(path, axis=1), 2, atol=0.02)
    arc = 2 * np.arccos(points[0] @ points[far] / 4)
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).sum() == pytest.approx(arc, rel=0.01)


def test_an_atlas_is_saved_and_exported_whole(ball, tmp_path):
    model, points = ball
    model.save(tmp_path / "ball.gamla")
    assert np.allclose(gc.load(tmp_path / "ball.gamla").equation(points), model.equation(points), atol=1e-12)
    (tmp_path / "ball.py").write_text(model.to_numpy())
    exported = runpy.run_path(str(tmp_path / "ball.py"))
    assert np.allclose(exported["encode"](points), model.transform(points), atol=1e-6)
    assert np.allclose(exported["equation"](points), model.equation(points), atol=1e-6)


def test_two_hyperspheres_stay_apart_and_their_equation_grows_outwards():
    directions = sphere(2_000, 4)
    centres = np.outer(np.arange(len(directions)) % 2, [3, 0, 0, 0])
    model = gc.Gamla().fit(noisy(centres + directions))
    assert (model.dim_, model.report_.pieces, model.report_.sided) == (3, 2, True)
    assert np.degrees(np.arccos((model.normals(centres + directions) * directions).sum(1).clip(max=1))).mean() < 3
    assert np.abs(model.distance(centres + 0.9 * directions) + 0.1).mean() < 0.01
    with pytest.raises(gc.InputError, match="separate pieces"):
        model.interpolate(*(centres + directions)[:2])


def test_a_chart_that_overlays_rows_is_bad_and_warned_of(monkeypatch):
    """The plane of a sphere's shadow shows both of its halves at once."""
    monkeypatch.setattr(pipeline, "fit_atlas", lambda task: None)
    monkeypatch.setattr("gamla_core.fit.autoencoder._best", lambda charts, validation: charts[0])
    monkeypatch.setattr("gamla_core.fit.autoencoder._STEPS_A_ROW", 0)
    with pytest.warns(gc.BadFitWarning, match="beside rows from far away"):
        report = gc.Gamla(dim=2).fit(noisy(turned(sphere(1_000, 3), 6))).report_
    assert report.verdict == "bad" and report.overlaid > 0.4 and "residual_above_noise" in report.codes


def test_slow_features_find_the_sheet_under_strong_stripes():
    """Rows a whole stripe apart are neighbours, as with an embryo's pair-rule genes. Plain distances give 0.18."""
    flat = uniform(1_500, 1, 2)
    phase = 2 * np.pi * flat[:, :1] / 0.2
    rows = np.c_[flat, 0.15 * np.cos(phase), 0.15 * np.sin(phase), np.zeros((len(flat), 8))]
    chart = graph_chart(noisy(rows - rows.mean(axis=0)), 2)
    beside = cKDTree(chart).query(chart, 2)[1][:, 1]
    assert np.quantile(np.linalg.norm(flat[beside] - flat, axis=1), 0.95) < 0.12
