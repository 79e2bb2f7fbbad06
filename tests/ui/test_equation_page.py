import runpy

import pytest
from driving import download, labelled, said, sound
from table_models import brief_training

from gamla_core import samples


def test_a_compact_formula_is_trained_on_request_and_handed_over(open_page, stock):
    model, points = stock("sphere").model, samples.make("sphere", 50).points
    app = open_page("Equation")
    assert "too many parts to be written out" in said(app) and not app.dataframe
    labelled(app.toggle, "Train a small network").set_value(True)
    with brief_training(10):
        sound(app.run())
        wanted = model.compact_formula([16, 8]).equation(points)
    assert app.dataframe[0].value.index.tolist() == ["Compact network", "Full model"]
    equation = runpy.run_path(download(app, "NumPy module, compact"))["equation"]
    assert equation(points) == pytest.approx(wanted)
    assert "tanh" in download(app, "SymPy formula, compact").read_text()
    sound(labelled(app.text_input, "Hidden layers").set_value("wide").run())
    assert "whole numbers" in said(app) and "Taylor expansion" in [each.value for each in app.subheader]
