"""Using a page under Streamlit's test harness."""

import json
import time
from contextlib import contextmanager, suppress

import psutil

from gamla_core.ui import navigation
from gamla_core.workspace.jobs import runner


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.replace("\\", "").startswith(label))


def figure(app, name):
    return labelled(app.metric, name).value.replace("\\", "")


def figures(app):
    return {metric.label: metric.value.replace("\\", "") for metric in app.metric}


def said(app):
    """All the sentences on the page."""
    parts = (app.markdown, app.caption, app.info, app.success, app.warning, app.error, app.toast)
    return "\n".join(each.value for part in parts for each in part).replace("\\", "").replace("\u2060", "")


def views(app):
    sent = (json.loads(component.proto.json) for component in app.get("bidi_component"))
    return [view for view in sent if "panels" in view]


def viewer_state(app, name):
    return next(state for key, state in app.session_state.items() if name in key and key.endswith("/state"))


def sound(app):
    assert not app.exception, (app.exception[0].message, app.exception[0].stack_trace[-2:])
    return app


def go(app, title):
    return sound(app.switch_page(str(navigation.pages()[title].path)).run())


def on_tab(app, title):
    app.session_state["data_tab"] = title
    return app.run()


def press(app, label):
    return sound(next(button for button in app.button if button.label == label).click().run())


def upload(app, name, content, which=0):
    return app.file_uploader[which].set_value((name, content, "application/octet-stream")).run()


def download(app, label):
    """The file that a click hands to the browser."""
    before = len(app.session_state["outbox"].files)
    (path,) = press(app, label).session_state["outbox"].files[before:]
    return path


@contextmanager
def paused_worker():
    """Jobs that are started in the block stay under way."""
    worker = psutil.Process(runner.warm_up().pid)
    worker.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.resume()


def finish(app):
    """Wait for every job, and run the page again as it then would."""
    while any(job.active for job in runner.find()):
        time.sleep(0.05)
    return sound(app.run())
