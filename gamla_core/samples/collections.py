"""Sample image sets and tables."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from gamla_core.dataset import Dataset
from gamla_core.numerics import limits
from gamla_core.resources import ASSETS

_PICTURE_SIDE = 32
# Name: typical value and spread.
_INDICATORS = {
    "body_weight_g": (27.0, 2.8),
    "lean_mass_g": (20.0, 1.9),
    "fat_mass_g": (5.2, 1.0),
    "glucose_mg_dl": (190.0, 24.0),
    "cholesterol_mg_dl": (92.0, 12.0),
    "triglycerides_mg_dl": (85.0, 14.0),
    "heart_weight_mg": (135.0, 14.0),
    "heart_rate_bpm": (720.0, 32.0),
    "bone_density_mg_cm2": (52.0, 3.0),
}
# Planted shifts, in spreads.
_ANOMALIES = {
    "metabolic": {"glucose_mg_dl": 2.2, "triglycerides_mg_dl": 1.5},
    "cardiac": {"heart_weight_mg": 2.0, "heart_rate_bpm": -1.6},
}
_SHARE_OF_EACH_ANOMALY = 0.08
_SYNTHETIC = "Synthetic: these values were generated, and describe no real animal."


def rotating_shape(rng: Generator, count: int) -> Dataset:
    """A lopsided blob, which looks the same at no two angles."""
    limits.check_values(count, _PICTURE_SIDE**2)
    angles = np.sort(rng.uniform(0, 2 * np.pi, count))
    y, x = np.mgrid[-1 : 1 : _PICTURE_SIDE * 1j, -1 : 1 : _PICTURE_SIDE * 1j].reshape(2, -1)
    bearing = np.arctan2(-y, x) - angles[:, None]
    outline = 0.5 + 0.17 * np.cos(bearing) + 0.1 * np.cos(2 * bearing) + 0.13 * np.cos(3 * bearing + 0.6)
    pictures = 0.5 + 0.5 * np.tanh((outline - np.hypot(x, y)) / 0.06)
    return _images(pictures, _PICTURE_SIDE, {"angle": np.degrees(angles)})


def mnist(rng: Generator, count: int) -> Dataset:
    with np.load(ASSETS / "mnist.npz") as stored:
        images, digits = stored["images"], stored["digits"]
    return replace(_images(images.reshape(len(images), -1), images.shape[1], {"label": digits}), label_column="label")


def breast_cancer(rng: Generator, count: int) -> Dataset:
    from sklearn.datasets import load_breast_cancer

    table = load_breast_cancer()
    names, diagnosis = tuple(map(str, table.feature_names)), table.target_names[table.target]
    return Dataset(table.data, names, {"diagnosis": diagnosis}, kind="measurements", label_column="diagnosis")


def controls(rng: Generator, count: int) -> Dataset:
    data = _phenotypes(rng, np.full(count, "normal"), "control")
    return replace(data, attributes={"mouse": data.attributes["mouse"]}, label_column=None)


def knockouts(rng: Generator, count: int) -> Dataset:
    shares = [1 - _SHARE_OF_EACH_ANOMALY * len(_ANOMALIES), *[_SHARE_OF_EACH_ANOMALY] * len(_ANOMALIES)]
    return _phenotypes(rng, rng.choice(["normal", *_ANOMALIES], count, p=shares), "knockout")


def _images(rows: np.ndarray, side: int, attributes: dict[str, np.ndarray]) -> Dataset:
    return Dataset(rows.astype(np.float64), attributes=attributes, image_shape=(side, side), kind="images")


def _phenotypes(rng: Generator, planted: np.ndarray, prefix: str) -> Dataset:
    """Nine indicators that depend, not quite linearly, on three hidden traits."""
    size, fat, activity = rng.normal(size=(3, len(planted))).clip(-3, 3)
    standard = np.column_stack(
        [
            0.85 * size + 0.5 * fat,
            0.95 * size + 0.3 * np.tanh(activity),
            0.3 * size + 0.85 * fat + 0.15 * fat**2,
            0.8 * fat - 0.5 * activity + 0.15 * fat * activity,
            0.5 * size + 1.2 * np.tanh(fat),
            0.7 * fat - 0.6 * activity + 0.15 * activity**2,
            0.8 * size + 0.5 * activity + 0.1 * size * activity,
            -0.5 * size + 0.85 * activity,
            1.2 * np.tanh(size) + 0.5 * activity - 0.1 * fat**2,
        ]
    )
    standard += rng.normal(0, 0.12, standard.shape)
    strength = rng.uniform(0.7, 1.4, (len(planted), 1))
    for anomaly, shifts in _ANOMALIES.items():
        standard += (planted == anomaly)[:, None] * strength * [shifts.get(name, 0) for name in _INDICATORS]
    typical, spread = np.transpose(list(_INDICATORS.values()))
    ids = np.char.mod(f"{prefix}-%05d", np.arange(1, len(planted) + 1))
    return Dataset(
        np.round(typical + spread * standard, 2),
        tuple(_INDICATORS),
        {"mouse": ids, "planted": planted},
        notes=(_SYNTHETIC,),
        kind="measurements",
        id_column="mouse",
        label_column="planted",
    )
