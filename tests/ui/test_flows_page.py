import math

from driving import figures

from gamla_core.flows import synthetic_bands
from gamla_core.workspace import store


def test_each_method_and_the_scale_slider(open_page):
    store.add_dataset("bands", synthetic_bands(400))
    app = open_page("Flows")
    assert figures(app)["Space"] == "sphere"
    app.radio[0].set_value("Boundary").run()
    assert figures(app)["Accuracy on these points"] == "100.0%"
    app.radio[0].set_value("Sub-manifold").run()
    app.select_slider[0].set_value(math.inf).run()
    assert figures(app)["Scale"] == "infinite"


def test_an_uploaded_table_of_degrees_opens_on_the_globe(open_page):
    app = open_page("Flows")
    table = synthetic_bands(300).to_frame().drop(columns="band").to_csv(index=False)
    app.file_uploader[0].set_value(("quakes.csv", table.encode(), "text/csv")).run()
    assert figures(app)["Space"] == "sphere"
    assert [entry.name for entry in store.datasets()].count("quakes.csv") == 1
    app.radio[0].set_value("Boundary").run()
    assert "two classes" in app.error[0].value
