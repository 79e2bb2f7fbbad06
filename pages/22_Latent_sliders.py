"""The Latent sliders page."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st

from gamla_core import figures, ui
from gamla_core.dataset import Dataset
from gamla_core.deliverables import tables
from gamla_core.errors import InputError
from gamla_core.figures.strips import write_strip
from gamla_core.rows import find_row
from gamla_core.ui import chart_view, latent
from gamla_core.ui.described import described, facing_row, is_surface

STRIP_STEPS, FILM_STEPS, TABLE_STEPS = 9, 25, 101

fitted = ui.require_model()
model, seen, key = fitted.model, described(fitted), ui.tab.key("latent", fitted)
state, memory = ui.viewer.state(key), st.session_state
charts = seen.table["chart"][~seen.flag("stray")].value_counts().index.tolist() if "chart" in seen.table else [0]
# The tab keeps the ends and the chart beside the sliders.
kept, chart_key = ui.tab.values(), ui.tab.key("latent-chart", fitted)
end_keys = {end: ui.tab.key(end, fitted) for end in "AB"}


def row_name(place: int) -> str:
    return str((seen.whole.rows if seen.whole.ids is None else seen.whole.ids)[place])


def move_to(point: np.ndarray) -> None:
    """Put the sliders on the foot of a point."""
    described_row = model.describe(point[None]).iloc[0]
    state.sliders.update({name: float(described_row[name]) for name in seen.z_names} | {latent.OFFSET: 0.0})
    if int(described_row.get("chart", 0)) in charts:
        kept[chart_key] = int(described_row.get("chart", 0))


def move_to_middle() -> None:
    rows = latent.chart_rows(fitted, kept[chart_key])
    move_to(seen.data.points[rows[np.square(seen.z[rows] - seen.z[rows].mean(axis=0)).sum(axis=1).argmin()]])


def move_to_end(end: str) -> None:
    """A row that cannot be found is reported when the path is drawn."""
    with suppress(InputError):
        move_to(seen.whole.points[place_of(end)])
        state.sliders[latent.PATH] = memory[f"{key}/followed"] = float(end == "B")


def place_of(end: str) -> int:
    place = find_row(seen.whole, str(kept[end_keys[end]]))
    if not np.isfinite(seen.whole.points[place]).all():
        raise InputError(f"Row {row_name(place)} lacks a value, so no path leads to it.")
    return place


def begin() -> None:
    """Start in plain view, with a path across that chart."""
    kept[chart_key] = charts[0]
    if is_surface(fitted):
        move_to(seen.data.points[facing_row(fitted)])
    rows = latent.chart_rows(fitted, kept[chart_key])
    rows = rows[np.argsort(seen.z[rows, 0])]
    points = seen.data.points[rows[[len(rows) // 4, 3 * len(rows) // 4]]]
    kept.update({end_keys[end]: row_name(seen.nearest(point)) for end, point in zip("AB", points, strict=True)})
    if not is_surface(fitted):
        move_to(points[0])
    state.sliders[latent.PATH] = 0.0


def picked_place(pick: ui.viewer.Pick) -> int:
    if pick.row is not None:
        return int(np.flatnonzero(seen.whole.rows == pick.row)[0])
    in_space = pick.panel == 0 and len(pick.point) == model.n_features_in_
    on_chart = np.square(seen.z[:, :2] - pick.point[: min(seen.dim, 2)]).sum(axis=1).argmin()
    return seen.nearest(pick.point if in_space else seen.data.points[on_chart])


def take_picks() -> None:
    """Clicks set A and B in turn."""
    while state.picks:
        pick, end = state.picks.pop(0), memory.get(f"{key}/next", "A")
        if pick.row is not None or model.n_features_in_ <= 3:
            kept[end_keys[end]], memory[f"{key}/next"] = row_name(picked_place(pick)), "B" if end == "A" else "A"
            move_to_end(end)


def take_drag(axes: tuple[str, ...]) -> None:
    """The marker was dragged on a chart with these axes."""
    place, state.dragged = state.dragged, None
    if place is not None and is_surface(fitted):
        offset = state.sliders.get(latent.OFFSET, 0.0)
        move_to(latent.dragged_to(fitted, place[None])[0])
        state.sliders[latent.OFFSET] = offset
    elif place is not None and len(charts) > 1 and model.manifold_.kind == "atlas":
        z = state.sliders | dict(zip(axes, place, strict=True))
        move_to(model.inverse_transform([[z[name] for name in seen.z_names]])[0])
    elif place is not None:
        spans = latent.ranges(fitted, kept[chart_key])
        names = [name if name in spans else latent.OFFSET for name in axes]
        moves = {name: at for name, at in zip(names, place, strict=True) if name in spans}
        state.sliders.update({name: float(np.clip(at, *spans[name])) for name, at in moves.items()})


def follow_path() -> tuple[int, int]:
    """The places of the path's end rows. After its slider has moved, the others catch up."""
    start, end = map(place_of, "AB")
    path, share = latent.path_between(fitted, start, end, latent.stops(fitted)), state.sliders[latent.PATH]
    if share != memory.setdefault(f"{key}/followed", share):
        memory[f"{key}/followed"] = share
        stop = min(int(share * (len(path) - 1)), len(path) - 2)
        move_to(path[stop] + (share * (len(path) - 1) - stop) * (path[stop + 1] - path[stop]))
    return start, end


