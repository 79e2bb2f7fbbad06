"""What pages are made of. A page needs only `from gamla_core import ui`; `ui.viewer` draws, and `ui.controls` asks."""

from gamla_core.ui import controls, tab, viewer
from gamla_core.ui.current import (
    choose_data,
    choose_model,
    current_data,
    current_model,
    flip_toggle,
    link_to,
    remember,
    require_data,
    require_model,
    scene_of,
)
from gamla_core.ui.downloads import download, download_file
from gamla_core.ui.job_panel import is_running, job_panel, start_job
from gamla_core.ui.results import Results
from gamla_core.ui.widgets import friendly, metrics, notes, progress, text
from gamla_core.wording import length

__all__ = [
    "Results",
    "choose_data",
    "choose_model",
    "controls",
    "current_data",
    "current_model",
    "download",
    "download_file",
    "flip_toggle",
    "friendly",
    "is_running",
    "job_panel",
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
    "tab",
    "text",
    "viewer",
]
