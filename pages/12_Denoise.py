"""The Denoise page."""

from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

import gamla_core as gc
from gamla_core import figures, samples, ui
from gamla_core.denoising import METHODS, Denoised, load_record
from gamla_core.denoising.settings import STEPS, USERS
from gamla_core.denoising.truth import Truth
from gamla_core.ui import denoised
from gamla_core.ui.current import add_sample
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
    with st.popover("Try a noisy sample", icon=":material/science:", width="stretch"):
        for name, (count, noise) in NOISY_SAMPLES.items():
            if st.button(samples.SAMPLES[name].title, type="tertiary"):
                add_sample(name, count, noise)
                st.rerun()


def start(method: str, *options: object) -> None:
    arguments = ["denoise", *entry.arguments, "-o", "points.npy", "--record", RECORD, "--method", method, *options]
    ui.start_job(f"denoise-{method}", f"Denoising {entry.name} by {method}", arguments, about=entry.id)


def chosen_options(method: str) -> list[object]:
    """The method's settings, as the command takes them."""
    given: dict[str, object] = {}
    with st.popover("Settings", icon=":material/tune:", width="stretch"):
        given["dim"] = st.number_input("Dimension", 1, value=None, placeholder="estimated", key=f"dim/{entry.id}")
        for name in ("noise", "radius"):
            if method in USERS[name]:
                key = f"{name}/{entry.id}"
                given[name] = st.number_input(name.title(), value=None, format="%g", placeholder="estimated", key=key)
        if method in USERS["steps"]:
            given["steps"] = st.number_input("Training steps", 100, 1_000_000, STEPS, 1_000)
        if method == "gamla" and (fitted := ui.current_model()) and st.toggle(f"Use {ui.text(fitted.name)}", True):
            given["model"] = fitted.path
        hint = "As in Zhigang Yao's slides on the method."
        flags = ["--taper"] if method in USERS["taper"] and st.toggle("Tapered weights", help=hint) else []
    return [*(f"--{name}={value}" for name, value in given.items() if value is not None), *flags]


def finished(method: str) -> Job | None:
    return next((job for job in runner.find(f"denoise-{method}", entry.id) if job.state == "done"), None)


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
    """Before and after, if the data set is a generated sample."""
    if not Truth.is_known(source.facts.get("sample")):
        return None
    truth, result = truth_of(source.facts["sample"]), result_in(folder)
    before, after = (ui.length(truth.error(rows[~result.outliers])) for rows in (source.dataset.points, result.points))
    return before, after


def offer_result(result: Denoised) -> None:
    st.caption("Result")
    drop = bool(result.outliers.any()) and st.toggle("Leave out the outliers", key=f"drop/{entry.id}")
    if st.button("Use as the data set", icon=":material/check:", width="stretch"):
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
            file = f"{entry.stem} denoised.{suffix}"
            ui.download(
                suffix.upper(), file, lambda path: gc.write(path, result.applied_to(data, drop)), width="stretch"
            )


def compare() -> None:
    jobs = {method: job for method in METHODS if (job := finished(method))}
    results = {method: result_in(str(job.folder)) for method, job in jobs.items()}
    shown = st.pills("Side by side", list(results), default=list(results)[:3], selection_mode="multi")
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
        idle = [name for name in missing if not ((job := ui.latest_job(f"denoise-{name}", entry.id)) and job.active)]
        if idle and st.button(f"Also run {', '.join(idle)}"):
            for name in idle:
                start(name)
            st.rerun()
        for name in missing:
            ui.job_panel(f"denoise-{name}", entry.id)


def show(job: Job) -> None:
    result = result_in(str(job.folder))
    views = ["Before and after", "Cross-section", "Methods"] + ["Manifold", "Interpolation"] * bool(result.generator)
    if data.image_shape:
        views.remove("Cross-section")
    shown = st.segmented_control("View", views, default=views[0], required=True, label_visibility="collapsed")
    if shown == "Methods":
        return compare()
    if shown == "Cross-section":
        denoised.cross_section(space, result)
    elif shown == "Manifold" and result.generator:
        denoised.estimated_manifold(space, result.generator, entry.name)
    elif shown == "Interpolation" and result.generator:
        denoised.interpolation(space, result.generator, entry.name)
    else:
        colored = not data.image_shape and side.toggle("Colour by displacement", True)
        denoised.before_and_after(space, result, colored and bool(np.nanmax(result.displacement)))
    errors = true_errors(entry, str(job.folder))
    ui.metrics(result.figures(data.unit) | ({"True error": " → ".join(errors)} if errors else {}), HELP)
    return ui.notes(result.notes)


if ui.current_data() is None:
    with st.container(width=260):
        offer_samples()
entry = ui.require_data()
data = entry.dataset
view, side = st.columns([3, 1])
with side:
    method = st.selectbox("Method", METHODS, key="denoise/method", persist_state="session")
    st.caption(ui.text(METHODS[method]))
    options = chosen_options(method)
    running = (latest := ui.latest_job(f"denoise-{method}", entry.id)) is not None and latest.active
    if st.button("Denoise", type="primary", icon=":material/blur_off:", width="stretch", disabled=running):
        start(method, *options)
    if done := finished(method):
        offer_result(result_in(str(done.folder)))
with view:
    if st.session_state.pop("denoise/kept", False):
        st.success("The denoised points are now the current data set.", icon=":material/check:")
        ui.link_to("Fit", "Fit a model to them")
    ui.job_panel(f"denoise-{method}", entry.id)
    space = space_of(entry)
    if done:
        show(done)
    elif data.image_shape:
        ui.viewer.show(ui.viewer.Picture(denoised.sheet(data, data.points)), key="noisy", height=420)
    elif data.points.shape[1] > 1:
        space.cloud(scene := space.scene(), data.points, figures.ACCENT)
        ui.viewer.show(scene, key="noisy", height=480)
with side:
    offer_samples()
