import json
import zipfile

import numpy as np
import pytest
import trimesh
from driving import download, figure, go, labelled, on_tab, upload, viewer_state, views
from exact import painted
from solids import dataset, fitted_rounded_plate, rounded_plate

import gamla_core as gc
from gamla_core import samples
from gamla_core.ui import navigation
from gamla_core.workspace import store

ANY_MODEL = ["Fit", "Chart", "Latent sliders", "Equation"]
SURFACES_ONLY = ["Level sets", "Quad mesh"]


def test_the_first_screen_shows_the_bunny_and_one_next_step(open_page):
    app = open_page("Data")
    assert [entry.name for entry in store.datasets()] == ["Stanford Bunny"]
    assert [button.label for button in app.button if button.proto.type == "primary"] == ["Fit this data set"]
    assert len(views(app)) == 1


def test_a_page_without_a_model_says_so(open_page):
    assert "no model" in open_page("Chart").info[0].value


@pytest.mark.parametrize("name", ["holed-sheet", "sphere", "spiral", "controls", "rotating-shape"])
def test_every_page_draws_or_says_why_not(open_page, stock, name):
    stock(name)
    is_surface = name in ("holed-sheet", "sphere")
    app = open_page("Data")
    for title in ANY_MODEL + SURFACES_ONLY:
        assert not app.switch_page(str(navigation.pages()[title].path)).run().exception, title
        assert not [error.value for error in app.error if "fit is bad" not in error.value], title
        if title in SURFACES_ONLY and not is_surface:
            assert "needs a surface" in app.info[0].value
        else:
            assert views(app) or app.latex, title


def test_curvature_of_a_sphere_and_its_flip(open_page, stock):
    stock("sphere")
    app = open_page("Normals and curvature")
    assert float(figure(app, "Median")) == pytest.approx(2, rel=0.02)
    assert float(figure(labelled(app.toggle, "Flip outside").set_value(True).run(), "Median")) == pytest.approx(
        -2, rel=0.02
    )
    for lines in ("Normals", "Principal directions"):
        assert (
            len(
                json.loads(views(labelled(app.selectbox, "Lines").select(lines).run())[0]["panels"][0]["figure"])[
                    "data"
                ]
            )
            > 1
        )
    app.radio[0].set_value("Normal error, beside Open3D").run()
    assert float(figure(app, "GAMLA").rstrip("°")) < 0.1


def test_a_box_shows_its_creases_and_hands_them_over(open_page, tmp_path):
    box = trimesh.creation.box((3, 2, 1))
    data = store.add_dataset("box", gc.Dataset(box.vertices, faces=box.faces))
    gc.Gamla().fit(data.dataset).save(tmp_path / "box.gamla")
    store.add_model("box", tmp_path / "box.gamla", data)
    app = labelled(open_page("Chart", {"quads": "100"}).selectbox, "Colour by").select("crease_distance").run()
    for title in ("Chart", "Normals and curvature", "Quad mesh"):
        drawn = json.loads(views(go(app, title))[0]["panels"][0]["figure"])["data"]
        assert "creases" in [trace["name"] for trace in drawn], title
    lines = [line.split() for line in download(app, "Creases").read_text().splitlines() if line]
    vertices = np.array([line[1:4] for line in lines if line[0] == "v"], float)
    ends = vertices[np.array([line[1:] for line in lines if line[0] == "l"], int) - 1]
    assert np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1).sum() == pytest.approx(4 * (3 + 2 + 1))


def test_step_waits_for_a_unit_and_shows_its_faces(open_page, tmp_path):
    data = store.add_dataset("plate", dataset(rounded_plate()))
    fitted_rounded_plate().save(tmp_path / "plate.gamla")
    store.add_model("plate", tmp_path / "plate.gamla", data)
    app = labelled(open_page("Quad mesh").button_group, "Form").set_value("CAD (STEP)").run()
    assert labelled(app.button, "STEP").disabled
    labelled(app.selectbox, "Length unit").select("mm").run()
    assert len(views(app)) == 1 and any("with 12 faces" in caption.value for caption in app.caption)
    assert download(app, "STEP").read_text().count("ADVANCED_FACE") == 12


def test_curvature_of_a_curve(open_page, stock):
    stock("spiral")
    # The spiral r = 0.03 t bends by about 1 / r, and half its length lies beyond r = 0.37.
    assert abs(float(figure(open_page("Normals and curvature"), "Median"))) == pytest.approx(1 / 0.37, rel=0.15)


def test_a_sphere_in_many_columns_is_drawn_measured_and_dragged_over(open_page, tmp_path):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 3))).Q
    data = store.add_dataset("ball", gc.Dataset(samples.make("sphere", 1_200).points @ turn.T))
    gc.Gamla(2).fit(data.dataset).save(tmp_path / "ball.gamla")
    model = store.add_model("ball", tmp_path / "ball.gamla", data).model
    app = open_page("Data")
    for title in ("Data", "Chart", "Normals and curvature"):
        assert views(go(app, title))[0]["panels"][0]["cloud"]["total"] == 1_200, title
    assert float(figure(app, "Median")) == pytest.approx(1 / 0.5**2, rel=0.05)

    rows = model.describe(data.dataset)
    elsewhere = rows[rows["chart"] != labelled(go(app, "Latent sliders").selectbox, "Chart").value].iloc[0]
    viewer_state(app, "latent").dragged = elsewhere[["z1", "z2"]].to_numpy(float)
    assert labelled(app.run().selectbox, "Chart").value == elsewhere["chart"]
    sliders = [slider["value"] for slider in views(app)[0]["sliders"]]
    assert sliders[:2] == pytest.approx(elsewhere[["z1", "z2"]].tolist(), abs=1e-3)


