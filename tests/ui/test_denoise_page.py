import time

import numpy as np

from gamla_core import samples
from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


def test_a_sample_is_denoised_measured_and_kept(open_page):
    store.add_dataset("Circle", samples.make("circle", 1500, 0.02), sample="circle")
    app = open_page("Denoise")
    press(app, "Denoise")
    while runner.find("denoise-auto")[0].active:
        time.sleep(0.1)
    app.run()
    shown = {metric.label: metric.value.replace("\\", "") for metric in app.metric}
    before, after = map(float, shown["True error"].split("→"))
    assert 0.018 < before < 0.022 and after < 0.2 * before
    press(app, "Use as the data set")
    kept = store.datasets()[0]
    assert kept.name == "Circle, denoised"
    assert np.abs(np.hypot(*kept.dataset.points.T) - 1).mean() < 0.004
    assert {"displacement", "outlier"} <= set(kept.dataset.attributes)
