"""The Anomalies page."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import streamlit as st

from gamla_core import figures, ui, wording
from gamla_core.anomalies import summary
from gamla_core.anomalies.summary import Anomalies
from gamla_core.dataset import Dataset
from gamla_core.errors import counted
from gamla_core.figures import anomalies as drawn
from gamla_core.rows import for_model
from gamla_core.ui import uploads
from gamla_core.ui.described import is_surface, sign, surface
from gamla_core.workspace import store

RATES = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1)
MOST_LISTED = 1_000
PICTURES = 12


@ui.remember("Scoring", most=2)
def scored(fitted: store.ModelEntry, entry: store.DataEntry) -> tuple[Dataset, summary.Scored]:
    data = for_model(entry.dataset, fitted.model.manifold_)
    scores = summary.score(fitted.model.manifold_, data)
    return data, replace(scores, equation=sign(fitted) * scores.equation)


@ui.remember("Sorting out the anomalies", most=2)
def explained(fitted: store.ModelEntry, entry: store.DataEntry, rate: float, types: int) -> Anomalies:
    return summary.explain(scored(fitted, entry)[1], rate, types)


def in_space(fitted: store.ModelEntry, data: Dataset, explanation: Anomalies) -> figures.Scene:
    """What is normal is see-through, since anomalies may lie behind it or inside."""
    scene, valid = ui.scene_of(data), data.valid
    kinds = explanation.table["type"].to_numpy()
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        if kind == 0 and is_surface(fitted):
            scene.mesh(surface(fitted), opacity=0.4)
            continue
        rows = np.flatnonzero((kinds == kind) & valid)
        look = {"size": 3} if kind else {"size": 2, "opacity": 0.4}
        scene.points(
            data.points[rows], drawn.type_color(kind), rows=data.rows[rows], name=drawn.type_name(kind), **look
        )
    return scene


@ui.remember("Drawing", most=2)
def overview(fitted: store.ModelEntry, entry: store.DataEntry, rate: float, types: int) -> dict[str, ui.viewer.Panel]:
    data, explanation = scored(fitted, entry)[0], explained(fitted, entry, rate, types)
    panels: dict[str, ui.viewer.Panel] = {
        "R by type": drawn.r_by_type(explanation.table),
        "|R|² by group": drawn.r_squared_by_group(explanation.table, data.labels),
    }
    if fitted.model.manifold_.is_shape:
        panels["Where they are"] = in_space(fitted, data, explanation)
    elif "cause" in explanation.table and len(explanation.profiles):
        title = "mean excess (SD)" if fitted.model.standardized_ else "mean excess"
        panels["What each type has in common"] = drawn.type_profiles(
            explanation.profiles, fitted.model.manifold_.frame.spread, title
        )
    return panels


def height_of(table: pd.DataFrame) -> int | Literal["content"]:
    return 330 if len(table) > 8 else "content"


def listed(explanation: Anomalies, worst: np.ndarray) -> int:
    """Show the anomalies, and return the place in `worst` of the one that is picked."""
    table = explanation.table.iloc[worst].filter(["score", "p_value", "type", "R", "cause", "cause2"])
    numbers = {name: st.column_config.NumberColumn(format="%.3g") for name in table.select_dtypes("float")}
    event = st.dataframe(
        table,
        height=height_of(table),
        column_config=numbers,
        on_select="rerun",
        selection_mode="single-row",
        key="anomalies/list",
    )
    return next((place for place in event.selection.rows if place < len(worst)), 0)


def causes(fitted: store.ModelEntry, data: Dataset, explanation: Anomalies, row: int) -> None:
    order = np.argsort(-np.abs(explanation.deviations[row] / fitted.model.manifold_.frame.spread))
    values = {"value": data.points[row], "expected": explanation.expected[row], "excess": explanation.deviations[row]}
    table = pd.DataFrame(values, pd.Index(data.column_names, name="column")).iloc[order]
    digits = {"value": "%.6g", "expected": "%.4g", "excess": "%+.3g"}
    if fitted.model.manifold_.is_shape:
        # Map coordinates have seven digits before the point, so the excess sets how many follow it.
        decimals = wording.decimals_for(table["excess"].abs().max() / 100)
        digits = {"value": f"%.{decimals}f", "expected": f"%.{decimals}f", "excess": f"%+.{decimals}f"}
    st.dataframe(
        table,
        height=height_of(table),
        column_config={n: st.column_config.NumberColumn(format=f) for n, f in digits.items()},
    )


def pictures(data: Dataset, explanation: Anomalies, rows: np.ndarray) -> None:
    assert data.image_shape
    pairs = figures.pictures_of(data, np.r_[data.points[rows], explanation.expected[rows]])
    colored = np.broadcast_to(pairs[..., :3] if pairs.shape[-1] > 2 else pairs[..., :1], (*pairs.shape[:3], 3))
    residuals = drawn.residual_pixels(
        explanation.deviations[rows], data.image_shape, np.abs(explanation.deviations[rows]).max()
    )
    sheet = figures.contact_sheet(np.r_[colored, residuals], len(rows))
    ui.viewer.show(ui.viewer.Picture(sheet), key="anomalies/pictures", height=300)
    st.caption(
        "Each picture, what was expected, and their difference (red brighter, blue darker). "
        "Pick a row below to start from there."
    )


def show_worst(fitted: store.ModelEntry, data: Dataset, explanation: Anomalies, worst: np.ndarray) -> None:
    if not len(worst):
        st.success("No row is unusual at this false-alarm rate.", icon=":material/check_circle:")
    elif data.image_shape:
        above, first = st.container(), listed(explanation, worst)
        with above:
            pictures(data, explanation, worst[first : first + PICTURES])
    else:
        left, right = st.columns([3, 2])
        with left:
            st.caption(f"{counted(len(worst), 'row')}, the most unusual first. Pick one to see its columns.")
            row = worst[listed(explanation, worst)]
        with right:
            st.caption(f"Row {ui.text(explanation.table.index[row])}, by how far each column is off")
            causes(fitted, data, explanation, row)


def downloads(name: str, explanation: Anomalies, settings: dict[str, object]) -> None:
    with st.container(horizontal=True):
        ui.download("Table by ID", f"{name} anomalies.csv", explanation.to_frame, settings)
        for kind in explanation.types.index:
            write = partial(explanation.write_ids, of_type=kind)
            ui.download_file(f"Type {kind} IDs", f"{name} type {kind}.txt", write, settings)
        hint = "The background for an enrichment test."
        ui.download_file("All IDs", f"{name} background.txt", explanation.write_ids, help=hint)


fitted = ui.require_model()
choosing, setting = st.columns([2, 3], gap="medium")
rating, typing = setting.columns([2, 1], gap="medium")
own = fitted.model.false_alarm_rate
with rating:
    rate = ui.controls.choice(
        "False-alarm rate",
        "rate",
        sorted({*RATES, own}),
        own,
        of=fitted.data,
        widget=st.select_slider,
        format_func=wording.percent,
        help="The share of normal rows that are flagged, as measured on rows held out of the fit.",
    )
with typing:
    hint = "The anomalies are sorted into at most this many groups, by the direction in which they are off."
    types = ui.controls.number("Types", "types", 2, 1, 12, help=hint)
with st.container():
    entry = uploads.other_data("Rows to score", "scored-rows", fitted, "The fitted rows", choosing)

data, explanation = scored(fitted, entry)[0], explained(fitted, entry, rate, types)
hint = "How many new rows would be flagged if all were normal. Fitted rows tend to lie closer."
with setting:
    ui.metrics(explanation.summary(rate), {"Expected by chance": hint})
if entry.id == fitted.data.id:
    ui.notes(["These are the rows that the model was fitted on. Choose or upload others to score them against these."])
panels = overview(fitted, entry, rate, types)
ui.viewer.show(*panels.values(), key="anomalies/overview", titles=list(panels), height=330)
flagged = np.flatnonzero(explanation.table["anomaly"])
worst = flagged[np.argsort(-explanation.table["score"].to_numpy()[flagged])][:MOST_LISTED]
with st.container():
    show_worst(fitted, data, explanation, worst)
downloads(entry.stem, explanation, {"false_alarm_rate": rate, "types": types, "flip": fitted.flipped or None})
