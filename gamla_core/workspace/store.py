"""The user's data sets and models.

Each entry is a folder that is filled under a hidden name and then renamed, so it is whole or absent. Only its
entry.json ever changes. A data set is the file as it came plus the options that it is read with.
"""

import inspect
import json
import shutil
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, TypeVar

import numpy as np

import gamla_core as gc
from gamla_core import isolating
from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset
from gamla_core.errors import InputError
from gamla_core.workspace.folder import home, new_id, plain_file_name, read_json, remove, write_json, writing

if TYPE_CHECKING:
    from gamla_core.estimator import Gamla

_REQUIRED = {"name": str, "file": str, "created": float | int}


@dataclass(frozen=True)
class Entry:
    """Something stored. `facts` is what its entry.json holds."""

    shelf: ClassVar[str]
    noun: ClassVar[str]

    folder: Path
    facts: Mapping[str, Any] = field(compare=False)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        if isinstance(name := self.facts.get("name"), str):
            return name
        return next((path.name for path in self.folder.glob("*.*") if path.suffix != ".json"), self.id)

    @property
    def path(self) -> Path:
        return self.folder / self.facts["file"]

    @property
    def stem(self) -> str:
        """The name without its file's extension, for naming what is made from it."""
        before, _, after = self.name.rpartition(self.path.suffix or "/")
        return before + after if before and not after[:1].isalnum() else self.name

    @property
    def damage(self) -> str:
        """What is wrong with the entry, if anything."""
        if not all(isinstance(self.facts.get(key), kind) for key, kind in _REQUIRED.items()):  # type: ignore[arg-type]
            return "its entry.json is cut short or lacks a key"
        return "" if self.path.is_file() else "its file is missing"

    def note(self, **facts: Any) -> None:
        """Change some of the facts."""
        write_json(self.folder / "entry.json", {**self.facts, **read_json(self.folder / "entry.json"), **facts})

    def rename(self, name: str) -> None:
        if not (name := " ".join(name.split())):
            raise InputError("A name cannot be empty.")
        if name != self.name and name in _names_beside(type(self), self.facts):
            raise InputError(f"Another {self.noun} is called '{name}'.")
        self.note(name=name)

    def delete(self) -> None:
        remove(self.folder)


class DataEntry(Entry):
    shelf, noun = "datasets", "data set"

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

    @property
    def checksum(self) -> int:
        """Of the points, which can change when a reader is mended."""
        return zlib.crc32(np.ascontiguousarray(self.dataset.points).data)

    @property
    def damage(self) -> str:
        try:
            inspect.signature(gc.read).bind(self.folder, **self.reading)
        except (OSError, ValueError, TypeError):
            return "its reading.json is cut short or has an unknown key"
        return super().damage

    def read_with(self, reading: Mapping[str, Any]) -> Dataset:
        data = _read(_File.at(self.path), json.dumps(reading))
        # Entries share a file and what is read from it, and the one that read it first may be deleted.
        return replace(data, origin=self.path) if data.origin not in (None, self.path) else data

    def give_way_to(self, successor: "DataEntry") -> None:
        """Leave the list, and hand on the name. The entry stays, since another tab may be showing it."""
        self.note(replaced_by=successor.id)
        successor.note(name=self.name)

    def replaced(self) -> list["DataEntry"]:
        """The earlier readings that have given way to this one."""
        last = [entry for entry in everything(DataEntry) if entry.facts.get("replaced_by") == self.id]
        return [each for entry in last for each in (entry, *entry.replaced())]

    def delete(self) -> None:
        """Delete the data set with its earlier readings, and the models that were fitted to them."""
        for data in (self, *self.replaced()):
            remove(data.folder)
            for model in everything(ModelEntry):
                if model.facts.get("data") == data.id:
                    model.delete()


@dataclass(frozen=True)
class ModelEntry(Entry):
    """flipped: whether whoever holds this entry takes the other side of the surface as outside."""

    shelf, noun = "models", "model"

    flipped: bool = field(default=False, compare=False)

    @property
    def model(self) -> "Gamla":
        """A model that was fitted here is in whatever unit its data set is now read in."""
        if self.fitted_here:
            with suppress(InputError):
                data = self.data.dataset
                return _load(self.path, (data.unit, data.crs))
        return _load(self.path)

    @property
    def data(self) -> DataEntry:
        """The data set that the model was fitted to."""
        return _entry(DataEntry, self.folder.parents[1] / DataEntry.shelf / self.facts["data"])

    @property
    def fitted_here(self) -> bool:
        """False for a model file that was uploaded."""
        return "settings" in self.facts

    @property
    def stem(self) -> str:
        """The data set's, until the user names the model."""
        return self.data.stem if self.fitted_here and not self.facts.get("named") else self.name

    @property
    def damage(self) -> str:
        has_data = (self.folder.parents[1] / DataEntry.shelf / str(self.facts.get("data"))).is_dir()
        return super().damage or ("" if has_data else "its data set is missing")

    def rename(self, name: str) -> None:
        super().rename(name)
        self.note(named=True)


class CountsEntry(Entry):
    """A count matrix. It is no data set: it stays sparse, and may be several files."""

    shelf, noun = "counts", "count matrix"


AnyEntry = TypeVar("AnyEntry", bound=Entry)


def everything(kind: type[AnyEntry]) -> list[AnyEntry]:
    """Newest first, with those that are damaged or replaced."""
    folders = sorted(home().glob(f"{kind.shelf}/[!.]*/"), reverse=True)
    return [kind(folder, read_json(folder / "entry.json")) for folder in folders]


def listed(kind: type[AnyEntry]) -> list[AnyEntry]:
    """Those that can be chosen, newest first."""
    return [entry for entry in everything(kind) if not entry.facts.get("replaced_by") and not entry.damage]


