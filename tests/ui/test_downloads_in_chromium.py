"""A hurried user edits and clicks at once, without Enter and without waiting."""

import numpy as np
import pandas as pd
import pytest
from browser import browsing, serving

import gamla_core as gc
from gamla_core import flows
from gamla_core.workspace import store


def test_each_page_hands_over_the_edit_that_was_just_made(tab, stock, tmp_path):
    store.add_dataset("bands", flows.synthetic_bands(200))
    fitted, page = stock("holed-sheet"), tab.page
    points = fitted.data.dataset.points

    def typed(label, value, button):
        page.get_by_label(label, exact=True).fill(value)
        return tab.download(button, tmp_path)

    tab.open("quad-mesh")
    mesh = gc.read(path := typed("Or edge length", "0.09", "PLY"))
    sides = np.linalg.norm(mesh.points[mesh.faces] - mesh.points[np.roll(mesh.faces, 1, axis=1)], axis=2)
    assert np.median(sides) == pytest.approx(0.09, rel=0.15)
    assert "edge length 0.09" in path.name and b"0.09" in path.read_bytes().partition(b"end_header")[0]

    tab.go("Deviation")
    assert set(pd.read_csv(typed("Tolerance", "0.004", "Points CSV"))["tolerance"]) == {0.004}
    tab.go("Export")
    assert "±0.007" in typed("Tolerance", "0.007", "Download report").read_text(encoding="utf-8")
    tab.go("Latent sliders")
    assert pd.read_csv(typed("B: row", "42", "Path as CSV")).iloc[-1, :3].tolist() == pytest.approx(
        points[42], abs=0.01
    )

    tab.go("Level sets")
    slider = page.locator("input[name=c]")
    slider.click(position={"x": slider.bounding_box()["width"] / 4, "y": 8})
    level = gc.read(tab.download("PLY", tmp_path))
    shown = float(page.locator(".gamla-slider output").first.inner_text())
    assert shown < 0 and np.median(fitted.model.equation(level.points)) == pytest.approx(shown, abs=1e-5)

    tab.go("Chart")
    for reach in (0.45, 0.7):
        with tab.dragging(tab.view(1), (0.3, 0.3), (reach, 0.3), (reach, 0.7), (0.3, 0.7), settle=reach < 0.5):
            pass
    selected = pd.read_csv(tab.download("Selected rows", tmp_path))
    page.get_by_text(f"{len(selected):,} rows selected").wait_for()

    tab.go("Normals and curvature").page.get_by_text("Flip outside").click()
    normals = pd.read_csv(tab.download("All rows as CSV", tmp_path))[["nx", "ny", "nz"]]
    np.testing.assert_allclose(normals, -fitted.model.normals(points), atol=1e-6)

    tab.go("Flat pattern").choose("Length unit", "cm").page.get_by_text("Lines only").click()
    assert "<text" not in tab.download("SVG", tmp_path).read_text(encoding="utf-8")
    tab.go("Anomalies")
    assert set(pd.read_csv(typed("Types", "1", "Table by ID"))["type"]) == {0, 1}

    # A number that is out of range never reaches Python, so the click must wait for a better one.
    page.get_by_label("Types", exact=True).fill("99")
    page.get_by_role("button", name="Table by ID").click()
    assert "types 3" in typed("Types", "3", "Table by ID").name
    assert [name for name in tab.downloads if "anomalies" in name][1:] == [tab.downloads[-1]]

    tab.choose("Data set", "bands").go("Flows").page.get_by_text("Sub-manifold", exact=True).click()
    assert pd.read_csv(tab.download("CSV", tmp_path))["curve"].nunique() > 3


def test_a_tab_goes_on_after_the_app_is_restarted(home, stock, tmp_path):
    stock("spiral")
    with browsing("") as tab:
        with serving(home) as server:
            tab.url = server.url
            tab.open("latent-sliders").page.get_by_label("B: row").fill("42")
            tab.page.keyboard.press("Enter")
            tab.page.wait_for_url(lambda url: "B=%2242" in url)
        with serving(home, int(server.url.rpartition(":")[2])):
            tab.page.wait_for_event("load")
            assert "B 42" in tab.settle().download("Path as CSV", tmp_path).name
