"""What was read, in the words that the command and the app both show."""

from typing import TYPE_CHECKING

import numpy as np

from gamla_core.dataset import Dataset, is_numeric, listing
from gamla_core.io.metadata import crs_name

if TYPE_CHECKING:
    import pandas as pd

LAS_CLASSES = {
    0: "never classified",
    1: "unclassified",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    7: "low noise",
    9: "water",
    10: "rail",
    11: "road surface",
    13: "wire guard",
    14: "wire conductor",
    15: "transmission tower",
    16: "wire connector",
    17: "bridge deck",
    18: "high noise",
}


def summary(data: Dataset) -> dict[str, str]:
    """Facts on the whole data set; those that do not apply are left out."""
    gaps = int((~data.valid).sum())
    facts = {
        "Rows": f"{len(data):,}",
        "Rows with missing values": f"{gaps:,}" if gaps else None,
        "Kind": data.kind,
        "Image size": data.image_shape and " × ".join(map(str, data.image_shape)),
        "Columns": None if data.image_shape else f"{data.points.shape[1]:,} ({listing(data.column_names, most=6)})",
        "Triangles": None if data.faces is None else f"{len(data.faces):,}",
        "Unit": data.unit,
        "Reference system": data.crs and crs_name(data.crs),
        "Classes": _classes(data),
    }
    return {name: value for name, value in facts.items() if value}


def _classes(data: Dataset) -> str | None:
    if data.las_header is None or "classification" not in data.attributes:
        return None
    codes, counts = np.unique(data.attributes["classification"], return_counts=True)
    return ", ".join(
        f"{code} {LAS_CLASSES.get(code, 'other')} ({count:,})" for code, count in zip(codes, counts, strict=True)
    )


def column_summary(data: Dataset) -> "pd.DataFrame":
    """A row a column: its role, its least and greatest value (NaN for text), and how many values are missing."""
    import pandas as pd

    if data.image_shape:
        fitted = {"pixels": data.points.ravel()}
    else:
        fitted = dict(zip(data.column_names, data.points.T, strict=True))
    roles = {data.label_column: "label", data.id_column: "ID"}
    role = {"coordinates": "coordinate", "measurements": "measurement", "images": "image"}[data.kind]
    rows = [(name, role, *_extent(values)) for name, values in fitted.items()]
    rows += [(name, roles.get(name, "attribute"), *_extent(values)) for name, values in data.attributes.items()]
    return pd.DataFrame(rows, columns=["column", "role", "min", "max", "missing"])


def _extent(values: np.ndarray) -> tuple[float, float, int]:
    if not is_numeric(values):
        return np.nan, np.nan, int((values == "").sum())
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values)), int(np.isnan(values).sum())
