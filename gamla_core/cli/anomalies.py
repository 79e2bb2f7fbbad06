"""Score rows against a model of normal ones."""

from pathlib import Path
from typing import Annotated

import typer

from gamla_core.cli.console import check_output, open_model, print_figures, progress, say, write
from gamla_core.cli.options import DataFile, Device, ModelFile, number_option, output_option
from gamla_core.cli.reading import Reading, read_for, reading_options
from gamla_core.errors import counted
from gamla_core.numerics import limits
from gamla_core.progress import Step

commands = typer.Typer()


@commands.command()
@reading_options
def anomalies(
    model: ModelFile,
    file: DataFile,
    reading: Reading,
    output: Annotated[Path, output_option("The table by ID: CSV, TSV or Parquet; or h5ad.")],
    false_alarm_rate: Annotated[float | None, number_option(limits.RATE, "By default, that of the fit.")] = None,
    types: Annotated[int, number_option(limits.GROUPS, "How many types to sort the anomalies into.")] = 2,
    lists: Annotated[bool, typer.Option("--lists", help="Also write each type's IDs, beside the table.")] = False,
    device: Device = "auto",
) -> None:
    """Flag unusual rows, with a type and the causes of each."""
    from gamla_core import io
    from gamla_core.rows import for_model

    check_output(output, (*io.TABLE_FORMATS, ".h5ad"), file)
    with progress("Reading") as on_step:
        fitted = open_model(model, device)
        data = for_model(read_for(fitted, file, reading), fitted.manifold_)
        if false_alarm_rate is not None:
            fitted.false_alarm_rate = false_alarm_rate
        on_step(Step("Scoring", 0.3))
        explained = fitted.explain(data, types)
    print_figures(explained.summary(fitted.false_alarm_rate))
    for kind, row in explained.types.iterrows():
        say(f"Type {kind}: {counted(row['rows'], 'row')}. {row.get('leading columns', '')}".strip())
    say(*data.notes)
    table = data.with_results(explained.table) if io.is_h5ad(output) else explained.to_frame()
    write(output, table, settings={"false_alarm_rate": fitted.false_alarm_rate})
    for kind in [*explained.types.index, None] if lists else ():
        path = output.with_name(f"{output.stem}_{f'type_{kind}' if kind else 'background'}.txt")
        check_output(path, [".txt"], file)
        explained.write_ids(path, kind)
        say(f"Wrote {path}.")
