"""The Flat pattern page."""

from functools import partial

import streamlit as st

from gamla_core import ui
from gamla_core.dataset import UNITS
from gamla_core.deliverables import PATTERN_FORMATS, Pattern, flat_pattern, write_pattern
from gamla_core.figures.pattern import pattern_scenes
from gamla_core.workspace import store

HELP = {
    "Mean strain": "How far the flat material must stretch (red) or gather (blue) to take the shape.",
    "Pieces": "One for each chart, and numbered like it. Fit with one chart to get the fewest pieces, at more strain.",
}


@ui.remember("Unrolling")
def unrolled(fitted: store.ModelEntry, unit: str | None) -> Pattern:
    return flat_pattern(fitted.model, unit)


fitted = ui.require_model("flat pattern")
data = fitted.data.dataset
view, side = st.columns([4, 1])
with side:
    known = data.unit or fitted.model.unit_
    unit = st.selectbox(
        "Length unit",
        list(UNITS),
        list(UNITS).index(known) if known else None,
        placeholder="Choose one",
        help="The unit that the data's coordinates are in. A drawing needs it to be 1:1.",
        key=f"pattern/unit/{fitted.id}",
        persist_state="session",
    )
    hint = "Leaves out the strain and the text, for a cutting machine."
    lines_only = st.toggle("Lines only", key="pattern/lines", help=hint, persist_state="session")
    pattern = unrolled(fitted, unit)
    for suffix in PATTERN_FORMATS:
        ui.download(
            suffix[1:].upper(),
            f"{fitted.data.stem} pattern{suffix}",
            partial(write_pattern, pattern=pattern, annotated=not lines_only),
            type="primary",
            width="stretch",
            disabled=unit is None,
        )
    if unit is None:
        st.caption("Choose the data's unit to download at 1:1.")
with view:
    scenes = pattern_scenes(pattern, data.column_names)
    ui.viewer.show(*scenes, key="pattern", height=420, titles=["Formed", "Flat"])
ui.metrics(pattern.figures(), HELP)
for note in pattern.notes:
    st.warning(ui.text(note), icon=":material/warning:")
