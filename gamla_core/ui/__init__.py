"""What pages are made of. A page needs only `from gamla_core import ui` and, to draw, `ui.viewer`."""

from gamla_core.ui import viewer
from gamla_core.ui.current import (
    choose_data,
    choose_model,
    current_data,
    current_model,
    link_to,
    remember,
    require_data,
    require_model,
    scene_of,
)
from gamla_core.ui.job_panel import job_panel, latest_job, start_job
from gamla_core.ui.uploads import upload_data
from gamla_core.ui.widgets import download, friendly, metrics, notes, progress, text
from gamla_core.wording import length

__all__ = [
    "choose_data",
    "choose_model",
    "current_data",
    "current_model",
    "download",
    "friendly",
    "job_panel",
    "latest_job",
    "length",
    "link_to",
    "metrics",
    "notes",
    "progress",
    "remember",
    "require_data",
    "require_model",
    "scene_of",
    "start_job",
    "text",
    "upload_data",
    "viewer",
]
