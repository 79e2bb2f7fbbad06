"""Sample surfaces and curves, each about one unit across."""

from collections.abc import Callable

import numpy as np
from numpy import cos, pi, sin
from numpy.random import Generator

from gamla_core.dataset import Dataset
from gamla_core.resources import ASSETS

TRUE_NORMAL = ("true_nx", "true_ny", "true_nz")

Parametrisation = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]

_BUNNY_STEPS_PER_UNIT = 65_000
_DIFFERENCE_STEP = 1e-4


def bunny(rng: Generator, count: int) -> Dataset:
    with np.load(ASSETS / "bunny.npz") as stored:
        corners = (stored["vertices"] / _BUNNY_STEPS_PER_UNIT)[stored["face_steps"].T.cumsum(axis=0)]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    faces = rng.choice(len(areas), count, p=areas / areas.sum())
    points = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), corners[faces])
    return Dataset(points, ("x", "y", "z"), dict(zip(TRUE_NORMAL, normals[faces].T / areas[faces], strict=True)))


def quadric(rng: Generator, count: int) -> Dataset:
    """GAMLA Eq. 5."""
    return _surface(lambda x, y: (x, y, -0.2 * x + 0.5 * x**2 + 0.2 * x * y), *rng.uniform(-1, 1.5, (2, count)))


def cylinder(rng: Generator, count: int) -> Dataset:
    """GAMLA Eq. 8."""
    angle, along = rng.uniform(0, 1.5 * pi, count), rng.uniform(-0.4, 0.4, count)
    return _surface(lambda a, z: (0.4 * cos(a) + 0.4, 0.4 * sin(a), z), angle, along)


def swiss_roll(rng: Generator, count: int) -> Dataset:
    """GAMLA Eq. 9."""
    along, turn = rng.uniform(0, 0.8, count), rng.uniform(1.5 * pi, 4.5 * pi, count)
    return _surface(lambda y, t: (0.04 * t * cos(t), y, 0.04 * t * sin(t)), along, turn)


def holed_sheet(rng: Generator, count: int) -> Dataset:
    x, y = rng.uniform([-0.7, -0.5], [0.7, 0.5], (2 * count + 50, 2)).T
    kept = (np.hypot(x + 0.28, y - 0.05) > 0.2) & (np.hypot(x - 0.35, y + 0.15) > 0.12)
    return _surface(lambda x, y: (x, y, 0.12 * sin(4 * x) * cos(3 * y)), x[kept][:count], y[kept][:count])


def sphere(rng: Generator, count: int) -> Dataset:
    around, up = rng.uniform(0, 2 * pi, count), np.arcsin(rng.uniform(-1, 1, count))
    return _surface(lambda a, b: (0.5 * cos(a) * cos(b), 0.5 * sin(a) * cos(b), 0.5 * sin(b)), around, up)


def torus(rng: Generator, count: int) -> Dataset:
    def place(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
        return (0.4 + 0.15 * cos(b)) * cos(a), (0.4 + 0.15 * cos(b)) * sin(a), 0.15 * sin(b)

    around, tube = rng.uniform(0, 2 * pi, (2, 3 * count + 50))
    by_area = rng.uniform(0, 0.55, len(tube)) < 0.4 + 0.15 * cos(tube)
    return _surface(place, around[by_area][:count], tube[by_area][:count])


def pipe(rng: Generator, count: int) -> Dataset:
    angle, along = rng.uniform(0, 2 * pi, count), rng.uniform(-0.6, 0.6, count)
    return _surface(lambda a, x: (x, 0.2 * cos(a), 0.2 * sin(a)), angle, along)


def moebius(rng: Generator, count: int) -> Dataset:
    def place(a: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, ...]:
        return (0.4 + w * cos(a / 2)) * cos(a), (0.4 + w * cos(a / 2)) * sin(a), w * sin(a / 2)

    return _surface(place, rng.uniform(0, 2 * pi, count), rng.uniform(-0.14, 0.14, count))


def spiral(rng: Generator, count: int) -> Dataset:
    turn = np.sqrt(rng.uniform(pi**2, (5.5 * pi) ** 2, count))
    return Dataset(0.03 * np.column_stack([turn * cos(turn), turn * sin(turn)]), ("x", "y"))


def circle(rng: Generator, count: int) -> Dataset:
    angle = rng.uniform(0, 2 * pi, count)
    return Dataset(np.column_stack([cos(angle), sin(angle)]), ("x", "y"))


def knot(rng: Generator, count: int) -> Dataset:
    t = rng.uniform(0, 2 * pi, count)
    return Dataset(np.column_stack([sin(t) + 2 * sin(2 * t), cos(t) - 2 * cos(2 * t), -sin(3 * t)]) / 6, tuple("xyz"))


def _surface(place: Parametrisation, u: np.ndarray, v: np.ndarray) -> Dataset:
    """Points with their normal and curvatures, from the two fundamental forms."""
    h = _DIFFERENCE_STEP

    def at(du: float, dv: float) -> np.ndarray:
        return np.column_stack(place(u + h * du, v + h * dv))

    points, east, west, north, south = at(0, 0), at(1, 0), at(-1, 0), at(0, 1), at(0, -1)
    xu, xv = (east - west) / (2 * h), (north - south) / (2 * h)
    xuu, xvv = (east - 2 * points + west) / h**2, (north - 2 * points + south) / h**2
    xuv = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / (4 * h**2)
    normals = np.cross(xu, xv)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    uu, uv, vv = np.vecdot(xu, xu), np.vecdot(xu, xv), np.vecdot(xv, xv)
    bend_uu, bend_uv, bend_vv = (-np.vecdot(second, normals) for second in (xuu, xuv, xvv))
    truth = {
        **dict(zip(TRUE_NORMAL, normals.T, strict=True)),
        "true_gaussian": (bend_uu * bend_vv - bend_uv**2) / (uu * vv - uv**2),
        "true_mean": (bend_uu * vv - 2 * bend_uv * uv + bend_vv * uu) / (2 * (uu * vv - uv**2)),
    }
    return Dataset(points, ("x", "y", "z"), truth)
