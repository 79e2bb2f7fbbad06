"""`gamla flow`."""

from pathlib import Path
from typing import Annotated

import typer

from gamla_core.cli.console import check_output, print_figures, progress, say, write
from gamla_core.cli.reading import Reading, reading_options
from gamla_core.errors import InputError
from gamla_core.numerics import limits

commands = typer.Typer()


@commands.command()
@reading_options
def flow(
    file: Annotated[Path, typer.Argument(help="Latitude and longitude, unit vectors, or points in flat space.")],
    reading: Reading,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The curves: .csv, .parquet, .geojson, .obj or .ply.")
    ] = None,
    scale: Annotated[
        float | None,
        typer.Option(help=f"Neighbourhood radius (radians on the sphere): inf, or {limits.LENGTH}; else chosen."),
    ] = None,
    space: Annotated[str, typer.Option(metavar="auto|sphere|flat", help="Where the points lie.")] = "auto",
    start: Annotated[str | None, typer.Option(metavar="A,B", help="Start near this point, not the mean.")] = None,
    submanifold: Annotated[bool, typer.Option("--submanifold", help="Trace a 2-D sub-manifold, as rays.")] = False,
    boundary: Annotated[bool, typer.Option("--boundary", help="Trace the boundary between two classes.")] = False,
    classify: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="FILE OUT", help="With --boundary: write the rows of FILE to OUT with their class."),
    ] = None,
) -> None:
    """Trace a principal flow, sub-manifold or boundary."""
    from gamla_core import flows, io

    if boundary and (submanifold or start):
        raise InputError("--boundary cannot be combined with --submanifold or --start.")
    if classify and not boundary:
        raise InputError("--classify needs --boundary.")
    if output:
        check_output(output, flows.CURVE_FORMATS, file)
    if classify:
        check_output(classify[1], io.POINT_FORMATS, file, classify[0])
    data = flows.read_points(file, **reading)
    origin = start.split(",") if start else None
    traced: flows.Traced
    if boundary:
        if data.labels is None:
            raise InputError("A boundary needs each row's class. Name that column with --label.")
        traced = border = flows.principal_boundary(data, data.labels, scale, space=space)
        if classify:
            rows = flows.read_points(classify[0], columns=reading.get("columns"), decimal=reading.get("decimal"))
            say(*rows.notes)
            write(classify[1], border.classify(rows))
    elif submanifold:
        with progress("Tracing rays") as on_step:
            traced = flows.principal_submanifold(data, scale, space=space, start=origin, on_step=on_step)
    else:
        traced = flows.principal_flow(data, scale, space=space, start=origin)
    notes = flows.write_curves(output, traced) if output else ()
    print_figures({"Points": f"{data.valid.sum():,}", **traced.summary()})
    say(*data.notes, *traced.notes, *notes)
