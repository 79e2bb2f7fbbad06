"""E57, through pye57: every scan, each moved by its own pose."""

from pathlib import Path

import numpy as np
import pye57
from pye57 import libe57
from scipy.spatial.transform import Rotation

from gamla_core.io import limits
from gamla_core.io.table import Hints, Table, named

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
INVALID = ("cartesianInvalidState", "sphericalInvalidState")
ATTRIBUTES = {"intensity": "intensity", "colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}
ATTRIBUTES |= {"nor:normalX": "nx", "nor:normalY": "ny", "nor:normalZ": "nz"}


def read(path: Path, hints: Hints) -> Table:
    with pye57.E57(str(path)) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        total = sum(header.point_count for header in headers)
        limits.check_shape(total)
        limits.check_present(total, 8 * path.stat().st_size, "points")  # a point takes at least a bit
        scans = [_scan(file, header) for header in headers if header.point_count]
    names = dict.fromkeys(name for scan in scans for name in scan)
    columns = {
        name: np.concatenate([scan.get(name, np.full(len(scan["x"]), np.nan)) for scan in scans]) for name in names
    }
    table = Table(columns, unit="m")  # the standard allows no other
    if len(scans) > 1:
        columns["scan"] = np.repeat(np.arange(1, len(scans) + 1), [len(scan["x"]) for scan in scans])
        table.notes.append(f"Joined {len(scans)} scans, each moved by its own pose.")
    return table


def _scan(file: pye57.E57, header: pye57.ScanHeader) -> dict[str, np.ndarray]:
    # pye57's own buffers hold colours in 8 bits, and fail on the 16 that many scanners write.
    wanted = [name for name in header.point_fields if name in (*CARTESIAN, *SPHERICAL, *INVALID, *ATTRIBUTES)]
    fields = {name: np.empty(header.point_count) for name in wanted}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in fields.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, values, len(values), True, True))
    reader = header.points.reader(buffers)
    present = reader.read()
    reader.close()
    limits.check_present(header.point_count, present, "points")

    if CARTESIAN[0] in fields:
        points = np.column_stack([fields[name] for name in CARTESIAN])
        invalid = fields.get(INVALID[0])
    else:
        reach, azimuth, elevation = (fields[name] for name in SPHERICAL)
        level = reach * np.cos(elevation)
        points = np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), reach * np.sin(elevation)])
        invalid = fields.get(INVALID[1])
    if invalid is not None:
        points[invalid != 0] = np.nan
    rotation = Rotation.from_quat(_pose(header, "rotation", "xyzw", [0, 0, 0, 1]))
    columns = named("xyz", rotation.apply(points) + _pose(header, "translation", "xyz", [0, 0, 0]))
    columns |= {ours: fields[theirs] for theirs, ours in ATTRIBUTES.items() if theirs in fields}
    if {"nx", "ny", "nz"} <= columns.keys():
        columns |= named(("nx", "ny", "nz"), rotation.apply(np.column_stack([columns["n" + axis] for axis in "xyz"])))
    return columns


def _pose(header: pye57.ScanHeader, part: str, components: str, default: list[float]) -> list[float]:
    """By name, since writers differ in the order of a quaternion's parts."""
    if not header.node.isDefined(f"pose/{part}"):
        return default
    return [header.node["pose"][part][name].value() for name in components]
