"""The same work on CUDA and on two CPU cores. It needs only what a fit needs."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.harness import Options, Table, failed, in_child, seconds, timed

Results = dict[tuple[str, str], tuple[float, float] | str]


def run(options: Options) -> list[Table]:
    import torch

    if not torch.cuda.is_available() and not options.quick:
        return [Table("GPU", "Skipped: there is no CUDA device.", [])]
    name = torch.cuda.get_device_name() if torch.cuda.is_available() else "No CUDA device"
    table = Table(
        "GPU",
        f"{name}, after a warm-up on small inputs, against two CPU cores of the same machine. "
        "Times run from NumPy in to NumPy out.",
        ["Work", "CUDA", "Two cores", "Speed-up", "Error", "On CUDA", "On two cores"],
    )
    on_gpu = in_child(_measure, "cuda", options) if torch.cuda.is_available() else {}
    for (work, error), cpu in in_child(_measure, "cpu", options, cores=options.size(2, 1)).items():
        gpu = on_gpu.get((work, error), "skipped")
        times = [each if isinstance(each, str) else seconds(each[0]) for each in (gpu, cpu)]
        errors = ["" if isinstance(each, str) else f"{each[1]:.3g}" for each in (gpu, cpu)]
        ratio = "" if isinstance(gpu, str) or isinstance(cpu, str) else f"{cpu[0] / gpu[0]:.1f}×"
        table.add(work, *times, ratio, error, *errors)
    return [table]


def _measure(device: str, options: Options) -> Results:
    if not options.quick:
        _cases(device, Options(quick=True))
    return _cases(device, options)


def _cases(device: str, options: Options) -> Results:
    from sklearn.decomposition import PCA

    import gamla_core as gc
    from benchmarks.inputs import NOISE, digits, pebble, pebble_distance, rms, round_trip_error

    count, few, steps = options.size((1_000_000, 20_000, 3_000), (4_000, 2_000, 40))
    points, (seen, held) = pebble(count, NOISE), digits(options.size(None, 140))
    surface = gc.Gamla(dim=2, device=device)

    def off(found: Any) -> float:
        return rms(pebble_distance(found[:100_000])) / NOISE

    cases: dict[tuple[str, str], tuple[Callable, Callable]] = {
        (f"Fit a closed surface, {count:,} points", "RMS distance / noise"): (
            partial(surface.fit, points),
            lambda model: rms(model.distance(pebble(20_000, seed=1))) / NOISE,
        ),
        (f"Project {count:,} points", "RMS distance / noise"): (partial(surface.project, points), off),
        (f"Denoise {count:,} points", "RMS distance / noise"): (partial(gc.denoise, points, device=device), off),
        (f"CycleGAN, {steps:,} steps on {few:,} points", "RMS distance / noise"): (
            partial(gc.denoise, pebble(few, 4 * NOISE), "cyclegan", dim=2, steps=steps, device=device),
            lambda found: off(found) / 4,
        ),
    }
    if device == "cuda" or not options.quick:  # few images take about as many steps as many
        cases[f"Fit {len(seen):,} MNIST digits, dim 12", "Held-out squared error / PCA's"] = (
            partial(gc.Gamla(dim=12, device=device).fit, seen),
            lambda model: round_trip_error(model, held) / round_trip_error(PCA(12).fit(seen), held),
        )
    results: Results = {}
    for names, (work, judge) in cases.items():
        try:
            found, taken = timed(work)
            results[names] = taken, judge(found)
        except Exception as error:  # the other rows are still wanted
            results[names] = failed(error)
        print(f"{device}: {names[0]}: {results[names]}", file=sys.stderr, flush=True)
    return results
