"""A fit as a background job."""

from collections.abc import Mapping

from gamla_core.ui.current import await_fit
from gamla_core.workspace import store
from gamla_core.workspace.jobs import Job, runner

KIND = "fit"


def summary(settings: Mapping[str, object]) -> str:
    words = (
        f"no {name}" if value is False else f"{name} {value}" for name, value in settings.items() if value is not None
    )
    return ", ".join(words) or "default settings"


def fit_in_this_tab(data: store.DataEntry, settings: Mapping[str, object] | None = None) -> None:
    """Start a fit whose model becomes the current one."""
    await_fit(data, start_fit(data, settings).id)


def start_fit(data: store.DataEntry, settings: Mapping[str, object] | None = None) -> Job:
    """Queue `gamla fit` with these options, such as `{"dim": 2}`. Its model joins the store when it is done."""
    settings = {name: value for name, value in (settings or {}).items() if value is not None}
    flags = [
        f"--{'' if value else 'no-'}{name}" if isinstance(value, bool) else f"--{name}={value}"
        for name, value in settings.items()
    ]

    def keep(job: Job) -> None:
        facts = {"settings": settings, "errors": job.errors, "job": job.id}
        store.add_model(summary(settings).capitalize(), job.folder / "model.gamla", data, **facts)
        (job.folder / "model.gamla").unlink()

    arguments = ["fit", *data.arguments, "--output", "model.gamla", *flags]
    return runner.submit(KIND, f"Fitting {data.name}", arguments, about=data.id, then=keep)
