"""Points for a flow from a file, and its curves to one."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from gamla_core import io
from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset, listing
from gamla_core.errors import InputError
from gamla_core.flows.curves import Traced
from gamla_core.flows.inputs import degree_columns
from gamla_core.flows.spaces import to_degrees

CURVE_FORMATS = (*io.TABLE_FORMATS, ".geojson", ".obj", ".ply")


def read_points(path: str | os.PathLike[str], **reading: Any) -> Dataset:
    """As `gamla_core.read`, but latitude and longitude are the points wherever a table has them."""
    if not reading.get("columns"):
        reading["columns"] = point_columns(path, reading.get("decimal"), reading.get("part")) or None
    return io.read(path, **reading)


def point_columns(path: str | os.PathLike[str], decimal: str | None = None, part: str | None = None) -> list[str]:
    """A file's latitude and longitude columns, or none."""
    return degree_columns(list(io.preview(path, decimal=decimal, part=part, rows=0).columns))


def write_curves(path: str | os.PathLike[str], traced: Traced) -> tuple[str, ...]:
    """A table with a row a point, GeoJSON lines, or OBJ or PLY segments, as the extension says. Returns notes."""
    suffix = Path(path).suffix.lower()
    if suffix not in CURVE_FORMATS:
        raise InputError(f"{Path(path).name}: curves can be written as {listing(CURVE_FORMATS, 'or')}.")
    if suffix == ".geojson":
        with replacing(path) as draft:
            draft.write_text(to_geojson(traced), encoding="utf-8")
        return ()
    if suffix in io.TABLE_FORMATS:
        return io.write(path, traced.to_frame(), unit=traced.unit, settings={"scale": traced.scale})
    return io.write(path, traced.to_shape())


def to_geojson(traced: Traced) -> str:
    """A feature for each curve that has a length."""
    if not traced.on_globe:
        raise InputError("GeoJSON holds curves on the globe only. Write CSV instead.")
    scale = traced.scale if np.isfinite(traced.scale) else None  # JSON has no infinity
    features = [
        {
            "type": "Feature",
            "properties": {"name": curve.name, "length_radians": curve.length, "scale_radians": scale},
            "geometry": {"type": "MultiLineString", "coordinates": _cut_at_date_line(curve.points)},
        }
        for curve in traced.curves
        if len(curve.points) > 1
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def _cut_at_date_line(points: np.ndarray) -> list[list[list[float]]]:
    """Maps would otherwise draw the crossing the long way round (RFC 7946 asks for the cut)."""
    line = np.column_stack(to_degrees(points)[::-1])
    pieces = [piece.tolist() for piece in np.split(line, np.flatnonzero(np.abs(np.diff(line[:, 0])) > 180) + 1)]
    for before, after in zip(pieces, pieces[1:], strict=False):
        (east, north), (next_east, next_north) = before[-1], after[0]
        share = (180 - abs(east)) / max(360 - abs(east) - abs(next_east), 1e-12)
        edge, crossing = float(np.copysign(180, east)), north + share * (next_north - north)
        before.append([edge, crossing])
        after.insert(0, [-edge, crossing])
    return pieces
