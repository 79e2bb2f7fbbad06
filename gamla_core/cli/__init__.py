"""The `gamla` command."""

import io
import sys
from collections.abc import Sequence

import typer

from gamla_core.cli import (
    anomalies,
    app,
    cad,
    cells,
    deliverables,
    denoise,
    equations,
    flow,
    info,
    inspection,
    models,
    studies,
)
from gamla_core.errors import GamlaError, printable, unexpected
from gamla_core.workspace.startup import tune_process

# In the order of `gamla --help`.
_MODULES = (app, info, models, equations, anomalies, cells, inspection, deliverables, cad, denoise, flow, studies)


def build() -> typer.Typer:
    """The command, with its subcommands."""
    # Plain help keeps Rich out of start-up, and square brackets in a file name stay text.
    root = typer.Typer(
        name="gamla",
        help="Charts, equations and quad meshes for points near a manifold.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    root.callback()(lambda: None)
    for module in _MODULES:
        root.add_typer(module.commands)
    return root


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit. An error meant for users is one sentence, with status 1."""
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Windows pipe's code page lacks most of the letters that a file or a column may be named in.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(args=arguments, prog_name="gamla")
    except (GamlaError, MemoryError, OSError) as error:
        typer.echo(printable(f"Error: {error if isinstance(error, GamlaError) else unexpected(error)}"), err=True)
        sys.exit(1)
