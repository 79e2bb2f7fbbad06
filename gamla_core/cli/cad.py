"""A fitted surface for CAD programs: its STEP file, and the table of its primitives."""

from pathlib import Path
from typing import Annotated

import typer

import gamla_core as gc
from gamla_core.cli.console import check_output, open_model, progress, say, write
from gamla_core.cli.options import Device, ModelFile, number_option, output_option
from gamla_core.numerics import limits

commands = typer.Typer()

Tolerance = Annotated[
    float | None,
    number_option(
        limits.LENGTH,
        "How far a face may lie from the surface, in the model's unit; "
        "by default three times the noise, and at least 0.1% of the bounding radius.",
    ),
]

PRIMITIVES_PRINTED = 30


@commands.command()
def cad(
    model: ModelFile,
    output: Annotated[Path, output_option("A STEP file.")],
    tolerance: Tolerance = None,
    unit: Annotated[str | None, typer.Option(help="mm, cm, m, in, ft...: the data's unit, if it has none.")] = None,
    device: Device = "auto",
) -> None:
    """Write a fitted surface as a STEP solid or sheet of few faces."""
    from gamla_core.dataset import known_unit
    from gamla_core.geometry.applicability import require
    from gamla_core.io.step import STEP_FORMATS

    check_output(output, STEP_FORMATS, model)
    with progress("Reading") as on_step:
        fitted = open_model(model, device)
        require(fitted.manifold_, "cad")
        if not (unit or fitted.unit_):
            raise gc.InputError("A STEP file needs the length unit, and the model has none: name it, as in --unit mm.")
        if unit and fitted.unit_ not in (None, known_unit(unit)):
            raise gc.InputError(
                f"The model is in {fitted.unit_}, and its STEP file opens at that size: leave out --unit."
            )
        brep = fitted.brep(tolerance, unit=unit, on_step=on_step)
    say(*brep.notes)
    write(output, brep)


@commands.command()
def primitives(
    model: ModelFile,
    output: Annotated[Path | None, output_option("A table of them all.")] = None,
    tolerance: Tolerance = None,
    device: Device = "auto",
) -> None:
    """List a fitted surface's planes, cylinders, cones, spheres and tori, with their sizes and form errors."""
    from gamla_core import io
    from gamla_core.geometry.primitives.table import in_columns

    if output:
        check_output(output, io.TABLE_FORMATS, model)
    with progress("Finding planes and round faces"):
        fitted = open_model(model, device)
        table = fitted.primitives(tolerance)
    if len(table):
        sizes = table.drop(columns=["point", "axis"]).dropna(axis=1, how="all").head(PRIMITIVES_PRINTED)
        typer.echo(sizes.to_string(index=False, na_rep="", float_format="{:.6g}".format))
    say(f"Found {len(table):,}." + f" Lengths are in {fitted.unit_}." * bool(fitted.unit_ and len(table)))
    if output:
        write(output, in_columns(table), settings={"unit": fitted.unit_} if fitted.unit_ else None)
