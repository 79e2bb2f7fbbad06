"""Files for other programs and other people: a conversion, a flat pattern, a report."""

from pathlib import Path
from typing import Annotated

import typer

import gamla_core as gc
from gamla_core.cli.console import check_output, open_model, print_figures, progress, say, write
from gamla_core.cli.inspection import Tolerance
from gamla_core.cli.options import DataFile, Device, ModelFile, output_option
from gamla_core.cli.reading import Reading, read_for, reading_options

commands = typer.Typer()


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
        fitted = open_model(model, device)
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
        fitted = open_model(model, device)
        data = read_for(fitted, file, reading)
        write_report(output, fitted, data, title=title, source=file, tolerance=tolerance, on_step=on_step)
    say(*data.notes, f"Wrote {output}.")
