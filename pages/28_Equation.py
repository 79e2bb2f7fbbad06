"""The Equation page."""

import numpy as np
import streamlit as st

from gamla_core import figures, ui
from gamla_core.ui import formula_view
from gamla_core.ui.described import described, facing_row, is_surface, space_scene, surface
from gamla_core.ui.point_input import point_input


def first_point() -> np.ndarray:
    """The origin if the surface passes through it, as the paper's quadric does."""
    near = abs(model.distance(np.zeros((1, 3)))[0]) < 0.01 * model.manifold_.frame.scale
    point = np.zeros(3) if near else described(fitted).data.points[facing_row(fitted)]
    mesh, frame = model.manifold_.mesh, model.manifold_.frame
    # A design's vertices lie on its creases, where there is no expansion.
    inner = np.setdiff1d(np.arange(len(mesh.vertices)), mesh.creases)
    if not len(mesh.creases) or not len(inner):
        return point
    places = frame.leave(mesh.vertices[inner])
    return places[np.linalg.norm(places - point, axis=1).argmin()]


def show_expansion() -> None:
    data, key = described(fitted).data, f"taylor/{fitted.id}"
    picks = ui.viewer.state(key).picks
    clicked = next((pick.point for pick in reversed(picks) if pick.panel == 0), None)
    picks.clear()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width="content"):
            point = point_input("At", "at", fitted.data, data, first_point(), clicked)
        order = ui.controls.number("Order", "order", 3, 1, 6, width=130)
        hint = "Drops the terms whose coefficient would be smaller if the surface were of radius 1, whatever its unit."
        threshold = ui.controls.number("Threshold", "threshold", 0.01, 0.0, step=0.005, help=hint, width=140)
        names = {"Automatic": None, "x1": 0, "x2": 1, "x3": 2}
        axis = names[ui.controls.choice("Solve for", "solve-for", list(names), of=fitted.data, width=130)]
    scene, bars = space_scene(fitted), figures.plot("", "coefficient at radius 1")
    scene.mesh(surface(fitted))
    with ui.friendly():
        expansion = model.taylor(point, order, axis)
        # Inline, a long formula breaks into lines, but not within braces.
        st.markdown("$" + expansion.latex(threshold).replace("(", "{(").replace(")", ")}") + "$")
        scene.markers(expansion.origin)
        terms = expansion.table(threshold).query("order > 0")
        colors = np.where(terms["kept"], figures.ACCENT, figures.MUTED).tolist()
        bars.add_bar(
            x=terms["term"],
            y=np.copysign(expansion.significance[1:], terms["coefficient"]),
            marker_color=colors,
            name="",
        )
        ui.notes([expansion.accuracy(threshold)])
    titles = ["Click to move the point", "Terms; grey ones are below the threshold"]
    ui.viewer.show(scene, bars, key=key, height=360, titles=titles, widths=[2, 3], pick=True)


fitted = ui.require_model()
model = fitted.model
formula_view.show_model(fitted)
if fitted.flipped:
    ui.notes(["The outside is flipped, so the other pages show the negative of this R. Both give the same surface."])

if is_surface(fitted):
    st.subheader("Compact formula", anchor=False)
    with st.container(), ui.friendly():
        formula_view.show_compact(fitted)

st.subheader("Taylor expansion", anchor=False)
if is_surface(fitted):
    show_expansion()
else:
    ui.notes(["An expansion gives one coordinate as a function of the other two, so it needs a surface in space."])
