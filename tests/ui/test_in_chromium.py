"""Every test that needs a browser. They are in one file so that they share one server and one tab."""

import re

import anndata
import numpy as np
import pandas as pd
import psutil
import pytest
from browser import Tab
from scipy import sparse
from scipy.io import mmwrite

import gamla_core as gc
from gamla_core import flows, samples
from gamla_core.cells import agreement
from gamla_core.workspace import store

FAR = np.array([500_000, 4_000_000, 100])
MARKER = "view => view.data.at(-1).x[0]"
MARKER_SHARE = """view => ["x", "y"].map(name => {
    const axis = view._fullLayout[name + "axis"], side = name === "x" ? view.clientWidth : view.clientHeight;
    return (axis._offset + axis.l2p(view._fullData.at(-1)[name][0])) / side;
})"""
MARKED_DISCS = """view => {
    const { count, drawn } = view.gamlaPanel.space.splats.sample;
    return drawn.subarray(16 * count, 20 * count).filter((red, i) => i % 4 === 0 && red === 0xf2).length;
}"""
PICTURE = "canvas => canvas.toDataURL()"


def test_from_upload_to_quad_mesh(tab, server, tmp_path):
    gc.write(tmp_path / "scan.ply", gc.Dataset(samples.make("quadric", 2_000).points + FAR))
    store.add_dataset("first", samples.make("spiral", 100))
    tab.open("?quads=500").upload(tmp_path / "scan.ply")
    tab.page.get_by_role("button", name="Fit this data set").click()
    tab.page.get_by_role("heading", name="Fit", exact=True).wait_for()
    tab.page.reload()
    tab.page.get_by_text("The fit is good").wait_for()

    start = tab.go("Chart").camera()
    with tab.dragging(tab.view(0), (0.5, 0.5), (0.7, 0.55)):
        pass
    turned = tab.camera()
    assert turned != pytest.approx(start, abs=0.1)
    canvas = tab.view(0).locator("canvas").first.element_handle()
    assert tab.choose("Colour by", "z2").camera() == pytest.approx(turned, abs=1e-3)
    assert canvas.evaluate("canvas => canvas.isConnected")
    with tab.dragging(tab.view(1), (0.3, 0.3), (0.6, 0.3), (0.6, 0.6), (0.3, 0.6)):
        pass
    marked = tab.view(0).evaluate(MARKED_DISCS)
    tab.page.get_by_text(f"{marked} rows selected").wait_for()
    assert marked > 50
    assert tab.go("Quad mesh").camera() == pytest.approx(turned, abs=1e-3)
    assert tab.page.locator(".modebar-btn[data-title*='loud'], .modebar-btn[data-title*='Share']").count() == 0

    lines = [line.split() for line in tab.download("OBJ", tmp_path).read_text().splitlines() if line]
    assert {len(line) for line in lines if line[0] == "f"} == {5}
    x, y, z = (np.array([line[1:4] for line in lines if line[0] == "v"], float) - FAR).T
    np.testing.assert_allclose(z, -0.2 * x + 0.5 * x**2 + 0.2 * x * y, atol=2e-3)
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}


def test_sliders_act_before_release(tab, stock):
    stock("rotating-shape")
    stock("holed-sheet", "![a](/fetched.png) :red[b]")
    tab.open("latent-sliders")
    camera, marker = tab.camera(), tab.view(0).element_handle()
    before = marker.evaluate(MARKER)
    with tab.dragging(tab.page.locator("input[name=z1]"), (0.5, 0.5), (0.1, 0.5)):
        tab.page.wait_for_function(f"([view, x]) => Math.abs(({MARKER})(view) - x) > 0.1", arg=[marker, before])
    assert tab.camera() == pytest.approx(camera, abs=1e-6)

    spot = tab.page.locator(".gamla-marks circle")
    before, dot = spot.get_attribute("cx"), tab.view(1).evaluate(MARKER_SHARE)
    with tab.dragging(tab.view(1), dot, (0.7, 0.4)):
        tab.page.wait_for_function(
            "x => document.querySelector('.gamla-marks circle').getAttribute('cx') !== x", arg=before
        )
    assert tab.view(1).evaluate(MARKER_SHARE) == pytest.approx([0.7, 0.4], abs=0.1)
    tab.page.get_by_role("button", name="Play").click()
    tab.page.wait_for_function("document.querySelector('input[name=path]').value === '1'")
    end = tab.settle().view(1).evaluate("view => view._fullData.slice(-2).map(trace => trace.x.at(-1))")
    assert end[1] == pytest.approx(end[0], abs=0.01)

    # A surface that has been drawn again still answers a hover.
    box = spot.bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)
    tab.page.locator(".gamla-tip", has_text="z ").wait_for()

    row = tab.page.get_by_label("A: row")
    before = row.input_value()
    tab.view(1).hover()
    tab.page.wait_for_timeout(300)
    tab.view(1).click(position={"x": 200, "y": 170})
    assert tab.settle() and row.input_value() != before

    tab.go("Data").page.get_by_role("tab", name="Stored data sets").click()
    tab.page.get_by_test_id("stMain").locator("strong", has_text="fetched.png").wait_for()
    assert not [url for url in tab.requests if "fetched" in url]

    canvas = tab.choose("Data set", "rotating-shape").go("Latent sliders").view(0).element_handle()
    before = canvas.evaluate(PICTURE)
    with tab.dragging(tab.page.locator("input[name=z1]"), (0.5, 0.5), (0.8, 0.5)):
        tab.page.wait_for_function(f"([canvas, old]) => ({PICTURE})(canvas) !== old", arg=[canvas, before])