def damaged() -> list[Entry]:
    entries = [*everything(DataEntry), *everything(ModelEntry), *everything(CountsEntry)]
    return [entry for entry in entries if entry.damage]


def datasets() -> list[DataEntry]:
    return listed(DataEntry)


def models(data: DataEntry | None = None) -> list[ModelEntry]:
    """The models of one data set, or of all."""
    return [model for model in listed(ModelEntry) if data is None or model.facts["data"] == data.id]


def claim_data(id: object) -> DataEntry | None:
    """The data set that a tab is showing. If another tab has replaced it meanwhile, it joins the list again."""
    entry = next((entry for entry in everything(DataEntry) if entry.id == id and not entry.damage), None)
    if entry and entry.facts.get("replaced_by"):
        entry.note(replaced_by=None, name=free_name(f"{entry.name} (earlier reading)", _names_beside(DataEntry, {})))
        return _entry(DataEntry, entry.folder)
    return entry


def is_new() -> bool:
    """Whether no data set was ever stored."""
    return not (home() / DataEntry.shelf).exists()


def add_file(name: str, source: Path | BinaryIO, reading: Mapping[str, Any] | None = None, **facts: Any) -> DataEntry:
    """Keep a copy of a file as a data set. It is not read here, since reading may need the user's choices."""
    file = plain_file_name(Path(source.name).name)
    with new_entry(DataEntry, name, file, facts) as (draft, folder):
        copy_file(source, draft / file)
        write_json(draft / "reading.json", reading or {})
    return _entry(DataEntry, folder)


def add_dataset(name: str, data: Dataset, **facts: Any) -> DataEntry:
    """Keep a data set that was made here, such as a sample or a denoised cloud. What its file lacks is in "notes"."""
    reading: dict[str, Any] = {"unit": data.unit, "id_column": data.id_column, "label_column": data.label_column}
    if data.image_shape is not None:
        file, reading = "images.npz", {}
    elif data.las_header is not None:
        file = "points.laz"
    elif data.faces is not None:
        file = "mesh.ply"
    else:
        file, reading = "table.parquet", {**reading, "columns": data.column_names, "kind": data.kind}
    with new_entry(DataEntry, name, file, facts) as (draft, folder):
        facts["notes"] = gc.write(draft / file, data)
        write_json(draft / "reading.json", {option: value for option, value in reading.items() if value})
    return _entry(DataEntry, folder)


def add_model(name: str, source: Path | BinaryIO, data: DataEntry, **facts: Any) -> ModelEntry:
    """Keep a copy of a model file as a model of `data`."""
    with suppress(InputError):
        facts = {"checksum": data.checksum, **facts}
    with new_entry(ModelEntry, name, "model.gamla", {**facts, "data": data.id}) as (draft, folder):
        copy_file(source, draft / "model.gamla")
    return _entry(ModelEntry, folder)


@contextmanager
def new_entry(kind: type[Entry], name: str, file: str, facts: Mapping[str, Any]) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden folder to fill, and the folder that it becomes on success."""
    folder = home() / kind.shelf / new_id()
    draft = folder.with_name(f".{folder.name}")
    name = free_name(name, _names_beside(kind, facts))
    try:
        with writing(folder.parent):
            draft.mkdir(parents=True)
            yield draft, folder
            write_json(draft / "entry.json", {**facts, "name": name, "file": file, "created": time.time()})
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def free_name(name: str, taken: Collection[str]) -> str:
    return next(each for each in chain([name], (f"{name} ({number})" for number in count(2))) if each not in taken)


def copy_file(source: Path | BinaryIO, target: Path) -> None:
    if isinstance(source, Path):
        # Stored files never change, so two entries can share one.
        with suppress(OSError):
            if source.is_relative_to(home()):
                return target.hardlink_to(source)
        with source.open("rb") as opened:
            return copy_file(opened, target)
    source.seek(0)
    with replacing(target) as draft, draft.open("wb") as copy:
        return shutil.copyfileobj(source, copy)


def _names_beside(kind: type[Entry], facts: Mapping[str, Any]) -> set[str]:
    return {entry.name for entry in listed(kind) if entry.facts.get("data") == facts.get("data")}


def _entry(kind: type[AnyEntry], folder: Path) -> AnyEntry:
    entry = kind(folder, read_json(folder / "entry.json"))
    if entry.damage:
        raise InputError(f"That {kind.noun} is deleted or damaged.")
    return entry


@dataclass(frozen=True)
class _File:
    """Equal for the entries that share one stored file."""

    path: Path = field(compare=False)
    identity: object

    @classmethod
    def at(cls, path: Path) -> "_File":
        with suppress(OSError):
            status = path.stat()
            return cls(path, (path.name, status.st_dev, status.st_ino or path, status.st_mtime_ns, status.st_size))
        return cls(path, path)


@lru_cache(maxsize=4)
def _read(file: _File, reading: str) -> Dataset:
    """A new isolating step starts from the rows that the one before it left."""
    options = json.loads(reading)
    if not (steps := isolating.listed(options.pop("isolate", None) or [])):
        return gc.read(file.path, **options)
    before = options | ({"isolate": steps[:-1]} if steps[:-1] else {})
    return isolating.isolate(_read(file, json.dumps(before)), steps[-1:])


@lru_cache(maxsize=4)
def _load(path: Path, unit_and_crs: tuple[str | None, str | None] | None = None) -> "Gamla":
    model = gc.load(path)
    if unit_and_crs:
        model.manifold_ = replace(model.manifold_, unit=unit_and_crs[0], crs=unit_and_crs[1])
    return model
