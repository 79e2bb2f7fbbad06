"""A model's figure, its report as a table, and progress that nobody asked for."""

import io
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from table_models import blobs, circle, fitted_blobs, fitted_circle, fitted_helix, helix, phenotypes

import gamla_core as gc
from gamla_core import progress, samples
from gamla_core.errors import InputError
from gamla_core.io import h5ad
from gamla_core.progress import Step, ignore_step, shows_progress


@pytest.mark.parametrize(
    ("fitted", "rows", "traces"),
    [
        (fitted_circle, circle(50), 3),
        (fitted_helix, helix(50), 3),
        (phenotypes, samples.make("controls", 50), 1),
        (fitted_blobs, blobs(50), 1),
        (None, samples.make("sphere", 50), 2),
    ],
)
def test_the_figure_has_each_row_at_its_coordinates(fitted, rows, traces, model_file):
    model = fitted() if fitted else gc.load(model_file("sphere"))
    figure = model.plot(rows)
    assert figure.data[0].x == pytest.approx(model.transform(rows)[:, 0], abs=1e-4)
    assert len(figure.data) == traces


def test_colours_come_from_a_column_a_result_a_gene_or_values():
    model, points = fitted_circle(), circle(50, 2.1)
    points[7] = np.nan
    colors = lambda rows, color: model.plot(rows, color).data[0].marker.color  # noqa: E731
    assert colors(points, np.arange(50.0)).tolist() == [*range(7), *range(8, 50)]
    assert np.abs(colors(points, "distance")) == pytest.approx(0.1, rel=0.01)
    with pytest.raises(InputError, match="one value for each of the 50 rows"):
        model.plot(points, [1, 2])
    table = samples.make("controls", 50).to_frame().assign(kind=["<i>a", "b"] * 25)
    assert phenotypes().plot(table, "kind").data[0].marker.colorbar.ticktext == ("&lt;i&gt;a", "b")
    cells = h5ad.assembled(np.arange(100.0).reshape(50, 2), range(50), ["Sox2", "Lgr5"], {})
    cells.obsm["spatial"] = circle(50)
    model = gc.Gamla()
    model.manifold_ = replace(fitted_circle().manifold_, part="obsm/spatial")
    assert colors(cells, "Lgr5").tolist() == list(range(1, 100, 2))


def test_the_report_is_a_table_whose_text_stays_text():
    report = replace(fitted_circle().report_, unit="mm", findings=("'<img src=x>' is odd.",))
    page = report._repr_html_()
    table = pd.DataFrame([row.split("</th>") for row in page.split("<th ")[1:]])
    assert table[table[0].str.endswith(">Length")][1].str.contains(">12.6 mm<").tolist() == [True]
    assert "<img" not in page and "&lt;img src=x&gt;" in page


class Screen(io.StringIO):
    """A terminal, or a pipe, that says when something was first written."""

    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.written = lambda: is_terminal, threading.Event()

    def write(self, text):
        if "Resting" in text:
            self.written.set()
        return super().write(text)


@shows_progress
def work(wait, *, on_step=ignore_step):
    on_step(Step("Resting <here>", 0.5))
    wait()
    return on_step


def test_long_work_shows_a_bar_on_a_terminal_and_short_work_does_not(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Screen(True))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    work(lambda: None)
    assert not screen.getvalue()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    work(lambda: screen.written.wait(60))
    assert "Resting <here>" in screen.getvalue()


def test_a_pipe_an_own_hook_and_inner_work_get_no_bar(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Screen(False))
    assert work(lambda: None) is ignore_step
    monkeypatch.setattr(sys, "stderr", Screen(True))
    inner, steps = [], []
    work(lambda: inner.append(work(lambda: None)), on_step=steps.append)
    assert inner == [ignore_step] and len(steps) == 1


def test_a_notebook_gets_a_bar_that_is_cleared(monkeypatch):
    screen, shown = Screen(False), []

    def display(bundle, **_):
        shown.append(bundle["text/html"])
        screen.write(shown[-1])
        return SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    work(lambda: screen.written.wait(60))
    assert shown[-2:] == ['<progress value="0.50"></progress> 50% Resting &lt;here&gt;', ""]
