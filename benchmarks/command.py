"""The `gamla` command, from its start to its exit.

A child's peak memory starts from its parent's, so this module imports nothing heavy.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from benchmarks.harness import Case, Options, Table, by_size, in_child

# The arguments, the input, and whether the cost follows the size of the input.
COMMANDS = [
    ("--help", "", False),
    ("info closed.ply", "{points:,} points", True),
    ("fit closed.ply -o closed.gamla --dim 2", "{points:,} points", True),
    ("fit open.ply -o open.gamla --dim 2", "{points:,} points", False),
    ("apply closed.gamla closed.ply -o out.csv", "{points:,} points", True),
    ("quads closed.gamla -o out.obj --faces {quads}", "{quads:,} quads", True),
    ("levels closed.gamla -o out.obj -c 0.03", "model", False),
    ("equation closed.gamla -o out.py", "model", False),
    ("pattern open.gamla -o out.dxf --unit m", "model", False),
    ("deviation open.gamla open.ply -o out.png", "{points:,} points", False),
    ("report open.gamla open.ply -o out.html", "{points:,} points", False),
    ("anomalies closed.gamla closed.ply -o out.parquet", "{points:,} points", True),
    ("fit part.stl -o part.gamla", "bracket", True),
    ("creases part.gamla -o out.obj", "model", False),
    ("section part.gamla --along x --every 2 -o out.dxf", "model", False),
    ("align part.gamla moved.ply -o out.ply", "{points:,} points", True),
    ("quads closed.gamla --texture painted.ply -o out.glb --faces 1000", "{points:,} points", True),
    ("info scene.ply --isolate floor --isolate cluster", "{points:,} points", True),
    ("denoise closed.ply -o out.ply", "{points:,} points", True),
    ("cells counts.h5ad -o out.csv", "{cells:,} cells", False),
    ("flow bands.csv -o out.csv", "{points:,} points", False),
]


def run(options: Options) -> list[Table]:
    about = "Each time includes starting Python and loading the libraries. `closed` and `open` are the two surfaces."
    sizes = options.size([(10_000, True), (200_000, False)], [(3_000, True)])
    return [by_size("Command", about, _cases, sizes, memory=float)]


def _cases(size: tuple[int, bool]) -> Iterator[Case]:
    points, everything = size
    amounts = {"points": points, "quads": max(points // 10, 500), "cells": points // 20}
    with TemporaryDirectory() as folder:
        in_child(_write_inputs, Path(folder), points, amounts["cells"] if everything else 1)
        for line, amount, grows in COMMANDS:
            if everything or grows:
                name = f"`gamla {line.format(quads='N')}`"
                yield name, amount.format(**amounts), partial(_gamla, line.format(**amounts).split(), folder)


def _write_inputs(folder: Path, points: int, cells: int) -> None:
    from benchmarks.inputs import NOISE, bracket, bracket_scan, painted, pebble, s_curve, scene
    from gamla_core import Dataset, Shape, io
    from gamla_core.cells import synthetic_cells
    from gamla_core.cells.files import write_counts
    from gamla_core.flows import synthetic_bands

    io.write(folder / "closed.ply", Dataset(pebble(points, NOISE)))
    io.write(folder / "open.ply", Dataset(s_curve(points, NOISE)[0]))
    io.write(folder / "part.stl", Shape(bracket().points, bracket().faces))
    io.write(folder / "moved.ply", Dataset(bracket_scan(points)[:, [1, 2, 0]] + 100))
    io.write(folder / "painted.ply", painted(points))
    io.write(folder / "scene.ply", scene(points))
    io.write(folder / "bands.csv", synthetic_bands(points))
    write_counts(folder / "counts.h5ad", synthetic_cells(cells))


def _gamla(arguments: list[str], folder: str) -> int:
    """Run the command, and return its peak memory in bytes."""
    with TemporaryFile("w+") as errors:
        child = subprocess.Popen([sys.executable, "-m", "gamla_core.cli", *arguments], cwd=folder, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            errors.seek(0)
            raise RuntimeError(errors.read()[-200:])
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
