"""GAMLA beside other tools: the same input, in the same process, with time and error."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch
from sklearn.decomposition import PCA

import gamla_core as gc
from benchmarks import inputs
from benchmarks.harness import Options, Table, failed, measured, mebibytes, peak_memory, seconds
from benchmarks.inputs import NOISE, pebble, pebble_distance, pebble_normals, rms
from gamla_core.samples.comparison import angle_errors, open3d_normals

NEIGHBOURS = (15, 30, 60, 120, 240)
Tools = Mapping[str, Callable[[], Any]]


def run(options: Options) -> list[Table]:
    few = inputs.s_curve(2_000)[0]
    gc.Gamla(dim=2).fit(few)  # first calls load code
    _adam_autoencoder(few, 2, 8, 1)
    count = options.size(50_000, 3_000)
    return [_normals(count), _smoothing(count), _images(options)]


def compare(table: Table, tools: Tools, judge: Callable[[Any], list[str]]) -> Table:
    for name, work in tools.items():
        try:
            found, taken = measured(work)
            table.add(name, seconds(taken), mebibytes(peak_memory()), *judge(found))
        except ImportError as missing:
            table.add(name, f"skipped: {missing}")
        except Exception as error:  # the other rows are still wanted
            table.add(name, failed(error))
    return table


def peers_table(title: str, about: str, *errors: str) -> Table:
    return Table(f"Peers: {title}", about, ["Tool", "Time", "Peak memory", *errors])


def _best_of_sweep(name: str, work: Callable[[int], Any], error: Callable[[Any], float]) -> Tools:
    """Open3D at the usual 30 neighbours, and at the number that the truth shows to be best."""
    try:
        import_module("open3d")
    except ImportError:
        return {name: partial(import_module, "open3d")}
    best = min(NEIGHBOURS, key=lambda count: error(work(count)))
    return {f"{name}, {count} neighbours{' (best)' * (count == best)}": partial(work, count) for count in (30, best)}


def _normals(count: int) -> Table:
    points = pebble(count, NOISE)

    def error(normals: np.ndarray) -> float:
        return float(angle_errors(normals, pebble_normals(points)).mean())

    tools = {"GAMLA, fit and normals": lambda: gc.Gamla(dim=2).fit(points).normals(points)}
    about = (
        f"{count:,} points on the closed surface, with noise {NOISE}. Open3D's best is chosen against the truth from "
        f"{', '.join(map(str, NEIGHBOURS))} neighbours, and its time leaves out that search and orienting the normals."
    )
    peers = _best_of_sweep("Open3D", partial(open3d_normals, points), error)
    return compare(
        peers_table("normals", about, "Mean error"), {**tools, **peers}, lambda found: [f"{error(found):.2f}°"]
    )


def _smoothing(count: int) -> Table:
    points = pebble(count, 2 * NOISE)

    def error(found: np.ndarray) -> float:
        return rms(pebble_distance(found)) / (2 * NOISE)

    def open3d_mls(neighbours: int) -> np.ndarray:
        nearest = import_module("open3d").geometry.KDTreeSearchParamKNN(neighbours)
        return np.array(inputs.open3d_cloud(points).smooth_mls(nearest).points)

    tools: Tools = {"GAMLA, denoise": partial(gc.denoise, points), **_best_of_sweep("Open3D MLS", open3d_mls, error)}
    about = f"{count:,} points on the closed surface, with noise {2 * NOISE}. Open3D's best is chosen as for normals."
    return compare(
        peers_table("denoising", about, "RMS distance / noise"), tools, lambda found: [f"{error(found):.3f}"]
    )


def _images(options: Options) -> Table:
    (seen, held), steps = inputs.digits(options.size(None, 35)), options.size((1_000, 4_000), (20,))

    def error(found: Any) -> list[str]:
        return [f"{rms(found(held)[1] - held) ** 2 if callable(found) else inputs.round_trip_error(found, held):.2f}"]

    tools = {
        "GAMLA": partial(gc.Gamla(dim=12).fit, seen),
        **{f"Adam autoencoder, {count:,} steps": partial(_adam_autoencoder, seen, 12, 256, count) for count in steps},
        "PCA": partial(PCA(12).fit, seen),
    }
    about = (
        f"{len(seen):,} images of the MNIST sample, in 12 dimensions, judged on {len(held):,} others. The Adam "
        "autoencoder has two hidden ReLU layers each way, batches of 128 and a learning rate of 0.001."
    )
    return compare(peers_table("images", about, "Squared error an image"), tools, error)


def _adam_autoencoder(rows: np.ndarray, dim: int, width: int, steps: int) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Train one, and return the function from rows to their codes and reconstructions."""

    def network(first: int, last: int) -> torch.nn.Module:
        layer, relu = torch.nn.Linear, torch.nn.ReLU()
        return torch.nn.Sequential(layer(first, width), relu, layer(width, width), relu, layer(width, last))

    torch.manual_seed(0)
    seen, both = torch.tensor(rows).float(), torch.nn.Sequential(network(len(rows.T), dim), network(dim, len(rows.T)))
    adam = torch.optim.Adam(both.parameters(), 1e-3)
    for chosen in torch.randint(len(seen), (steps, 128)):
        adam.zero_grad()
        (both(seen[chosen]) - seen[chosen]).square().mean().backward()
        adam.step()
    return lambda new: [part(torch.tensor(new).float()).detach().numpy() for part in (both[0], both)]
