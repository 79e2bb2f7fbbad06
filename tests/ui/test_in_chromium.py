import numpy as np
import psutil
import pytest
from browser import Tab

import gamla_core as gc
from gamla_core import samples
from gamla_core.workspace import store

MARKER = "view => view.data.at(-1).x[0]"
MARKER_SHARE = """view => ["x", "y"].map(name => {
    const axis = view._fullLayout[name + "axis"], side = name === "x" ? view.clientWidth : view.clientHeight;
    return (axis._offset + axis.l2p(view._fullData.at(-1)[name][0])) / side;
})"""
PICTURE = "canvas => canvas.toDataURL()"


def test_from_upload_to_quad_mesh(tab, server, tmp_path):
    gc.write(tmp_path / "scan.ply", gc.Dataset(samples.make("quadric", 2_000).points + [500_000, 4_000_000, 100]))
    store.add_dataset("first", samples.make("spiral", 100))
    tab.open().upload(tmp_path / "scan.ply")
    tab.page.get_by_role("button", name="Fit this data set").click()
    tab.page.get_by_role("heading", name="Fit", exact=True).wait_for()
    tab.page.reload()
    tab.page.get_by_text("The fit is good").wait_for()

    start = tab.go("Chart").camera()
    with tab.dragging(tab.view(0), (0.5, 0.5), (0.7, 0.55)):
        pass
    turned = tab.camera()
    assert turned != pytest.approx(start, abs=0.1)
    assert tab.choose("Colour by", "z2").camera() == pytest.approx(turned, abs=1e-3)
    with tab.dragging(tab.view(1), (0.3, 0.3), (0.6, 0.3), (0.6, 0.6), (0.3, 0.6)):
        pass
    assert tab.view(0).evaluate("view => view.data.find(trace => trace.name === 'selected')") is not None
    assert tab.go("Quad mesh").camera() == pytest.approx(turned, abs=1e-3)
    assert tab.page.locator(".modebar-btn[data-title*='loud'], .modebar-btn[data-title*='Share']").count() == 0

    lines = [line.split() for line in tab.download("OBJ", tmp_path).read_text().splitlines() if line]
    assert {len(line) for line in lines if line[0] == "f"} == {5}
    x, y, z = (np.array([line[1:4] for line in lines if line[0] == "v"], float) - [500_000, 4_000_000, 100]).T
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


def test_grid_lines_stand_out_from_either_theme(tab, stock):
    stock("holed-sheet")
    for theme in ("light", "dark"):
        tab.page.emulate_media(color_scheme=theme)
        color = tab.open("chart").view(1).evaluate("view => view.data[1].line.color")
        assert (int(color[1:3], 16) > 127) == (theme == "dark")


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
    assert [len(store.models(entry)) for entry in entries] == [1, 0, 1]
