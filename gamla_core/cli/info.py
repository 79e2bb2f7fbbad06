"""`gamla info`: what a file holds, as it would be fitted."""

from pathlib import Path
from typing import Annotated

import typer

from gamla_core.cli.console import print_figures
from gamla_core.cli.reading import Reading, reading_options
from gamla_core.errors import printable

commands = typer.Typer()

MOST_FITTED_SHOWN = 40


@commands.command()
@reading_options
def info(file: Annotated[Path, typer.Argument(help="A scan, mesh, table or image set.")], reading: Reading) -> None:
    """Show what is read from a file: rows, columns, bounds and what was skipped."""
    from gamla_core import io

    data = io.read(file, **reading)
    print_figures(io.summary(data))
    columns = io.column_summary(data)
    hidden = max(len(columns) - len(data.attributes) - MOST_FITTED_SHOWN, 0)
    columns = columns.drop(columns.index[MOST_FITTED_SHOWN : MOST_FITTED_SHOWN + hidden])
    columns["column"] = columns["column"].map(printable)
    typer.echo("\n" + columns.to_string(index=False, na_rep="", float_format="{:.12g}".format))
    if hidden:
        typer.echo(f"Not shown: {hidden:,} more {data.kind}.")
    if data.notes:
        typer.echo("\n" + "\n".join(map(printable, data.notes)))