def test_a_long_expansion_fits_the_page_and_a_resize_keeps_no_camera(tab, stock):
    stock("sphere")
    tab.open("equation").page.get_by_label("Threshold", exact=True).fill("0")
    tab.page.keyboard.press("Enter")
    tab.page.set_viewport_size({"width": 1100, "height": 720})
    formula = tab.settle().page.locator(".katex-html").last
    assert formula.evaluate("formula => formula.lastChild.getBoundingClientRect().right") < 1100
    assert tab.page.evaluate("Object.keys(sessionStorage).filter(key => key.startsWith('gamla camera'))") == []


def test_the_view_and_its_framing_follow_what_stands_above_it(tab):
    """As a widget does that is late to load."""
    store.add_dataset("strip", gc.Dataset(np.random.default_rng(0).uniform(0, [9, 1, 0.01], (500, 3))))
    height, camera = tab.open().view().bounding_box()["height"], tab.camera()
    pad = "(heading, pixels) => heading.style.marginTop = `${pixels}px`"
    eye = "view._fullLayout.scene._scene.getCamera().eye.x"
    view = tab.view().element_handle()

    tab.page.locator("h1").evaluate(pad, 50)
    tab.page.wait_for_function(f"view => view.clientHeight < {height} - 20 && {eye} < {camera[0]} - 0.01", arg=view)
    tab.page.locator("h1").evaluate(pad, 0)
    tab.page.wait_for_function(f"view => Math.abs({eye} - {camera[0]}) < 1e-6", arg=view)
    assert tab.view().bounding_box()["height"] == height


def test_a_loop_on_a_zoomed_chart_keeps_the_zoom_and_takes_the_rows_under_it(tab, stock):
    fitted, chart = stock("holed-sheet"), tab.view(1)

    def ranges():
        return np.array(chart.evaluate("({ _fullLayout: { xaxis, yaxis } }) => [xaxis.range, yaxis.range]"))

    def press(title):
        chart.hover()
        chart.locator(f".modebar-btn[data-title='{title}']").click()

    tab.open("chart")
    whole = ranges()
    press("Zoom")
    with tab.dragging(chart, (0.3, 0.3), (0.6, 0.6)):
        pass
    zoomed = ranges()
    press("Box Select")
    with tab.dragging(chart.locator(".nsewdrag"), (0.5, 0.5), (1.1, -0.1)):
        pass
    z = fitted.model.transform(fitted.data.dataset.points)
    expected = ((z > zoomed.mean(axis=1)) & (z < zoomed[:, 1])).all(axis=1).sum()
    assert int(tab.page.get_by_text("rows selected").inner_text().split()[0]) == pytest.approx(expected, abs=2)
    # Other tick labels move the axes by a few pixels.
    assert expected > 20 and ranges() == pytest.approx(zoomed, abs=0.02)
    press("Reset axes")
    assert tab.settle() and ranges() == pytest.approx(whole, abs=0.02)


def test_grid_lines_stand_out_from_either_theme(tab, stock):
    stock("holed-sheet")
    view = tab.open("chart").view(1).element_handle()
    red = "parseInt(view.data[1].line.color.slice(1, 3), 16)"
    assert view.evaluate(f"view => {red}") < 127
    tab.page.emulate_media(color_scheme="dark")
    tab.page.wait_for_function(f"view => {red} > 127", arg=view)


