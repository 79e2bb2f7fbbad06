"""The Latent sliders page."""

from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st

import gamla_core as gc
from gamla_core import figures, ui
from gamla_core.deliverables import tables
from gamla_core.errors import InputError
from gamla_core.figures.strips import write_strip
from gamla_core.rows import find_row
from gamla_core.ui import chart_view, latent
from gamla_core.ui.described import described, facing_row, is_surface

STRIP_STEPS, FILM_STEPS, TABLE_STEPS = 9, 25, 101

fitted = ui.require_model()
model, seen, key = fitted.model, described(fitted), f"latent/{fitted.id}"
state, memory = ui.viewer.state(key), st.session_state
charts = seen.table["chart"][~seen.flag("stray")].value_counts().index.tolist() if "chart" in seen.table else [0]


def row_name(row: int) -> str:
    ids = seen.whole.ids
    return str(row if ids is None else ids[row])


def move_to(point: np.ndarray) -> None:
    """Put the sliders on the foot of a point."""
    described_row = model.describe(point[None]).iloc[0]
    state.sliders.update({name: float(described_row[name]) for name in seen.z_names} | {latent.OFFSET: 0.0})
    if int(described_row.get("chart", 0)) in charts:
        memory[f"{key}/chart"] = int(described_row.get("chart", 0))


def move_to_middle() -> None:
    rows = latent.chart_rows(fitted, memory.get(f"{key}/chart", charts[0]))
    move_to(seen.data.points[rows[np.square(seen.z[rows] - seen.z[rows].mean(axis=0)).sum(axis=1).argmin()]])


def begin() -> None:
    """Start in plain view, with a path across that chart."""
    memory[f"{key}/chart"] = charts[0]
    if is_surface(fitted):
        move_to(seen.data.points[facing_row(fitted)])
    rows = latent.chart_rows(fitted, memory[f"{key}/chart"])
    rows = rows[np.argsort(seen.z[rows, 0])]
    start, end = seen.rows[rows[[len(rows) // 4, 3 * len(rows) // 4]]]
    memory[f"{key}/A"], memory[f"{key}/B"] = row_name(start), row_name(end)
    if not is_surface(fitted):
        move_to(seen.whole.points[start])
    state.sliders[latent.PATH] = memory[f"{key}/followed"] = 0.0


def take_picks() -> None:
    """Clicks set A and B in turn."""
    while state.picks:
        pick = state.picks.pop(0)
        row = pick.row
        if row is None and len(pick.point) == model.n_features_in_:
            row = seen.rows[np.square(seen.data.points - pick.point).sum(axis=1).argmin()]
        if row is not None:
            end = memory.get(f"{key}/next", "A")
            memory[f"{key}/{end}"], memory[f"{key}/next"] = row_name(row), "B" if end == "A" else "A"
            state.sliders[latent.PATH] = memory[f"{key}/followed"] = float(end == "B")
            move_to(seen.whole.points[row])


def follow_path() -> tuple[int, int]:
    """The path's end rows. After its slider has moved, the others catch up."""
    start, end = (find_row(seen.whole, memory[f"{key}/{end}"]) for end in "AB")
    path, share = latent.path_between(fitted, start, end, latent.stops(fitted)), state.sliders[latent.PATH]
    if share != memory[f"{key}/followed"]:
        memory[f"{key}/followed"] = share
        stop = min(int(share * (len(path) - 1)), len(path) - 2)
        move_to(path[stop] + (share * (len(path) - 1) - stop) * (path[stop + 1] - path[stop]))
    return start, end


def choose_axes() -> tuple[str, ...]:
    usual = tuple(chart_view.axis_choices(fitted)[:2])
    if model.dim_ <= 2:
        return usual
    chosen = st.multiselect("Chart axes", seen.z_names, usual, max_selections=2, key=f"{key}/axes", width=240)
    return tuple(dict.fromkeys([*chosen, *usual]))[:2]


def films(ends: tuple[int, int], steps: int) -> np.ndarray:
    """The path, and the straight blend, as pictures."""
    blend = latent.blend_between(fitted, *ends, steps)
    return figures.pictures_of(seen.data, np.stack([model.interpolate(blend[0], blend[-1], steps), blend]))


def offer_path(ends: tuple[int, int]) -> None:
    def write_table(path: Path) -> None:
        start, end = seen.whole.points[list(ends)]
        gc.write(path, tables.path_table(model, seen.whole, model.interpolate(start, end, TABLE_STEPS)))

    def write_film(steps: int, path: Path) -> None:
        write_strip(path, *films(ends, steps))

    if seen.data.image_shape:
        strip = figures.contact_sheet(np.concatenate(films(ends, STRIP_STEPS)), STRIP_STEPS)
        title = "From A to B on the manifold (above) and by straight blend (below)"
        ui.viewer.show(ui.viewer.Picture(strip), key="latent_strip", height=250, titles=[title])
    with st.container(horizontal=True):
        if seen.data.image_shape:
            ui.download("Strip as PNG", "strip.png", partial(write_film, STRIP_STEPS))
            ui.download("Film as GIF", "film.gif", partial(write_film, FILM_STEPS))
        ui.download("Path as CSV", "path.csv", write_table)


if not state.sliders:
    begin()
take_picks()
ends, trouble = None, None
try:
    ends = follow_path()
except InputError as error:
    trouble = error

with st.container(horizontal=True, vertical_alignment="bottom"):
    for end in "AB":
        label = f"{end}: {ui.text(seen.whole.id_column or 'row')}"
        st.text_input(label, key=f"{key}/{end}", persist_state="session", width=170)
    if len(charts) > 1:
        st.selectbox(
            "Chart",
            sorted(charts),
            key=f"{key}/chart",
            on_change=move_to_middle,
            persist_state="session",
            width=110,
        )
    axes = choose_axes()
    st.button("Back to the middle", on_click=move_to_middle)
    st.caption(f"The next click sets {memory.get(f'{key}/next', 'A')}.", width="content")
if trouble:
    st.warning(ui.text(trouble), icon=":material/warning:")

here = latent.show(fitted, latent.ranges(fitted, memory[f"{key}/chart"]), ends, axes, key)
if model.n_features_in_ <= 3:
    place = ", ".join(
        f"{name} = {value:.9g}" for name, value in zip(seen.data.column_names, here.points[0], strict=True)
    )
    ui.notes([f"The marker is at {place}{'' if here.supported[0] else f', {latent.OUTSIDE}'}."])
if ends:
    offer_path(ends)
