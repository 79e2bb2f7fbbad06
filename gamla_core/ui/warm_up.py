"""Imports done ahead of need, at moments when the user is not waiting for the server."""

import gc
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

from gamla_core.workspace.jobs import runner

_LONGEST_WAIT_SECONDS = 8.0
_first_picture = threading.Event()
_importing = threading.Lock()


def while_the_browser_loads() -> None:
    modules = ("pandas", "pyarrow.parquet", "gamla_core.io", "scipy.spatial")
    threading.Thread(target=_load, args=modules, daemon=True).start()


@cache
def begin() -> None:
    """Once the first picture is drawn, or the first page seems to have none, start the worker and load the engine."""
    threading.Thread(target=_load_engine, daemon=True).start()


def picture_drawn() -> None:
    _first_picture.set()


def wait() -> None:
    """Libraries look for each other in `sys.modules`, and must not find one half imported."""
    with _importing:
        pass


def _load_engine() -> None:
    _first_picture.wait(_LONGEST_WAIT_SECONDS)
    runner.warm_up()
    _load("gamla_core.estimator")


def _load(*modules: str) -> None:
    # A fault here is reported by the first page that needs the module.
    with _importing, suppress(ImportError):
        for module in modules:
            import_module(module)
    # Streamlit collects garbage after every run of a page, and would search all these objects each time.
    gc.freeze()
