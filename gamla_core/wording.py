"""Figures in the words that the command and the pages both use."""

import math
import re
from typing import TYPE_CHECKING

from gamla_core.errors import counted
from gamla_core.model.report import Report

if TYPE_CHECKING:
    import pandas as pd

REPORT_HELP = {
    "Held-out RMS": "Distance to the manifold of rows that the fit did not see, strays included.",
    "Without strays": "The held-out RMS of the rows that the model reaches.",
    "Noise": "The estimated scatter of the data across the manifold. Even a perfect fit has about this error.",
    "Coverage": "The share of held-out rows that the model reaches and reproduces.",
    "Variance kept": "The share of the held-out rows' variance that the model reproduces.",
    "By PCA": "The same share for PCA with as many components.",
    "Stretch": "How far lengths in the chart differ from true lengths, on average.",
    "Folds": "Cells of the chart that are turned over.",
    "Genus": "The number of handles.",
    "Rims": "Outer edges and holes.",
    "Creases": "The whole length of the sharp edges.",
    "Strays": "Rows that lie on no surface, and were left out.",
}


def titled(name: str, unit: str | None) -> str:
    """`name` with its unit, unless it says it already, as "Easting (m)", "X [Meters]" and "depth_mm" do."""
    from gamla_core.dataset import UNIT_WORDS  # `gamla --help` loads this module, and should not wait for NumPy

    ending = re.search(r"(?:[(\[]([^()\[\]]+)[)\]]|_([^_]+))\s*$", name)
    said = ending and (ending[1] or ending[2]).strip()
    return name if not unit or (said and UNIT_WORDS.get(said.casefold(), said) == unit) else f"{name} ({unit})"


def decimals_for(size: float) -> int:
    """How many decimals it takes to show the first digit of `size`."""
    return max(-math.floor(math.log10(size or 1)), 0)


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10 and so on, times any power of ten, that is at least `least`."""
    power = math.floor(math.log10(least))
    return next(step for digit in (1, 2, 5, 10) if (step := float(f"{digit}e{power}")) >= least)


def length(value: float, unit: str | None = None) -> str:
    """Three significant digits, and the unit if there is one."""
    digits = f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}".replace("e-0", "e-")
    return f"{digits} {unit}" if unit else digits


def quantity(value: float, unit: str | None, power: str = "") -> str:
    """Five significant digits, and the unit to that `power` if there is one."""
    digits = f"{value:,.0f}" if 99_999.5 <= abs(value) < 1e12 else f"{value:,.5g}"
    return f"{digits} {unit}{power}" if unit else digits


def percent(share: float) -> str:
    return f"{100 * share:.{2 if abs(share) < 0.01 else 1}f}".rstrip("0").rstrip(".") + "%"


def piece_lines(pieces: "pd.DataFrame", unit: str | None = None, most: int = 10) -> list[str]:
    """A line for each of the largest of a surface's `pieces()`."""
    lines = []
    for number, piece in pieces.head(most).iterrows():
        size = " x ".join(length(piece[f"size_{axis}"]) for axis in "xyz")
        middle = ", ".join(f"{piece[axis]:z.{decimals_for(piece['area'] ** 0.5) + 1}f}" for axis in "xyz")
        area = length(piece["area"], unit and f"{unit}²")
        lines.append(f"Piece {number}: area {area} ({percent(piece['share'])}), size {size}, round ({middle})")
    rest = pieces["share"][most:]
    return lines + [f"{counted(len(rest), 'smaller piece')}: {percent(rest.sum())} of the area"] * bool(len(rest))


def report_figures(report: Report, dim: int, unit: str | None = None) -> dict[str, str]:
    """A fit's figures by name; those that do not apply to it are left out."""
    figures = {
        "Held-out RMS": length(report.rms, unit),
        "Without strays": length(report.inlier_rms, unit) if "rms_from_outliers" in report.codes else None,
        "95th percentile": length(report.p95, unit),
        "Maximum": length(report.maximum, unit),
        "Noise": length(report.noise, unit),
        "Coverage": percent(report.coverage),
        "Variance kept": None if report.explained is None else percent(report.explained),
        "By PCA": None if report.linear_explained is None else percent(report.linear_explained),
        "Dimension": f"{dim} (estimated)" if report.dim_estimated and report.explained is not None else dim,
        "Charts": report.charts if report.explained is None or report.charts > 1 else None,
        "Stretch": None if report.stretch is None else percent(report.stretch),
        "Folds": report.folds,
        "Overlaid": None if report.overlaid is None else percent(report.overlaid),
        "Pieces": report.pieces if report.pieces > 1 else None,
        "Length": None if report.length is None else length(report.length, unit),
        "Closed pieces": report.closed,
        "Genus": report.genus,
        "Rims": report.rims,
        "Creases": length(report.creases, unit) if report.creases else None,
        "Area": None if report.area is None else quantity(report.area, unit, "²"),
        "Volume": None if report.volume is None else quantity(report.volume, unit, "³"),
        "Sides": 1 if report.sided is False and dim == 2 else None,
        "Strays": f"{report.strays:,}" if report.strays else None,
        "Time": f"{report.seconds:.1f} s on {report.device}",
    }
    return {name: str(value) for name, value in figures.items() if value is not None}
