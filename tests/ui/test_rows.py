"""Selections and row numbers are the file's own rows."""

import base64
import io
import json

import numpy as np
import pandas as pd
import pytest
import trimesh
from driving import download, figure, labelled, said, viewer_state, views

import gamla_core as gc
from gamla_core import samples
from gamla_core.ui import described
from gamla_core.workspace import store


def stored(name, content, model, **reading):
    file = io.BytesIO(content)
    file.name = name
    return store.add_model("model", model, store.add_file(name, file, reading))


def loop_round(app, low, high):
    viewer_state(app, ".chart-").loop[:] = [low, [high[0], low[1]], high, [low[0], high[1]]]
    return app.run()


def marker(app):
    return [float(word.rstrip(",.;")) for word in said(app).split("The marker is at")[1].split()[2:9:3]]


@pytest.fixture
def cropped(home, model_file):
    """A file of which the first 500 rows are filtered out."""
    points = samples.make("holed-sheet", 3_000).points
    table = pd.DataFrame(np.r_[points[:500] + 5, points], columns=list("xyz"))
    content = table.assign(part=table.index >= 500).astype({"part": int}).to_csv(index=False).encode()
    return table, stored("sheet.csv", content, model_file("holed-sheet"), keep={"part": [1]})


def test_a_loop_selects_every_row_inside_it_drawn_or_not(open_page, cropped, monkeypatch):
    monkeypatch.setattr(described, "_MOST_ROWS", 1_000)
    table, fitted = cropped
    z = fitted.model.transform(table.to_numpy()[500:])
    low, high = np.quantile(z, [0.1, 0.6], axis=0).tolist()
    app = loop_round(open_page("Chart"), low, high)
    for tab in (app, open_page("Chart", app.query_params)):
        selected = pd.read_csv(download(tab, "Selected rows"))
        assert selected["row"].tolist() == (500 + np.flatnonzero(((low < z) & (z < high)).all(axis=1))).tolist()
    np.testing.assert_allclose(selected[list("xyz")], table.loc[selected["row"]])
    assert "0 rows selected" in said(loop_round(app, [90, 90], [91, 91]))
    assert "Selected rows" not in [button.label for button in app.button]


def test_a_typed_row_moves_the_marker_to_that_row_of_the_file(open_page, cropped):
    table, _ = cropped
    app = open_page("Latent sliders")
    for end, row in (("A", 3_400), ("B", 777)):
        labelled(app.text_input, end).set_value(str(row)).run()
        assert marker(app) == pytest.approx(table.loc[row].tolist(), abs=5e-3)
    assert "filtered out" in said(labelled(app.text_input, "A").set_value("12").run())


def test_a_coarse_mesh_gives_its_own_vertices(open_page, model_file):
    ball = trimesh.creation.icosphere(3, radius=0.5)
    stored("ball.ply", ball.export(file_type="ply"), model_file("sphere"))
    selected = pd.read_csv(download(loop_round(open_page("Chart"), [-99, -99], [99, 99]), "Selected rows"))
    assert selected["row"].tolist() == list(range(len(ball.vertices)))
    app = open_page("Latent sliders")
    row = int(labelled(app.text_input, "B").value)
    path = pd.read_csv(download(app, "Path as CSV"))
    assert path[list("xyz")].iloc[-1].tolist() == pytest.approx(ball.vertices[row], abs=2e-3)


def test_the_marker_stays_on_its_chart(open_page, stock):
    fitted = stock("sphere")
    app = open_page("Latent sliders")
    chart = labelled(app.selectbox, "Chart").value
    viewer_state(app, ".latent").sliders.update({each["name"]: each["high"] for each in views(app)[0]["sliders"][:2]})
    assert "outside the data" in said(app.run())
    assert fitted.model.describe([marker(app)])["chart"].tolist() == [chart]


def test_extended_levels_agree_on_screen_on_the_plane_at_the_probe_and_in_the_file(open_page, stock):
    fitted = stock("holed-sheet")
    app = open_page("Level sets")
    labelled(app.number_input, "Level c").set_value(0.02)
    labelled(app.multiselect, "More levels").set_value(labelled(app.multiselect, "More levels").options[1:2])
    labelled(app.toggle, "Extend").set_value(True)
    written = gc.read(download(app, "PLY"))
    space, plane = (json.loads(panel["figure"]) for panel in views(app)[0]["panels"])
    meshes = [trace for trace in space["data"] if trace["type"] == "mesh3d"][1:]
    assert sum(len(numbers(trace["i"])) for trace in meshes) == len(written.faces)
    contours = np.concatenate([numbers(trace["x"]) for trace in plane["data"][2:4]])
    assert np.nanmax(contours) > fitted.data.dataset.points[:, 0].max() + 0.05

    outermost = written.points[written.attributes["level"] > 0]
    for axis, value in zip("xyz", outermost[np.argsort(outermost[:, 0])[-300]], strict=True):
        labelled(app.number_input, f"Probe {axis}").set_value(float(value))
    assert [float(figure(app.run(), name)) for name in ("R", "Distance")] == pytest.approx([0.02, 0.02], rel=0.2)


def numbers(packed):
    return np.frombuffer(base64.b64decode(packed["bdata"]), packed["dtype"])
