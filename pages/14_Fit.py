"""The Fit page."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import streamlit as st

from gamla_core import figures, ui, wording
from gamla_core.errors import InputError
from gamla_core.ui import chart_view, dimension_test, fitting, uploads
from gamla_core.ui.described import described, is_surface
from gamla_core.ui.shelf import shelf
from gamla_core.workspace import store
from gamla_core.workspace.jobs import Job

VERDICTS = {
    "good": (st.success, "The fit is good.", ":material/check_circle:"),
    "doubtful": (st.warning, "The fit is doubtful.", ":material/warning:"),
    "bad": (st.error, "The fit is bad.", ":material/error:"),
}


def advanced_settings(entry: store.DataEntry) -> dict[str, Any]:
    """Only those that differ from the defaults."""
    data, settings = entry.dataset, dict[str, Any]()

    def kept(name: str) -> dict[str, Any]:
        return {"key": f"fit/{entry.id}/{name}", "persist_state": "session"}

    left, right = st.columns(2, gap="medium")
    most = max(data.points.shape[1] - 1, 1)
    hint = "1 for a curve, 2 for a surface. The dimension test below tries each in turn."
    settings["dim"] = left.number_input("Dimension", 1, most, None, placeholder="Estimate", help=hint, **kept("dim"))
    hint = "The paper's recipe is its own small tanh autoencoder: slower and less exact, but short enough to print."
    if right.selectbox("Recipe", ["auto", "paper"], help=hint, **kept("recipe")) == "paper":
        layers = right.text_input("Layer sizes", placeholder="Such as 3, 6, 6, 2, 6, 6, 3", **kept("layers"))
        settings |= {"recipe": "paper", "layers": layers.strip() or None}
    elif data.kind == "coordinates" and data.points.shape[1] == 3:
        hint = "Cut the shape open and unfold it whole, whatever stretch that costs."
        settings["charts"] = 1 if left.toggle("One chart", help=hint, **kept("charts")) else None
        hint = "Where a pipe, tunnel or tank is cut open, in degrees round it."
        settings["seam"] = left.slider("Seam of a tube", 0, 355, 0, 5, "%d°", help=hint, **kept("seam")) or None
    if data.kind == "measurements" and not left.toggle("Standardize the columns", True, **kept("standardize")):
        settings["standardize"] = False
    settings["seed"] = right.number_input("Seed", 0, 2**31 - 1, 0, **kept("seed")) or None
    if left.toggle("Stay off the GPU", help="By default a GPU is used if there is one.", **kept("device")):
        settings["device"] = "cpu"
    return settings


def error_curve(errors: Sequence[Sequence[float]], key: str, unit: str | None) -> None:
    figure = figures.plot("progress", wording.titled("error", unit), log_y=True)
    fractions, values = np.reshape(errors, (-1, 2)).T
    figure.add_scatter(x=fractions, y=values, mode="lines+markers", name="", hovertemplate="%{y:.3g}")
    ui.viewer.show(figure.update_xaxes(range=[0, 1.02], tickformat=".0%"), key=key, height=260)


def show_report(fitted: store.ModelEntry) -> None:
    model = fitted.model
    show, verdict, icon = VERDICTS[model.report_.verdict]
    show(f"**{verdict}** {ui.text(' '.join(model.report_.findings))}", icon=icon)
    unit = None if model.standardized_ else fitted.data.dataset.unit
    facts = wording.report_figures(model.report_, model.dim_, unit)
    took = facts.pop("Time")
    ui.metrics(facts, wording.REPORT_HELP)
    if model.standardized_:
        ui.notes(["The columns were standardized, so errors are in standard deviations."])
    chart_view.show(fitted, chart_view.usual_look(fitted), "fit", height=400, select=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.download("Model file", f"{fitted.data.stem}.gamla", model.save)
        for title in ("Chart", "Latent sliders", "Quad mesh" if is_surface(fitted) else "Anomalies"):
            ui.link_to(title)
        st.caption(f"Fitted in {ui.text(took)}.")


def import_model(entry: store.DataEntry) -> None:
    upload = uploads.take_upload("Add a model file to this data set", "model_upload", type="gamla")
    if upload is None:
        return
    added = store.add_model(upload.name.removesuffix(".gamla"), upload, entry)
    try:
        described(added)
    except InputError as error:
        added.delete()
        raise InputError(str(error).replace(added.path.name, upload.name)) from error
    st.rerun()


def while_running(job: Job) -> None:
    if job.errors:
        error_curve(job.errors, "fit_progress", entry.dataset.unit)


entry = ui.require_data()
fitted, job = ui.current_model(), ui.latest_job(fitting.KIND, entry.id)
running = job is not None and job.active
with st.container(horizontal=True, vertical_alignment="center"):
    button = st.container(width="content")
    with st.popover("Advanced settings", icon=":material/tune:"), st.container(width=520):
        settings = advanced_settings(entry)
    kind: Any = "secondary" if fitted else "primary"
    if button.button(
        "Fit again" if fitted else "Fit", type=kind, icon=":material/play_arrow:", disabled=running, width=150
    ):
        fitting.start_fit(entry, settings)
        st.rerun()
    scaled = entry.dataset.kind == "measurements" and "standardize" not in settings
    treatment = "standardized" if scaled else "as they are"
    st.caption(
        f"{len(entry.dataset):,} rows of {entry.dataset.kind}, {treatment} · {ui.text(fitting.summary(settings))}"
    )

ui.job_panel(fitting.KIND, entry.id, while_running)
if fitted and not running:
    with ui.friendly():
        show_report(fitted)
    if (
        fitted.facts.get("errors")
        and (curve := st.expander("Error while fitting", key="fit_curve", on_change="rerun")).open
    ):
        with curve:
            error_curve(fitted.facts["errors"], "fit_errors", entry.dataset.unit)
if (test := st.expander("Dimension test", key="fit_dimension_test", on_change="rerun")).open:
    with test:
        dimension_test.show(entry, scaled)
with st.expander("Stored models"), ui.friendly():
    shelf(store.models(entry), ui.choose_model, fitted)
    import_model(entry)
