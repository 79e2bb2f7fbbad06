"""LAS and LAZ, both ways, through laspy."""

import copy
import struct
from pathlib import Path

import laspy
import numpy as np
import pyproj

from gamla_core.dataset import COLOR_NAMES, UNITS, Dataset, counted
from gamla_core.errors import InputError
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table, distinct

BATCH = 2_000_000
RECORD_HEADER_BYTES = 54
LONGEST_NAME = 32


def read(path: Path, hints: Hints) -> Table:
    size = path.stat().st_size
    with path.open("rb") as file:
        signature, points_start, records = struct.unpack("<4s92xII", file.read(104))
    if signature != b"LASF":
        raise InputError("it does not begin with 'LASF', so it is not really LAS or LAZ.")
    limits.check_present(points_start, size, "bytes")
    limits.check_present(records, points_start // RECORD_HEADER_BYTES, "records")
    with laspy.open(path, read_evlrs=False) as reader:
        header = reader.header
        limits.check_shape(header.point_count)
        limits.check_present(header.number_of_evlrs, size // RECORD_HEADER_BYTES, "records")
        if not header.are_points_compressed:
            limits.check_present(header.point_count, (size - points_start) // header.point_format.size, "points")
        reader.read_evlrs()
        # In batches, so that memory follows what a compressed file holds and not what it claims.
        batches = [_columns(points) for points in reader.chunk_iterator(BATCH)]
    names = list(batches[0]) if batches else []
    table = Table({name: np.concatenate([batch.pop(name) for batch in batches]) for name in names}, las_header=header)
    limits.check_present(header.point_count, len(table), "points")
    _add_reference_system(table, header)
    return table


def _columns(points: laspy.ScaleAwarePointRecord) -> dict[str, np.ndarray]:
    columns = {axis: np.array(points[axis]) for axis in "xyz"}
    for name in list(points.point_format.dimension_names)[3:]:
        values = np.array(points[name])
        parts = {name: values} if values.ndim == 1 else {f"{name}_{at + 1}": v for at, v in enumerate(values.T)}
        columns |= {f"extra_{key}" if key in columns else key: part for key, part in parts.items()}
    return columns


def _add_reference_system(table: Table, header: laspy.LasHeader) -> None:
    try:
        crs = header.parse_crs()
    except pyproj.exceptions.CRSError:
        table.notes.append("Its reference system is not understood; a LAS or LAZ export still keeps it.")
        return
    if crs is None or not crs.axis_info:
        return
    table.crs = crs.to_wkt()
    metres = [axis.unit_conversion_factor for axis in crs.axis_info]
    if crs.is_geographic:
        table.notes.append("Its x and y are degrees, not lengths, which distorts the shape. Project it before a fit.")
    elif not np.allclose(metres, metres[0], rtol=1e-4):
        table.notes.append("Its heights are in another unit than x and y, which distorts the shape. Convert them.")
    else:
        table.unit = next((unit for unit, size in UNITS.items() if abs(size / metres[0] - 1) < 1e-7), None)


def write(path: Path, data: Dataset, attributes: dict[str, np.ndarray]) -> list[str]:
    """Attributes go to the standard field of their name if they fit it, and to extra bytes otherwise."""
    notes = []
    valid = data.valid
    if not valid.any():
        raise InputError("No row has all three coordinates, so there is nothing to write.")
    if not valid.all():
        lost = counted((~valid).sum(), "row")
        notes.append(f"LAS cannot hold a missing coordinate: left out {lost}. The field 'row' counts from 0.")
        attributes = {"row": data.rows.astype(np.uint32), **attributes}
    points = data.points[valid]
    colors = data.colors() if data.las_header is None else None
    if colors is not None:
        attributes = {**attributes, **dict(zip(COLOR_NAMES, colors.T.astype(np.uint16) * 257, strict=True))}
    header = _header(data, colors is not None)
    if data.las_header is None or not _on_grid(points, header):
        header.offsets = np.round((points.min(axis=0) + points.max(axis=0)) / 2, 3)
        reach = np.abs(points - header.offsets).max()
        header.scales = np.full(3, 10.0 ** np.ceil(np.log10(max(reach, 1e-3) / (2**31 - 1))))
        notes.append(f"LAS holds coordinates as whole steps; the step here is {header.scales[0]:g}.")

    standard = {field.name: field for field in header.point_format.dimensions}
    fields, extra = {}, {}
    for name, values in attributes.items():
        field = standard.get(name.lower())
        if field is not None and field.name not in fields and _fits(values[valid], field):
            fields[field.name] = values[valid].astype(field.dtype or np.uint8)
        else:
            short = (f"extra_{name}" if field or name.upper() in standard else name).encode("ascii", "replace")
            extra[name] = short[: LONGEST_NAME - 3 * (len(short) > LONGEST_NAME)].decode()
    for name, stored in zip(extra, distinct(extra.values()), strict=True):
        values = attributes[name][valid]
        fields[stored] = values.astype(np.uint8) if values.dtype.kind == "b" else values
        header.add_extra_dim(laspy.ExtraBytesParams(stored, fields[stored].dtype))
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    cloud.x, cloud.y, cloud.z = points.T
    cloud.return_number[:] = cloud.number_of_returns[:] = 1
    for name, values in fields.items():
        cloud[name] = values
    cloud.write(path)
    return notes


def _header(data: Dataset, colored: bool) -> laspy.LasHeader:
    if data.las_header is None:
        header = laspy.LasHeader(version="1.4", point_format=7 if colored else 6)
        if data.crs:
            header.add_crs(pyproj.CRS.from_user_input(data.crs))
    else:
        header = copy.deepcopy(data.las_header)
        header.remove_extra_dims(list(header.point_format.extra_dimension_names))
        # A cloud-optimised file's index describes the old layout of the points.
        header.vlrs = [record for record in header.vlrs if record.user_id != "copc"]
        if header.evlrs:
            header.evlrs = laspy.vlrs.vlrlist.VLRList(record for record in header.evlrs if record.user_id != "copc")
    header.generating_software = "GAMLA Explorer"
    return header


def _on_grid(points: np.ndarray, header: laspy.LasHeader) -> bool:
    steps = (points - header.offsets) / header.scales
    return bool(np.abs(steps - np.rint(steps)).max() < 1e-3 and np.abs(steps).max() < 2**31)


def _fits(values: np.ndarray, field: laspy.point.dims.DimensionInfo) -> bool:
    if field.kind == laspy.DimensionKind.FloatingPoint:
        return True
    return bool(((values >= field.min) & (values <= field.max) & (values == np.rint(values))).all())
