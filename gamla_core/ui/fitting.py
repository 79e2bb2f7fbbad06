"""A fit as a background job."""

from collections.abc import Mapping

from gamla_core import store
from gamla_core.jobs import Job, runner

KIND = "fit"


def start_fit(data: store.DataEntry, settings: Mapping[str, object] | None = None) -> Job:
    """Queue `gamla fit` with these options, such as `{"dim": 2}`. Its model joins the store when it is done."""
    settings = {name: value for name, value in (settings or {}).items() if value is not None}
    name = ", ".join(f"{name} {value}" for name, value in settings.items()) or "default settings"
    flags = [
        f"--{'' if value else 'no-'}{name}" if isinstance(value, bool) else f"--{name}={value}"
        for name, value in settings.items()
    ]

    def keep(job: Job) -> None:
        store.add_model(name.capitalize(), job.folder / "model.gamla", data, settings=settings, errors=job.errors)
        (job.folder / "model.gamla").unlink()

    arguments = ["fit", *data.arguments, "--output", "model.gamla", *flags]
    return runner.submit(KIND, f"Fitting {data.name}", arguments, about=data.id, then=keep)
