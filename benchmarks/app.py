"""Server time of each page, under Streamlit's test harness."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from streamlit.testing.v1 import AppTest

import gamla_core as gc
from benchmarks.harness import Case, Options, Table, by_size
from benchmarks.inputs import bracket, painted
from gamla_core import samples
from gamla_core.ui import navigation, warm_up
from gamla_core.workspace import store

# For each page: the kind of widget, its label, and a new value. A "viewer" is a slider inside the picture.
CHANGES: dict[str, list[tuple[str, str, Any]]] = {
    "Data": [("selectbox", "Colour by", "x"), ("button_group", "Isolate", "Cluster")],
    "Denoise": [("number_input", "Dimension", 2)],
    "Fit": [("number_input", "Seed", 1)],
    "Chart": [("selectbox", "Colour by", "z2"), ("slider", "Grid lines", 40)],
    "Latent sliders": [("viewer", "z1", 0.3)],
    "Level sets": [
        ("viewer", "c", 0.005),
        ("selectbox", "Beside it", "Cut across x"),
        ("selectbox", "Sections", "Parallel planes"),
    ],
    "Normals and curvature": [("toggle", "Flip outside", True)],
    "Equation": [("number_input", "Order", 4)],
    "Quad mesh": [
        ("toggle", "Edges", False),
        ("number_input", "Quads", 10_000),
        ("button_group", "Form", "CAD (STEP)"),
    ],
    "Deviation": [("number_input", "Tolerance", 0.02), ("toggle", "Align", True)],
    "Flat pattern": [("selectbox", "Length unit", "mm")],
    "Export": [("selectbox", "Format", ".parquet")],
    "Anomalies": [("select_slider", "False-alarm rate", 0.05)],
    "Flows": [("radio", "Trace", "Sub-manifold")],
}


def run(options: Options) -> list[Table]:
    about = (
        "Server time, without the browser's drawing, with a fitted model: the bunny sample, and a million points of "
        "the closed surface, in colour. Pages open in the order of the menu, and share what earlier ones computed."
    )
    clouds = options.size([samples.make("bunny"), painted(1_000_000)], [painted(3_000)])
    with patch.object(warm_up, "begin"):  # its thread and its worker would compete with the pages
        return [
            by_size("Pages", about, _cases, clouds),
            by_size("Pages: a part", "The same for the bracket sample, which is a mesh.", _cases, [bracket()]),
        ]


def _cases(data: gc.Dataset) -> Iterator[Case]:
    amount = f"{len(data):,} points"
    with TemporaryDirectory() as home, patch.dict(os.environ, GAMLA_HOME=home):
        gc.Gamla(dim=2).fit(data).save(Path(home, "fitted.gamla"))
        store.add_model("model", Path(home, "fitted.gamla"), store.add_dataset("scan", data))
        app = AppTest.from_string("from gamla_core.ui import shell; shell.main()", default_timeout=60).run()
        for title, page in navigation.pages().items():
            app.switch_page(str(page.path))
            yield f"{title}: open", amount, partial(_rerun, app)
            for kind, label, value in CHANGES.get(title, []):
                yield f"{title}: change “{label}”", amount, partial(_change, app, kind, label, value)


def _change(app: AppTest, kind: str, label: str, value: Any) -> None:
    if kind == "viewer":
        for key, state in app.session_state.items():
            if key.endswith("/state"):
                state.sliders[label] = value
    else:
        # A label may end in the unit.
        next(widget for widget in getattr(app, kind) if widget.label.startswith(label)).set_value(value)
    _rerun(app)


def _rerun(app: AppTest) -> None:
    if faults := [*app.run().exception, *app.error]:
        raise RuntimeError(faults[0].value)
