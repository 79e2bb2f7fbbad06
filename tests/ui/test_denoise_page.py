import numpy as np
from driving import finish, labelled, press

from gamla_core import samples
from gamla_core.workspace import store


def test_a_sample_is_denoised_measured_and_kept(open_page):
    store.add_dataset("Circle", samples.make("circle", 1500, 0.02), sample="circle")
    app = open_page("Denoise")
    press(app, "Denoise")
    finish(app)
    shown = {metric.label: metric.value.replace("\\", "") for metric in app.metric}
    before, after = map(float, shown["True error"].split("→"))
    assert 0.018 < before < 0.022 and after < 0.2 * before
    press(app, "Use as the data set")
    kept = store.datasets()[0]
    assert kept.name == "Circle, denoised"
    assert np.abs(np.hypot(*kept.dataset.points.T) - 1).mean() < 0.004
    assert {"displacement", "outlier"} <= set(kept.dataset.attributes)


def test_the_effort_reaches_the_run(open_page):
    store.add_dataset("Circle", samples.make("circle", 1500, 0.02), sample="circle")
    app = labelled(open_page("Denoise").selectbox, "Effort").select("fast").run()
    finish(press(app, "Denoise"))
    assert any("effort fast" in caption.value for caption in app.caption)
