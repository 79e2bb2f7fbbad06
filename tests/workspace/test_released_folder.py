import numpy as np
from driving import figures, labelled

from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner


def test_its_data_set_and_model_open_as_they_were(released):
    (entry,), (fitted,) = store.datasets(), store.models()
    data = entry.dataset
    assert (entry.name, fitted.name, fitted.data) == ("panel.csv", "Dim 2", entry)
    assert (len(data), data.names, data.unit, data.id_column) == (593, ("u", "v", "w"), "mm", "point")
    np.testing.assert_allclose(data.points.sum(axis=0), [1176.09, 423.35, 5230.15])
    assert np.abs(fitted.model.distance(data)).max() < 0.8  # four times the noise
    assert [(job.kind, job.state) for job in runner.find()] == [
        ("cells", "done"),
        ("denoise-ysl23", "done"),
        ("fit", "done"),
    ]


def test_its_results_show_on_their_pages_and_nothing_is_rewritten(released, open_page):
    before = {path: path.read_bytes() for path in released.glob("*/*/*")}
    app = open_page("Fit")
    assert "The fit is good" in app.success[0].value and not app.warning
    app = open_page("Denoise")
    assert (labelled(app.selectbox, "Method").value, labelled(app.number_input, "Dimension").value) == ("ysl23", 2)
    assert figures(app)["Noise"].endswith("mm")
    assert {"Cells": "60", "Clusters": "2"}.items() <= figures(open_page("Cells")).items()
    assert {path: path.read_bytes() for path in released.glob("*/*/*")} == before
