"""One HTML file about a fit: figures, settings and interactive views, with nothing to fetch."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from datetime import date
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from gamla_core import io
from gamla_core.atomic import replacing
from gamla_core.dataset import Dataset
from gamla_core.deliverables import Deviation, deviation_map
from gamla_core.display import verdict_html
from gamla_core.errors import InputError
from gamla_core.figures.deviation import deviation_histogram, deviation_scenes, region_formats, region_headings
from gamla_core.figures.fits import EYE, RowsOnModel
from gamla_core.figures.plots import histogram
from gamla_core.geometry.applicability import why_not
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.rows import for_model
from gamla_core.wording import report_figures

if TYPE_CHECKING:
    from gamla_core.fitted import FittedModel

_MOST_REGIONS = 30
_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; max-width: 1150px; margin: 2.5rem auto; padding: 0 1.5rem }
h1 { margin: 0; overflow-wrap: anywhere } h2 { margin: 2.2rem 0 .8rem; border-bottom: 1px solid #dbe1e8 }
small, dt, th { color: #66727f; font-weight: normal } section { break-inside: avoid }
dl { display: flex; flex-wrap: wrap; gap: .8rem 2.2rem } dt { font-size: 13px } dd { margin: 0; font-size: 20px }
.row { display: flex; flex-wrap: wrap; gap: 0 2rem; align-items: flex-start } .row > * { flex: 1 1 420px; min-width: 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .5rem 0 }
th, td { text-align: left; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #eef1f4; overflow-wrap: anywhere }
th { white-space: nowrap }
"""


def write_report(
    path: str | os.PathLike[str],
    model: "FittedModel",
    data: Dataset,
    *,
    title: str | None = None,
    source: str | os.PathLike[str] | None = None,
    fitted_to: str | None = None,
    deviation: Deviation | None = None,
    tolerance: float | None = None,
    on_step: OnStep = ignore_step,
) -> None:
    """Report on `model`, with `data` drawn against it.

    source: the file that `data` came from, whose name and hash are then recorded.
    fitted_to: the name of the data that the model was fitted to, if not the one that it remembers.
    deviation: a map already made of `data`; a surface otherwise gets the usual one.
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{Path(path).name}: a report is written as .html.")
    report, title = model.report_, title or (Path(source).name if source else "Fit report")
    if deviation is None and not why_not(model.manifold_, "deviation"):
        deviation = deviation_map(model, data, on_step=on_step)
    on_step(Step("Drawing", 0.95))
    settings = {name: "default" if value is None else value for name, value in model.get_params().items()}
    settings["standardize"] = model.standardized_
    settings["guide"] = "none" if model.get_params().get("guide") is None else "given"
    fitted_to = fitted_to or model.manifold_.source or "an unnamed data set"
    scan = Path(source).name if source else data.source or "the rows given"
    sections = {
        "Fit": f"<p>Verdict: {verdict_html(report)}, on the fit to {escape(fitted_to)}.</p>"
        + _sentences(report.findings)
        + _figures(report_figures(report, model.dim_, model.unit_ or data.unit)),
        "Data and chart": _sentences([f"The points of {scan}."]) + _data_views(model, data),
        "Deviation": deviation
        and _sentences([f"Of {scan}, from the surface fitted to {fitted_to}."])
        + _deviation(deviation, deviation.tolerance(tolerance)),
        "Data and settings": _row(
            [_facts(_about(source) | io.summary(data)), _facts({"Fitted to": fitted_to} | settings)]
        )
        + _sentences(data.notes),
    }
    body = "".join(f"<section><h2>{name}</h2>{content}</section>" for name, content in sections.items() if content)
    with replacing(path) as draft:
        draft.write_text(
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script></head><body><h1>{escape(title)}</h1>"
            f"<small>GAMLA Explorer {version('gamla-explorer')}, {date.today()}</small>{body}"
            # Each view was drawn before its neighbour took its share of the row.
            '<script>addEventListener("load", () => dispatchEvent(new Event("resize")))</script></body></html>',
            encoding="utf-8",
        )


def _about(source: str | os.PathLike[str] | None) -> dict[str, str]:
    if source is None:
        return {}
    with Path(source).open("rb") as file:
        return {"File": Path(source).name, "SHA-256": hashlib.file_digest(file, "sha256").hexdigest()}


def _data_views(model: "FittedModel", data: Dataset) -> str:
    rows = RowsOnModel(model, for_model(data, model.manifold_))
    if space := rows.space():
        return _row([_view(space.figure), _view(rows.chart().figure)])
    distances = histogram(rows.results["distance"].to_numpy(), "distance from the manifold")
    return _row([_view(rows.chart().figure), _view(distances)])


def _deviation(deviation: Deviation, tolerance: float) -> str:
    regions = deviation.regions(tolerance)
    listed = "<p>No region is out of tolerance.</p>"
    if len(regions):
        worst = regions.head(_MOST_REGIONS)
        spelled = {
            name: [form % value for value in worst[name]] for name, form in region_formats(tolerance, worst).items()
        }
        shown = worst.assign(**spelled).rename(columns=region_headings(deviation.scan.unit))
        more = f"<small>The worst {_MOST_REGIONS} of {len(regions):,}.</small>" * (len(regions) > _MOST_REGIONS)
        listed = f"<div>{shown.to_html(index=False, border=0)}{more}</div>"
    return (
        _figures(deviation.figures(tolerance))
        + _sentences(deviation.notes)
        + _row(_view(scene.figure) for scene in deviation_scenes(deviation, tolerance, regions))
        + listed
        + _view(deviation_histogram(deviation, tolerance), 220)
    )


def _view(figure: go.Figure, height: int = 460) -> str:
    figure.update_layout(font={"family": "system-ui, sans-serif"}, scene_camera_eye=EYE)
    config = {"showSendToCloud": False, "displaylogo": False, "responsive": True}
    return figure.to_html(config=config, include_plotlyjs=False, full_html=False, default_height=f"{height}px")


def _row(parts: Iterable[str]) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def _figures(figures: Mapping[str, str]) -> str:
    items = (f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in figures.items())
    return f"<dl>{''.join(items)}</dl>"


def _facts(facts: Mapping[str, Any]) -> str:
    rows = (f"<tr><th>{escape(name)}</th><td>{escape(str(value))}</td></tr>" for name, value in facts.items())
    return f"<table>{''.join(rows)}</table>"


def _sentences(sentences: Iterable[str]) -> str:
    return "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
