"""What holds for every kind of model that is not a solved surface."""

import numpy as np
import pytest
import torch
from table_models import (
    blobs,
    bowl,
    circle,
    fitted_blobs,
    fitted_bowl,
    fitted_circle,
    fitted_helix,
    helix,
    phenotypes,
    rms,
)

import gamla_core as gc
from gamla_core import samples
from gamla_core.errors import NotApplicableError

CASES = {
    "table": (phenotypes, lambda: samples.make("controls", 60, seed=1).points),
    "bowl": (fitted_bowl, lambda: 0.9 * bowl(60, seed=1)),
    "images": (fitted_blobs, lambda: blobs(60, seed=1).reshape(60, -1)),
    "circle": (fitted_circle, lambda: circle(60, 2.1, seed=1)),
    "helix": (fitted_helix, lambda: helix(60, seed=1) * [1.02, 1.02, 0.9] + [0, 0, 0.3]),
}


@pytest.fixture(params=CASES)
def case(request):
    return tuple(make() for make in CASES[request.param])


def test_r_has_every_complementary_coordinate_and_its_length_is_the_distance(case):
    model, rows = case
    equation = model.equation(rows)
    assert equation.shape == (len(rows), model.n_features_in_ - model.dim_)
    assert np.linalg.norm(equation, axis=1) == pytest.approx(np.abs(model.distance(rows)), rel=0.01, abs=1e-6)


def test_z_and_r_together_give_the_row_back(case):
    model, rows = case
    again = model.inverse_transform(model.transform(rows), model.equation(rows))
    assert rms(again - rows) < 0.02 * rms(model.project(rows) - rows)


def test_the_jacobian_of_r_is_an_orthonormal_frame_across_the_manifold(case):
    model, rows = case
    manifold = model.manifold_
    points = manifold.tensor(manifold.frame.enter(rows[:5]))
    values, frame = manifold.equation.linearize(points)
    assert torch.allclose(values, manifold.equation(points))
    assert torch.allclose(frame @ frame.mT, torch.eye(frame.shape[1]).double())
    assert (frame @ manifold.chart.jet(manifold.chart.encode(points))[1].mT).abs().max() < 1e-9


def test_a_row_gets_the_same_answer_alone_and_beside_a_blank(case):
    model, rows = case
    whole, with_blank = model.describe(rows), model.describe([np.full(rows.shape[1], np.nan), rows[7]])
    numbers = ["z1", "distance", "score", "p_value"]
    assert with_blank[numbers].iloc[1].tolist() == pytest.approx(whole[numbers].iloc[7].tolist())
    assert with_blank[numbers].iloc[0].isna().all()
    assert np.isnan(model.predict([np.full(rows.shape[1], np.nan), rows[7]])).tolist() == [True, False]


def test_a_saved_model_answers_alike(case, tmp_path):
    model, rows = case
    model.save(tmp_path / "model.gamla")
    assert gc.load(tmp_path / "model.gamla").describe(rows).equals(model.describe(rows))


def test_the_numpy_module_agrees_with_the_model(case):
    model, rows = case
    exec(model.to_numpy(), module := {})
    assert module["encode"](rows) == pytest.approx(model.transform(rows), abs=1e-6)
    assert module["equation"](rows) == pytest.approx(model.equation(rows), abs=1e-6)
    assert module["decode"](model.transform(rows)) == pytest.approx(model.project(rows), abs=1e-6)


def test_support_ends_with_the_data(case):
    model, rows = case
    low, high = model.chart_ranges_.T
    assert model.supports(model.transform(rows)).mean() > 0.9
    assert not model.supports([2 * high - low]).any()


def test_a_path_runs_between_the_feet_and_on_the_manifold(case):
    model, rows = case
    path = model.interpolate(rows[0], rows[1], 7)
    assert path[[0, -1]] == pytest.approx(model.project(rows[:2]), abs=1e-3)
    assert rms(model.distance(path)) < 1e-3 * model.manifold_.frame.scale


def test_views_of_surfaces_say_why_they_do_not_apply(case):
    with pytest.raises(NotApplicableError, match="needs a surface"):
        case[0].quad_mesh()
