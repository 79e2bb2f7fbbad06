"""How well the deviation map finds a 5 mm dent under 1 mm of noise, at map coordinates, with default settings.

python benchmarks/dents.py [--seeds 3]
"""

from collections.abc import Callable

import numpy as np
import typer
from numpy import cos, pi, sin

import gamla_core as gc
from gamla_core.deliverables import deviation_map
from gamla_core.meshes.measures import unit

DEPTH, NOISE, WIDTH, POINTS = 0.005, 0.001, 0.06, 60_000
ORIGIN = np.array([637_000, 5_849_000, 400])

Place = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]
SHAPES: dict[str, Place] = {
    "pipe": lambda u, v: (cos(pi * u) / 2, sin(pi * u) / 2, v),
    "cone": lambda u, v: ((0.5 + v / 5) * cos(pi * u), (0.5 + v / 5) * sin(pi * u), v),
    "sphere": lambda u, v: (0.7 * (1 - v**2) ** 0.5 * cos(pi * u), 0.7 * (1 - v**2) ** 0.5 * sin(pi * u), 0.7 * v),
    "elbow": lambda u, v: ((3 + cos(pi * u)) * cos(0.7 * v) / 2, (3 + cos(pi * u)) * sin(0.7 * v) / 2, sin(pi * u) / 2),
    "wavy panel": lambda u, v: (u, v, 0.15 * sin(2 * u) * cos(1.5 * v)),
}


def trial(place: Place, seed: int) -> tuple[float, float, int]:
    """The depth found, how far it is from the dent's centre, and how many other regions are listed."""
    rng = np.random.default_rng(seed)
    u, v = rng.uniform(-1, 1, (2, POINTS)) * (1 - 1e-5)
    u[0], v[0] = 0.7 * u[0], 0.6 * v[0]
    points, along, across = (np.column_stack(place(u + du, v + dv)) for du, dv in ((0, 0), (1e-6, 0), (0, 1e-6)))
    dent = DEPTH * np.exp(-np.square(points - points[0]).sum(axis=1) / (2 * WIDTH**2))
    scan = points - dent[:, None] * unit(np.cross(along - points, across - points))
    scan += rng.normal(0, NOISE, scan.shape) + ORIGIN
    regions = deviation_map(gc.Gamla(2, random_state=seed).fit(scan), scan).regions()
    if regions.empty:
        return 0.0, np.nan, 0
    miss = np.linalg.norm(regions[["x", "y", "z"]].to_numpy()[0] - ORIGIN - points[0])
    return abs(regions["depth"][0]), float(miss), len(regions) - 1


def main(seeds: int = 3) -> None:
    for name, place in SHAPES.items():
        depths, residuals, others = np.array([trial(place, seed) for seed in range(seeds)]).T
        typer.echo(
            f"{name:<11} depth {1e3 * depths.min():.2f} to {1e3 * depths.max():.2f} mm, "
            f"place within {1e3 * residuals.max():.0f} mm, {others.sum():.0f} other regions"
        )


if __name__ == "__main__":
    typer.run(main)
