"""The `gamla` command. Every module here that has a `commands` Typer contributes to it."""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from gamla_core.cli.console import printable
from gamla_core.errors import GamlaError
from gamla_core.workspace.startup import tune_process

_LISTED_FIRST = ("app", "info", "models", "equations")


def build() -> typer.Typer:
    """The command, with the subcommands of every module in this package."""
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
    modules = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    for name in dict.fromkeys([*_LISTED_FIRST, *modules]):
        if commands := getattr(import_module(f"{__name__}.{name}"), "commands", None):
            root.add_typer(commands)
    return root


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit. An error meant for users is one sentence, with status 1."""
    tune_process()
    try:
        build()(args=arguments, prog_name="gamla")
    except GamlaError as error:
        typer.echo(printable(f"Error: {error}"), err=True)
        sys.exit(1)
