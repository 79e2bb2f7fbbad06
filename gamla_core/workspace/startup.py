"""Settings for the processes that are ours: the command, the app's server and its worker."""

import atexit
import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def tune_process() -> None:
    """Call this before torch loads."""
    # Threads that spin while they wait make a fit many times slower beside a busy browser or server.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # The libraries bring a million objects that live to the end, and searching them for garbage takes a second.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
