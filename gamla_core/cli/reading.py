"""The options that say how a file is read, declared once for every subcommand that reads one."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gamla_core.errors import InputError

if TYPE_CHECKING:
    from gamla_core.dataset import Dataset
    from gamla_core.fitted import FittedModel

Reading = dict[str, Any]
"""Keyword arguments for `gamla_core.read`."""


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading: Reading` parameter by the options of `_gather`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    shared = [p.replace(name=f"reading_{p.name}") for p in inspect.signature(_gather).parameters.values()]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        reading = _gather(**{p.name.removeprefix("reading_"): given.pop(p.name) for p in shared})
        command(**given, reading=reading)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own + shared]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options


def read_for(model: "FittedModel", file: Path, reading: Reading) -> "Dataset":
    """Rows to give a model. Of an h5ad file it takes the matrix and the genes that it was fitted on, unless told."""
    from gamla_core import io
    from gamla_core.rows import anndata_reading

    return io.read(file, **(anndata_reading(model.manifold_) if io.is_h5ad(file) else {}) | reading)


def _option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help)


def _gather(
    columns: Annotated[str | None, _option("--columns", "A,B,C", "Columns to use, by name or number.")] = None,
    id_column: Annotated[str | None, _option("--id", "COLUMN", "The column that names each row.")] = None,
    label_column: Annotated[str | None, _option("--label", "COLUMN", "The column that holds each row's group.")] = None,
    kind: Annotated[str | None, _option("--kind", "KIND", "coordinates or measurements.")] = None,
    crop: Annotated[list[str] | None, _option("--crop", "COLUMN=LOW:HIGH", "Keep a range; ends may be empty.")] = None,
    keep: Annotated[list[str] | None, _option("--keep", "COLUMN=A,B", "Keep rows with these values.")] = None,
    isolate: Annotated[
        list[str] | None, _option("--isolate", "STEP", "floor, cluster, thin=SPACING, box=... or loop=..., in order.")
    ] = None,
    unit: Annotated[str | None, _option("--unit", "UNIT", "Name the length unit: mm, m, ft...")] = None,
    decimal: Annotated[str | None, _option("--decimal", "MARK", "The decimal mark of a text file.")] = None,
    part: Annotated[
        str | None,
        typer.Option(
            "--part", "--layer", "--obsm", metavar="NAME", help="An XLSX sheet, an NPZ array, or a layer or obsm key."
        ),
    ] = None,
    stored: Annotated[Path | None, _option("--reading", "FILE", "The reading options as a JSON file.")] = None,
) -> Reading:
    given = {
        "columns": columns and _items(columns),
        "id_column": id_column,
        "label_column": label_column,
        "kind": kind,
        "crop": crop and {name: _range(text) for name, text in _pairs(crop, "--crop z=0:10")},
        "keep": keep and {name: _items(text) for name, text in _pairs(keep, "--keep classification=2,9")},
        "isolate": isolate,
        "unit": unit,
        "decimal": decimal,
        "part": part,
    }
    options = _stored(stored) if stored else {}
    if unknown := options.keys() - given.keys():
        raise InputError(f"'{min(unknown)}' is not a reading option; they are {', '.join(given)}.")
    return options | {name: value for name, value in given.items() if value}


def _stored(path: Path) -> Reading:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path.name} could not be read as a JSON object of reading options.") from error


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _pairs(rules: list[str], example: str) -> list[tuple[str, str]]:
    for rule in rules:
        if "=" not in rule:
            raise InputError(f"'{rule}' needs a column and a value, as in {example}.")
    return [rule.rpartition("=")[::2] for rule in rules]


def _range(text: str) -> list[float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError as error:
        raise InputError(f"'{text}' is not a range; write LOW:HIGH, as in --crop z=0:10 or --crop z=:10.") from error
    return [low, high]
