"""Fit a model, and take things from it."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

import typer

import gamla_core as gc
from gamla_core.cli.console import check_output, open_model, print_figures, progress, say, write
from gamla_core.cli.options import (
    DataFile,
    Device,
    Dimension,
    Flip,
    ModelFile,
    Seed,
    Standardize,
    number_option,
    numbers,
    output_option,
)
from gamla_core.cli.reading import Reading, read_for, reading_options
from gamla_core.errors import InputError
from gamla_core.numerics import limits
from gamla_core.progress import Step
from gamla_core.wording import piece_lines, report_figures

commands = typer.Typer()


@commands.command()
@reading_options
def fit(
    file: DataFile,
    reading: Reading,
    output: Annotated[Path | None, output_option("The model file; by default FILE's name with .gamla.")] = None,
    dim: Dimension = None,
    charts: Annotated[Literal["auto", "1"], typer.Option(help="1 unfolds each piece whole.")] = "auto",
    seam: Annotated[float, number_option(limits.ANGLE, "Degrees round a tube at which it is cut open.")] = 0.0,
    smoothness: Annotated[
        float | None,
        number_option(limits.LENGTH_OR_ZERO, "Smooth away ripples up to this long; by default the noise decides."),
    ] = None,
    keep_pieces: Annotated[
        str | None, typer.Option(metavar="largest|0,2", help="Fit only these of the pieces that a whole fit lists.")
    ] = None,
    guide: Annotated[
        Path | None, typer.Option(metavar="POINTS", help="A file of points in order, for a curve to follow.")
    ] = None,
    standardize: Standardize = None,
    false_alarm_rate: Annotated[
        float, number_option(limits.RATE, "The share of normal rows to flag as anomalies.")
    ] = 0.01,
    recipe: Annotated[Literal["auto", "paper"], typer.Option(help="paper: the paper's own autoencoder.")] = "auto",
    layers: Annotated[str | None, typer.Option(metavar="3,6,2,6,3", help="Layer sizes for --recipe paper.")] = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Fit charts and an equation to the points in a file."""
    output = output or Path(f"{file.stem}.gamla")
    check_output(output, [".gamla"], file, *filter(None, [guide]))
    sizes = tuple(numbers(layers, int, "a list of layer sizes, such as 3,6,2,6,3")) if layers else None
    wanted = "'largest' or a list of pieces, such as 0,2"
    kept = keep_pieces if keep_pieces == "largest" else numbers(keep_pieces, int, wanted)
    # The verdict is printed below.
    with progress("Reading") as on_step, warnings.catch_warnings(action="ignore", category=gc.BadFitWarning):
        data = gc.read(file, **reading)
        if standardize and data.kind == "coordinates":
            raise InputError("Standardizing would distort coordinates. If these are not, add --kind measurements.")
        model = gc.Gamla(
            dim,
            recipe=recipe,
            layers=sizes,
            charts=1 if charts == "1" else "auto",
            seam=seam,
            smoothness=smoothness,
            keep_pieces=kept,
            guide=gc.read(guide) if guide else None,
            standardize=standardize,
            false_alarm_rate=false_alarm_rate,
            device=device,
            random_state=seed,
        ).fit(data, on_step=on_step)
        model.save(output)
    report = model.report_
    scaling = {"Columns": "standardized" if model.standardized_ else "as given"} if data.kind == "measurements" else {}
    print_figures({"Verdict": report.verdict, **report_figures(report, model.dim_, data.unit), **scaling})
    if model.manifold_.kind == "surface" and report.pieces > 1:
        say(*piece_lines(model.pieces(), data.unit))
    say(*data.notes, *report.findings, f"Wrote {output}.")


