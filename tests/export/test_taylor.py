"""Expansions and formulas in the user's unit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exact import fitted, sphere
from table_models import paper_quadric

import gamla_core as gc
from gamla_core.deliverables.equations import sympy_source


def in_millimetres(model, factor=1.0, names=()):
    """The same model, of a copy of its data that is `factor` times as large."""
    scaled, frame = gc.Gamla(), model.manifold_.frame
    frame = replace(frame, centre=factor * frame.centre, scale=factor * frame.scale)
    scaled.manifold_ = replace(model.manifold_, frame=frame, unit="mm", names=names)
    return scaled


@pytest.mark.parametrize("radius", [0.002, 100.0, 5e4])
def test_the_same_terms_are_kept_in_any_unit(radius):
    expansion = in_millimetres(fitted(sphere), radius / 2).taylor([0, 0, radius])
    kept = expansion.table(0.01).query("kept")
    assert kept["term"].tolist() == ["1", "x1^2", "x2^2"]
    assert kept["coefficient"].tolist() == pytest.approx([radius, -0.5 / radius, -0.5 / radius], rel=0.01)
    assert kept["unit"].tolist() == ["mm", "1/mm", "1/mm"]


def test_the_stated_error_is_that_of_the_terms_shown():
    expansion = in_millimetres(fitted(sphere), 50).taylor([0, 0, 100])
    sag = 100 - np.sqrt(100**2 - expansion.radius**2)
    assert expansion.table(0.9)["kept"].sum() == 1
    assert expansion.error_at(0.9) == pytest.approx(sag, rel=0.02)
    assert expansion.error_at(0.01) == pytest.approx(sag - expansion.radius**2 / 200, rel=0.3)
    assert expansion.accuracy().count(" mm") == 2


def test_written_formulas_name_their_variables_and_unit(tmp_path):
    model = in_millimetres(paper_quadric(), names=("east", "north\n", 'h"'))
    legend, written = 'x1 is east, x2 is north, x3 is h"; lengths are in mm.', model.written_equation()
    gc.write(tmp_path / "coefficients.csv", written.coefficient_rows())
    table, module = pd.read_csv(tmp_path / "coefficients.csv"), {}
    exec(sympy_source(model), module)
    assert table["i"].tolist() == [1, 2, 3]
    assert table["legend"][0] == module["__doc__"] == legend
    assert written.tex_source().splitlines()[0] == f"% {legend}"
