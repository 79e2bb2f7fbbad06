"""Files that are either whole or absent."""

import os
import platform
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

from gamla_core.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path with the same suffix to write to; it becomes `path` only on success."""
    with replacing_together(Path(path)) as (draft,):
        yield draft


@contextmanager
def replacing_together(*paths: Path) -> Iterator[list[Path]]:
    """The same for files that belong together: none is replaced until all are on the disk.

    A file that was there hands on its permissions, and a link stays a link.
    """
    targets = [path.resolve() if os.path.isfile(path) else path for path in paths]  # noqa: PTH113
    drafts = [_new_draft(target, path.suffix) for path, target in zip(paths, targets, strict=True)]
    try:
        yield drafts
        for draft, target in zip(drafts, targets, strict=True):
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):
                shutil.copymode(target, draft)
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)
    except OSError as error:
        # Libraries put their internals and the draft's name in their own text.
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{paths[0].name} could not be written: {cause}.") from error
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()


def _new_draft(target: Path, suffix: str) -> Path:
    """A free hidden name beside `target`. Earlier drafts of it whose process was killed go first, to make room."""
    # A process number means nothing on another computer that shares the folder.
    mark = f".gamla-draft-{zlib.crc32(os.fsencode(platform.node() + target.name)):08x}-"
    with suppress(OSError, ValueError):
        for left in target.parent.glob(f"{mark}*"):
            import psutil  # seldom needed, and slow to load

            if not psutil.pid_exists(int(left.name.removeprefix(mark).partition("-")[0])):
                left.unlink()
    return target.parent / f"{mark}{os.getpid()}-{uuid.uuid4().hex[:8]}{suffix}"


@contextmanager
def in_memory(path: Path) -> Iterator[BytesIO]:
    """Yield a buffer that then goes to `path`, for a library that does not report a full disk, or not as one."""
    content = BytesIO()
    yield content
    path.write_bytes(content.getbuffer())
