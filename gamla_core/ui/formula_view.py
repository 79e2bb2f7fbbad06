"""R written out, with its downloads: the model's own, and a compact network that stands in for it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from gamla_core import figures, wording
from gamla_core.deliverables.equations import sympy_source
from gamla_core.errors import InputError
from gamla_core.export.compact import CompactFormula
from gamla_core.fitted import FittedModel
from gamla_core.ui import controls, viewer
from gamla_core.ui.current import remember
from gamla_core.ui.described import space_scene, surface
from gamla_core.ui.downloads import download, download_file
from gamla_core.ui.widgets import notes, text
from gamla_core.workspace.store import ModelEntry

_ROWS_SHOWN = 8


def show_model(fitted: ModelEntry) -> None:
    hint = "G, the decoder and R in one file that needs only NumPy, with its valid region and measured error."
    _show(fitted.model, "{}", None, hint)


def show_compact(fitted: ModelEntry) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "The tanh units in each layer. More follow the surface more closely, and make a longer formula."
        sizes = controls.words("Hidden layers", "compact-layers", "16, 8", help=hint, width=180)
        is_wanted = controls.toggle("Train a small network to be R", "compact", of=fitted)
    if not is_wanted:
        return
    try:
        hidden = tuple(int(word) for word in sizes.replace(",", " ").split())
    except ValueError:
        hidden = ()
    if not hidden:
        raise InputError("Give the hidden layers as whole numbers, such as 16, 8.")
    compact = _trained(fitted, hidden)
    unit, shape = fitted.model.unit_, surface(fitted)
    names = {"rms": "RMS", "p95": "95th percentile", "maximum": "Maximum"}
    left, right = st.columns([3, 2])
    with left:
        errors = compact.errors.assign(**{name: compact.errors[name].map(wording.length) for name in names})
        titles = {name: wording.titled(title, unit) for name, title in names.items()}
        st.dataframe(errors.rename(columns=titles | {"distance from": "Distance from"}))
        notes(compact.notes)
    with right:
        scene = space_scene(fitted)
        scene.mesh(shape, figures.Coloring(compact.distance(shape.vertices), wording.titled("distance", unit)))
        viewer.show(scene, key=f"compact/{fitted.id}", height=300, titles=["Distance to the compact R = 0"])
    _show(compact, "{}, compact", {"layers": hidden}, "R alone, in a short file that needs only NumPy.")


@remember("Training the compact network")
def _trained(fitted: ModelEntry, hidden: tuple[int, ...]) -> CompactFormula:
    return fitted.model.compact_formula(hidden)


def _show(source: FittedModel | CompactFormula, label: str, settings: dict | None, hint: str) -> None:
    """`label` is a pattern for those of the buttons, which must differ within a page."""
    written = source.written_equation()
    with st.container(border=True):
        st.latex(written.latex)
        st.markdown(text(f"{written.summary} {written.legend}"))
        if (table := written.coefficients) is not None:
            exact = st.column_config.NumberColumn(format=f"%.{written.digits}g")
            columns = dict.fromkeys(table.select_dtypes("float"), exact)
            st.dataframe(
                table, column_config=columns, placeholder="", height=240 if len(table) > _ROWS_SHOWN else "auto"
            )
    with st.container(horizontal=True):
        download_file(label.format("NumPy module"), "manifold.py", _writing(source.to_numpy), settings, help=hint)
        if not written.too_long:
            download_file(
                label.format("SymPy formula"), "formula.py", _writing(partial(sympy_source, source)), settings
            )
        download_file(label.format("LaTeX"), "equation.tex", _writing(written.tex_source), settings)
        if table is not None:
            download(label.format("Coefficients"), "coefficients.csv", written.coefficient_rows, settings)
    notes([written.too_long] if written.too_long else [])


def _writing(make: Callable[[], str]) -> Callable[[Path], object]:
    return lambda path: path.write_text(make(), encoding="utf-8")
