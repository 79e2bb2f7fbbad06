import json

import numpy as np
import pytest
from driving import download, press, said, viewer_state, views

import gamla_core as gc
from gamla_core.ui import latent
from gamla_core.ui.described import surface
from gamla_core.workspace import store


def with_tool(app, tool):
    return app.button_group[0].set_value(tool).run()


def test_steps_are_stored_with_the_data_and_repeat_outside_the_app(open_page, home):
    rng = np.random.default_rng(3)
    floor, pole = rng.uniform(0, [1, 1, 1e-3], (3_000, 3)), rng.uniform([0.5, 0.5, 0.1], [0.6, 0.6, 1], (900, 3))
    store.add_dataset("scan", gc.Dataset(np.r_[floor, pole, pole[:50] + np.array([0.4, 0, 0])]))
    app = press(with_tool(open_page("Data"), "Floor"), "Remove the plane")
    app = with_tool(press(with_tool(app, "Cluster"), "Keep the largest"), "Box")
    viewer_state(app, "data").sliders[views(app)[0]["sliders"][-1]["name"]] = 0.5
    press(app.run(), "Keep")
    (entry,) = store.datasets()
    rows = (3_000 + np.flatnonzero(pole[:, 2] <= 0.5)).tolist()
    assert entry.dataset.rows.tolist() == rows
    assert gc.read(entry.path, **json.loads(download(app, "Steps").read_text())).rows.tolist() == rows
    press(open_page("Data", app.query_params), "Undo")
    assert [len(each.dataset) for each in store.datasets()] == [900]


def test_undo_leads_back_to_the_data_set_that_has_the_model(open_page, stock):
    fitted = stock("holed-sheet")
    app = press(with_tool(open_page("Data"), "Thin"), "Thin out")
    assert len(store.datasets()) == 2
    press(app, "Undo")
    assert store.datasets() == [fitted.data] and "3,000" in said(app)


def test_two_points_on_a_sphere_are_measured_by_chord_and_by_arc(open_page, stock):
    points = stock("sphere").data.dataset.points
    radius, app = np.linalg.norm(points, axis=1).mean(), open_page("Data")
    viewer_state(app, "data").measure = 0, radius * np.eye(3)[:2]
    chord, arc = (float(line.split()[0]) for line in views(app.run())[0]["measured"]["text"].splitlines())
    assert (chord, arc) == pytest.approx((np.sqrt(2) * radius, np.pi / 2 * radius), rel=0.01)
    viewer_state(app, "data").measure = 0, radius * np.diag([1, 2, 0])[:2]
    assert "off the model" in views(app.run())[0]["measured"]["text"]


def test_a_marker_dragged_over_a_seam_goes_on_in_the_next_chart(home, stock):
    fitted = stock("sphere")
    mesh, model = surface(fitted), fitted.model
    z = mesh.fields["z"][mesh.fields["chart"] == 0]
    edge = z[z[:, 0].argmin()]
    step = 0.03 * np.ptp(z[:, 0])
    inside, beyond = latent.dragged_to(fitted, edge + np.array([[step, 0], [-step, 0]]))
    charts = model.describe(np.array([inside, beyond]))["chart"]
    assert charts[0] == 0 != charts[1] and np.linalg.norm(beyond - inside) == pytest.approx(2 * step, rel=0.5)


@pytest.mark.parametrize(("sample", "then"), [("holed-sheet", "Level sets"), ("spiral", "Normals and curvature")])
def test_the_next_step_is_a_page_that_applies(open_page, stock, sample, then):
    stock(sample)
    assert [link.proto.label for link in open_page("Latent sliders").get("page_link")] == [f"Next: {then}"]
