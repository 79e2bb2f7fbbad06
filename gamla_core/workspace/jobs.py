"""Background jobs: any `gamla` subcommand, run in a folder of its own, one job at a time.

One worker process is kept warm, because importing torch takes as long as a fit. It is killed to cancel a job, and
it ends itself when its input closes, so it cannot outlive the app.
"""

import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

import psutil

from gamla_core.errors import GamlaError, InputError, unexpected
from gamla_core.workspace.folder import home, new_id, read_json, remove, write_json, writing
from gamla_core.workspace.store import copy_file

State = Literal["queued", "running", "done", "failed", "cancelled", "damaged"]

_OUTPUT = "output.txt"
_UNSUCCESSFUL_KEPT = 8
_WORKER_DIED = "The worker process was stopped from outside, perhaps for lack of memory. Nothing stored was changed."
_DAMAGED = "its job.json is cut short, or has a missing or unknown key"
_APP_CLOSED = "The app was closed before this finished. Nothing stored was changed."


@dataclass(frozen=True)
class Job:
    """A job as it stood when it was looked up.

    kind, about: which page started it, and the id of the entry that it concerns; both serve to find it again.
    errors: (fraction, error) of each step that reported an error.
    message: why it failed.
    facts: whatever the page wants back later.
    owner: process id and start time of the app that runs it.
    """

    id: str
    kind: str
    about: str
    label: str
    arguments: Sequence[str]
    facts: Mapping[str, Any] = field(default_factory=dict)
    owner: Sequence[float] = ()
    state: State = "queued"
    stage: str = "Waiting"
    fraction: float = 0.0
    errors: Sequence[Sequence[float]] = ()
    message: str = ""

    @property
    def folder(self) -> Path:
        """The command's working folder, where relative output paths land."""
        return home() / "jobs" / self.id

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def has_result(self) -> bool:
        """Whether it left something in its folder; a fit hands its model to the store instead."""
        return self.state == "done" and any(path.name not in ("job.json", _OUTPUT) for path in self.folder.glob("*"))

    @property
    def options(self) -> dict[str, str | bool]:
        """The settings among the arguments: each `--name=value`, and True for each switch."""
        options: dict[str, str | bool] = {}
        for word, following in zip(self.arguments, [*self.arguments[1:], "-"], strict=True):
            name, equals, value = word.removeprefix("--").partition("=")
            if word.startswith("--") and (equals or following.startswith("-")):
                options[name] = value if equals else True
        return options

    @property
    def printed(self) -> str:
        """What the command wrote to its standard output."""
        path = self.folder / _OUTPUT
        return path.read_text(encoding="utf-8") if path.exists() else ""


