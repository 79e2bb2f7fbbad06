import numpy as np
import pytest
from scipy.stats import spearmanr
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
    with pytest.warns(UserWarning, match="The fit is bad"):
        model = gc.Gamla(1).fit(centres + np.random.default_rng(1).normal(size=(300, 2)))
    assert model.report_.verdict == "bad"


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


def spiral(shares, turns=4):
    return (0.15 + shares)[:, None] * np.c_[np.cos(2 * np.pi * turns * shares), np.sin(2 * np.pi * turns * shares)]


def test_an_unevenly_sampled_spiral_is_followed_over_gaps_wider_than_its_turns_are_apart():
    rng = np.random.default_rng(2)
    shares = rng.random(500) ** 1.5
    shares = shares[np.abs(shares - 0.7) > 0.012]
    model = gc.Gamla().fit(spiral(shares) + rng.normal(0, 0.002, (len(shares), 2)))
    assert abs(spearmanr(model.transform(spiral(shares))[:, 0], shares).statistic) > 0.9999
    assert (model.report_.pieces, model.report_.codes[0]) == (1, "unsure_order")


@pytest.mark.parametrize(("degrees", "closed"), [(np.arange(0, 315, 7), 0), (np.arange(0, 360, 8), 1)])
def test_a_sparse_c_stays_open_and_an_o_closes(degrees, closed):
    report = gc.Gamla().fit(np.c_[np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]).report_
    assert (report.closed, report.verdict) == (closed, "good")
    assert report.length == pytest.approx(2 * np.pi if closed else np.radians(308), rel=0.03)


def test_two_rings_in_many_noisy_columns_stay_apart():
    rng = np.random.default_rng(3)
    clean = np.r_[circle(700, 1.0), circle(500, 0.7, seed=1)] @ np.linalg.qr(rng.normal(size=(60, 2)))[0].T
    model = gc.Gamla().fit(clean + rng.normal(0, 0.02, clean.shape))
    assert (model.dim_, model.report_.pieces, model.report_.closed) == (1, 2, 2)
    assert model.report_.length == pytest.approx(2 * np.pi * 1.7, rel=0.01)
    assert rms(model.distance(clean)) < 0.1 * 0.02 * 60**0.5
