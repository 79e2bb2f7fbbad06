"""A surface's pieces, and a new fit of those that the user keeps."""

import streamlit as st

from gamla_core import wording
from gamla_core.ui import controls, fitting
from gamla_core.workspace.store import ModelEntry


def show(fitted: ModelEntry) -> None:
    pieces, unit = fitted.model.pieces(), fitted.data.dataset.unit
    titles = {name: wording.titled(name.replace("_", " "), unit) for name in pieces}
    titles |= {"area": wording.titled("area", unit and f"{unit}²"), "share": "share"}
    styles = {"share": st.column_config.NumberColumn(format="percent")}
    st.dataframe(pieces.rename(columns=titles), column_config=styles, height=250 if len(pieces) > 6 else "auto")
    # The numbers hold only for the settings of this fit, which an uploaded model does not bring.
    settings = fitted.facts.get("settings")
    if settings is None or "keep-pieces" in settings:
        st.caption("To keep other pieces, fit the whole data set here first.")
        return
    numbers = [str(number) for number in pieces.index]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "Piece 0 is the largest. On the Chart page, colour by piece to see which is which."
        kept = controls.several("Pieces to keep", "kept-pieces", numbers, ["0"], of=fitted, help=hint)
        if st.button("Fit these pieces", disabled=not kept):
            fitting.fit_in_this_tab(fitted.data, settings | {"keep-pieces": ",".join(sorted(kept, key=int))})
            st.rerun()
