"""The Denoise page."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from gamla_core import samples, ui
from gamla_core.denoising import METHODS, Denoised, load_record
from gamla_core.denoising.settings import EFFORTS, STEPS, USERS
from gamla_core.denoising.truth import Truth
from gamla_core.ui import denoised, reading_form
from gamla_core.ui.current import add_sample, why_refit
from gamla_core.workspace import store
from gamla_core.workspace.jobs import Job, runner

RECORD = "run.denoised"
NOISY_SAMPLES = {
    "bunny": (50_000, 0.01),
    "circle": (10_000, 0.01),
    "spiral": (10_000, 0.01),
    "torus": (10_000, 0.01),
    "rotating-shape": (720, 0.2),
}
QUICK_METHODS = [name for name in METHODS if name != "cyclegan"]
HELP = {
    "Noise": "The standard deviation of one coordinate, estimated from the points unless you gave it.",
    "Outliers": "Rows that lie on no part of the shape. They stay where they are, and drag nothing.",
    "True error": "The RMS distance from the sample's exact shape, before and after.",
}


def offer_samples() -> None:
    # A new key closes the list once its sample is open.
    key = f"noisy-samples/{getattr(ui.current_data(), 'id', '')}"
    with st.popover("Try a noisy sample", icon=":material/science:", width="stretch", key=key):
        for name, (count, noise) in NOISY_SAMPLES.items():
            if st.button(samples.SAMPLES[name].title, type="tertiary"):
                add_sample(name, count, noise)
                st.rerun()


def start(method: str, options: dict[str, object]) -> None:
    command = ["denoise", *entry.arguments, "-o", "points.npy", "--record", RECORD, "--method", method]
    runs[method].start(f"Denoising {entry.name} by {method}", command, options)


def chosen_options(method: str) -> dict[str, object]:
    """The method's settings, as the command takes them."""
    given, control = dict[str, object](), runs[method].control
    estimated: dict[str, Any] = {"optional": True, "placeholder": "estimated"}
    with st.popover("Settings", icon=":material/tune:", width="stretch"):
        most = max(data.points.shape[1] - 1, 1)
        given["dim"] = ui.controls.number("Dimension", **control("dim", kind=int), low=1, high=most, **estimated)
        if method in USERS["effort"]:
            hint = "Fast makes one pass, which rounds edges and merges thin parts."
            effort = ui.controls.choice("Effort", among=EFFORTS, **control("effort", EFFORTS[0]), help=hint)
            given["effort"] = None if effort == EFFORTS[0] else effort
        for name in ("noise", "radius"):
            if method in USERS[name]:
                given[name] = ui.controls.number(name.title(), **control(name, kind=float), low=0.0, **estimated)
        if method in USERS["steps"]:
            span: dict[str, Any] = {"low": 100, "high": 1_000_000, "step": 1_000}
            given["steps"] = ui.controls.number("Training steps", **control("steps", STEPS, int), **span)
        if method == "gamla" and (fitted := ui.current_model()) and not why_refit(fitted):
            used = ui.controls.toggle(f"Use {ui.text(fitted.name)}", **control("model", not runs[method].shown, bool))
            given["model"] = fitted.path if used else None
        if method in USERS["taper"]:
            hint = "As in Zhigang Yao's slides on the method."
            given["taper"] = ui.controls.toggle("Tapered weights", **control("taper", False, bool), help=hint)
    return given


@ui.remember("Opening the result", most=len(METHODS))
def result_in(folder: str) -> Denoised:
    return load_record(Path(folder, RECORD))


@ui.remember("Laying out the points", most=2)
def space_of(source: store.DataEntry) -> denoised.Space:
    return denoised.Space(source.dataset)


@ui.remember("Drawing the exact shape", most=2)
def truth_of(sample: str) -> Truth:
    return Truth(sample)


@ui.remember("Measuring against the exact shape", most=16)
def true_errors(source: store.DataEntry, folder: str) -> tuple[str, str] | None:
    """Before and after, if the data set is a generated sample in its own columns."""
    sample = source.facts.get("sample", "")
    if not Truth.is_known(sample) or source.dataset.column_names != samples.make(sample, 1).column_names:
        return None
    truth, result = truth_of(sample), result_in(folder)
    before, after = (ui.length(truth.error(rows[~result.outliers])) for rows in (source.dataset.points, result.points))
    return before, after


def offer_result(result: Denoised) -> None:
    st.caption("Result")
    drop = bool(result.outliers.any()) and ui.controls.toggle("Leave out the outliers", "drop", of=entry)
    if st.button("Use as the data set", type="primary", icon=":material/check:", width="stretch"):
        cleaned = result.applied_to(data, drop)
        ui.choose_data(
            store.add_dataset(f"{entry.name}, denoised", cleaned, camera=entry.facts.get("camera", entry.id))
        )
        st.session_state["denoise/kept"] = True
        st.rerun()
    in_space = data.points.shape[1] == 3 and data.kind == "coordinates"
    suffixes = (
        ["laz" if data.las_header is not None else "ply", "csv"]
        if in_space
        else ["npz"]
        if data.image_shape
        else ["csv"]
    )
    with st.container(horizontal=True, gap="xsmall"):
        for suffix in suffixes:
            settings = {"method": method, **runs[method].settings, "drop_outliers": drop}
            file = f"{entry.stem} denoised.{suffix}"
            ui.download(suffix.upper(), file, lambda: result.applied_to(data, drop), settings, width="stretch")


