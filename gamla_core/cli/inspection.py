"""Inspection: align a scan, map its deviation, cut sections."""

from pathlib import Path
from typing import Annotated

import typer

from gamla_core.cli.console import check_output, open_model, print_figures, progress, say, write
from gamla_core.cli.options import DataFile, Device, Flip, ModelFile, number_option, numbers, output_option
from gamla_core.cli.reading import Reading, read_for, reading_options
from gamla_core.numerics import limits

commands = typer.Typer()

Stiffness = Annotated[
    float | None,
    number_option(
        limits.LENGTH_OR_ZERO,
        "The reference follows nothing narrower than this length; 0 takes the fitted surface as it is. "
        "By default 0 for a design or a second scan, and chosen from the data for the cloud that was fitted.",
    ),
]
Tolerance = Annotated[
    float | None, number_option(limits.LENGTH, "In the model's unit; by default three times the sensor's noise.")
]

REGIONS_PRINTED = 10


@commands.command()
@reading_options
def align(
    model: ModelFile,
    file: DataFile,
    reading: Reading,
    output: Annotated[Path | None, output_option("The scan in the model's frame: a point or mesh file.")] = None,
    matrix: Annotated[Path | None, typer.Option(help="A .txt file for the 4 x 4 matrix.")] = None,
    device: Device = "auto",
) -> None:
    """Find the rigid motion that carries a scan onto a fitted surface, from any start."""
    from gamla_core import io
    from gamla_core.atomic import replacing
    from gamla_core.deliverables.placing import alignment_figures

    if output:
        check_output(output, list(dict.fromkeys(io.POINT_FORMATS + io.MESH_FORMATS)), file)
    if matrix:
        check_output(matrix, [".txt"], file)
    with progress("Aligning"):
        fitted = open_model(model, device)
        data = read_for(fitted, file, reading)
        alignment = fitted.alignment(data)
    print_figures(alignment_figures(alignment))
    typer.echo(f"\n{alignment.text}")
    moved = alignment.apply(data)
    say(*moved.notes, *alignment.notes)
    if matrix:
        with replacing(matrix) as draft:
            draft.write_text(alignment.text, encoding="utf-8")
        say(f"Wrote {matrix}.")
    if output:
        write(output, moved)


@commands.command()
@reading_options
def deviation(
    model: ModelFile,
    file: DataFile,
    reading: Reading,
    output: Annotated[
        list[Path] | None,
        output_option("A map (PNG, TIFF), a report (HTML), or every row (LAZ, PLY, CSV...). May be repeated."),
    ] = None,
    regions: Annotated[Path | None, typer.Option(help="A table of the regions out of tolerance.")] = None,
    reference: Annotated[
        str,
        typer.Option(
            help="auto for the model; plane, cylinder, cone or sphere for the scan's best fit; profile for a tube's "
            "median cross-section."
        ),
    ] = "auto",
    tolerance: Tolerance = None,
    stiffness: Stiffness = None,
    align: Annotated[bool, typer.Option("--align", help="Move the scan onto the model first.")] = False,
    flip: Flip = False,
    device: Device = "auto",
) -> None:
    """Map how far a scan lies from a fitted surface, a design or a nominal shape, and list the worst regions."""
    from gamla_core import deliverables, io

    for path in output or ():
        check_output(path, [*deliverables.MAP_FORMATS, ".html", *io.RESULT_FORMATS], file)
    if regions:
        check_output(regions, io.TABLE_FORMATS, file)
    with progress("Reading") as on_step:
        fitted = open_model(model, device)
        data = read_for(fitted, file, reading)
        measured = deliverables.deviation_map(
            fitted, data, stiffness, reference=reference, align=align, flip=flip, on_step=on_step
        )
        worst = measured.regions(tolerance)
    print_figures({**measured.figures(tolerance), "Regions out of tolerance": len(worst)})
    if len(worst):
        short = dict.fromkeys(("depth", "area", "z1", "z2", *measured.axes), "{:.4g}".format)
        listed = worst.head(REGIONS_PRINTED).to_string(index=False, formatters=short, float_format="{:.10g}".format)
        typer.echo(f"\n{listed}\n")
    say(*data.notes, *measured.notes)
    if regions:
        write(regions, measured.region_table(tolerance))
    for path in output or ():
        if path.suffix.lower() in io.RESULT_FORMATS:
            write(path, measured.rows(tolerance))
            continue
        if path.suffix.lower() == ".html":
            from gamla_core.figures.report import write_report

            write_report(path, fitted, data, source=file, deviation=measured, tolerance=tolerance)
        else:
            deliverables.write_map(path, measured, tolerance)
        say(f"Wrote {path}.")


@commands.command()
def section(
    model: ModelFile,
    output: Annotated[
        list[Path] | None, output_option("A drawing (DXF, SVG) or a table (CSV, TSV, Parquet). May be repeated.")
    ] = None,
    along: Annotated[
        str | None, typer.Option(help="The planes' normal: x, y, z or X,Y,Z. By default a tube's centre line.")
    ] = None,
    every: Annotated[float | None, number_option(limits.LENGTH, "The distance between sections.")] = None,
    at: Annotated[str | None, typer.Option(help="Chainages to cut at, such as 1.3,8.")] = None,
    through: Annotated[
        str | None,
        typer.Option(help="X,Y,Z of chainage 0, by default where the surface begins. Alone, it gives one section."),
    ] = None,
    device: Device = "auto",
) -> None:
    """Cut sections along an axis or a tube's centre line, and give the girth, area and diameter of each."""
    from gamla_core import deliverables, io

    for path in output or ():
        check_output(path, [*deliverables.SECTION_FORMATS, *io.TABLE_FORMATS])
    direction = along if along in (None, *"xyzXYZ") else numbers(along, float, "x, y, z or a direction such as 0,1,1")
    point, chainages = numbers(through, float, "a point such as 0,0,1.3"), numbers(at, float, "a list such as 1.3,8")
    if point and not chainages and every is None:
        chainages = [0.0]
    with progress("Cutting"):
        sections = deliverables.section_series(
            open_model(model, device), every, at=chainages, along=direction, through=point
        )
    table = sections.table()
    typer.echo(table.drop(columns=list("xyz")).to_string(index=False, float_format="{:.6g}".format))
    say(*sections.notes)
    for path in output or ():
        if path.suffix.lower() in deliverables.SECTION_FORMATS:
            deliverables.write_sections(path, sections)
            say(f"Wrote {path}.")
        else:
            write(path, table)
