"""The finished runs of one kind of job on one entry. All are kept until the user deletes them."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st

from gamla_core.ui import controls, shelf, tab
from gamla_core.ui.job_panel import job_panel
from gamla_core.ui.widgets import text
from gamla_core.workspace.jobs import Job, runner
from gamla_core.workspace.store import Entry

_NOT_SETTINGS = ("tsne", "standardize", "no-standardize")


class Results:
    """shown: the run that this tab shows. A later one takes its place only if this tab started it."""

    def __init__(self, kind: str, entry: Entry) -> None:
        self.kind, self.entry, self._key = kind, entry, tab.key(f"{kind}-run", entry)
        jobs = runner.find(kind, entry.id)
        self.running = any(job.active for job in jobs)
        self._done = [job for job in jobs if job.state == "done"]
        # Ids are in order of time, so a run that is under way, or came to nothing, shows the one before it.
        wanted = str(tab.values().setdefault(self._key, jobs[0].id)) if jobs else ""
        self.shown = next((job for job in self._done if job.id <= wanted), next(iter(self._done), None))

    def control(self, option: str, default: Any = None, kind: Callable[[Any], Any] = str) -> dict[str, Any]:
        """The keywords for the control of a command's option. It starts at the value that made the run shown."""
        if self.shown and option in self.shown.options:
            with suppress(ValueError):
                default = kind(self.shown.options[option])
        return {"name": f"{self.kind}-{option}", "default": default, "of": self.entry}

    @property
    def settings(self) -> dict[str, Any]:
        return _settings(self.shown) if self.shown else {}

    def start(self, label: str, command: Sequence[object], options: Mapping[str, object], **facts: Any) -> None:
        """Options that are empty are left to the command."""
        given = {name: value for name, value in options.items() if value is not False and value not in (None, "")}
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]
        job = runner.submit(self.kind, label, [*command, *flags], about=self.entry.id, facts=facts)
        tab.values()[self._key] = job.id

    def panel(self) -> Job | None:
        """Show any run under way, and which finished one is shown. Returns that one."""
        job_panel(self.kind, self.entry.id)
        if self.shown is None:
            return None
        labels = {job.id: f"Run {len(self._done) - at}: {_summary(job)}" for at, job in enumerate(self._done)}
        with st.container(horizontal=True, vertical_alignment="center"):
            if len(labels) == 1:
                st.caption(f"This result: {text(_summary(self.shown))}", width="content")
            else:
                look: dict[str, Any] = {
                    "format_func": labels.__getitem__,
                    "label_visibility": "collapsed",
                    "width": 460,
                }
                name = f"{self.kind}-run"
                controls.choice(
                    "Result", name, list(labels), self.shown.id, of=self.entry, on_change=self._reset, **look
                )
            shelf.delete_button(self.shown, "Delete this result", type="tertiary")
        return self.shown

    def _reset(self) -> None:
        """Let the controls follow the run that was just chosen."""
        chosen = tab.values()[self._key]
        tab.forget(tab.key(f"{self.kind}-", self.entry))
        tab.values()[self._key] = chosen


def _settings(job: Job) -> dict[str, Any]:
    options = {name: value for name, value in job.options.items() if name not in _NOT_SETTINGS}
    return {name: Path(value).name if Path(str(value)).is_absolute() else value for name, value in options.items()}  # type: ignore[arg-type]


def _summary(job: Job) -> str:
    words = ", ".join(name if value is True else f"{name} {value}" for name, value in _settings(job).items())
    ended = time.strftime("%d %b, %H:%M", time.localtime((job.folder / "job.json").stat().st_mtime))
    return f"{words or 'default settings'} · {ended}"