class Runner:
    """The queue and its worker."""

    def __init__(self) -> None:
        self._own: dict[str, Job] = {}
        self._latest_preview: dict[str, Sequence[Sequence[float]]] = {}
        self._queue: queue.SimpleQueue[tuple[str, Callable[[Job], object] | None]] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._worker: subprocess.Popen[str] | None = None
        self._thread = threading.Thread(target=self._serve, name="gamla jobs", daemon=True)

    def submit(
        self,
        kind: str,
        label: str,
        arguments: Sequence[object],
        *,
        about: str = "",
        facts: Mapping[str, Any] | None = None,
        first: Callable[[Job], object] | None = None,
        then: Callable[[Job], object] | None = None,
    ) -> Job:
        """Queue `gamla *arguments`, unless that is under way already.

        first: puts files that the command reads into the job's folder.
        then: runs on another thread after success, before the job counts as done.
        """
        owner = (os.getpid(), psutil.Process().create_time())
        job = Job(new_id(), kind, about, label, [str(word) for word in arguments], facts or {}, owner)
        with self._lock:
            earlier = self.find(kind, about)
            if twin := next((other for other in earlier if other.active and other.arguments == job.arguments), None):
                return twin
            for old in [other for other in earlier if other.state in ("failed", "cancelled")][_UNSUCCESSFUL_KEPT:]:
                self.dismiss(old)
            with writing(job.folder.parent):
                job.folder.mkdir(parents=True)
                try:
                    if first:
                        first(job)
                    write_json(job.folder / "job.json", asdict(job))
                except BaseException:
                    remove(job.folder)
                    raise
            self._own[job.id] = job
            self._queue.put((job.id, then))
            if self._thread.ident is None:
                self._thread.start()
        return job

    def find(self, kind: str | None = None, about: str | None = None) -> list[Job]:
        """This app's jobs and those left by earlier runs, newest first."""
        with self._lock:
            jobs = {job.id: job for job in _left_behind(skip=set(self._own))} | self._own
        wanted = (job for job in jobs.values() if kind in (None, job.kind) and about in (None, job.about))
        return sorted((job for job in wanted if job.folder.exists()), key=lambda job: job.id, reverse=True)

    def preview(self, job: Job) -> Sequence[Sequence[float]]:
        """The last `Step.preview` of a running job. It is never stored."""
        return self._latest_preview.get(job.id, ())

    def cancel(self, job: Job) -> None:
        with self._lock:
            now = self._own.get(job.id, job)
            if now.active:
                self._update(job.id, state="cancelled")
                if now.state == "running":
                    self.stop_worker()
                    self.warm_up()

    def dismiss(self, job: Job) -> None:
        """Forget a job and delete its folder."""
        self.cancel(job)
        remove(job.folder)

    def share(self, job: Job, about: str) -> None:
        """Give a finished job's result to another entry as well."""
        twin = replace(job, id=new_id(), about=about)
        draft = twin.folder.with_name(f".{twin.id}")
        with writing(draft.parent):
            shutil.copytree(job.folder, draft, copy_function=lambda old, new: copy_file(Path(old), Path(new)))
            write_json(draft / "job.json", asdict(twin))
            draft.rename(twin.folder)

    def warm_up(self) -> "subprocess.Popen[str]":
        """The worker, which is started if there is none."""
        with self._lock:
            if self._worker is None or self._worker.poll() is not None:
                self._worker = subprocess.Popen(
                    # -P: a file in the current folder must not shadow a module.
                    [sys.executable, "-P", "-m", "gamla_core.cli._worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    start_new_session=True,
                )
            return self._worker

    def stop_worker(self) -> None:
        with self._lock:
            if self._worker is not None and self._worker.poll() is None:
                kill_with_children(self._worker.pid)
                self._worker.wait()

    def _update(self, job_id: str, **changes: Any) -> None:
        with self._lock:
            if not self._own[job_id].active:
                return
            job = self._own[job_id] = replace(self._own[job_id], **changes)
            if "state" in changes:
                # With a full disk the state in memory still reaches the pages.
                with suppress(InputError):
                    write_json(job.folder / "job.json", asdict(job))

    def _serve(self) -> None:
        while True:
            job_id, then = self._queue.get()
            try:
                self._run(job_id, then)
            except GamlaError as error:
                self._update(job_id, state="failed", message=str(error))
            except Exception as error:
                traceback.print_exc()
                self._update(job_id, state="failed", message=str(unexpected(error)))

    def _run(self, job_id: str, then: Callable[[Job], object] | None) -> None:
        with self._lock:
            if not self._own[job_id].active:
                return None
            worker = self.warm_up()
            self._update(job_id, state="running", stage="Starting")
        for event in _converse(worker, self._own[job_id]):
            if "failure" in event:
                raise GamlaError(event["failure"])
            if "done" in event:
                with self._lock:
                    if then and self._own[job_id].active:
                        then(self._own[job_id])
                    return self._update(job_id, state="done", fraction=1.0)
            if event["preview"]:
                self._latest_preview = {job_id: event["preview"]}
            errors = self._own[job_id].errors
            if event["error"] is not None:
                errors = [*errors, (event["fraction"], event["error"])]
            self._update(job_id, stage=event["stage"], fraction=event["fraction"], errors=errors)
        worker.wait()
        raise GamlaError(_WORKER_DIED)


def in_words(error: GamlaError) -> str:
    """An error's sentence for a page: a reader's question comes without the command's flags."""
    return getattr(error, "question", str(error))


def kill_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _converse(worker: "subprocess.Popen[str]", job: Job) -> Iterator[dict[str, Any]]:
    """Hand over a job and yield the worker's events, until the worker is gone."""
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError):
        print(json.dumps({"folder": str(job.folder), "arguments": job.arguments}), file=worker.stdin, flush=True)
    for line in worker.stdout:
        if line.endswith("\n"):
            yield json.loads(line)


def _left_behind(skip: set[str]) -> Iterator[Job]:
    for path in home().glob("jobs/[!.]*/job.json"):
        if path.parent.name in skip:
            continue
        record = read_json(path)
        if record.keys() != {each.name for each in fields(Job)}:
            label = str(record.get("label", "A background job"))
            yield Job(path.parent.name, "", str(record.get("about")), label, (), state="damaged", message=_DAMAGED)
        elif not (job := Job(**record)).active:
            yield job
        elif not _is_running(*job.owner):
            yield replace(job, state="failed", message=_APP_CLOSED)


def _is_running(pid: float, started: float) -> bool:
    try:
        return psutil.Process(int(pid)).create_time() == started
    except psutil.Error:
        return False


runner = Runner()
"""The one runner of this process, which all browser tabs share."""
