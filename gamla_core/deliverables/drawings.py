"""A flat pattern as SVG or DXF, at 1:1."""

import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from gamla_core.atomic import replacing
from gamla_core.dataset import UNITS
from gamla_core.deliverables.maps import Stops, colors_of
from gamla_core.deliverables.pattern import DEVELOPABLE, Pattern
from gamla_core.errors import InputError

PATTERN_FORMATS = (".svg", ".dxf")
DXF_UNITS = {"in": 1, "ft": 2, "mm": 4, "cm": 5, "m": 6, "km": 7, "µm": 13, "US ft": 21}
_TEXT_SHARE = 1 / 60  # of the drawing's longer side
_SHADES = 21


def strain_stops(pattern: Pattern) -> Stops:
    """Strains and their colours. The scale spans at least 1% each way, so that a surface that unrolls looks calm."""
    reach = max(float(np.percentile(np.abs(pattern.strain), 98)), 2 * DEVELOPABLE)
    return [(-reach, "#2166ac"), (0.0, "#e4e2dd"), (reach, "#b2182b")]


def write_pattern(path: str | os.PathLike[str], pattern: Pattern, *, annotated: bool = True) -> None:
    """`annotated=False` leaves only the lines to cut, for a machine that would otherwise engrave the rest."""
    suffix = Path(path).suffix.lower()
    if suffix not in PATTERN_FORMATS:
        raise InputError(f"{Path(path).name}: a pattern is written as .svg or .dxf.")
    if pattern.unit is None:
        raise InputError("A 1:1 drawing needs the data's length unit, and none is known. Name it first.")
    with replacing(path) as draft:
        (_write_svg if suffix == ".svg" else _write_dxf)(draft, pattern, pattern.unit, annotated)


def _captions(pattern: Pattern) -> list[str]:
    figures = pattern.figures()
    return [
        f"Scale 1:1, {figures['Size']}",
        f"3D area {figures['3D area']}, flat area {figures['Flat area']} ({figures['Flat against 3D']})",
        f"Strain {figures['Mean strain']} on average, {figures['95th percentile']} at the 95th percentile",
    ]


def _labels(pattern: Pattern) -> list[tuple[str, np.ndarray]]:
    return [(str(number), piece.middle) for number, piece in enumerate(pattern.pieces) if len(pattern.pieces) > 1]


def _write_svg(path: Path, pattern: Pattern, unit: str, annotated: bool) -> None:
    z, millimetres = pattern.shape.fields["z"], 1000 * UNITS[unit]
    sides = np.ptp(z, axis=0) * millimetres
    text = _TEXT_SHARE * sides.max()
    stops = strain_stops(pattern)
    reach = stops[-1][0]
    captions = [*_captions(pattern), f"Red stretches and blue gathers, by {reach:.1%} at full colour"] * annotated
    width, height = max(sides[0], 36 * text * annotated) + 2 * text, sides[1] + text * (2 + 1.5 * len(captions))

    def on_page(points: np.ndarray) -> np.ndarray:
        return (points - [z[:, 0].min(), z[:, 1].max()]) * [millimetres, -millimetres] + text

    def outline(loops: list[np.ndarray] | np.ndarray) -> str:
        return " ".join("M" + " ".join(f"{x:.8g},{y:.8g}" for x, y in on_page(loop)) + "Z" for loop in loops)

    size = {"width": f"{width:.8g}mm", "height": f"{height:.8g}mm", "viewBox": f"0 0 {width:.8g} {height:.8g}"}
    svg = ElementTree.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    if annotated:
        layer = ElementTree.SubElement(svg, "g", {"id": "strain", "shape-rendering": "crispEdges"})
        levels = np.linspace(-reach, reach, _SHADES)
        shades = np.abs(pattern.strain[:, None] - levels).argmin(axis=1)
        for shade in np.unique(shades):
            fill = "#" + colors_of(levels[shade], stops).tobytes().hex()
            ElementTree.SubElement(layer, "path", d=outline(z[pattern.shape.faces[shades == shade]]), fill=fill)
    layer = ElementTree.SubElement(svg, "g", {"id": "cut", "stroke-width": f"{text / 12:.3g}"}, fill="none")
    for piece in pattern.pieces:
        ElementTree.SubElement(layer, "path", d=outline([piece.outline, *piece.holes]), stroke="black")
    if annotated:
        layer = ElementTree.SubElement(
            svg, "g", {"id": "notes", "font-size": f"{text:.4g}", "font-family": "sans-serif"}
        )
        lines = [(line, np.array([text, sides[1] + text * (2.7 + 1.5 * at)])) for at, line in enumerate(captions)]
        for words, (x, y) in [*lines, *((label, on_page(place)) for label, place in _labels(pattern))]:
            ElementTree.SubElement(layer, "text", x=f"{x:.8g}", y=f"{y:.8g}").text = words
    ElementTree.ElementTree(svg).write(path, encoding="utf-8", xml_declaration=True)


def _write_dxf(path: Path, pattern: Pattern, unit: str, annotated: bool) -> None:
    from ezdxf.filemanagement import new

    drawing = new("R2010", units=DXF_UNITS[unit])
    space, z = drawing.modelspace(), pattern.shape.fields["z"]
    for name, color in (("OUTLINE", 7), ("HOLES", 1), ("NOTES", 8)):
        drawing.layers.add(name, color=color)
    for piece in pattern.pieces:
        space.add_lwpolyline(piece.outline.tolist(), close=True, dxfattribs={"layer": "OUTLINE"})
        for hole in piece.holes:
            space.add_lwpolyline(hole.tolist(), close=True, dxfattribs={"layer": "HOLES"})
    text = _TEXT_SHARE * float(np.ptp(z, axis=0).max())
    lines = [(line, z.min(axis=0) - [0, text * (2 + 1.5 * at)]) for at, line in enumerate(_captions(pattern))]
    for words, place in [*lines, *_labels(pattern)] * annotated:
        space.add_text(words, height=text, dxfattribs={"layer": "NOTES", "insert": place.tolist()})
    drawing.set_modelspace_vport(1.3 * float(np.ptp(z, axis=0).max()), ((z.min(axis=0) + z.max(axis=0)) / 2).tolist())
    drawing.saveas(path)
