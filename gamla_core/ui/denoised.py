"""Pictures of a denoised data set: before and after, a slice, and what a CycleGAN generates."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from gamla_core import figures
from gamla_core.dataset import Dataset
from gamla_core.denoising import Denoised, Generator
from gamla_core.figures import Coloring, Scene
from gamla_core.figures.coloring import LINE
from gamla_core.rows import find_row
from gamla_core.ui import controls, viewer
from gamla_core.ui.downloads import download
from gamla_core.ui.widgets import friendly, notes
from gamla_core.wording import titled
from gamla_core.workspace.store import DataEntry

_SHEET, _SHEET_COLUMNS = 24, 6
_PATH_STEPS, _PICTURE_STEPS = 200, 48
_IN_A_SLICE = 1_500
_MOST_LIT = 300_000


class Space(figures.Space):
    """With the `rows` that are drawn, before and after."""

    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self.is_scan = data.kind == "coordinates" and data.points.shape[1] == 3
        self.color = figures.SURFACE if self.is_scan else figures.ACCENT
        rows = figures.sample_rows(len(data), _MOST_LIT if self.is_scan else 20_000)
        self.rows = rows[data.valid[rows]]

    def cloud(self, scene: Scene, points: np.ndarray, color: Coloring | str, **look: Any) -> int:
        """`points` has a row for each of the data's; `color` has one for each of `rows`."""
        return scene.cloud(self(points[self.rows]), color, rows=self.data.rows[self.rows], total=len(self.data), **look)

    def displacement(self, result: Denoised, limits: tuple[float, float] | None = None) -> Coloring:
        return Coloring(result.displacement[self.rows], titled("displacement", self.data.unit), "magnitude", limits)


