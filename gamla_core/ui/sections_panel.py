"""The sizes and files of the cutting plane's section, and of a series of sections."""

from functools import partial

import streamlit as st

from gamla_core import ui
from gamla_core.deliverables import Sections, section_series, write_sections
from gamla_core.errors import InputError
from gamla_core.figures import Scene
from gamla_core.ui.levels_view import CuttingPlane
from gamla_core.wording import quantity, titled
from gamla_core.workspace.store import ModelEntry

_ONE, _PARALLEL, _ALONG_TUBE = "This plane", "Parallel planes", "Along the centre line"


def show(fitted: ModelEntry, plane: CuttingPlane) -> None:
    unit = fitted.model.unit_
    with st.container(horizontal=True, vertical_alignment="bottom"):
        which = ui.controls.choice("Sections", "sections", [_ONE, _PARALLEL, _ALONG_TUBE], of=fitted, width=210)
        look = {"placeholder": "Automatic", "optional": True, "disabled": which == _ONE, "width": 160}
        every = ui.controls.number(titled("Every", unit), "every", None, 0.0, of=fitted, **look) or None
        buttons = st.container(horizontal=True, width="content")
    along = None if which == _ALONG_TUBE else tuple(plane.normal.tolist())
    if which == _ONE:
        # From the origin, so that the chainage of an upright plane is its coordinate.
        at = float(plane.points[0, 0] @ plane.normal)
        try:
            sections = section_series(fitted.model, at=[at], along=along, through=(0, 0, 0))
        except InputError as error:
            ui.notes([str(error)])
            return
        settings = {"at": at, "normal": along}
        _show_sizes(sections)
    else:
        sections, settings = _series(fitted, every, along), {"every": every, "normal": along}
        _show_series(sections)
    ui.notes(sections.notes)
    with buttons:
        stem = f"{fitted.stem} section{'s' * (which != _ONE)}"
        for kind in ("DXF", "SVG"):
            drawing = partial(write_sections, sections=sections)
            ui.download_file(f"Section {kind}", f"{stem}.{kind.lower()}", drawing, settings)
        ui.download("Section CSV", f"{stem}.csv", sections.table, settings)


def _show_sizes(sections: Sections) -> None:
    sizes, unit = sections.sections[0].sizes, sections.unit
    figures = {"Girth": quantity(sizes["girth"], unit)}
    if sizes["area"] > 0:
        figures["Section area"] = quantity(sizes["area"], unit, "²")
        figures["Equivalent diameter"] = quantity(sizes["diameter"], unit)
    ui.metrics(figures)


def _show_series(sections: Sections) -> None:
    shape, (drawn, listed) = sections.shape, st.columns([2, 3])
    scene = Scene(shape.vertices, unit=sections.unit)
    scene.mesh(shape)
    with drawn:
        ui.viewer.show(scene, key="sections", height=320)
    listed.dataframe(sections.table(), hide_index=True, height=320)


@ui.remember("Cutting")
def _series(fitted: ModelEntry, every: float | None, along: tuple[float, ...] | None) -> Sections:
    return section_series(fitted.model, every, along=along)
