from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import sympy
import torch
from exact import sphere, square
from table_models import bowl, brief_training, paper_quadric, rms

import gamla_core as gc
from gamla_core import samples
from gamla_core.fit import autoencoder, paper
from gamla_core.fit.distillation import as_network
from gamla_core.meshes.measures import face_areas
from gamla_core.model.autoencoder import AddedNodes
from gamla_core.model.perceptron import Network

TRUTH = samples.make("quadric", 300, seed=1)
# Shen, Ma and Yang, Table 1: a_i1, a_i2, a_i3, c_i and omega_i, then d.
TABLE_1 = [
    [0.2093325, 0.3301388, -0.5808623],
    [0.04949709, 0.07136403, -0.11274612],
    [-0.15945598, -0.17968029, -0.15649709],
    [1.0170152, -0.16471033, -1.3647013],
    [0.6709025, 0.26675373, 1.2869824],
]
D = 0.6553037


def test_the_papers_own_table_gives_the_papers_taylor_terms():
    manifold, table = paper_quadric().manifold_, torch.tensor(TABLE_1, dtype=torch.float64)
    network = Network((table[:3], table[4:].T), (table[3:4], table.new_full((1, 1), D)), "tanh")
    identity, frame = torch.eye(3).double(), manifold.frame
    network = network.fed_by(identity * frame.scale, torch.from_numpy(frame.centre)[None])
    network = network.followed_by(identity[:1, :1] / frame.scale)
    model = gc.Gamla()
    model.manifold_ = replace(manifold, equation=AddedNodes(network, manifold.equation.decoder))
    terms = model.taylor([0, 0, 0], axis=2).coefficients
    assert [terms[1, 0], terms[2, 0], terms[1, 1]] == pytest.approx([-0.216, 0.520, 0.210], abs=1e-3)
    assert pytest.approx(np.array(TABLE_1)) == model.written_equation().coefficients.to_numpy().T
    assert rms(model.distance(TRUTH)) == pytest.approx(9.4e-3, rel=0.15)


def test_the_papers_network_learns_the_quadric_and_prints_as_three_terms():
    model, beside = paper_quadric(), TRUTH.points + 0.1
    (formula,) = model.formula()
    assert rms(model.distance(TRUTH)) < 0.02
    assert len(formula.atoms(sympy.tanh)) == 3
    assert sympy.lambdify(sympy.symbols("x1:4"), formula)(*beside.T) == pytest.approx(model.equation(beside)[:, 0])


def test_it_is_an_ordinary_surface(tmp_path):
    paper_quadric().save(tmp_path / "paper.gamla")
    model = gc.load(tmp_path / "paper.gamla")
    assert (model.report_.recipe, model.report_.folds, model.report_.rims) == ("paper", 0, 1)
    assert rms(model.equation(model.quad_mesh(300).vertices)) < 5e-3
    assert rms(model.equation(model.level_set(0.1).vertices) - 0.1) < 2e-3
    assert model.equation(model.inverse_transform([[0, 0]], 0.1)) == pytest.approx(0.1, abs=1e-4)
    exec(model.to_numpy(), module := {})
    assert module["equation"](TRUTH.points) == pytest.approx(model.equation(TRUTH))
    assert module["encode"](TRUTH.points) == pytest.approx(model.transform(TRUTH), abs=1e-3)


def test_round_two_moves_only_the_added_nodes_in_any_dimension():
    rows, steps = bowl(500), []
    watched = patch.object(paper, "_round_two", wraps=paper._round_two)
    with brief_training(200), patch.object(autoencoder, "_STEPS_A_ROW", 1), watched as round_two:
        model = gc.Gamla(3, recipe="paper").fit(rows, on_step=steps.append)
    _, encoder, decoder, *_ = round_two.call_args.args
    points, chart = model.manifold_.tensor(model.manifold_.frame.enter(rows)), model.manifold_.chart
    before = as_network(decoder).start(0)(as_network(encoder).start(0)(points) * torch.tensor([1, 1, 1, 0]))
    assert torch.allclose(before, chart.decode(chart.encode(points)))
    assert rms(model.equation(rows)) < 0.2 * rms(model.equation(rows + [0, 0, 0, 0.4]))
    assert [step.fraction for step in steps] == sorted(step.fraction for step in steps)
    assert {np.shape(step.preview)[1] for step in steps if step.preview} == {3}


def test_a_closed_shape_is_cut_open_and_its_grid_maps_back_to_quads():
    with brief_training(500):
        model = gc.Gamla(recipe="paper", layers=(3, 24, 16, 2, 16, 24, 3)).fit(sphere(*square(2_000)))
    points = sphere(*square(1_000, seed=2))
    lost = np.linalg.norm(model.inverse_transform(model.transform(points)) - points, axis=1)
    assert (model.n_charts_, model.report_.folds) == (1, 0) and "cut_open" in model.report_.codes
    assert rms(model.distance(points)) < 0.025 and np.median(lost) < 0.15
    quads = model.quad_mesh(600, "chart")
    assert rms(np.linalg.norm(quads.vertices, axis=1) - 2) < 0.025
    assert face_areas(quads.vertices, quads.faces).sum() == pytest.approx(16 * np.pi, rel=0.1)


def test_a_network_too_small_for_the_shape_is_not_called_good():
    with brief_training(60), pytest.warns(UserWarning, match="fit is bad"):
        report = gc.Gamla(recipe="paper", layers=(3, 3, 2, 3, 3)).fit(samples.make("swiss-roll", 2_000)).report_
    assert report.verdict != "good" and "small_network" in report.codes