def test_three_tabs_queue_their_fits_and_stay_usable(tab, server):
    tabs = [tab, *(Tab(tab.page.context.new_page(), server.url) for _ in range(2))]
    entries = []
    for number, each in enumerate(tabs):
        entries.append(store.add_dataset(f"spiral {number}", samples.make("spiral", 500, seed=number)))
        each.open("fit").choose("Data set", f"spiral {number}")
    (worker,) = psutil.Process(server.process.pid).children()
    worker.suspend()
    try:
        for each in tabs:
            each.page.get_by_test_id("stBaseButton-primary").click()
            each.page.get_by_role("button", name="Cancel").last.wait_for()
        tabs[2].page.get_by_text("Waiting for 2 other jobs").wait_for()
        tabs[1].page.get_by_role("button", name="Cancel").last.click()
        tabs[1].page.get_by_text("Fitting spiral 1 was cancelled").wait_for()
        tabs[2].page.get_by_text("Fitting spiral 2 · Waiting for 1 other job").wait_for()
        tabs[1].page.close()
        tabs[0].go("Chart").page.get_by_text("no model yet").wait_for()
        tabs[0].page.locator(".st-key-corner").get_by_text("Fitting spiral 0").wait_for()
    finally:
        worker.resume()
    tabs[2].page.get_by_text("The fit is").wait_for()
    tabs[0].page.get_by_text("Held-out RMS").wait_for()
    assert [len(store.models(entry)) for entry in entries] == [1, 0, 1]


def test_a_drawn_loop_takes_rows_that_are_not_drawn_and_can_be_undone(tab):
    """Two plates side by side, of which the browser is given a tenth."""
    points = np.random.default_rng(0).uniform([0, 0, 0], [1, 1, 0.01], (20_000, 3))
    points[8_000:, 0] += 2
    original = store.add_dataset("plates", gc.Dataset(points + FAR, unit="m")).path.read_bytes()
    page = tab.page
    page.route("**/cloud/*", lambda route: route.continue_(url=re.sub(r"count=\d+", "count=2000", route.request.url)))
    tab.open().page.get_by_text("Showing 2,000 of 20,000 points").wait_for()

    def shown():
        return store.claim_data(re.search(r"data=(\w+)", page.url)[1])

    tab.click("Top").click("Ortho").page.get_by_text("Loop", exact=True).click()
    with tab.settle().dragging(tab.view(), (0.5, 0.02), (0.02, 0.02), (0.02, 0.9), (0.5, 0.9)):
        pass
    page.get_by_text("8,000 of 20,000 rows inside").wait_for()
    tab.click("Remove").page.get_by_text("Removed 8,000 of 20,000 rows").wait_for()
    assert shown().dataset.rows.tolist() == list(range(8_000, 20_000)) and shown().path.read_bytes() == original

    # The view is still from above, so a label's x and y are those under the pointer.
    tab.settle().click("Measure")
    box, ends = tab.view().bounding_box(), []
    for share in (0.35, 0.55):
        page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        ends.append(points[int(re.search(r"row (\d+)", page.locator(".gamla-tip").inner_text())[1])])
    length = page.get_by_text("m straight").inner_text().split()[0]
    assert float(length) == pytest.approx(np.linalg.norm(ends[1] - ends[0]), rel=1e-3)
    assert ends[1][0] - ends[0][0] > 0.1 > abs(ends[1][1] - ends[0][1])

    tab.click("Undo").page.get_by_text("Showing 2,000 of 20,000 points").wait_for()
    tab.settle()
    assert len(shown().dataset) == 20_000


def test_each_page_hands_over_the_edit_that_was_just_made(tab, stock, tmp_path):
    """A hurried user edits and clicks at once, without Enter and without waiting."""
    store.add_dataset("bands", flows.synthetic_bands(200))
    fitted, page = stock("holed-sheet"), tab.page
    points = fitted.data.dataset.points

    def typed(label, value, button):
        page.get_by_label(label, exact=True).fill(value)
        return tab.download(button, tmp_path)

    tab.open("quad-mesh?quads=200")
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

    # Python is told at the release itself, so that no click can come between.
    told = "document.querySelector('.gamla-viewer').gamlaViewer.told"
    tab.go("Chart")
    for reach in (0.45, 0.7):
        before = tab.settle().page.evaluate(told)
        with tab.dragging(tab.view(1), (0.3, 0.3), (reach, 0.3), (reach, 0.7), (0.3, 0.7), settle=False):
            page.evaluate(f"addEventListener('pointerup', () => window.told = {told}, {{ once: true }})")
    selected = pd.read_csv(tab.download("Selected rows", tmp_path))
    page.get_by_text(f"{len(selected):,} rows selected").wait_for()
    assert page.evaluate("window.told") > before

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


