"""The arguments and options that several subcommands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gamla_core.errors import InputError
from gamla_core.numerics import limits


def output_option(help: str) -> Any:
    return typer.Option("--output", "-o", help=help)


def number_option(limit: limits.Limit, help: str, *flags: str) -> Any:
    """An option that states its limit, and is refused before anything is loaded."""

    def check(option: typer.CallbackParam, given: Any) -> Any:
        for value in given if isinstance(given, list | tuple) else [given]:
            limit.check(**{option.opts[0]: value})
        return given

    parser = _whole_if_it_is if limit.is_whole else float
    return typer.Option(*flags, parser=parser, callback=check, metavar="N", help=f"{help} Give {limit}.")


def numbers(text: str | None, kind: type, wanted: str) -> Any:
    """A list of `kind` from text with commas or spaces; None for no text."""
    try:
        return [kind(word) for word in text.strip("()[] ").replace(",", " ").split()] if text else None
    except ValueError as error:
        raise InputError(f"'{text}' is not {wanted}.") from error


def _whole_if_it_is(text: str) -> float:
    """So that 1e6 is a count."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="A scan, mesh, table or image set.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .gamla file.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Dimension = Annotated[int | None, number_option(limits.DIMENSION, "1 for a curve, 2 for a surface; else estimated.")]
Seed = Annotated[int, number_option(limits.SEED, "On the CPU, the same input and seed give the same result.")]
Standardize = Annotated[
    bool | None, typer.Option(help="Scale each column by its spread; by default for measurements only.")
]
Flip = Annotated[bool, typer.Option("--flip", help="Take the other side of a surface as outside.")]
