"""Which pages apply to the current data set and model, and which to go to next."""

import sys
from contextlib import suppress

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gamla_core.errors import GamlaError
from gamla_core.ui import current
from gamla_core.ui.navigation import Page, pages
from gamla_core.workspace.store import ModelEntry


def show(page: Page, slot: DeltaGenerator) -> None:
    """Fade the pages of the menu that do not apply, and link to the next step in the `slot`."""
    at_hand = _at_hand()
    faded = [each for each in pages().values() if each.needs not in at_hand]
    if links := ", ".join(f'[href$="/{each.address}"]' for each in faded):
        st.html(f'<style>[data-testid="stSidebarNavLink"]:is({links}):not(:hover) {{ opacity: 0.42; }}</style>')
    following = (pages()[title] for title in page.leads_to if page not in faded)
    if then := next((each for each in following if each not in faded), None):
        slot.page_link(then.path, label=f"Next: {then.title}", icon=":material/arrow_forward:", icon_position="right")


def _at_hand() -> set[str]:
    has = {"nothing"}
    with suppress(GamlaError):
        if data := current.current_data():
            columns = data.dataset.points.shape[1]
            has.add("data")
            if fitted := current.current_model():
                has |= {"model", *(view for view in ("surface", "curvature") if _applies(fitted, view, columns))}
    return has


def _applies(fitted: ModelEntry, view: str, columns: int) -> bool:
    # The first picture must not wait for torch, so until that is loaded the columns have to tell.
    if "torch" not in sys.modules:
        return columns == 3
    from gamla_core.geometry.applicability import why_not

    return why_not(fitted.model.manifold_, view) is None
