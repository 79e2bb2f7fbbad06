"""The Level sets page."""

import numpy as np
import streamlit as st

from gamla_core import io, ui, wording
from gamla_core.deliverables.equations import level_sets
from gamla_core.errors import InputError
from gamla_core.numerics import limits
from gamla_core.shape import Shape
from gamla_core.ui import levels_view, sections_panel
from gamla_core.ui.described import described, facing_out, facing_row, level_set, sign, surface
from gamla_core.ui.point_input import point_input

LATENT = "Latent view"
MOST_OTHER_LEVELS = 6

fitted = ui.require_model("levels")
model, seen, key = fitted.model, described(fitted), ui.tab.key("planes", fitted)
state, vertices = ui.viewer.state(key), surface(fitted).vertices
orientable, top = model.report_.sided is not False, levels_view.highest_level(fitted)
if "c" in state.sliders:
    ui.tab.values()[ui.tab.key("c", fitted)] = state.sliders.pop("c")


def read_levels(words: list[str]) -> list[float]:
    try:
        levels = [float(word.replace(",", ".")) for word in words]
    except ValueError as error:
        raise InputError("A level must be a number, such as -0.05.") from error
    limits.NUMBER.check_each(level=levels or None)
    return levels


def clicked_point(cut: levels_view.CuttingPlane | None) -> np.ndarray | None:
    """Where the last click was in space, whichever panel it was in."""
    if not state.picks:
        return None
    pick = state.picks.pop()
    state.picks.clear()
    if pick.panel == 0:
        return pick.point
    if cut is not None:
        return cut.in_space(pick.point[:2])
    return None if pick.row is None else seen.whole.points[seen.whole.rows == pick.row][0]


def all_levels() -> Shape:
    return facing_out(fitted, level_sets(model, [sign(fitted) * each + 0.0 for each in levels], extend))


with st.container(horizontal=True, vertical_alignment="bottom", gap="small"):
    planes = {f"Cut across {name}": axis for axis, name in enumerate(seen.data.column_names)}
    beside = ui.controls.choice("Beside it", "beside", [*planes, LATENT], list(planes)[1], of=fitted.data, width=170)
    with st.popover("Tilt", icon=":material/rotate_90_degrees_ccw:", disabled=beside == LATENT):
        others = [name for name in seen.data.column_names if f"Cut across {name}" != beside][:2]
        first_tilt, second_tilt = (
            ui.controls.number(
                f"Degrees towards {ui.text(name)}", f"tilt{at}", 0.0, -80.0, 80.0, of=fitted.data, step=5.0
            )
            for at, name in enumerate(others, 1)
        )
    step = float(f"{top / 10:.1g}")
    level = ui.controls.number(
        "Level c", "c", float(f"{top / 3:.2g}") * orientable, of=fitted, step=step, disabled=not orientable, width=160
    )
    words = ui.controls.several(
        "More levels",
        "levels",
        [f"{share * top:.2g}" for share in (-1, -0.6, -0.3, 0.6, 1)],
        of=fitted,
        max_selections=MOST_OTHER_LEVELS,
        placeholder="Choose or type",
        accept_new_options=True,
        disabled=not orientable,
        width=300,
    )
    hint = "Follow R across holes and past the rim, where there is no data."
    extended = ui.controls.toggle("Extend", "extend", help=hint, disabled=not model.report_.rims)
    ui.flip_toggle(fitted)
extend = float(f"{levels_view.reach(fitted):.3g}") if extended and model.report_.rims else 0.0
levels = list(dict.fromkeys([level, *read_levels(words)]))
top = max(top, abs(level))

sliders, cut, facing = [], None, seen.data.points[facing_row(fitted)]
if beside in planes:
    axis = planes[beside]
    position = state.sliders.get("xyz"[axis], facing[axis])
    # The plane pivots on the line through `facing`, and the slider says where it crosses that.
    normal = levels_view.tilted(axis, (first_tilt, second_tilt))[2]
    height = float(np.where(np.arange(3) == axis, position, facing) @ normal)
    cut = levels_view.cutting_plane(fitted, axis, (first_tilt, second_tilt), height, extend)
    crossings = facing[axis] + (vertices - facing) @ normal / normal[axis]
    span = min(crossings.min(), position), max(crossings.max(), position)
    sliders.append(
        ui.viewer.Slider("xyz"[axis], f"Plane at {seen.data.column_names[axis]}", *span, position, live=True)
    )

view = st.container()
first = facing + 0.6 * levels_view.reach(fitted) * model.normals(facing[None])[0]
probe = levels_view.probe_at(
    fitted, point_input("Probe", "probe", fitted.data, seen.data, first, clicked_point(cut)), extend
)
with view:
    space, frames = levels_view.in_space(fitted, levels, top, extend, probe, cut)
    if cut is None:
        second, more = levels_view.in_latent_space(fitted, level, top, probe)
    else:
        second, more = levels_view.on_plane(fitted, cut, levels, probe), []
    if orientable:
        sliders.insert(0, ui.viewer.Slider("c", "c", -top, top, level, frames + more))
    titles = ["In space", "R on the cutting plane" if cut else "In latent space"]
    ui.viewer.show(space, second, key=key, height=410, titles=titles, sliders=sliders, pick=True, link=False)
    one_sided = (
        [] if orientable else ["This surface has only one side, so R has no consistent sign and only level 0 is drawn."]
    )
    ui.notes([*(f"Level {c:g}: {note}" for c in levels for note in level_set(fitted, c, extend).notes), *one_sided])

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
    settings = {"levels": levels, "extend": extend or None, "flip": fitted.flipped}
    for suffix in io.MESH_FORMATS:
        ui.download(suffix[1:].upper(), f"{fitted.stem} level sets{suffix}", all_levels, settings)
if cut is not None:
    with ui.friendly():
        sections_panel.show(fitted, cut)
