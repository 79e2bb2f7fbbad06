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
with st.container(horizontal=True, vertical_alignment="bottom"):
    known = fitted.model.unit_
    hint = "The drawing is converted to it." if known else "The unit that the data is in. A drawing needs it to be 1:1."
    first = known or data.unit
    unit = ui.controls.choice(
        "Length unit", "unit", list(UNITS), first, of=fitted.data, placeholder="Choose one", help=hint, width=160
    )
    hint = "Leaves out the strain and the text, for a cutting machine."
    lines_only = ui.controls.toggle("Lines only", "lines-only", help=hint)
    pattern = unrolled(fitted, unit)
    for suffix in PATTERN_FORMATS:
        ui.download_file(
            suffix[1:].upper(),
            f"{fitted.stem} pattern{suffix}",
            partial(write_pattern, pattern=pattern, annotated=not lines_only),
            {"unit": unit, "lines_only": lines_only},
            type="primary",
            disabled=unit is None,
        )
    if unit is None:
        st.caption("Choose the data's unit to download at 1:1.")
scenes = pattern_scenes(pattern, data.column_names)
ui.viewer.show(*scenes, key="pattern", height=420, titles=["Formed", "Flat"], widths=[2, 3])
ui.metrics(pattern.figures(), HELP)
for note in pattern.notes:
    st.warning(ui.text(note), icon=":material/warning:")