def test_10x_files_are_clustered_downloaded_and_handed_on(tab, tmp_path):
    kind = np.arange(60) % 2
    counts = np.random.default_rng(0).poisson(np.where(np.arange(40) // 8 == kind[:, None], 9, 1))
    files = [tmp_path / name for name in ("matrix.mtx", "barcodes.tsv", "features.tsv")]
    mmwrite(files[0], sparse.coo_array(counts.T))
    files[1].write_text("".join(f"AAAC-{number}\n" for number in range(60)))
    files[2].write_text("".join(f"ENSG{number}\t![g{number}](http://127.0.0.1:9/)\n" for number in range(40)))

    tab.open("cells").upload(files)
    tab.page.get_by_role("combobox", name="Cells are the").wait_for()
    tab.click("Cluster").page.get_by_text("Before fitting", exact=True).wait_for()
    labels = pd.read_csv(tab.settle().download("Labels (CSV)", tmp_path))
    assert labels["cell"][7] == "AAAC-7"
    assert agreement(kind, labels["cluster"].to_numpy()) == 1
    written = anndata.read_h5ad(tab.download("h5ad with results", tmp_path))
    np.testing.assert_array_equal(written.X.toarray(), counts)

    tab.click("Hand the fitted cells").page.get_by_role("heading", name="Data", exact=True).wait_for()
    np.testing.assert_allclose(store.datasets()[0].dataset.points, written.obsm["X_gamla_fitted"])


def test_each_study_runs_from_its_page_and_hands_over_its_runs(tab, tmp_path):
    store.add_dataset("bowl", samples.make("quadric", 300))
    page = tab.open("studies").page
    for study, typed, runs in [
        ("Dimension", {"Dimensions": "1, 2", "Repeats": "1"}, {"dim": [1, 2]}),
        ("Depth and width", {"Depths, L": "2", "Widths, C": "3, 5", "Repeats": "1", "Steps": "10"}, {"width": [3, 5]}),
        ("Noise", {"Noise levels": "0, 0.1", "Repeats": "2", "Steps": "10"}, {"noise": [0, 0, 0.1, 0.1]}),
    ]:
        page.get_by_text(study, exact=True).click()
        for label, value in typed.items():
            box = tab.settle().page.get_by_label(label, exact=True)
            box.fill(value)
            box.press("Enter")
        tab.settle().click("Run")
        table = pd.read_csv(tab.download("Every run", tmp_path))
        assert {name: sorted(table[name]) for name in runs} == runs
        assert tab.settle().view().locator(".scatterlayer .point, .hm").count()


def test_a_tab_goes_on_after_the_app_is_restarted(tab, server, stock, tmp_path):
    stock("spiral")
    tab.open("latent-sliders").page.get_by_label("B: row").fill("42")
    tab.page.keyboard.press("Enter")
    tab.page.wait_for_url(lambda url: "B=%2242" in url)
    with tab.page.expect_event("load"):
        server.stop()
        server.start()
    assert "B 42" in tab.settle().download("Path as CSV", tmp_path).name


def test_quick_clicks_make_a_guide_that_outlasts_a_reload_and_steers_the_fit(tab):
    angles = np.linspace(0, np.pi, 200)
    entry = store.add_dataset("arch", gc.Dataset(np.c_[np.cos(angles), np.sin(angles)], ("y", "x")))
    tab.open("fit").page.get_by_text("Guide a curve").click()
    tab.page.wait_for_selector(".gamla-view .main-svg")
    clicks = [[1.0, 0.02], [0.7, 0.7], [0.0, 0.95], [-0.7, 0.7], [-1.0, 0.02], [0.0, 0.3]]
    on_screen = """(view, clicks) => {
        const [box, { xaxis, yaxis }] = [view.getBoundingClientRect(), view._fullLayout];
        const at = (axis, value) => axis._offset + axis.l2p(value);
        return clicks.map(([x, y]) => [box.left + at(xaxis, x), box.top + at(yaxis, y)]);
    }"""
    for place in tab.settle().view().evaluate(on_screen, clicks):
        tab.page.mouse.click(*place)
    tab.page.get_by_text("6 clicks.").wait_for()
    tab.click("Undo").page.reload()
    tab.settle().click("Fit").page.get_by_text("The fit is good").wait_for()
    model = store.models(entry)[0].model
    assert model.guide == pytest.approx(np.array(clicks[:5]), abs=0.01)
    assert model.transform([[1, 0], [-1, 0]])[:, 0] == pytest.approx([0, np.pi], abs=0.06)
    tab.settle().click("Clear").page.get_by_text("0 clicks.").wait_for()
