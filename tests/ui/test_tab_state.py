"""A tab's data set, model and settings are its own, outlast a reload, and change only when its user acts."""

import numpy as np
import pandas as pd
import pytest
from driving import download, figure, figures, finish, go, labelled, on_tab, press, said, upload

import gamla_core as gc
from gamla_core import flows, samples
from gamla_core.workspace import store


def chosen(app, label):
    return labelled(app.selectbox, label).value


def test_a_reload_keeps_the_choice_whatever_other_tabs_do(open_page, stock, model_file):
    sheet, _ = stock("holed-sheet"), stock("sphere")
    app = labelled(open_page("Quad mesh").selectbox, "Data set").set_value(sheet.data.id).run()
    labelled(app.number_input, "Quads").set_value(321).run()
    labelled(go(app, "Equation").number_input, "Order").set_value(2).run()
    store.add_model("from another tab", model_file("holed-sheet"), sheet.data)
    press(open_page("Data"), "Open sample")

    for tab in (app.run(), open_page("Equation", app.query_params)):
        assert (chosen(tab, "Data set"), chosen(tab, "Model")) == (sheet.data.id, sheet.id)
        assert labelled(tab.number_input, "Order").value == 2
        assert labelled(go(tab, "Quad mesh").number_input, "Quads").value == 321


def test_an_address_that_was_edited_by_hand_falls_back_on_defaults(open_page, stock):
    fitted = stock("sphere")
    address = {"order": "99", "threshold": "NaN", f"{fitted.data.id[-6:]}.solve-for": "[1]", "data": fitted.data.id}
    app = open_page("Equation", address)
    assert [labelled(app.number_input, name).value for name in ("Order", "Threshold")] == [3, 0.01]
    assert "deleted or damaged" in said(open_page("Chart", {"data": "../models"}))


def test_the_data_set_shown_is_fitted_though_another_tab_changed_it(open_page):
    shown = store.add_dataset("spiral", samples.make("spiral", 300))
    fitter, editor = open_page("Fit"), on_tab(open_page("Data"), "Columns and unit")
    labelled(editor.multiselect, "Columns to use").set_value(["y", "x"])
    editor.session_state["data_tab"] = "Columns and unit"
    upload(press(editor, "Apply"), "other.csv", b"x,y\n1,2\n3,4\n")
    assert shown not in store.datasets()

    finish(press(fitter, "Fit"))
    (fitted,) = store.models()
    assert (fitted.data, fitted.model.manifold_.names) == (shown, ("x", "y"))
    assert (chosen(fitter, "Data set"), chosen(fitter, "Model")) == (shown.id, fitted.id)


def test_a_new_fit_becomes_the_model_of_the_tab_that_started_it(open_page, stock):
    old = stock("spiral")
    app, other = open_page("Fit"), open_page("Chart")
    labelled(app.number_input, "Seed").set_value(4)
    reloaded = open_page("Chart", press(app, "Fit again").query_params)
    new = finish(reloaded) and store.models()[0]
    assert new.model.report_.seed == 4
    assert [chosen(tab.run(), "Model") for tab in (app, reloaded, other)] == [new.id, new.id, old.id]


def test_entries_with_one_name_each_open_themselves(open_page):
    name = "a survey of the north wall, second visit, cleaned.csv"
    entries = [store.add_dataset(name, samples.make("circle", count)) for count in (100, 200, 300)]
    with pytest.raises(gc.InputError, match="Another data set is called"):
        entries[1].rename(name)
    entries[2].note(name=name)  # 0.1.0 allowed it
    app = open_page("Fit")
    labels = labelled(app.selectbox, "Data set").options
    assert len({label[:26] for label in labels}) == 3
    for entry in entries:
        assert f"{len(entry.dataset)} rows" in said(labelled(app.selectbox, "Data set").set_value(entry.id).run())


def test_deleting_a_data_set_puts_no_other_in_its_place(open_page):
    store.add_dataset("only", samples.make("circle", 100))
    other, app = open_page("Fit"), on_tab(open_page("Data"), "Stored data sets")
    for label in ("Delete", "Delete for good"):
        app.session_state["data_tab"] = "Stored data sets"
        press(app, label)
    assert store.datasets() == [] and "Open a data set first" in said(app)
    store.add_dataset("later", samples.make("circle", 100))
    assert "deleted" in said(other.run())


def test_a_dialog_outlasts_a_run_of_the_page(open_page, stock):
    stock("spiral")
    app = press(open_page("Fit"), "Rename").run()
    labelled(app.text_input, "Name").set_value("best so far")
    assert download(press(app, "Save").run(), "Model file").name == "best so far.gamla"


def test_flip_is_one_choice_for_every_page(open_page, stock):
    stock("sphere")
    app = labelled(open_page("Normals and curvature").toggle, "Flip outside").set_value(True).run()
    rows = pd.read_csv(download(go(app, "Export"), "Download rows"))
    assert (rows["x"] * rows["nx"] + rows["y"] * rows["ny"] + rows["z"] * rows["nz"]).max() < -0.49

    labelled(go(app, "Level sets").number_input, "Level c").set_value(0.05)
    for axis, value in zip("xyz", (0.0, 0.0, 0.58), strict=True):
        labelled(app.number_input, f"Probe {axis}").set_value(value)
    level = gc.read(download(app, "PLY"))
    assert [float(figure(app, name)) for name in ("R", "Distance")] == pytest.approx([-0.08, -0.08], abs=2e-3)
    np.testing.assert_allclose(np.linalg.norm(level.points, axis=1), 0.45, atol=2e-3)
    np.testing.assert_allclose(level.attributes["level"], 0.05)
    assert np.linalg.det(level.points[level.faces]).sum() < 0

    labelled(go(app, "Quad mesh").number_input, "Quads").set_value(200)
    quads = gc.read(download(app, "OBJ"))
    assert np.linalg.det(quads.points[quads.faces]).sum() < 0
    assert labelled(open_page("Deviation").toggle, "Flip outside").value


def test_the_report_has_the_tolerance_that_was_set_on_deviation(open_page, stock):
    stock("holed-sheet")
    app = labelled(open_page("Deviation").number_input, "Tolerance").set_value(0.0123).run()
    report = download(open_page("Export", app.query_params), "Download report")
    assert "±0.0123" in report.read_text(encoding="utf-8") and "tolerance 0.0123" in report.name


def test_flows_keeps_its_settings_over_a_reload(open_page):
    store.add_dataset("bands", flows.synthetic_bands(300))
    app = open_page("Flows").radio[0].set_value("Boundary").run()
    assert figures(open_page("Flows", app.query_params)) == figures(app)
    assert "Accuracy on these points" in figures(app)


def test_pieces_are_listed_and_the_chosen_ones_fitted_alone(open_page):
    ball = samples.make("sphere", 600, noise=0).points
    store.add_dataset("balls", gc.Dataset(np.r_[2 * ball, ball + 3]))
    app = open_page("Fit")
    labelled(app.number_input, "Smoothness").set_value(0.0)
    finish(press(app, "Fit"))
    assert app.run().dataframe[0].value["share"].tolist() == pytest.approx([0.8, 0.2], abs=0.02)
    labelled(app.multiselect, "Pieces to keep").set_value(["1"])
    finish(press(app, "Fit these pieces"))
    model = store.models()[0].model
    assert (model.smoothness, model.keep_pieces, model.report_.pieces) == (0, (1,), 1)
    assert model.pieces().x[0] > 2
