"""The paper's studies, and its results reproduced."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import gamla_core as gc
from gamla_core.cli.console import check_output, progress, say, write
from gamla_core.cli.options import DataFile, Device, Seed, Standardize, number_option, numbers, output_option
from gamla_core.cli.reading import Reading, reading_options
from gamla_core.errors import InputError
from gamla_core.numerics import limits

commands = typer.Typer()

_WHOLE_NUMBERS = "a list of whole numbers, such as 1,2,4"

Table = Annotated[Path | None, output_option("A table of every run: CSV, TSV or Parquet.")]
Repeats = Annotated[int, number_option(limits.REPEATS, "Runs from different random starts.")]
Steps = Annotated[int, number_option(limits.TRAINING_STEPS, "Training steps of each run.")]
Jobs = Annotated[int, number_option(limits.JOBS, "Processes to spread the runs over; -1 for one a core.")]


@commands.command()
@reading_options
def dimension(
    file: DataFile,
    reading: Reading,
    output: Table = None,
    dims: Annotated[str | None, typer.Option(metavar="1,2,4,8", help="By default, up to twice the estimate.")] = None,
    repeats: Repeats = 3,
    steps: Steps = 600,
    standardize: Standardize = None,
    jobs: Jobs = 1,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Find the dimension from held-out error against bottleneck size."""
    from gamla_core import studies

    settings = {"repeats": repeats, "steps": steps, "n_jobs": jobs, "device": device, "random_state": seed}
    table = _run(
        studies.dimension_test, file, reading, output, standardize, dims=numbers(dims, int, _WHOLE_NUMBERS), **settings
    )
    typer.echo(table.groupby("dim")[["error", "pca_error"]].mean().reset_index().to_string(index=False))
    typer.echo(f"The elbow is at dimension {table['dim'][table['elbow']].iloc[0]}.")


@commands.command()
@reading_options
def study(
    which: Annotated[Literal["structure", "noise"], typer.Argument(help="structure or noise.")],
    file: DataFile,
    reading: Reading,
    output: Table = None,
    depths: Annotated[str | None, typer.Option(metavar="1,2,3", help="Layers on each side; one for noise.")] = None,
    widths: Annotated[str | None, typer.Option(metavar="6,18", help="Units in each layer; one for noise.")] = None,
    levels: Annotated[str | None, typer.Option(metavar="0,0.01", help="For noise: standard deviations.")] = None,
    dim: Annotated[int | None, number_option(limits.DIMENSION, "The bottleneck's size; else estimated.")] = None,
    repeats: Repeats = 5,
    steps: Steps = 4_000,
    standardize: Standardize = None,
    jobs: Jobs = 1,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Measure how depth and width, or noise, bear on the paper's autoencoder."""
    from gamla_core import studies

    settings = {"dim": dim, "repeats": repeats, "steps": steps, "n_jobs": jobs, "device": device, "random_state": seed}
    sizes = {
        name: numbers(text, int, _WHOLE_NUMBERS) for name, text in {"depth": depths, "width": widths}.items() if text
    }
    if which == "structure":
        if levels:
            raise InputError("--levels belongs to the noise study.")
        lists = {f"{name}s": values for name, values in sizes.items()}
        table = _run(studies.structure_study, file, reading, output, standardize, **lists, **settings)
        return typer.echo(table.pivot_table("error", "depth", "width").to_string())
    if any(len(values) != 1 for values in sizes.values()):
        raise InputError("The noise study takes one depth and one width.")
    settings |= {name: values[0] for name, values in sizes.items()}
    table = _run(
        studies.noise_study,
        file,
        reading,
        output,
        standardize,
        levels=numbers(levels, float, "a list of numbers, such as 0,0.01"),
        **settings,
    )
    return typer.echo(table.groupby("noise")["squared_error"].mean().reset_index().to_string(index=False))


@commands.command()
def reproduce(
    output: Annotated[Path, output_option("A Markdown page; its pictures go in a folder of the same name.")],
    section: Annotated[list[str] | None, typer.Option(help="3.1, 3.2, 4.1 or 4.2; by default all.")] = None,
    points: Annotated[
        int, number_option(limits.STUDY_POINTS, "Points on each surface; the paper has 40,000.")
    ] = 40_000,
    repeats: Repeats = 10,
    steps: Steps = 6_000,
    jobs: Jobs = 1,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Repeat the paper's experiments with both recipes, and write what comes out."""
    from gamla_core.studies.reproduction import Size, reproduce

    check_output(output, [".md"])
    with progress() as on_step:
        reproduce(output, Size(points, repeats, steps, seed, device, jobs), section, on_step)
    say(f"Wrote {output}.")


def _run(
    work: Callable[..., Any], file: Path, reading: Reading, output: Path | None, standardize: bool | None, **given: Any
) -> Any:
    from gamla_core import io

    if output:
        check_output(output, io.TABLE_FORMATS, file)
    with progress("Reading") as on_step:
        data = gc.read(file, **reading)
        table = work(data, standardize=standardize, on_step=on_step, **given)
    say(*data.notes)
    if output:
        write(output, table)
    return table