@commands.command()
def quads(
    model: ModelFile,
    output: Annotated[Path, output_option("OBJ, PLY or OFF keep the quads; GLB and STL hold triangles.")],
    faces: Annotated[int, number_option(limits.QUADS, "About how many quads.")] = 10_000,
    edge_length: Annotated[
        float | None, number_option(limits.LENGTH, "The side of a quad, in place of --faces.")
    ] = None,
    layout: Annotated[
        Literal["auto", "chart", "seamless"], typer.Option(help="chart: each chart's own grid; seamless: joined up.")
    ] = "auto",
    rotation: Annotated[float, number_option(limits.ANGLE, "Degrees by which to turn the chart's grid.")] = 0.0,
    fill_holes: Annotated[bool, typer.Option("--fill-holes", help="Mesh across holes in the scan.")] = False,
    texture: Annotated[
        Path | None, typer.Option(metavar="SCAN", help="Bake this file's colours, in place of the model's own.")
    ] = None,
    no_texture: Annotated[bool, typer.Option("--no-texture", help="Leave out a coloured scan's colours.")] = False,
    device: Device = "auto",
) -> None:
    """Write a quad mesh of a fitted surface, in colour if its scan was."""
    from gamla_core import io

    if texture and no_texture:
        raise InputError("Give --texture or --no-texture, not both.")
    check_output(output, io.MESH_FORMATS, *filter(None, [texture]))
    with progress("Opening the model") as on_step:
        fitted = open_model(model, device)
        has_colours = fitted.manifold_.scan is not None and not no_texture and output.suffix.lower() != ".stl"
        scan = gc.read(texture) if texture else has_colours
        on_step(Step("Laying quads", 0.4))
        mesh = fitted.quad_mesh(faces, layout, fill_holes, edge_length=edge_length, rotation=rotation, texture=scan)
    print_figures(mesh.quality)
    say(*mesh.notes)
    write(output, mesh)


@commands.command()
@reading_options
def apply(
    model: ModelFile,
    file: DataFile,
    reading: Reading,
    output: Annotated[Path, output_option("CSV, TSV, Parquet, PLY, LAS, LAZ, NPZ, or h5ad: a copy with the results.")],
    flip: Flip = False,
    device: Device = "auto",
) -> None:
    """Write each row with its chart coordinates, distance, normal, curvatures and score."""
    from gamla_core import io
    from gamla_core.deliverables import tables

    check_output(output, io.RESULT_FORMATS, file)
    with progress("Reading") as on_step:
        fitted = open_model(model, device)
        data = read_for(fitted, file, reading)
        described = tables.describe(fitted, data, flip, on_step)
    say(*described.notes)
    write(output, described)


@commands.command()
@reading_options
def path(
    model: ModelFile,
    file: DataFile,
    start: Annotated[str, typer.Argument(help="A row's ID, or its number from 0.")],
    end: Annotated[str, typer.Argument(help="Another row.")],
    reading: Reading,
    output: Annotated[Path, output_option("A table; for images also a PNG strip or a GIF.")],
    steps: Annotated[int, number_option(limits.PATH_STEPS, "Points on the path, with its ends.")] = 9,
) -> None:
    """Write the path along the manifold between two rows."""
    import numpy as np

    from gamla_core import figures, io
    from gamla_core.deliverables import tables
    from gamla_core.figures.strips import STRIP_FORMATS, write_strip
    from gamla_core.rows import find_row, for_model

    fitted = open_model(model)
    data = for_model(read_for(fitted, file, reading), fitted.manifold_)
    say(*data.notes)
    check_output(output, io.TABLE_FORMATS + (STRIP_FORMATS if data.image_shape else ()), file)
    ends = data.points[[find_row(data, start), find_row(data, end)]]
    points = fitted.interpolate(ends[0], ends[1], steps)
    if output.suffix.lower() not in STRIP_FORMATS:
        return write(output, tables.path_table(fitted, data, points))
    write_strip(output, *figures.pictures_of(data, np.stack([points, np.linspace(ends[0], ends[1], steps)])))
    return say(f"Wrote {output}: the path on the manifold, then the straight blend.")
