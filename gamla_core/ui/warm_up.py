"""Load the engine while the user looks at the first picture, so that neither waits for the other."""

import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

from gamla_core.jobs import runner

_HEAD_START_SECONDS = 2.0
_importing = threading.Lock()


@cache
def begin() -> None:
    timer = threading.Timer(_HEAD_START_SECONDS, _load)
    timer.daemon = True
    timer.start()


def wait() -> None:
    """Libraries look for each other in `sys.modules`, and must not find one half imported."""
    with _importing:
        pass


def _load() -> None:
    runner.warm_up()
    # A fault here is reported by the first page that needs a model.
    with _importing, suppress(ImportError):
        import_module("gamla_core.estimator")
