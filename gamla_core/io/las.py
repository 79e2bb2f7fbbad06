"""LAS and LAZ, both ways, through laspy."""

import copy
import struct
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np

from gamla_core.atomic import in_memory
from gamla_core.dataset import COLOR_NAMES, Dataset
from gamla_core.errors import InputError, counted
from gamla_core.io import limits, metadata
from gamla_core.io.las_crs import add_reference_system, state_as_wkt
from gamla_core.io.table import Hints, Table, ascii_names

BATCH = 2_000_000
RECORD_HEADER_BYTES = 54
LONGEST_NAME = 32
OWN_RECORD = "GAMLA Explorer"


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
    add_reference_system(table, header)
    for record in header.vlrs.get_by_id(OWN_RECORD):
        metadata.restore(table, metadata.from_comments(record.record_data.decode(errors="replace").splitlines(), "#"))
    if (withheld := table.columns.get("withheld", np.zeros(0)) != 0).any():
        if withheld.all():
            raise InputError("all its points are marked as withheld, which LAS defines as deleted.")
        table.kept = ~withheld
        table.notes.append(f"Left out {counted(withheld.sum(), 'withheld point')}, which LAS defines as deleted.")
    return table


def _columns(points: laspy.ScaleAwarePointRecord) -> dict[str, np.ndarray]:
    columns = {axis: np.array(points[axis]) for axis in "xyz"}
    for name in list(points.point_format.dimension_names)[3:]:
        values = np.array(points[name])
        parts = {name: values} if values.ndim == 1 else {f"{name}_{at + 1}": v for at, v in enumerate(values.T)}
        columns |= {f"extra_{key}" if key in columns else key: part for key, part in parts.items()}
    return columns


def write(path: Path, data: Dataset, attributes: dict[str, np.ndarray]) -> list[str]:
    """Attributes go to the standard field of their name if they fit it, and to extra bytes otherwise."""
    notes, points = [], data.points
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
        if field is not None and field.name not in fields and _fits(values, field):
            fields[field.name] = values.astype(field.dtype or np.uint8)
        else:
            extra[f"extra_{name}" if field or name.upper() in standard else name] = values
    names, on_names = ascii_names(list(extra), LONGEST_NAME)
    for stored, values in zip(names, extra.values(), strict=True):
        fields[stored] = values.astype(np.uint8) if values.dtype.kind == "b" else values
        header.add_extra_dim(laspy.ExtraBytesParams(stored, fields[stored].dtype))
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    cloud.x, cloud.y, cloud.z = points.T
    cloud.return_number[:] = cloud.number_of_returns[:] = 1
    for name, values in fields.items():
        cloud[name] = values
    is_compressed = path.suffix.lower() == ".laz"
    with in_memory(path) if is_compressed else path.open("wb+") as file:
        cloud.write(file, do_compress=is_compressed)
    return notes + on_names


def _header(data: Dataset, colored: bool) -> laspy.LasHeader:
    if data.las_header is None:
        header = laspy.LasHeader(version="1.4", point_format=7 if colored else 6)
    else:
        header = copy.deepcopy(data.las_header)
        if header.version.minor == 0:  # laspy cannot write 1.0, and 1.1 has the same layout
            header.version = laspy.header.Version(1, 1)
        header.remove_extra_dims(list(header.point_format.extra_dimension_names))
        # A cloud-optimised file's index describes the old layout of the points.
        header.vlrs = [record for record in header.vlrs if record.user_id not in ("copc", OWN_RECORD)]
        if header.evlrs:
            header.evlrs = laspy.vlrs.vlrlist.VLRList(record for record in header.evlrs if record.user_id != "copc")
    if header.point_format.id >= 6 and not header.global_encoding.wkt:
        state_as_wkt(header, data.crs)
    if recorded := metadata.comments(replace(data, crs=None), "#"):
        header.vlrs.append(laspy.VLR(OWN_RECORD, 1, "Unit and settings", recorded.encode()))
    header.generating_software = "GAMLA Explorer"
    return header


def _on_grid(points: np.ndarray, header: laspy.LasHeader) -> bool:
    steps = (points - header.offsets) / header.scales
    return bool(np.abs(steps - np.rint(steps)).max() < 1e-3 and np.abs(steps).max() < 2**31)


def _fits(values: np.ndarray, field: laspy.point.dims.DimensionInfo) -> bool:
    if field.kind == laspy.DimensionKind.FloatingPoint:
        return True
    return bool(((values >= field.min) & (values <= field.max) & (values == np.rint(values))).all())
