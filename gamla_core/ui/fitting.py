"""A fit as a background job."""

import zlib
from collections.abc import Mapping

import gamla_core as gc
from gamla_core.dataset import Dataset
from gamla_core.errors import counted
from gamla_core.ui.current import await_fit
from gamla_core.workspace import store
from gamla_core.workspace.jobs import Job, runner

KIND = "fit"


def summary(settings: Mapping[str, object]) -> str:
    named = _named(settings)
    words = (f"no {name}" if value is False else f"{name} {value}" for name, value in named.items())
    return ", ".join(words) or "default settings"


def fit_in_this_tab(data: store.DataEntry, settings: Mapping[str, object] | None = None) -> None:
    """Start a fit whose model becomes the current one."""
    await_fit(data, start_fit(data, settings).id)


def start_fit(data: store.DataEntry, settings: Mapping[str, object] | None = None) -> Job:
    """Queue `gamla fit` with these options, such as `{"dim": 2}`. Its model joins the store when it is done."""
    options = {name: value for name, value in (settings or {}).items() if value is not None}
    named, guide = _named(options), options.get("guide")
    if isinstance(guide, Dataset):
        # Jobs are told apart by their arguments.
        options["guide"] = f"guide-{zlib.crc32(guide.points.tobytes()):x}.parquet"
    flags = [
        f"--{'' if value else 'no-'}{name}" if isinstance(value, bool) else f"--{name}={value}"
        for name, value in options.items()
    ]

    def write_guide(job: Job) -> None:
        if isinstance(guide, Dataset):
            gc.write(job.folder / str(options["guide"]), guide)

    def keep(job: Job) -> None:
        facts = {"settings": named, "errors": job.errors, "job": job.id}
        store.add_model(summary(named).capitalize(), job.folder / "model.gamla", data, **facts)
        for path in (job.folder / "model.gamla", *job.folder.glob("guide-*")):
            path.unlink()

    arguments = ["fit", *data.arguments, "--output", "model.gamla", *flags]
    return runner.submit(KIND, f"Fitting {data.name}", arguments, about=data.id, first=write_guide, then=keep)


def _named(settings: Mapping[str, object]) -> dict[str, object]:
    """Those that are set, with a guide in words."""
    return {
        name: f"of {counted(len(value), 'point')}" if isinstance(value, Dataset) else value
        for name, value in settings.items()
        if value is not None
    }
