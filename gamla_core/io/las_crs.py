"""A LAS file's reference system and unit, which it states as WKT or as GeoTIFF keys (OGC 19-008r4)."""

import laspy
import numpy as np
import pyproj
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

from gamla_core.dataset import UNITS
from gamla_core.io.table import Table

_MODEL, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_IS_PROJECTED = 1
_EPSG_CODES = range(1024, 32767)  # 32767 is "user-defined"


def add_reference_system(table: Table, header: laspy.LasHeader) -> None:
    records = [*header.vlrs, *(header.evlrs or ())]
    texts = [record.string for record in records if isinstance(record, WktCoordinateSystemVlr) and record.string]
    directories = [record for record in records if isinstance(record, GeoKeyDirectoryVlr)]
    keys = {key.id: key.value_offset for each in directories for key in each.geo_keys if not key.tiff_tag_location}
    try:
        crs, metres = _from_wkt(texts[0]) if texts else _from_keys(keys)
    except pyproj.exceptions.CRSError:
        crs, metres = None, []
    if crs is None and (texts or keys.keys() & {_PROJECTED, _GEOGRAPHIC}):
        table.notes.append("Its reference system is its own, or is not understood. Only LAS and LAZ exports keep it.")
    table.crs = crs.to_wkt() if crs else None
    if crs and crs.is_geographic:
        table.notes.append("Its x and y are degrees, not lengths, which distorts the shape. Project it before a fit.")
    elif metres and not np.allclose(metres, metres[0], rtol=1e-4):
        table.notes.append("Its heights are in another unit than x and y, which distorts the shape. Convert them.")
    elif metres:
        table.unit = next((unit for unit, size in UNITS.items() if abs(size / metres[0] - 1) < 1e-7), None)


def state_as_wkt(header: laspy.LasHeader, crs: str | None) -> None:
    """As point formats 6 to 10 require: the WKT bit even without a system, and the first version of WKT."""
    header.global_encoding.wkt = True
    if crs:
        system = pyproj.CRS.from_user_input(crs)
        try:
            text = system.to_wkt("WKT1_GDAL")
        except pyproj.exceptions.CRSError:  # it has no such form
            text = system.to_wkt()
        others = [record for record in header.vlrs if record.user_id != "LASF_Projection"]
        header.vlrs = [*others, WktCoordinateSystemVlr(text)]


def _from_wkt(text: str) -> tuple[pyproj.CRS, list[float]]:
    """The system, and the length of each axis's unit in metres."""
    crs = pyproj.CRS.from_wkt(text)
    return crs, [axis.unit_conversion_factor for axis in crs.axis_info]


def _from_keys(keys: dict[int, int]) -> tuple[pyproj.CRS | None, list[float]]:
    """The same. A key for a unit overrides the unit of a system's code."""
    units = {int(unit.code): unit for unit in pyproj.get_units_map("EPSG", "linear").values()}
    is_projected = _PROJECTED in keys or keys.get(_MODEL) == _IS_PROJECTED
    code = keys.get(_PROJECTED if is_projected else _GEOGRAPHIC, 0)
    crs = pyproj.CRS.from_epsg(code) if code in _EPSG_CODES else None
    metres = [crs.axis_info[0].unit_conversion_factor] if crs else []
    if (unit := units.get(keys.get(_LINEAR_UNIT, 0))) and (is_projected or crs is None):
        if crs and abs(unit.conv_factor / metres[0] - 1) > 1e-7:
            crs = _in_unit(crs, unit.name, unit.conv_factor)
        metres = [unit.conv_factor]
    if metres and (unit := units.get(keys.get(_VERTICAL_UNIT, 0))):
        metres.append(unit.conv_factor)
    elif metres and str(keys.get(_VERTICAL)) in pyproj.get_codes("EPSG", "VERTICAL_CRS"):
        metres.append(pyproj.CRS.from_epsg(keys[_VERTICAL]).axis_info[0].unit_conversion_factor)
    return crs, metres


def _in_unit(crs: pyproj.CRS, name: str, metres: float) -> pyproj.CRS:
    """The same projection with its axes in another unit."""
    tree = crs.to_json_dict()
    for part in (tree, tree["coordinate_system"]):
        part.pop("id", None)
    tree["name"] += f" ({name})"
    for axis in tree["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    return pyproj.CRS.from_json_dict(tree)