def sheet(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """An even share of the rows as one picture."""
    chosen = np.linspace(0, len(rows) - 1, min(_SHEET, len(rows))).astype(int)
    return figures.contact_sheet(figures.pictures_of(data, rows[chosen]), _SHEET_COLUMNS)


def before_and_after(space: Space, result: Denoised, colored: bool) -> None:
    data, blend = space.data, viewer.state("denoised").sliders.get("blend", 1.0)
    panels: list[viewer.Panel]
    if data.image_shape:
        ends = np.stack([sheet(data, data.points), sheet(data, result.points)])
        panels = [
            viewer.Picture(ends[0]),
            viewer.Picture(np.rint(ends[0] * (1 - blend) + ends[1] * blend).astype("u1")),
        ]
        frames = [viewer.Frames(0, {"pixels": ends}, panel=1)]
    else:
        before, after = space.scene(), space.scene()
        ends = np.stack([space(data.points[space.rows]), space(result.points[space.rows])])
        color = space.displacement(result) if colored else space.color
        space.cloud(before, data.points, color, bar=False)
        rows: dict[str, Any] = {"rows": data.rows[space.rows], "total": len(data)}
        if after.is_lit:
            after.cloud(ends[1], color, start=ends[0], **rows)
            frames = []
        else:
            trace = after.points(ends[0] + blend * (ends[1] - ends[0]), color, **rows)
            frames = [viewer.Frames(trace, after.coordinates(ends), panel=1)]
        if len(outliers := np.flatnonzero(result.outliers)):
            outliers = outliers[figures.sample_rows(len(outliers), 5_000)]
            after.points(
                space(data.points[outliers]), figures.HIGHLIGHT, rows=data.rows[outliers], name="outlier", size=2.5
            )
        panels = [before, after]
    slider = viewer.Slider("blend", "From before to after", 0, 1, blend, frames, morphs=True)
    viewer.show(*panels, key="denoised", height=420, titles=["Before", "After"], sliders=[slider])


def cross_section(space: Space, result: Denoised) -> None:
    """The rows that end in a thin slab, where they were and where they are."""
    kept = np.flatnonzero(space.data.valid & ~result.outliers)
    kept = kept[figures.sample_rows(len(kept), 1_000_000)]
    before, after = space(space.data.points[kept]), space(result.points[kept])
    shown = [0, 1]
    if after.shape[1] == 3:
        with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
            widest = int(np.ptp(after, axis=0).argmax())
            axis = controls.choice(
                "Cut across", "cut-across", range(3), widest, format_func=space.names.__getitem__, width=160
            )
            place = controls.number("At", "cut-at", 50, 0, 100, widget=st.slider, format="%d%%")
        low, high = after[:, axis].min(), after[:, axis].max()
        level = low + place / 100 * (high - low)
        gaps, shown = np.abs(after[:, axis] - level), [other for other in range(3) if other != axis]
        inside = gaps <= min(0.01 * (high - low), np.quantile(gaps, min(1, _IN_A_SLICE / len(gaps))))
    else:
        inside = np.ones(len(after), dtype=bool)
    scene = Scene(before[:, shown], [space.names[i] for i in shown], space.unit)
    size = 3.0 if inside.sum() <= 2 * _IN_A_SLICE else 1.8
    for points, color, name in ((before, figures.MUTED, "before"), (after, figures.ACCENT, "after")):
        scene.points(points[inside][:, shown], color, rows=space.data.rows[kept[inside]], name=name, size=size)
    viewer.show(scene, key="denoised_slice", height=430)
    notes(["Scroll to zoom in on the noise."])


def estimated_manifold(space: Space, generator: Generator, entry: DataEntry) -> None:
    data = space.data
    made = generator.sample(_SHEET if data.image_shape else 10_000)
    if data.image_shape:
        panels: list[viewer.Panel] = [viewer.Picture(sheet(data, rows)) for rows in (data.points, made)]
    else:
        panels = [given := space.scene(), new := space.scene()]
        space.cloud(given, data.points, figures.MUTED)
        new.cloud(space(made), figures.ACCENT, rows=np.full(len(made), -1))
    viewer.show(*panels, key="generated", height=420, titles=["The data", "New points, decoded from random codes"])
    file = f"{entry.stem} generated.{'npz' if data.image_shape else 'csv'}"
    count = 500 if data.image_shape else 10_000
    download("Generated points", file, lambda: _like(data, generator.sample(count)))


def interpolation(space: Space, generator: Generator, entry: DataEntry) -> None:
    data, coded = space.data, np.flatnonzero(np.isfinite(generator.codes[:, 0]))
    middle = np.median(generator.codes[coded], axis=0)
    targets = (np.r_[first, middle[1:]] for first in np.quantile(generator.codes[coded, 0], [0.3, 0.65]))
    suggested = [int(coded[np.square(generator.codes[coded] - target).sum(axis=1).argmin()]) for target in targets]
    with st.container(horizontal=True):
        bounds = int(data.rows.min()), int(data.rows.max())
        ends = {
            word: controls.number(
                f"{word} row", f"{word.lower()}-row", int(data.rows[row]), *bounds, of=entry, width=160
            )
            for word, row in zip(("From", "To"), suggested, strict=True)
        }
    with friendly():
        start, end = (find_row(replace(data, id_column=None), str(row)) for row in ends.values())
        path = generator.interpolate(start, end, _PICTURE_STEPS if data.image_shape else _PATH_STEPS)
        straight = np.linspace(data.points[start], data.points[end], len(path))
        along = viewer.state("generated_path").sliders.get("along", 0.5)
        now = round(along * (len(path) - 1))
        if data.image_shape:
            films = [figures.pictures_of(data, rows) for rows in (path, straight)]
            panels: list[viewer.Panel] = [viewer.Picture(film[now]) for film in films]
            frames = [viewer.Frames(0, {"pixels": film}, panel) for panel, film in enumerate(films)]
            titles = ["Along the manifold", "Straight blend of the pixels"]
        else:
            panels, titles = [scene := space.scene()], []
            some = space.rows[figures.sample_rows(len(space.rows), 4_000)]
            scene.points(
                space(data.points[some]), figures.MUTED, rows=data.rows[some], size=2, opacity=0.3, total=len(data)
            )
            scene.path(space(straight), LINE, name="straight", width=1.5, dash="dash")
            scene.path(space(path), name="along the manifold")
            frames = [
                viewer.Frames(scene.markers(space(path[now]), on_top=True), scene.coordinates(space(path)[:, None]))
            ]
        slider = viewer.Slider("along", "Along the path", 0, 1, along, frames)
        viewer.show(*panels, key="generated_path", height=380, titles=titles, sliders=[slider])
        file = f"{entry.stem} path.{'npz' if data.image_shape else 'csv'}"
        download("The path", file, _like(data, path), {"from": ends["From"], "to": ends["To"]})


def _like(data: Dataset, points: np.ndarray) -> Dataset:
    return Dataset(points, data.names, image_shape=data.image_shape, kind=data.kind, unit=data.unit, crs=data.crs)
