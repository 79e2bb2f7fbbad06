"""Files made in memory, to be damaged or taken apart."""

import tempfile
from pathlib import Path

import gamla_core as gc


def to_bytes(name, thing):
    with tempfile.TemporaryDirectory() as folder:
        gc.write(Path(folder, name), thing)
        return Path(folder, name).read_bytes()