def test_a_typed_probe_gives_its_distance(open_page, stock):
    stock("sphere")
    app = open_page("Level sets")
    for axis, value in zip("xyz", (0.0, 0.0, 0.58), strict=True):
        labelled(app.number_input, f"Probe {axis}").set_value(value)
    labelled(app.selectbox, "Beside it").select("Latent view").run()
    assert float(figure(app, "Distance")) == pytest.approx(0.08, abs=1e-3)


def test_filling_holes_closes_edges(open_page, stock):
    stock("holed-sheet")
    app = open_page("Quad mesh")
    open_edges = int(figure(app, "Open edges"))
    assert int(figure(labelled(app.toggle, "Fill holes").set_value(True).run(), "Open edges")) < 0.8 * open_edges


def test_a_coloured_scan_is_drawn_and_handed_over_in_colour(open_page, model_file):
    data = store.add_dataset("painted", painted(samples.make("holed-sheet", 3_000).points))
    store.add_model("model", model_file("holed-sheet"), data)
    app = labelled(open_page("Quad mesh", {"quads": "200"}).toggle, "Fill holes").set_value(True).run()
    drawn = json.loads(views(app)[0]["panels"][0]["figure"])["data"]
    assert len(set(drawn[0]["vertexcolor"])) > 1_000 and drawn[1]["name"] == "Filled holes"
    with zipfile.ZipFile(download(app, "OBJ with texture (ZIP)")) as archive:
        assert sorted(name[-3:] for name in archive.namelist()) == ["mtl", "obj", "png", "png"]


def test_sliders_say_where_they_leave_the_data(open_page, stock):
    stock("holed-sheet")
    sliders = {slider["name"]: slider for slider in views(open_page("Latent sliders"))[0]["sliders"]}
    assert list(sliders) == ["z1", "z2", "R", "path"]
    assert set(sliders["z1"]["notes"] + sliders["z2"]["notes"]) == {"", "outside the data"}


def test_charts_are_numbered_as_in_exports(open_page, stock):
    fitted = stock("sphere")
    exported = [str(chart) for chart in np.unique(fitted.model.describe(fitted.data.dataset)["chart"])]
    atlas = json.loads(views(open_page("Chart"))[0]["panels"][1]["figure"])
    assert atlas["data"][0]["marker"]["colorbar"]["ticktext"] == exported
    assert labelled(open_page("Latent sliders").selectbox, "Chart").options == exported


def test_an_unknown_id_is_named_and_the_sliders_stay(open_page, stock):
    stock("controls")
    app = labelled(open_page("Latent sliders").text_input, "A").set_value("nobody").run()
    assert "nobody" in app.warning[0].value
    assert [slider["name"] for slider in views(app)[0]["sliders"]] == ["z1", "z2", "z3"]


def test_a_bad_upload_gets_one_sentence_and_is_not_kept(open_page, stock):
    fitted = stock("sphere")
    assert "empty" in upload(open_page("Data"), "scan.ply", b"").error[0].value
    assert "damaged" in upload(open_page("Fit"), "old.gamla", fitted.path.read_bytes()[:999]).error[0].value
    assert (store.datasets(), store.models()) == ([fitted.data], [fitted])


def test_a_model_file_joins_the_data_that_it_fits(open_page, model_file):
    content = model_file("sphere").read_bytes()
    store.add_dataset("elsewhere", gc.Dataset(samples.make("sphere", 200).points + 9))
    assert "100% of its rows lie off the model" in upload(open_page("Fit"), "ball.gamla", content).error[
        0
    ].value.replace("\\", "")
    # A few rows of this one touch the sphere.
    store.add_dataset("crossing", gc.Dataset(samples.make("sphere", 2_000).points + [0.3, 0, 0]))
    assert "not fitted to this data set" in upload(open_page("Fit"), "ball.gamla", content).error[0].value
    data = store.add_dataset("ball", samples.make("sphere", 200))
    assert upload(open_page("Fit"), "ball.gamla", content).success
    assert [(model.name, model.data) for model in store.models()] == [("ball", data)]


def test_an_ambiguous_file_asks(open_page, tmp_path):
    np.savez(tmp_path / "two.npz", before=np.zeros((20, 3)), after=np.ones((30, 3)))
    app = upload(open_page("Data"), "two.npz", (tmp_path / "two.npz").read_bytes())
    labelled(app.selectbox, "Sheet, array or layer").select("after")
    labelled(app.button, "Read it this way").click().run()
    assert (store.datasets()[0].name, len(store.datasets()[0].dataset)) == ("two.npz", 30)


def test_cropping_leaves_a_model_its_own_rows(open_page, stock):
    fitted = stock("sphere")
    app = on_tab(open_page("Data"), "Crop and filter")
    labelled(app.multiselect, "Crop by").select("z")
    labelled(on_tab(app, "Crop and filter").number_input, "z from").set_value(0.0)
    labelled(on_tab(app, "Crop and filter").button, "Keep these rows").click()
    on_tab(app, "Crop and filter")
    cropped, whole = store.datasets()
    assert whole == fitted.data and len(whole.dataset) == 2_000
    assert len(cropped.dataset) == (whole.dataset.points[:, 2] >= 0).sum()
