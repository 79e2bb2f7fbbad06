import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sympy
from exact import fitted, moebius, rms, sphere, square
from table_models import brief_training, fitted_circle
from typer.testing import CliRunner

import gamla_core as gc
from gamla_core import cli
from gamla_core.deliverables.equations import sympy_source
from gamla_core.errors import NotApplicableError

FAR = np.array([5e5, 4e6, 100.0])
TRUTH = sphere(*square(500, seed=2)) + FAR


@cache
def far_ball():
    """Of radius 2, in survey coordinates, with a column name that must not become code."""
    manifold, model = fitted(sphere).manifold_, gc.Gamla()
    frame = replace(manifold.frame, centre=manifold.frame.centre + FAR)
    model.manifold_ = replace(manifold, frame=frame, names=("east", '"""\nraise SystemExit', "h"))
    return model


@cache
def compact():
    with brief_training(800):
        return far_ball().compact_formula([16])


def test_its_stated_error_is_its_distance_from_the_true_shape():
    radii = np.linspace(1.9, 2.1, 401)[:, None, None]
    values = compact().equation((FAR + radii / 2 * (TRUTH - FAR)).reshape(-1, 3)).reshape(len(radii), -1)
    assert (values[0] < 0).all() and (values[-1] > 0).all()
    error = rms(radii.ravel()[np.abs(values).argmin(axis=0)] - 2)
    assert error < 0.02
    assert compact().errors.loc["Compact network", "rms"] == pytest.approx(error, rel=0.2)
    assert compact().errors.loc["Full model", "rms"] == far_ball().report_.rms
    assert "outside the box" in compact().notes[1]


def test_numpy_sympy_and_latex_give_the_same_values():
    points, modules = TRUTH + 0.1, [{}, {}]
    wanted = compact().equation(points)
    for source, module in zip((compact().to_numpy(), sympy_source(compact())), modules, strict=True):
        exec(source, module)
    assert modules[0]["equation"](points) == pytest.approx(wanted, abs=1e-7)
    assert sympy.lambdify(sympy.symbols("x1:4"), modules[1]["R"][0])(*points.T) == pytest.approx(wanted[:, 0], abs=1e-6)
    written = compact().written_equation()
    a, c, omega = (
        np.array([row.split("&") for row in block.split(r"\\")], float)
        for block in re.findall(r"\{r+\}(.*?)\\end\{array\}", written.tex_source(), re.DOTALL)
    )
    assert np.tanh(points @ a.T + c.T) @ omega + float(written.latex.split()[-1]) == pytest.approx(wanted, abs=1e-5)


def test_a_nested_formula_is_the_network():
    with brief_training(2):
        nested = far_ball().compact_formula([8, 8, 8])
    exec(sympy_source(nested), module := {})
    values = sympy.lambdify(sympy.symbols("x1:4"), module["R"][0])(*TRUTH.T)
    assert values == pytest.approx(nested.equation(TRUTH)[:, 0], abs=1e-5)


def test_a_formula_that_is_too_long_says_why():
    with brief_training(2):
        deep = far_ball().compact_formula([16, 8, 8])
    with pytest.raises(NotApplicableError, match="1,096 tanh terms"):
        deep.formula()
    assert deep.errors.loc["Compact network", "rms"] > 0.1
    assert "compact formula" in far_ball().written_equation().too_long


def test_what_has_no_compact_formula_is_refused():
    with pytest.raises(NotApplicableError, match="needs a surface"):
        fitted_circle().compact_formula()
    with pytest.raises(NotApplicableError, match="no sides"):
        fitted(moebius).compact_formula()
    with pytest.raises(gc.InputError, match="5 hidden layers"):
        far_ball().compact_formula([4] * 5)
    with pytest.raises(gc.InputError, match="hidden must list"):
        far_ball().compact_formula(None)


def test_the_command_prints_both_errors_and_writes_latex(tmp_path):
    fitted(sphere).save(tmp_path / "ball.gamla")
    arguments = "equation", tmp_path / "ball.gamla", "--compact", "4,2", "-o", tmp_path / "ball.tex"
    with brief_training(20):
        printed = CliRunner().invoke(cli.build(), list(map(str, arguments)), catch_exceptions=False).output
    assert all(words in printed for words in ("3-4-2-1", "Compact network", "Full model"))
    assert (tmp_path / "ball.tex").read_text().count(r"\begin{array}") == 6
