import re

import numpy as np
import pytest

import gamla_core as gc
from gamla_core.workspace import store

FAR = np.array([500_000, 4_000_000, 100])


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
