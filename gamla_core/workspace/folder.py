"""The per-user folder: where it is, and how things in it are named, written and removed."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import platformdirs

from gamla_core.atomic import replacing
from gamla_core.errors import InputError

FORMAT = 1
LONGEST_FILE_NAME = 80
_MOST_BYTES = 255
_ABANDONED_AFTER_SECONDS = 3600


def home() -> Path:
    """The folder that holds everything; the environment variable GAMLA_HOME moves it."""
    folder = Path(os.environ.get("GAMLA_HOME") or platformdirs.user_data_dir("gamla-explorer", False))
    folder = folder.expanduser().resolve()
    marker = folder / "format.json"
    if not marker.exists():
        with writing(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_json(marker, {"format": FORMAT})
    elif isinstance(version := read_json(marker).get("format"), int) and version > FORMAT:
        raise InputError(f"{folder} was written by a newer GAMLA Explorer. Upgrade, or point GAMLA_HOME elsewhere.")
    return folder


def new_id() -> str:
    """Unique, and in order of time."""
    return f"{time.time_ns():x}{uuid.uuid4().hex[:6]}"


def plain_file_name(name: str, most: int = LONGEST_FILE_NAME) -> str:
    """A name that is safe on any file system and cannot be one of an entry's own files."""
    plain = "".join(c if c.isalnum() or c in " ._-+,()" else "_" for c in name)
    widest = max((len(character.encode()) for character in plain), default=1)
    plain = shortened(plain, min(most, _MOST_BYTES // widest), "~").strip(" .")
    plain = f"_{plain}" if PureWindowsPath(plain).is_reserved() else plain
    return plain if plain and not plain.lower().endswith(".json") else f"{plain}_"


def shortened(name: str, most: int, gap: str = "…") -> str:
    """Cut in the middle, since the end holds the extension and the number that tells equal names apart."""
    return name if len(name) <= most else name[: (most - 1) // 2] + gap + name[-(most // 2) :]


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file; empty if the file is absent or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1), encoding="utf-8")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Nothing could be changed in {folder}: {error.strerror or error}.") from error


def remove(folder: Path) -> None:
    """Delete a folder. It is hidden first, so that it is never seen half gone."""
    with writing(folder.parent), suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}")), ignore_errors=True)


def sweep() -> None:
    """Remove what a killed process left half made."""
    hidden = [draft for shelf in ("datasets", "models", "counts", "jobs") for draft in home().glob(f"{shelf}/.*")]
    never_queued = [job for job in home().glob("jobs/[!.]*/") if not (job / "job.json").exists()]
    for draft in hidden + never_queued:
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(draft)
