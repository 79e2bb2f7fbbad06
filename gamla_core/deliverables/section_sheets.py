"""Sections side by side on one sheet, as DXF at full size or SVG at a stated scale."""

import os
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from gamla_core.atomic import replacing
from gamla_core.dataset import UNITS
from gamla_core.deliverables.drawings import DXF_UNITS
from gamla_core.deliverables.sections import Section, Sections
from gamla_core.errors import InputError
from gamla_core.geometry.sections import is_closed
from gamla_core.wording import quantity, round_step

SECTION_FORMATS = (".dxf", ".svg")
_TEXT_SHARE = 1 / 22  # of a section's longer side
_WIDEST_PAGE = 840  # millimetres: A1


class Sheet(NamedTuple):
    """Polylines (K, 2), captions with the places where they start, and the height of their letters."""

    lines: list[np.ndarray]
    captions: list[tuple[str, np.ndarray]]
    text: float


def write_sections(path: str | os.PathLike[str], sections: Sections) -> None:
    """Each section is captioned with its sizes. In a DXF, the first keeps the coordinates of its plane."""
    suffix = Path(path).suffix.lower()
    if suffix not in SECTION_FORMATS:
        raise InputError(f"{Path(path).name}: sections are drawn as .dxf or .svg.")
    with replacing(path) as draft:
        (_write_svg if suffix == ".svg" else _write_dxf)(draft, _laid_out(sections), sections.unit)


def _laid_out(sections: Sections) -> Sheet:
    points = np.concatenate([line for section in sections.sections for line in section.flat])
    low, sides = points.min(axis=0), np.ptp(points, axis=0)
    text = _TEXT_SHARE * float(sides.max())
    pitch = np.array([sides.max() + 4 * text, -sides[1] - 10 * text])
    columns = int(np.ceil(np.sqrt(-1.4 * len(sections.sections) * pitch[1] / pitch[0])))
    lines, captions = [], []
    for number, section in enumerate(sections.sections):
        shift = pitch * divmod(number, columns)[::-1]
        lines += [line + shift for line in section.flat]
        words = _captions(section, sections.unit)
        captions += [(line, low + shift - [0, text * (2 + 1.5 * at)]) for at, line in enumerate(words)]
    return Sheet(lines, captions, text)


def _captions(section: Section, unit: str | None) -> list[str]:
    girth, area, diameter = (section.sizes[name] for name in ("girth", "area", "diameter"))
    captions = [f"At {section.chainage:.8g} {unit or ''}".strip(), f"Girth {quantity(girth, unit)}"]
    enclosed = [f"Area {quantity(area, unit, '²')}", f"Equivalent diameter {quantity(diameter, unit)}"]
    return captions + enclosed * bool(np.isfinite(area))


def _write_svg(path: Path, sheet: Sheet, unit: str | None) -> None:
    points = np.vstack([*sheet.lines, *(place + [[0, 0], [18 * sheet.text, 0]] for _, place in sheet.captions)])
    corner = np.array([points[:, 0].min() - sheet.text, points[:, 1].max() + sheet.text])
    sides = np.ptp(points, axis=0) + sheet.text * np.array([2, 4])
    millimetres = 1000 * UNITS[unit] if unit else _WIDEST_PAGE / sides.max()
    reduction = max(round_step(sides.max() * millimetres / _WIDEST_PAGE), 1) if unit else 1
    zoom = millimetres / reduction
    (width, height), text = sides * zoom, sheet.text * zoom
    size = {"width": f"{width:.8g}mm", "height": f"{height:.8g}mm", "viewBox": f"0 0 {width:.8g} {height:.8g}"}
    svg = ElementTree.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    layer = ElementTree.SubElement(svg, "g", {"id": "sections", "stroke-width": f"{text / 12:.3g}"}, fill="none")
    for line in sheet.lines:
        stroke = " ".join(f"{x:.7g},{y:.7g}" for x, y in (line - corner) * [zoom, -zoom])
        ElementTree.SubElement(layer, "path", d=f"M{stroke}{'Z' * is_closed(line)}", stroke="black")
    layer = ElementTree.SubElement(svg, "g", {"id": "notes", "font-size": f"{text:.4g}", "font-family": "sans-serif"})
    scale = f"Scale 1:{reduction:.0f}" if unit else f"One unit is {zoom:.4g} mm"
    placed = [(words, (place - corner) * [zoom, -zoom]) for words, place in sheet.captions]
    for words, (x, y) in [*placed, (scale, np.array([text, height - text]))]:
        ElementTree.SubElement(layer, "text", x=f"{x:.7g}", y=f"{y:.7g}").text = words
    ElementTree.ElementTree(svg).write(path, encoding="utf-8", xml_declaration=True)


def _write_dxf(path: Path, sheet: Sheet, unit: str | None) -> None:
    from ezdxf.filemanagement import new

    drawing = new("R2010", units=DXF_UNITS[unit] if unit else 0)
    space, points = drawing.modelspace(), np.vstack([*sheet.lines, sheet.captions[-1][1]])
    drawing.layers.add("SECTIONS", color=7)
    drawing.layers.add("NOTES", color=8)
    for line in sheet.lines:
        closed = is_closed(line)
        space.add_lwpolyline(line[: len(line) - closed].tolist(), close=closed, dxfattribs={"layer": "SECTIONS"})
    for words, place in sheet.captions:
        space.add_text(words, height=0.7 * sheet.text, dxfattribs={"layer": "NOTES", "insert": place.tolist()})
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    drawing.set_modelspace_vport(1.2 * float(np.ptp(points, axis=0).max()), middle.tolist())
    drawing.saveas(path)
