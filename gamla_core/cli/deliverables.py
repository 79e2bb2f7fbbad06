"""Files for other programs and other people: a conversion, a deviation map, a flat pattern, a report."""

from pathlib import Path
from typing import Annotated

import typer

import gamla_core as gc
from gamla_core.cli.console import check_output, print_figures, progress, say, write
from gamla_core.cli.options import DataFile, Device, Flip, ModelFile, number_option, output_option
from gamla_core.cli.reading import Reading, reading_options
from gamla_core.numerics import limits

commands = typer.Typer()

Stiffness = Annotated[
    float | None,
    number_option(
        limits.LENGTH_OR_ZERO,
        "The reference follows nothing narrower than this length; 0 takes the fitted surface as it is. "
        "By default 0 for a second scan, and chosen from the data for the scan that was fitted.",
    ),
]
Tolerance = Annotated[
    float | None, number_option(limits.LENGTH, "In the model's unit; by default three times the noise.")
]

REGIONS_PRINTED = 10


@commands.command()
@reading_options
def export(
    file: DataFile, reading: Reading, output: Annotated[Path, output_option("A point, mesh or table file.")]
) -> None:
    """Write a file's rows in another format, cropped or filtered if asked."""
    from gamla_core import io

    check_output(output, list(dict.fromkeys(io.POINT_FORMATS + io.MESH_FORMATS)), file)
    with progress("Reading"):
        data = gc.read(file, **reading)
    say(*data.notes)
    write(output, data)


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
    tolerance: Tolerance = None,
    stiffness: Stiffness = None,
    flip: Flip = False,
    device: Device = "auto",
) -> None:
    """Map how far a scan lies from a fitted surface, and list the worst regions."""
    from gamla_core import deliverables, io

    for path in output or ():
        check_output(path, [*deliverables.MAP_FORMATS, ".html", *io.RESULT_FORMATS], file)
    if regions:
        check_output(regions, io.TABLE_FORMATS, file)
    with progress("Reading") as on_step:
        fitted, data = gc.load(model, device), gc.read(file, **reading)
        measured = deliverables.deviation_map(fitted, data, stiffness, flip=flip, on_step=on_step)
        worst = measured.regions(tolerance)
    print_figures({**measured.figures(tolerance), "Regions out of tolerance": len(worst)})
    if len(worst):
        short = dict.fromkeys(("depth", "area", "z1", "z2"), "{:.4g}".format)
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
def pattern(
    model: ModelFile,
    output: Annotated[Path, output_option("SVG or DXF, at 1:1.")],
    unit: Annotated[
        str | None, typer.Option(help="mm, cm, m, in, ft...: converts the model's unit, or names one if it has none.")
    ] = None,
    lines_only: Annotated[bool, typer.Option("--lines-only", help="Leave out the strain and the text.")] = False,
    device: Device = "auto",
) -> None:
    """Write the outline and holes of the unrolled surface, to cut from flat stock."""
    from gamla_core import deliverables

    check_output(output, deliverables.PATTERN_FORMATS)
    with progress("Unrolling"):
        fitted = gc.load(model, device)
        flat = deliverables.flat_pattern(fitted, unit)
        deliverables.write_pattern(output, flat, annotated=not lines_only)
    print_figures(flat.figures())
    say(*flat.notes, f"Wrote {output}.")


@commands.command()
@reading_options
def report(
    model: ModelFile,
    file: DataFile,
    reading: Reading,
    output: Annotated[Path, output_option("An HTML file.")],
    title: Annotated[str | None, typer.Option(help="By default FILE's name.")] = None,
    tolerance: Tolerance = None,
    device: Device = "auto",
) -> None:
    """Write one self-contained HTML page on a fit: figures, settings and interactive views."""
    from gamla_core.figures.report import write_report

    check_output(output, [".html"], file)
    with progress("Reading") as on_step:
        fitted, data = gc.load(model, device), gc.read(file, **reading)
        write_report(output, fitted, data, title=title, source=file, tolerance=tolerance, on_step=on_step)
    say(*data.notes, f"Wrote {output}.")