def choose_axes() -> tuple[str, ...]:
    usual = tuple(chart_view.axis_choices(fitted)[:2])
    if model.dim_ <= 2:
        return usual
    chosen = ui.controls.several(
        "Chart axes", "latent-axes", seen.z_names, usual, of=fitted, max_selections=2, width=240
    )
    return tuple(dict.fromkeys([*chosen, *usual]))[:2]


def films(ends: tuple[int, int], steps: int) -> np.ndarray:
    """The path, and the straight blend, as pictures."""
    blend = latent.blend_between(fitted, *ends, steps)
    return figures.pictures_of(seen.data, np.stack([model.interpolate(blend[0], blend[-1], steps), blend]))


def offer_path(ends: tuple[int, int]) -> None:
    def table() -> Dataset:
        start, end = seen.whole.points[list(ends)]
        return tables.path_table(model, seen.whole, model.interpolate(start, end, TABLE_STEPS))

    def write_film(steps: int, path: Path) -> None:
        write_strip(path, *films(ends, steps))

    if seen.data.image_shape:
        strip = figures.contact_sheet(np.concatenate(films(ends, STRIP_STEPS)), STRIP_STEPS)
        title = "From A to B on the manifold (above) and by straight blend (below)"
        ui.viewer.show(ui.viewer.Picture(strip), key="latent_strip", height=250, titles=[title])
    name, settings = f"{fitted.stem} path", {"A": row_name(ends[0]), "B": row_name(ends[1])}
    with st.container(horizontal=True):
        if seen.data.image_shape:
            ui.download_file("Strip as PNG", f"{name}.png", partial(write_film, STRIP_STEPS), settings)
            ui.download_file("Film as GIF", f"{name}.gif", partial(write_film, FILM_STEPS), settings)
        ui.download("Path as CSV", f"{name}.csv", table, settings)


if latent.PATH not in state.sliders or kept.get(chart_key) not in charts or not kept.keys() >= {*end_keys.values()}:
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
        ui.controls.words(
            label, end, str(kept[end_keys[end]]), of=fitted, on_change=partial(move_to_end, end), width=170
        )
    axes = choose_axes()
    take_drag(axes)
    if len(charts) > 1:
        ui.controls.choice("Chart", "latent-chart", sorted(charts), of=fitted, on_change=move_to_middle, width=110)
    st.button("Back to the middle", on_click=move_to_middle)
    st.caption(f"The next click sets {memory.get(f'{key}/next', 'A')}.", width="content")
if trouble:
    st.warning(ui.text(trouble), icon=":material/warning:")

here = latent.show(fitted, kept[chart_key], ends, axes, key)
if model.n_features_in_ <= 3:
    place = ", ".join(
        f"{name} = {value:.9g}" for name, value in zip(seen.data.column_names, here.points[0], strict=True)
    )
    ui.notes([f"The marker is at {place}{'' if here.supported[0] else f'; the sliders are {latent.OUTSIDE}'}."])
if ends:
    offer_path(ends)
