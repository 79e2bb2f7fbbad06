"""What a user waits for, in headless Chromium."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import pytest

import gamla_core as gc
from benchmarks.harness import Options, Table, mebibytes, peak_memory, seconds
from benchmarks.inputs import NOISE, pebble
from gamla_core.workspace import store
from tests.browser import SETTLED, browsing, serving

PICTURE = ".gamla-viewer[data-drawn=true]"
READING_SECONDS = 5
# The page notes the moment itself, because it answers no questions while it draws the other panel.
NOTE_THE_CHART = """function look() {
    if (!document.querySelector('.gamla-panel + .gamla-panel .gl-canvas')) return void requestAnimationFrame(look);
    setTimeout(() => (window.chartShown = Date.now()));
}"""


def run(options: Options) -> list[Table]:
    table = Table(
        "Browser",
        "Chromium draws in software, on the cores that the app uses. The store starts empty, so the app makes and "
        f"shows the bunny sample. Fit is pressed {READING_SECONDS} s after its page opens. Peak memory is the sum "
        "of the server's and its worker's so far.",
        ["Wait", "Time", "Peak memory"],
    )
    with TemporaryDirectory() as home, patch.dict(os.environ, GAMLA_HOME=home):
        try:
            _walk(table, Path(home), options.size(1_000_000, 3_000))
        except pytest.skip.Exception as missing:
            return [Table("Browser", f"Skipped: {missing}.", [])]
        table.rows.insert(3, ["Of which the fit itself", seconds(store.models()[0].model.report_.seconds), ""])
    return [table]


def _walk(table: Table, home: Path, count: int) -> None:
    gc.write(home / "upload.ply", gc.Dataset(pebble(count, NOISE)))

    def seen(name: str) -> None:
        tab.page.locator(PICTURE).first.wait_for()
        taken, app = time.perf_counter() - start, psutil.Process(server.process.pid)
        table.add(name, seconds(taken), mebibytes(sum(peak_memory(each.pid) for each in [app, *app.children()])))

    with browsing("") as tab:
        start = time.perf_counter()
        with serving(home) as server:
            tab.page.goto(server.url)
            seen("From `gamla app` to the first picture")

            tab.go("Fit").page.wait_for_timeout(1000 * READING_SECONDS)
            tab.page.evaluate(NOTE_THE_CHART)
            start, pressed = time.perf_counter(), time.time()
            tab.page.get_by_test_id("stBaseButton-primary").click()
            # The error curve is a picture too, and must have given way to the chart.
            tab.page.get_by_role("button", name="Model file").wait_for(state="attached")
            tab.page.wait_for_function(SETTLED)
            seen("From pressing Fit to the chart and the 3D view beside it")
            table.add("Of which until the chart shows", seconds(tab.page.evaluate("chartShown") / 1000 - pressed), "")

            tab.go("Data")
            start = time.perf_counter()
            tab.page.locator("input[type=file]").first.set_input_files(home / "upload.ply")
            tab.page.get_by_role("button", name="Fit this data set").wait_for(state="attached")
            tab.page.wait_for_function(SETTLED)
            seen(f"From choosing a PLY file of {count:,} points to its picture")
