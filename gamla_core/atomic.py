"""Files that are either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gamla_core.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path with the same suffix to write to; it becomes `path` only on success."""
    target = Path(path)
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        # Libraries put their internals and the draft's name in their own text.
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{target.name} could not be written: {cause}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
