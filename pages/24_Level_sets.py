"""The Level sets page."""

from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st

from gamla_core import io, ui, wording
from gamla_core.deliverables.equations import level_sets
from gamla_core.errors import InputError
from gamla_core.ui import levels_view
from gamla_core.ui.described import described, facing_row, level_set, surface
from gamla_core.ui.point_input import point_input

LATENT = "Latent view"
MOST_OTHER_LEVELS = 6

fitted = ui.require_model("levels")
model, seen, key = fitted.model, described(fitted), f"levels/{fitted.id}"
state, vertices = ui.viewer.state(key), surface(fitted).vertices
orientable, top = model.report_.sided is not False, levels_view.highest_level(fitted)
level = state.sliders.get("c", float(f"{top / 3:.2g}")) if orientable else 0.0


def read_levels(words: list[str]) -> list[float]:
    try:
        return [float(word.replace(",", ".")) for word in words]
    except ValueError as error:
        raise InputError("A level must be a number, such as -0.05.") from error


def clicked_point(cut: levels_view.Section | None) -> np.ndarray | None:
    """Where the last click was in space, whichever panel it was in."""
    if not state.picks:
        return None
    pick = state.picks.pop()
    state.picks.clear()
    if pick.panel == 0:
        return pick.point
    if cut is not None:
        return np.insert(pick.point[:2], cut.axis, cut.points[0, 0, cut.axis])
    return None if pick.row is None else seen.whole.points[pick.row]


def write_levels(levels: list[float], extend: float, path: Path) -> None:
    io.write(path, level_sets(model, levels, extend), unit=seen.unit)


with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    planes = {f"Cut across {name}": axis for axis, name in enumerate(seen.data.column_names)}
    beside = st.selectbox("Beside it", [*planes, LATENT], 1, key=f"{key}/beside", persist_state="session", width=200)
    words = st.multiselect(
        "More levels",
        [f"{share * top:.2g}" for share in (-1, -0.6, -0.3, 0.6, 1)],
        max_selections=MOST_OTHER_LEVELS,
        placeholder="Choose or type",
        accept_new_options=True,
        disabled=not orientable,
        key=f"{key}/others",
        persist_state="session",
        width=340,
    )
    hint = "Follow R across holes and past the rim, where there is no data."
    extended = st.toggle(
        "Extend", key="levels/extend", help=hint, disabled=not model.report_.rims, persist_state="session"
    )
extend, others = levels_view.reach(fitted) if extended and model.report_.rims else 0.0, []
with ui.friendly():
    others = read_levels(words)

sliders, cut, facing = [], None, seen.data.points[facing_row(fitted)]
if beside in planes:
    axis = planes[beside]
    position = state.sliders.get(beside, facing[axis])
    cut, span = levels_view.section(fitted, axis, position), (vertices[:, axis].min(), vertices[:, axis].max())
    sliders.append(ui.viewer.Slider(beside, f"Plane at {seen.data.column_names[axis]}", *span, position, live=True))

view = st.container()
first = facing + 0.6 * levels_view.reach(fitted) * model.normals(facing[None])[0]
probe = levels_view.probe_at(fitted, point_input("Probe", f"{key}/probe", seen.data, first, clicked_point(cut)))
with view:
    space, frames = levels_view.in_space(fitted, level, others, extend, probe, cut)
    if cut is None:
        second, more = levels_view.in_latent_space(fitted, level, probe)
    else:
        second, more = levels_view.on_plane(fitted, cut, level, probe), []
    if orientable:
        sliders.insert(0, ui.viewer.Slider("c", "Level c", -top, top, level, frames + more))
    titles = ["In space", "R on the cutting plane" if cut else "In latent space"]
    ui.viewer.show(space, second, key=key, height=410, titles=titles, sliders=sliders, pick=True, link=False)
    one_sided = (
        [] if orientable else ["This surface has only one side, so R has no consistent sign and only level 0 is drawn."]
    )
    ui.notes([*level_set(fitted, level, extend).notes, *one_sided])

ui.metrics(
    {
        "z1": f"{probe.z[0]:.5g}",
        "z2": f"{probe.z[1]:.5g}",
        "R": f"{probe.value:.4g}",
        "Distance": wording.length(probe.distance, seen.unit),
        "Foot point": ", ".join(f"{value:.{4 + int(np.log10(1 + abs(value) / top))}g}" for value in probe.foot),
    }
)
if not probe.supported:
    ui.notes(["The probe's foot lies in a hole or past the rim, so these values are extrapolated."])
with st.container(horizontal=True, vertical_alignment="center"):
    st.markdown("Level sets as a mesh", width="content")
    for suffix in io.MESH_FORMATS:
        ui.download(suffix[1:].upper(), f"level sets{suffix}", partial(write_levels, [level, *others], extend))
