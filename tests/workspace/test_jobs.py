import os
import subprocess
import sys
import time

import psutil
import pytest

from gamla_core import samples
from gamla_core.ui import fitting
from gamla_core.workspace import jobs, store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses named pipes and process limits")


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def reaches(runner, job, *states):
    return until(lambda: next((now for now in runner.find() if now.id == job.id and now.state in states), None))


def ends(runner, job):
    return reaches(runner, job, "done", "failed", "cancelled")


@pytest.fixture
def runner(home):
    yield jobs.runner


@pytest.fixture(scope="module", autouse=True)
def no_worker_is_left():
    yield
    jobs.runner.stop_worker()


@pytest.fixture
def endless(tmp_path):
    """A command that waits on a pipe that nobody writes to."""
    os.mkfifo(tmp_path / "pipe")
    return ["info", "scan.csv", "--reading", str(tmp_path / "pipe")]


def test_a_fit_joins_the_store_with_its_error_curve(runner):
    data = store.add_dataset("sheet", samples.make("quadric", 1_500))
    job = ends(runner, fitting.start_fit(data, {"dim": 2, "seam": None}))
    assert (job.state, job.message) == ("done", "")
    (fitted,) = store.models(data)
    assert fitted.facts["errors"][-1][1] == fitted.model.report_.rms
    assert "Held-out RMS" in job.printed


def test_a_refusal_is_one_sentence_and_the_worker_stays(runner):
    worker = runner.warm_up()
    job = ends(runner, runner.submit("test", "Reading", ["info", "absent.ply"]))
    assert (job.state, job.message) == ("failed", "absent.ply: there is no such file.")
    assert runner.warm_up() is worker


def test_a_save_that_the_disk_refuses_leaves_stored_models_whole(runner, stock):
    fitted = stock("holed-sheet")
    before, worker = fitted.path.read_bytes(), psutil.Process(runner.warm_up().pid)
    limits = worker.rlimit(psutil.RLIMIT_FSIZE)
    worker.rlimit(psutil.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    job = ends(runner, runner.submit("test", "Fitting", ["fit", *fitted.data.arguments, "-o", fitted.path]))
    worker.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert job.state == "failed" and "could not be written" in job.message
    assert fitted.path.read_bytes() == before
    assert sorted(path.name for path in fitted.folder.iterdir()) == ["entry.json", "model.gamla"]


def test_jobs_queue_and_outlast_a_cancel_and_a_killed_worker(runner, endless):
    cancelled, killed, dropped = (runner.submit("test", "Waiting", endless, about=name) for name in "abc")
    last = runner.submit("test", "Writing", ["sample", "sphere", "--count", 10])
    reaches(runner, cancelled, "running")
    assert [job.state for job in runner.find("test")] == ["queued", "queued", "queued", "running"]
    runner.cancel(dropped)
    runner.cancel(cancelled)
    reaches(runner, killed, "running")
    runner.warm_up().kill()
    ends(runner, last)
    assert [job.state for job in runner.find("test")] == ["done", "cancelled", "failed", "cancelled"]
    assert "stopped from outside" in ends(runner, killed).message
    assert len((last.folder / "sphere.csv").read_text().splitlines()) == 11


def test_no_worker_outlives_a_killed_app_and_the_job_shows_as_failed(runner, endless, stock):
    fitted = stock("holed-sheet")
    script = f"from gamla_core.workspace.jobs import runner; runner.submit('test', 'Waiting', {endless}); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as app:
        (worker,) = until(psutil.Process(app.pid).children)
        assert runner.find("test") == []
        app.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    (job,) = runner.find("test")
    assert job.state == "failed" and "app was closed" in job.message
    assert store.models() == [fitted] and fitted.model.dim_ == 2
