"""Curvature, level sets and the equation's exports, against closed forms."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
from exact import fitted, holed, moebius, quadric, rms, roll, saddle, sphere, square, torus

from gamla_core.errors import InputError, NotApplicableError


def test_curvature_of_a_sphere():
    points = sphere(*square(500, seed=2))
    found = fitted(sphere).curvature(1.01 * points)
    assert fitted(sphere).normals(points) == pytest.approx(points / 2, abs=1e-4)
    assert found.gaussian == pytest.approx(0.25, abs=0.003)
    assert found.mean == pytest.approx(0.5, abs=0.003)


def test_curvature_of_a_saddle():
    points = saddle(*(0.05 + 0.9 * square(500, seed=2)))
    x, y, _ = points.T
    slope = 1 + 0.25 * (x * x + y * y)
    found = fitted(saddle).curvature(points)
    assert found.gaussian == pytest.approx(-0.25 / slope**2, abs=0.003)
    assert found.mean == pytest.approx(0.125 * x * y / slope**1.5, abs=0.003)


def test_curvature_and_directions_of_a_torus():
    u, v = square(500, seed=2)
    found, across = fitted(torus).curvature(torus(u, v)), np.cos(2 * np.pi * v)
    along = np.c_[-np.sin(2 * np.pi * u), np.cos(2 * np.pi * u), 0 * u]
    assert np.median(np.abs(found.k1 - 2.5)) < 0.03
    assert np.median(np.abs(found.k2 - across / (1 + 0.4 * across))) < 0.03
    assert np.abs((found.directions[:, 1] * along).sum(axis=1)).min() > 0.99


@pytest.mark.parametrize("level", [-0.5, 0.0, 0.3])
def test_levels_of_a_sphere_are_spheres(level):
    shape = fitted(sphere).level_set(level)
    assert np.linalg.norm(shape.vertices, axis=1) == pytest.approx(2 + level, abs=0.01)
    assert shape.notes == ()


def test_a_level_beyond_the_reach_is_left_out_with_a_note():
    shape = fitted(torus).level_set(0.75)
    ring = np.hypot(np.hypot(*shape.vertices[:, :2].T) - 1, shape.vertices[:, 2])
    assert ring == pytest.approx(1.15, abs=0.03)
    assert "reach" in shape.notes[0]
    assert len(fitted(torus).level_set(-0.6).faces) == 0


def test_a_level_keeps_to_the_data_unless_it_is_extended():
    plain, extended = fitted(holed).level_set(0), fitted(holed).level_set(0, extend=0.2)
    x, y, z = extended.vertices.T
    assert np.hypot(*plain.vertices[:, :2].T).min() > 0.32
    assert np.abs(plain.vertices[:, :2]).max() < 1.03
    assert np.abs(x).max() > 1.15
    assert extended.fields["extrapolated"][np.hypot(x, y) < 0.25].all()
    assert np.hypot(x, y).min() < 0.06
    assert z == pytest.approx(0.5 * x * y, abs=0.01)


def test_a_one_sided_surface_has_only_level_zero():
    assert len(fitted(moebius).level_set(0).faces) > 1_000
    with pytest.raises(NotApplicableError, match="no sides"):
        fitted(moebius).level_set(0.1)


def test_taylor_terms_recover_the_papers_quadric():
    expansion = fitted(quadric).taylor([0, 0, 0], order=3)
    expected = dict.fromkeys(expansion.coefficients, 0.0) | {(1, 0): -0.2, (2, 0): 0.5, (1, 1): 0.2}
    assert expansion.coefficients == pytest.approx(expected, abs=1e-3)
    assert expansion.table(0.03).query("kept")["term"].tolist() == ["x1", "x1^2", "x1 x2"]


def test_taylor_terms_of_a_sphere_along_another_axis():
    expansion = fitted(sphere).taylor([2, 0, 0], order=2)
    assert expansion.axis == 0
    assert [expansion.coefficients[term] for term in ((0, 0), (2, 0), (0, 2))] == pytest.approx(
        [2, -0.25, -0.25], abs=2e-3
    )
    with pytest.raises(InputError, match="another axis"):
        fitted(sphere).taylor([2, 0, 0], axis=2)


def test_grid_lines_keep_one_coordinate_and_lie_on_the_surface():
    model = fitted(roll)
    lines = model.grid_lines(12)
    assert np.abs(np.diff(lines.fields["z"][lines.faces], axis=1)).min(axis=2).max() < 1e-9
    assert model.transform(lines.vertices) == pytest.approx(lines.fields["z"], abs=1e-4)


def test_a_large_equation_points_to_the_numpy_export():
    with pytest.raises(NotApplicableError, match="NumPy"):
        fitted(roll).formula()


@pytest.mark.parametrize("shape", [roll, torus, moebius])
def test_the_numpy_module_agrees_with_the_model(shape, tmp_path):
    model, path = fitted(shape), tmp_path / "exported.py"
    path.write_text(model.to_numpy(), encoding="utf-8")
    module, points = runpy.run_path(path), shape(*(0.02 + 0.96 * square(300, seed=2))) + 0.005
    coordinates = model.transform(points)
    assert module["equation"](points) == pytest.approx(model.equation(points), abs=1e-10)
    assert module["encode"](points) == pytest.approx(coordinates, abs=1e-8)
    assert rms(module["decode"](coordinates) - model.inverse_transform(coordinates)) < 1e-6
    assert module["is_valid"](np.r_[points[:1], [[9.0, 9, 9]]]).tolist() == [True, False]


def test_the_numpy_module_needs_nothing_else(tmp_path):
    (tmp_path / "exported.py").write_text(fitted(roll).to_numpy(), encoding="utf-8")
    check = (
        "import exported, sys; assert not {'torch', 'scipy', 'gamla_core'} & set(sys.modules); print(exported.__doc__)"
    )
    shown = subprocess.run([sys.executable, "-c", check], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Valid region" in shown.stdout
    assert "RMS" in shown.stdout
