"""Every upload has a control for each question that its reader can ask, and every note reaches the user."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from driving import download, figure, figures, go, labelled, on_tab, press, said, upload
from scipy import sparse
from scipy.io import mmwrite
from table_models import phenotypes

import gamla_core as gc
from gamla_core import flows, samples
from gamla_core.io import h5ad
from gamla_core.workspace import store


def csv(table, **options):
    return table.to_csv(index=False, **options).encode()


def apply_on_data(app, label="Apply", tab="Columns and unit"):
    app.session_state["data_tab"] = tab
    on_tab(press(app, label), tab)
    return store.datasets()[0].dataset


@pytest.mark.parametrize("heading", ["", "X Y Z R G B\n"])
def test_a_cloud_gets_a_unit_and_another_order_of_columns(open_page, heading):
    rows = "".join(f"{5_000_000 + at}.5 {400_000 + at % 7}.25 {at % 3}.1 {20 + at} 30 200\n" for at in range(30))
    app = on_tab(upload(open_page("Data"), "scan.xyz", (heading + rows).encode()), "Columns and unit")
    labelled(app.selectbox, "Length unit").select("m")
    assert apply_on_data(app).unit == "m"
    first, second, third = labelled(app.multiselect, "Columns to use").value
    labelled(app.multiselect, "Columns to use").set_value([second, first, third])
    data = apply_on_data(app)
    assert (data.points[0].tolist(), data.colors()[0].tolist()) == ([400_000.25, 5_000_000.5, 0.1], [20, 30, 200])
    assert [entry.name for entry in store.datasets()] == ["scan.xyz", "Stanford Bunny"]


def test_an_h5ad_file_is_read_by_layer_and_gets_its_results_back(open_page, model_file, tmp_path):
    points = samples.make("spiral", 800).points
    cells = h5ad.assembled(sparse.eye(800, 60, format="csr"), range(800), map(str, range(60)), {})
    cells.obsm["spatial"] = points
    h5ad.write(tmp_path / "cells.h5ad", cells)
    app = on_tab(upload(open_page("Data"), "cells.h5ad", (tmp_path / "cells.h5ad").read_bytes()), "Columns and unit")
    assert "Read X; the data also has obsm/spatial" in said(app)
    labelled(app.selectbox, "Sheet, array or layer").select("obsm/spatial")
    assert np.array_equal(apply_on_data(app).points, points)
    model = store.add_model("model", model_file("spiral"), store.datasets()[0]).model
    written = h5ad.load(download(go(app, "Export"), "Download rows"))
    assert written.shape == (800, 60) and written.obsm["X_gamla"] == pytest.approx(model.transform(points))


def test_a_crop_bound_can_be_cleared(open_page):
    file = io.BytesIO(b"x,y,z\n0,0,0\n1,2,3\n4,5,6\n")
    file.name = "scan.csv"
    store.add_file("scan", file, {"crop": {"x": [1, 3]}})
    app = on_tab(open_page("Data"), "Crop and filter")
    bound = labelled(app.number_input, "x to")
    assert bound.value == 3 and not bound.proto.HasField("default")
    assert not labelled(app.button, "Keep these rows").disabled
    bound.set_value(None)
    assert apply_on_data(app, "Keep these rows", "Crop and filter").rows.tolist() == [1, 2]


def test_a_wrong_answer_about_a_second_scan_can_be_changed(open_page, stock, tmp_path):
    fitted = stock("sphere")
    points = fitted.data.dataset.points
    np.savez(tmp_path / "two.npz", before=points * 1.02, after=points * 1.04)
    app = upload(open_page("Deviation"), "two.npz", (tmp_path / "two.npz").read_bytes())
    assert "--part" not in app.warning[0].value
    for part, button, rms in (("before", "Read it this way", 0.01), ("after", "Apply", 0.02)):
        labelled(app.selectbox, "Sheet, array or layer").select(part)
        app.session_state["reading_form"] = True
        press(app, button)
        app.session_state["reading_form"] = True
        assert float(figure(app.run(), "RMS")) == pytest.approx(rms, rel=0.05)
    assert labelled(app.selectbox, "Data set").value == fitted.data.id


def test_rows_to_score_keep_their_numeric_ids_despite_gaps_in_other_columns(open_page, tmp_path):
    phenotypes().save(tmp_path / "model.gamla")
    store.add_model("model", tmp_path / "model.gamla", store.add_dataset("controls", samples.make("controls", 100)))
    rows = samples.make("knockouts", 60)
    table = pd.DataFrame(rows.points, columns=rows.names)
    table = table.assign(tag=9000 - 7 * table.index, a=np.where(table.index % 2, 1.5, np.nan))
    table["b"] = table["a"].shift()
    app = upload(open_page("Anomalies"), "new.csv", csv(table))
    assert figures(app)["Rows scored"] == "60"
    assert pd.read_csv(download(app, "Table by ID"))["tag"].tolist() == table["tag"].tolist()


def test_an_id_column_that_is_chosen_leaves_the_fitted_ones(open_page):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=["hb", "tsh", "t3", "t4"])
    app = upload(open_page("Data"), "blood.csv", csv(table.assign(tube=np.arange(20) ** 2)))
    labelled(on_tab(app, "Columns and unit").selectbox, "ID column").select("tube")
    data = apply_on_data(app)
    assert (data.names, data.id_column) == (("hb", "tsh", "t3", "t4"), "tube")


def test_a_catalogue_with_gaps_in_other_columns_is_traced(open_page):
    table = flows.synthetic_bands(200).to_frame().drop(columns="band")
    table["mb"] = np.where(table.index % 2, 4.5, np.nan)
    table["ms"] = table["mb"].shift()
    assert figures(upload(open_page("Flows"), "quakes.csv", csv(table)))["Space"] == "sphere"


def test_counts_keep_their_own_answers_and_outlast_other_uploads(open_page):
    counts = np.random.default_rng(0).poisson(3, (30, 12))
    app = upload(
        open_page("Cells"), "first.csv", csv(pd.DataFrame(counts).add_prefix("q").assign(name=list("ab") * 15))
    )
    assert app.warning and "--cells" not in app.warning[0].value
    assert "30 cells and 12 genes" in said(labelled(app.selectbox, "Cells are the").select("rows").run())

    matrix, prefix = io.BytesIO(), "GSM1_" + "long_" * 20
    mmwrite(matrix, sparse.coo_array(counts))
    lists = {"barcodes.tsv": ("AAAC-{}\n", 12), "features.tsv": ("ENSG\tg{}\n", 30)}
    files = {name: "".join(map(line.format, range(count))).encode() for name, (line, count) in lists.items()}
    files["matrix.mtx"] = matrix.getvalue()
    app.file_uploader[0].set_value([(f"{prefix}{n}.gz", gzip.compress(b), "") for n, b in files.items()]).run()
    assert "12 cells and 30 genes" in said(app) and "numbered" not in said(app)

    assert upload(app, "broken.h5ad", b"not HDF5").error
    first = store.listed(store.CountsEntry)[1]
    assert len(labelled(app.selectbox, "Counts").options) == 3
    assert "30 cells" in said(labelled(app.selectbox, "Counts").set_value(first.id).run())


def test_notes_of_readers_and_writers_are_shown(open_page, tmp_path):
    table = pd.DataFrame(samples.make("quadric", 400).points + [5e5, 4e6, 0], columns=list("xyz"))
    table["name"] = [f"P{row}" for row in table.index]
    app = upload(open_page("Data"), "site.csv", csv(table.assign(code=1, again=2)).replace(b"again", b"code"))
    entry = store.datasets()[0]
    gc.Gamla(2).fit(entry.dataset).save(tmp_path / "model.gamla")
    store.add_model("model", tmp_path / "model.gamla", entry)
    assert entry.dataset.notes and entry.dataset.notes[0] in said(app)
    labelled(go(app, "Export").selectbox, "Format").select(".ply")
    assert download(app, "Download rows").name == "site results.ply" and "'name' is left out" in said(app)
    labelled(go(app, "Quad mesh").number_input, "Quads").set_value(100)
    assert download(app, "STL") and "(500000, 4000000, " in said(app)
