import numpy as np
import pytest
from table_models import circle, fitted_circle, fitted_helix, helix, rms

import gamla_core as gc
from gamla_core import samples

RNG = np.random.default_rng(0)


def test_a_circle_is_closed_with_its_true_length_normals_and_curvature():
    model, beside = fitted_circle(), circle(50, 2.3, seed=1)
    assert (model.dim_, model.report_.closed, model.report_.verdict) == (1, 1, "good")
    assert model.report_.length == pytest.approx(4 * np.pi, rel=1e-5)
    assert model.equation(beside) == pytest.approx(0.3, abs=1e-5)
    assert model.distance(circle(50, 1.5)) == pytest.approx(-0.5, abs=1e-5)
    assert model.normals(beside) == pytest.approx(beside / 2.3, abs=1e-4)
    assert model.curvature(beside).k1 == pytest.approx(0.5, abs=1e-3)


def test_a_path_takes_the_short_way_across_the_seam():
    angles = np.linspace(-0.4, 0.4, 9)
    arc = 2 * np.c_[np.cos(angles), np.sin(angles)]
    assert np.ptp(fitted_circle().transform(arc)) > 10
    assert fitted_circle().interpolate(arc[0], arc[-1]) == pytest.approx(arc, abs=1e-4)


def test_a_helix_has_its_arc_length_and_curvature_and_stops_at_its_ends():
    model, points = fitted_helix(), helix(100, seed=1)
    points = points[(points[:, 2] > 0.1) & (points[:, 2] < 6.1)]
    assert np.ptp(model.transform(points)[:, 0] - 2 * points[:, 2] * 1.25**0.5) < 1e-4
    assert model.describe(points)["curvature"].to_numpy() == pytest.approx(0.8, abs=0.01)
    assert model.normals(points) == pytest.approx(points * [1, 1, 0], abs=0.01)
    assert model.distance([np.cos(-0.5), np.sin(-0.5), -0.25]) > 0.5


@pytest.mark.parametrize(("name", "closed"), [("spiral", 0), ("knot", 1)])
def test_noise_is_averaged_away(name, closed):
    model = gc.Gamla().fit(samples.make(name, 2_000, 0.005))
    assert (model.report_.pieces, model.report_.closed) == (1, closed)
    assert model.report_.noise == pytest.approx(0.005, rel=0.2)
    assert rms(model.distance(samples.make(name, 500, 0.0, seed=1))) < 0.0015


def test_a_noisy_line_keeps_its_length():
    model = gc.Gamla(1).fit(np.c_[RNG.random(500), RNG.normal(0, 0.02, 500)])
    assert model.report_.length == pytest.approx(1, abs=0.03)


def test_pieces_lie_apart_in_the_chart_and_strays_are_left_out():
    line = np.c_[RNG.uniform(-2, 2, 300), np.full(300, 3.0)]
    model = gc.Gamla(1).fit(np.r_[circle(900), line, RNG.uniform(-3, 3, (15, 2))])
    assert (model.n_charts_, model.report_.closed) == (2, 1)
    assert model.transform(line).min() > model.transform(circle(200)).max()
    assert rms(model.distance(np.r_[circle(100, seed=1), 0.98 * line + [0, 0.06]])) < 1e-3
    with pytest.raises(gc.InputError, match="separate pieces"):
        model.interpolate([2, 0], [0, 3])


def test_round_clusters_are_no_curve():
    centres = np.repeat([[0, 0], [9, 2], [3, 12]], 100, axis=0)
    assert gc.Gamla(1).fit(centres + np.random.default_rng(1).normal(size=(300, 2))).report_.verdict == "bad"


def test_a_figure_of_eight_goes_straight_through_its_crossing():
    turn = RNG.uniform(0, 2 * np.pi, 1_500)
    model = gc.Gamla(1).fit(np.c_[np.sin(turn), np.sin(2 * turn) / 2])
    assert (model.report_.pieces, model.report_.closed) == (1, 1)
    assert model.report_.length == pytest.approx(6.0972, rel=1e-3)


def test_pictures_of_a_turning_shape_are_ordered_by_angle():
    data = samples.make("rotating-shape", 300)
    model = gc.Gamla().fit(data)
    turns = model.transform(data)[:, 0] / model.report_.length, data.attributes["angle"] / 360
    assert model.report_.closed == 1
    assert max(abs(np.exp(2j * np.pi * (turns[0] + sign * turns[1])).mean()) for sign in (1, -1)) > 0.9999
