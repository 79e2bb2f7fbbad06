"""`gamla app` and `gamla sample`: the two ways to begin."""

import socket
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gamla_core.cli.console import print_figures, say
from gamla_core.cli.options import Seed, number_option
from gamla_core.errors import InputError, counted
from gamla_core.numerics import limits
from gamla_core.resources import APP_FOLDER

commands = typer.Typer()

_LOOPBACK = "127.0.0.1"
_USUAL_PORTS = range(8501, 8601)


@commands.command()
def app(
    port: Annotated[int | None, number_option(limits.PORT, "By default the first free one from 8501.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the app in a web browser.")] = True,
) -> None:
    """Open the explorer. It answers this computer only."""
    import click
    from streamlit.web.cli import main as streamlit

    port = _free_port(port)
    address = f"http://{_LOOPBACK}:{port}"
    threading.Thread(target=_announce, args=(port, address, browser), daemon=True).start()
    # Flags outrank a config.toml in the current folder and STREAMLIT_* variables that were meant for other apps.
    settings = {
        "server.port": port,
        "server.address": _LOOPBACK,
        "server.baseUrlPath": "",
        "browser.gatherUsageStats": False,
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    # Ctrl+C is the ordinary way out.
    with suppress(click.Abort):
        streamlit(["run", str(APP_FOLDER / "app.py"), *flags], standalone_mode=False)


@commands.command()
def sample(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list the samples.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default NAME.csv or NAME.npz.")] = None,
    count: Annotated[int | None, number_option(limits.POINTS, "How many points.")] = None,
    noise: Annotated[
        float | None, number_option(limits.LENGTH_OR_ZERO, "Standard deviation of the noise to add.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write a sample data set to a file."""
    import gamla_core as gc
    from gamla_core import samples

    if name is None:
        return print_figures({name: sample.about for name, sample in samples.SAMPLES.items()})
    data = samples.make(name, count, noise, seed)
    output = output or Path(f"{name}.npz" if data.image_shape else f"{name}.csv")
    return say(*gc.write(output, data), f"Wrote {counted(len(data), 'row')} to {output}.")


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _USUAL_PORTS:
        try:
            socket.create_server((_LOOPBACK, port)).close()
        except OSError:
            continue
        return port
    raise InputError(f"Port {wanted or _USUAL_PORTS[0]} is not free. Choose another with --port.")


def _announce(port: int, address: str, browser: bool) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((_LOOPBACK, port)) == 0:
                break
        time.sleep(0.05)
    typer.echo(f"GAMLA Explorer is at {address}. Press Ctrl+C to stop it.")
    if browser:
        webbrowser.open(address)