def compare() -> None:
    jobs = {method: job for method in METHODS if (job := runs[method].shown)}
    results = {method: result_in(str(job.folder)) for method, job in jobs.items()}
    shown = ui.controls.several(
        "Side by side", "compared", list(results), list(results)[:3], of=entry, widget=st.pills, selection_mode="multi"
    )
    panels: list[ui.viewer.Panel] = []
    if data.image_shape:
        panels = [ui.viewer.Picture(denoised.sheet(data, results[name].points)) for name in shown]
    else:
        limits = 0.0, max(space.displacement(result).range[1] for result in results.values())
        for name in shown:
            panels.append(scene := space.scene())
            color = space.displacement(results[name], limits)
            space.cloud(scene, results[name].points, color, bar=name == shown[-1])
    if panels:
        ui.viewer.show(*panels, key=f"denoise_methods/{len(panels)}", height=330, titles=shown)
    table = pd.DataFrame({name: result.figures(data.unit) for name, result in results.items()}).T
    errors = [true_errors(entry, str(job.folder)) for job in jobs.values()]
    if all(errors):
        table.insert(0, "True error", [pair[1] for pair in errors if pair])
    st.dataframe(table.rename_axis("Method"))
    if missing := [name for name in QUICK_METHODS if name not in jobs]:
        idle = [name for name in missing if not runs[name].running]
        if idle and st.button(f"Also run {', '.join(idle)}"):
            for name in idle:
                start(name, {})
            st.rerun()
        for name in missing:
            ui.job_panel(f"denoise-{name}", entry.id)


def show(job: Job) -> None:
    result = result_in(str(job.folder))
    views = ["Before and after", "Cross-section", "Methods"] + ["Manifold", "Interpolation"] * bool(result.generator)
    if data.image_shape:
        views.remove("Cross-section")
    shown = ui.controls.choice(
        "View", "denoise-view", views, widget=st.segmented_control, required=True, label_visibility="collapsed"
    )
    if shown == "Methods":
        return compare()
    if shown == "Cross-section":
        denoised.cross_section(space, result)
    elif shown == "Manifold" and result.generator:
        denoised.estimated_manifold(space, result.generator, entry)
    elif shown == "Interpolation" and result.generator:
        denoised.interpolation(space, result.generator, entry)
    else:
        with side:
            # Light alone shows a scan's roughness best.
            colored = not data.image_shape and ui.controls.toggle(
                "Colour by displacement", "displacement", not space.is_scan, of=entry
            )
        denoised.before_and_after(space, result, colored and bool(np.nanmax(result.displacement)))
    # Of a clean sample, the measure would show only its own coarseness.
    errors = true_errors(entry, str(job.folder)) if np.nanmax(result.displacement) else None
    ui.metrics(result.figures(data.unit) | ({"True error": " → ".join(errors)} if errors else {}), HELP)
    return ui.notes([*result.notes, *reading_form.data_notes(entry)])


if ui.current_data() is None:
    with st.container(width=260):
        offer_samples()
entry = ui.require_data()
data = entry.dataset
runs = {method: ui.Results(f"denoise-{method}", entry) for method in METHODS}
view, side = st.columns([3, 1])
with side:
    used = [job.kind.removeprefix("denoise-") for job in runner.find(about=entry.id) if job.kind.startswith("denoise-")]
    ui.tab.values().setdefault(ui.tab.key("method", entry), next(iter([*used, *METHODS])))
    method = ui.controls.choice("Method", "method", list(METHODS), of=entry)
    st.caption(ui.text(METHODS[method]))
    # The button stands above the settings, which would cover it while they are open.
    button = st.container()
    options = chosen_options(method)
    done = runs[method].shown
    kind: Any = "secondary" if done else "primary"
    if button.button("Denoise", type=kind, icon=":material/blur_off:", width="stretch", disabled=runs[method].running):
        start(method, options)
        st.rerun()
    if done:
        with ui.friendly():
            offer_result(result_in(str(done.folder)))
with view:
    if st.session_state.pop("denoise/kept", False):
        st.success("The denoised points are now the current data set.", icon=":material/check:")
        ui.link_to("Fit", "Fit a model to them")
    runs[method].panel()
    space = space_of(entry)
    if done:
        show(done)
    elif data.image_shape:
        ui.viewer.show(ui.viewer.Picture(denoised.sheet(data, data.points)), key="noisy", height=420)
    elif data.points.shape[1] > 1:
        space.cloud(scene := space.scene(), data.points, space.color)
        ui.viewer.show(scene, key="noisy", height=480)
with side:
    offer_samples()
