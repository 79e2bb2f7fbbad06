"""The menu."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gamla_core.resources import APP_FOLDER


@dataclass(frozen=True)
class Page:
    """script: in pages/. symbol: a Material symbol. summary: stands under the title.

    needs: what the page cannot do without; the last two are views that a model must have.
    leads_to: titles of pages, of which the first that applies is offered as the next step.
    choosers: False hides the choice of data set and model, for a page with inputs of its own.
    """

    script: str
    title: str
    symbol: str
    summary: str
    needs: Literal["nothing", "data", "model", "curvature", "surface"] = "nothing"
    leads_to: tuple[str, ...] = ()
    choosers: bool = True

    @property
    def path(self) -> Path:
        return APP_FOLDER / "pages" / self.script

    @property
    def icon(self) -> str:
        return f":material/{self.symbol}:"

    @property
    def address(self) -> str:
        return self.title.lower().replace(" ", "-")


MENU = {
    "Prepare": [
        Page(
            "10_Data.py",
            "Data",
            "folder_open",
            "Open a scan, a mesh, a table or a set of images, or try a sample.",
            "nothing",
            ("Chart", "Fit"),
        ),
        Page(
            "12_Denoise.py",
            "Denoise",
            "blur_off",
            "Move noisy points onto the shape that they came from.",
            "data",
        ),
        Page(
            "14_Fit.py",
            "Fit",
            "auto_awesome",
            "Find the charts and the equation. There is nothing to tune.",
            "data",
            ("Chart",),
        ),
    ],
    "Explore": [
        Page(
            "20_Chart.py",
            "Chart",
            "map",
            "The data beside its unfolded chart. Draw a loop on the chart to find those points.",
            "model",
            ("Latent sliders",),
        ),
        Page(
            "22_Latent_sliders.py",
            "Latent sliders",
            "tune",
            "Drag a coordinate, or click two points and travel between them.",
            "model",
            ("Level sets", "Normals and curvature", "Equation"),
        ),
        Page(
            "24_Level_sets.py",
            "Level sets",
            "layers",
            "The surfaces R(x) = c on either side of the data. Click anywhere to probe.",
            "surface",
            ("Normals and curvature",),
        ),
        Page(
            "26_Normals_and_curvature.py",
            "Normals and curvature",
            "north_east",
            "From the derivatives of the equation, with no radius to guess.",
            "curvature",
            ("Equation",),
        ),
        Page(
            "28_Equation.py",
            "Equation",
            "function",
            "R(x) = 0 to read, to expand about a point, and to take away.",
            "model",
            ("Quad mesh", "Anomalies"),
        ),
    ],
    "Deliver": [
        Page(
            "30_Quad_mesh.py",
            "Quad mesh",
            "grid_on",
            "Square quads on the fitted surface, to model with or to print, or a STEP solid for CAD.",
            "surface",
            ("Deviation",),
        ),
        Page(
            "32_Deviation.py",
            "Deviation",
            "straighten",
            "How far a scan lies from the surface: dents, bulges, and what is out of tolerance.",
            "surface",
            ("Flat pattern",),
        ),
        Page(
            "34_Flat_pattern.py",
            "Flat pattern",
            "content_cut",
            "The surface unrolled at 1:1, to cut from fabric, liner or sheet.",
            "surface",
            ("Export",),
        ),
        Page(
            "36_Export.py",
            "Export",
            "ios_share",
            "Every row with its results, a report, and the model, in the data's own frame.",
            "model",
        ),
    ],
    "Analyse": [
        Page(
            "40_Anomalies.py",
            "Anomalies",
            "troubleshoot",
            "Score rows against the fitted ones: which are unusual, of what type, and why.",
            "model",
            ("Export",),
        ),
        Page(
            "42_Cells.py",
            "Cells",
            "biotech",
            "Cluster single cells after fitting them to their manifold.",
            choosers=False,
        ),
        Page(
            "44_Flows.py",
            "Flows",
            "public",
            "Trace the main curve through points on the globe or in flat space.",
            "data",
        ),
        Page(
            "46_Studies.py",
            "Studies",
            "science",
            "Test the dimension, and see how depth, width and noise bear on the paper's autoencoder.",
            "data",
            ("Fit",),
        ),
    ],
}


def pages() -> dict[str, Page]:
    """By title, in menu order."""
    return {page.title: page for section in MENU.values() for page in section}
