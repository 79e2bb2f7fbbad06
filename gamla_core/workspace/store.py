"""The user's data sets and models, kept in a per-user folder.

Each entry is a folder that is filled under a hidden name and then renamed, so it is whole or absent. Only its name
ever changes. A data set is the file as it came plus the options that it is read with.
"""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import platformdirs

import gamla_core as gc
from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError

if TYPE_CHECKING:
    from gamla_core.estimator import Gamla

FORMAT = 1
_ABANDONED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Entry:
    """Something stored. `facts` is what its entry.json holds."""

    folder: Path
    facts: Mapping[str, Any] = field(compare=False)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        return self.facts["name"]

    @property
    def path(self) -> Path:
        return self.folder / self.facts["file"]

    def rename(self, name: str) -> None:
        if not name.strip():
            raise InputError("A name cannot be empty.")
        write_json(self.folder / "entry.json", {**self.facts, "name": name.strip()})

    def delete(self) -> None:
        hidden = self.folder.with_name(f".{self.id}")
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder.rename(hidden), ignore_errors=True)


class DataEntry(Entry):
    @property
    def stem(self) -> str:
        """The name without its file's extension, for naming what is made from it."""
        return self.name.removesuffix(self.path.suffix) or self.name

    @property
    def reading(self) -> dict[str, Any]:
        """The keyword arguments with which `gamla_core.read` reads `path`."""
        return json.loads((self.folder / "reading.json").read_bytes())

    @property
    def arguments(self) -> list[str]:
        """This data set on the command line of a subcommand that has the reading options."""
        return [str(self.path), "--reading", str(self.folder / "reading.json")]

    @property
    def dataset(self) -> Dataset:
        return self.read_with(self.reading)

    def read_with(self, reading: Mapping[str, Any]) -> Dataset:
        return _read(self.path, json.dumps(reading))

    def delete(self) -> None:
        """Delete the data set and the models that were fitted to it."""
        for model in models(self):
            model.delete()
        super().delete()


class ModelEntry(Entry):
    @property
    def model(self) -> "Gamla":
        return _load(self.path)

    @property
    def data(self) -> DataEntry:
        """The data set that the model was fitted to."""
        return _entry(DataEntry, home() / "datasets" / self.facts["data"])


AnyEntry = TypeVar("AnyEntry", bound=Entry)


def home() -> Path:
    """The folder that holds everything; the environment variable GAMLA_HOME moves it."""
    folder = Path(os.environ.get("GAMLA_HOME") or platformdirs.user_data_dir("gamla-explorer", False))
    folder = folder.expanduser().resolve()
    marker = folder / "format.json"
    if not marker.exists():
        with _writing(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_json(marker, {"format": FORMAT})
    elif read_json(marker).get("format", FORMAT) > FORMAT:
        raise InputError(f"{folder} was written by a newer GAMLA Explorer. Upgrade, or point GAMLA_HOME elsewhere.")
    return folder


def datasets() -> list[DataEntry]:
    """Newest first."""
    return entries_on(DataEntry, "datasets")


def models(data: DataEntry | None = None) -> list[ModelEntry]:
    """The models of one data set, or of all; newest first."""
    return [model for model in entries_on(ModelEntry, "models") if data is None or model.facts["data"] == data.id]


def add_file(name: str, source: Path | BinaryIO, reading: Mapping[str, Any] | None = None, **facts: Any) -> DataEntry:
    """Keep a copy of a file as a data set. It is not read here, since reading may need the user's choices."""
    file = plain_file_name(source.name)
    with new_entry("datasets", name, file, facts) as (draft, folder):
        _copy(source, draft / file)
        write_json(draft / "reading.json", reading or {})
    return _entry(DataEntry, folder)


def add_dataset(name: str, data: Dataset, **facts: Any) -> DataEntry:
    """Keep a data set that was made here, such as a sample or a denoised cloud."""
    reading: dict[str, Any] = {"unit": data.unit, "id_column": data.id_column, "label_column": data.label_column}
    if data.image_shape is not None:
        file, reading = "images.npz", {}
    elif data.las_header is not None:
        file = "points.laz"
    elif data.faces is not None:
        file = "mesh.ply"
    else:
        file, reading = "table.parquet", {**reading, "columns": data.column_names, "kind": data.kind}
    with new_entry("datasets", name, file, facts) as (draft, folder):
        gc.write(draft / file, data)
        write_json(draft / "reading.json", {option: value for option, value in reading.items() if value})
    return _entry(DataEntry, folder)


def add_model(name: str, source: Path | BinaryIO, data: DataEntry, **facts: Any) -> ModelEntry:
    """Keep a copy of a model file as a model of `data`."""
    with new_entry("models", name, "model.gamla", {**facts, "data": data.id}) as (draft, folder):
        _copy(source, draft / "model.gamla")
    return _entry(ModelEntry, folder)


def plain_file_name(name: str) -> str:
    """A name that is safe on any file system and cannot be one of an entry's own files."""
    plain = "".join(c if c.isalnum() or c in " ._-" else "_" for c in Path(name).name)[-60:].strip(" .")
    return plain if plain and not plain.lower().endswith(".json") else f"{plain}_"


def new_id() -> str:
    """Unique, and in order of time."""
    return f"{time.time_ns():x}{uuid.uuid4().hex[:6]}"


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file; empty if the file is absent or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1), encoding="utf-8")


def sweep() -> None:
    """Remove what a killed process left half made."""
    for draft in [*home().glob("datasets/.*"), *home().glob("models/.*")]:
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(draft)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Nothing could be saved in {folder}: {error.strerror or error}.") from error


@contextmanager
def new_entry(shelf: str, name: str, file: str, facts: Mapping[str, Any]) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden folder to fill, and the folder that it becomes on success."""
    folder = home() / shelf / new_id()
    draft = folder.with_name(f".{folder.name}")
    siblings = [entry for entry in entries_on(Entry, shelf) if entry.facts.get("data") == facts.get("data")]
    taken = {entry.name for entry in siblings}
    free = next(n for n in (name, *(f"{name} ({i + 2})" for i in range(len(taken)))) if n not in taken)
    try:
        with _writing(folder.parent):
            draft.mkdir(parents=True)
            yield draft, folder
            write_json(draft / "entry.json", {**facts, "name": free, "file": file, "created": time.time()})
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy(source: Path | BinaryIO, target: Path) -> None:
    if isinstance(source, Path):
        # Stored files never change, so two entries can share one.
        with suppress(OSError):
            if source.is_relative_to(home()):
                return target.hardlink_to(source)
        with source.open("rb") as opened:
            return _copy(opened, target)
    source.seek(0)
    with replacing(target) as draft, draft.open("wb") as copy:
        return shutil.copyfileobj(source, copy)


def _entry(kind: type[AnyEntry], folder: Path) -> AnyEntry:
    facts = read_json(folder / "entry.json")
    if not facts:
        raise InputError("That data set or model has been deleted.")
    return kind(folder, facts)


def entries_on(kind: type[AnyEntry], shelf: str) -> list[AnyEntry]:
    entries = (kind(path.parent, read_json(path)) for path in home().glob(f"{shelf}/[!.]*/entry.json"))
    return sorted((entry for entry in entries if entry.facts), key=lambda entry: entry.id, reverse=True)


@lru_cache(maxsize=3)
def _read(path: Path, reading: str) -> Dataset:
    return gc.read(path, **json.loads(reading))


@lru_cache(maxsize=4)
def _load(path: Path) -> "Gamla":
    return gc.load(path)
