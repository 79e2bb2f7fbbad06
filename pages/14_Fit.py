"""The Fit page."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from gamla_core import ui, wording
from gamla_core.errors import InputError, counted
from gamla_core.ui import chart_view, dimension_test, fitting, guide, piece_list, training_view, uploads
from gamla_core.ui.current import warn_if_outdated
from gamla_core.ui.described import is_surface
from gamla_core.ui.shelf import shelf
from gamla_core.workspace import store
from gamla_core.workspace.agreement import rows_off

VERDICTS = {
    "good": (st.success, "The fit is good.", ":material/check_circle:"),
    "doubtful": (st.warning, "The fit is doubtful.", ":material/warning:"),
    "bad": (st.error, "The fit is bad.", ":material/error:"),
}


def advanced_settings(entry: store.DataEntry) -> dict[str, Any]:
    """None for those that are left at their defaults."""
    data, settings = entry.dataset, dict[str, Any]()

    def ask(control: Callable[..., Any], label: str, name: str, *arguments: Any, **options: Any) -> None:
        settings[name] = control(label, f"fit-{name}", *arguments, of=entry, **options)

    left, right = st.columns(2, gap="medium")
    with right:
        hint = "The paper's recipe is its own tanh autoencoder: slower and less exact, but one network for the whole."
        ask(ui.controls.choice, "Recipe", "recipe", ["auto", "paper"], help=hint)
        if settings["recipe"] == "paper":
            ask(
                ui.controls.words, "Layer sizes", "layers", placeholder="From the shape; or such as 3, 6, 6, 2, 6, 6, 3"
            )
        ask(ui.controls.number, "Seed", "seed", 0, 0, 2**31 - 1)
    with left:
        most = max(data.points.shape[1] - 1, 1)
        hint = "1 for a curve, 2 for a surface. The dimension test below tries each in turn."
        ask(ui.controls.number, "Dimension", "dim", None, 1, most, optional=True, placeholder="Estimate", help=hint)
        if settings["recipe"] == "auto" and data.kind == "coordinates" and data.points.shape[1] == 3:
            hint = "Cut the shape open and unfold it whole, whatever stretch that costs."
            ask(ui.controls.toggle, "One chart", "charts", help=hint)
            hint = "Where a pipe, tunnel or tank is cut open, in degrees round it."
            look = {"widget": st.slider, "step": 5, "format": "%d°", "help": hint}
            ask(ui.controls.number, "Seam of a tube", "seam", 0, 0, 355, **look)
            hint = "Ripples up to this long are smoothed away; 0 follows the points. By default the noise decides."
            look = {"optional": True, "placeholder": "Automatic", "help": hint}
            ask(ui.controls.number, wording.titled("Smoothness", data.unit), "smoothness", None, 0.0, 1e30, **look)
            hint = "Leave out all but the largest piece of a scene. After a whole fit you can choose any of them."
            ask(ui.controls.toggle, "Largest piece only", "keep-pieces", help=hint)
        if data.kind == "measurements":
            ask(ui.controls.toggle, "Standardize the columns", "standardize", True)
        ask(ui.controls.toggle, "Stay off the GPU", "device", help="By default a GPU is used if there is one.")
    return {
        "dim": settings["dim"],
        "recipe": "paper" if settings["recipe"] == "paper" else None,
        "layers": settings.get("layers", "").strip() or None,
        "charts": 1 if settings.get("charts") else None,
        "seam": settings.get("seam") or None,
        "smoothness": settings.get("smoothness"),
        "keep-pieces": "largest" if settings.get("keep-pieces") else None,
        "standardize": None if settings.get("standardize", True) else False,
        "seed": settings["seed"] or None,
        "device": "cpu" if settings["device"] else None,
    }


def show_verdict(fitted: store.ModelEntry) -> None:
    model = fitted.model
    warn_if_outdated(fitted)
    show, verdict, icon = VERDICTS[model.report_.verdict]
    show(f"**{verdict}** {ui.text(' '.join(model.report_.findings))}", icon=icon)


def show_report(fitted: store.ModelEntry) -> None:
    model = fitted.model
    unit = None if model.standardized_ else fitted.data.dataset.unit
    facts = wording.report_figures(model.report_, model.dim_, unit)
    took = facts.pop("Time")
    ui.metrics(facts, wording.REPORT_HELP)
    if model.standardized_:
        ui.notes(["The columns were standardized, so errors are in standard deviations."])
    with ui.friendly():
        chart_view.show(fitted, chart_view.usual_look(fitted), height=400, select=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.download_file("Model file", f"{fitted.stem}.gamla", model.save)
        for title in ("Chart", "Latent sliders", "Quad mesh" if is_surface(fitted) else "Anomalies"):
            ui.link_to(title)
        st.caption(f"Fitted in {ui.text(took)}.")


def import_model(entry: store.DataEntry) -> None:
    upload = uploads.take_upload("Add a model file to this data set", "model_upload", type="gamla")
    if upload is None:
        return
    added = store.add_model(upload.name.removesuffix(".gamla"), upload, entry)
    try:
        _ = added.model
        if reason := rows_off(added):
            raise InputError(f"{upload.name} was not fitted to this data set: {reason}. Open its own data first.")
    except InputError as error:
        added.delete()
        raise InputError(str(error).replace(added.path.name, upload.name)) from error
    ui.choose_model(added)
    st.rerun()


entry = ui.require_data()
fitted, running = ui.current_model(), ui.is_running(fitting.KIND, entry.id)
with st.container(horizontal=True, vertical_alignment="center"):
    button = st.container(width="content")
    with st.popover("Advanced settings", icon=":material/tune:"), st.container(width=520):
        settings = advanced_settings(entry)
    is_guided = guide.is_wanted(entry)
    settings["guide"] = guide.clicked(entry) if is_guided else None
    kind: Any = "secondary" if fitted else "primary"
    if button.button(
        "Fit again" if fitted else "Fit", type=kind, icon=":material/play_arrow:", disabled=running, width=150
    ):
        fitting.fit_in_this_tab(entry, settings)
        st.rerun()
    scaled = entry.dataset.kind == "measurements" and settings["standardize"] is None
    treatment = "standardized" if scaled else "as they are"
    rows = f"{counted(len(entry.dataset), 'row')} of {entry.dataset.kind}"
    st.caption(f"{rows}, {treatment} · {ui.text(fitting.summary(settings))}")

ui.job_panel(fitting.KIND, entry.id, lambda job: training_view.while_running(job, entry.dataset.unit))
# One container, so that what lies below stays open when a fit ends.
with st.container(), ui.friendly():
    with st.container():
        if fitted and not running:
            show_verdict(fitted)
    if is_guided:
        guide.show(entry, fitted)
    if fitted and not running:
        show_report(fitted)
        if is_surface(fitted) and (count := fitted.model.report_.pieces) > 1:
            with st.expander(f"The {count} pieces", key="fit_pieces"):
                piece_list.show(fitted)
        errors = fitted.facts.get("errors")
        if errors and (curve := st.expander("Error while fitting", key="fit_curve", on_change="rerun")).open:
            with curve:
                ui.viewer.show(training_view.error_curve(errors, entry.dataset.unit), key="fit_errors", height=260)
if (test := st.expander("Dimension test", key="fit_dimension_test", on_change="rerun")).open:
    with test:
        dimension_test.show(entry, scaled)
with st.expander("Stored models"), ui.friendly():
    shelf(store.models(entry), ui.choose_model, fitted)
    import_model(entry)
