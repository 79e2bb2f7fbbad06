"""Take the noise off a cloud, and draw on a trained CycleGAN."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import gamla_core as gc
from gamla_core.cli.console import check_output, open_model, print_figures, progress, say, write
from gamla_core.cli.options import DataFile, Device, Dimension, Seed, Standardize, number_option, output_option
from gamla_core.cli.reading import Reading, reading_options
from gamla_core.errors import InputError
from gamla_core.numerics import limits

commands = typer.Typer()

Method = Literal["auto", "gamla", "ysl23", "yx19", "cf18", "cyclegan"]


@commands.command()
@reading_options
def denoise(
    file: DataFile,
    reading: Reading,
    output: Annotated[Path, output_option("Any format of points or meshes; the rows and their attributes are kept.")],
    method: Annotated[Method, typer.Option(help="auto needs no setting.")] = "auto",
    dim: Dimension = None,
    effort: Annotated[
        Literal["full", "fast"], typer.Option(help="auto: fast makes one pass, and rounds edges and thin parts.")
    ] = "full",
    noise: Annotated[float | None, number_option(limits.LENGTH, "ysl23, cyclegan: its standard deviation.")] = None,
    radius: Annotated[
        float | None, number_option(limits.LENGTH, "yx19, cf18: of the ball that is averaged over.")
    ] = None,
    taper: Annotated[bool, typer.Option("--taper", help="ysl23: the slides' tapered weights.")] = False,
    steps: Annotated[int | None, number_option(limits.TRAINING_STEPS, "cyclegan: training steps.")] = None,
    model: Annotated[Path | None, typer.Option(help="gamla: a .gamla file to project onto.")] = None,
    drop_outliers: Annotated[bool, typer.Option("--drop-outliers", help="Leave stray points out.")] = False,
    record: Annotated[Path | None, typer.Option(help="Also keep the run in a .denoised file, for generate.")] = None,
    standardize: Standardize = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Move noisy points onto the manifold that they lie near."""
    from gamla_core import denoising, io
    from gamla_core.denoising.result import RECORD_SUFFIX

    check_output(output, list(dict.fromkeys(io.POINT_FORMATS + io.MESH_FORMATS)), file)
    if record:
        check_output(record, [RECORD_SUFFIX])
    with progress("Reading") as on_step:
        data = gc.read(file, **reading)
        result = denoising.run(
            data,
            "gamla" if model and method == "auto" else method,
            dim=dim,
            effort=effort,
            noise=noise,
            radius=radius,
            taper=taper,
            steps=steps,
            model=open_model(model, device) if model else None,
            standardize=standardize,
            device=device,
            random_state=seed,
            on_step=on_step,
        )
    if record:
        result.save(record)
    print_figures(result.figures(data.unit))
    say(*data.notes, *result.notes)
    write(output, result.applied_to(data, drop_outliers))


@commands.command()
def generate(
    record: Annotated[Path, typer.Argument(help="A .denoised file from: denoise --method cyclegan --record.")],
    output: Annotated[Path, output_option("Any format of points.")],
    count: Annotated[int | None, number_option(limits.POINTS, "By default 10,000, or 9 on a path.")] = None,
    between: Annotated[
        tuple[int, int] | None, typer.Option(metavar="ROW ROW", help="A path between two rows, counted from 0.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write new points of the manifold that a CycleGAN learnt, or a path along it."""
    from gamla_core import denoising, io

    check_output(output, io.POINT_FORMATS)
    generator = denoising.load_record(record).generator
    if generator is None:
        raise InputError(f"{record.name} holds no generator: denoise with --method cyclegan.")
    points = generator.interpolate(*between, count or 9) if between else generator.sample(count or 10_000, seed)
    write(output, gc.Dataset(points))
