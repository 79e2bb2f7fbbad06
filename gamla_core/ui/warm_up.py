"""Imports done ahead of need, at moments when the user is not waiting for the server."""

import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

from gamla_core.jobs import runner

_FIRST_PICTURE_SECONDS = 2.0
_importing = threading.Lock()


def while_the_browser_loads() -> None:
    threading.Thread(target=_load, args=("pandas", "pyarrow.parquet", "gamla_core.io"), daemon=True).start()


@cache
def begin() -> None:
    """Once the first picture is drawn, start the worker and load the engine."""
    timer = threading.Timer(_FIRST_PICTURE_SECONDS, _load_engine)
    timer.daemon = True
    timer.start()


def wait() -> None:
    """Libraries look for each other in `sys.modules`, and must not find one half imported."""
    with _importing:
        pass


def _load_engine() -> None:
    runner.warm_up()
    _load("gamla_core.estimator")


def _load(*modules: str) -> None:
    # A fault here is reported by the first page that needs the module.
    with _importing, suppress(ImportError):
        for module in modules:
            import_module(module)
