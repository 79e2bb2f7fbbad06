"""Every job can be stopped, and no finished result goes unless the user deletes it."""

from driving import download, figures, finish, go, labelled, paused_worker, press, said

from gamla_core import samples
from gamla_core.ui import fitting
from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner
from gamla_core.workspace.rereading import reread


def test_a_result_outlasts_a_new_unit_many_other_jobs_and_a_cancelled_run(open_page):
    entry = store.add_dataset("ring", samples.make("circle", 400, 0.02), sample="circle")
    app = labelled(open_page("Denoise").selectbox, "Method").select("ysl23").run()
    labelled(app.number_input, "Noise").set_value(0.025)
    finish(press(app, "Denoise"))
    for number in range(10):
        runner.submit("denoise-ysl23", "Writing", ["sample", "circle", "--count", 5], about=f"other {number}")
    finish(app)
    named = reread(entry, {"unit": "mm"})
    assert store.datasets() == [named] and named.name == "ring"

    app = open_page("Denoise", {"data": named.id})
    assert (figures(app)["Noise"], labelled(app.number_input, "Noise").value) == ("0.025 mm", 0.025)
    assert "method ysl23, noise 0.025" in download(app, "CSV").name
    with paused_worker():
        labelled(app.number_input, "Noise").set_value(0.05)
        press(press(app, "Denoise"), "Cancel")
    assert figures(app.run())["Noise"] == "0.025 mm" and "This result: noise 0.025" in said(app)


def test_earlier_runs_can_be_chosen_with_their_settings_and_deleted(open_page):
    store.add_dataset("ring", samples.make("circle", 300, 0.02), sample="circle")
    app = labelled(open_page("Denoise").selectbox, "Method").select("ysl23").run()
    for noise in (0.02, 0.03):
        labelled(app.number_input, "Noise").set_value(noise)
        assert figures(finish(press(app, "Denoise")))["Noise"] == str(noise)
    newer, older = runner.find()
    labelled(app.selectbox, "Result").set_value(older.id).run()
    assert (figures(app)["Noise"], labelled(app.number_input, "Noise").value) == ("0.02", 0.02)
    press(press(app, "Delete this result"), "Delete for good")
    assert runner.find() == [newer] and figures(app.run())["Noise"] == "0.03"


def test_a_sample_with_other_columns_is_not_compared_with_its_truth(open_page):
    reread(store.add_dataset("spiral", samples.make("spiral", 400, 0.01), sample="spiral"), {"columns": ["y", "x"]})
    shown = figures(finish(press(open_page("Denoise"), "Denoise")))
    assert "Noise" in shown and "True error" not in shown


def test_fit_pressed_twice_is_one_job_that_any_page_can_cancel(open_page):
    entry = store.add_dataset("spiral", samples.make("spiral", 300))
    with paused_worker():
        assert fitting.start_fit(entry).id == fitting.start_fit(entry).id
        app = press(open_page("Data"), "Fit this data set")
        assert "Fitting spiral" in go(app, "Chart").get("progress")[0].proto.text
        press(app, "Cancel")
    assert [job.state for job in runner.find()] == ["cancelled"] and store.models() == []
