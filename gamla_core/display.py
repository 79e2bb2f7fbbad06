"""A fit's report as a notebook shows it."""

from dataclasses import dataclass
from html import escape

from gamla_core.model.report import Report
from gamla_core.wording import REPORT_HELP, report_figures

VERDICT_COLORS = {"good": "#1a7f4b", "doubtful": "#b26a00", "bad": "#b2182b"}


def verdict_html(report: Report) -> str:
    return f'<b style="color: {VERDICT_COLORS[report.verdict]}">{report.verdict}</b>'


@dataclass(frozen=True)
class FitReport(Report):
    """A `Report` with the model's dimension and unit, which it needs to display as a table."""

    dim: int = 0
    unit: str | None = None

    def _repr_html_(self) -> str:
        cells = {name: escape(text) for name, text in report_figures(self, self.dim, self.unit).items()}
        rows = "".join(
            f'<tr title="{escape(REPORT_HELP.get(name, ""))}"><th style="text-align: left">{name}</th>'
            f'<td style="text-align: left">{cell}</td></tr>'
            for name, cell in ({"Verdict": verdict_html(self)} | cells).items()
        )
        findings = "".join(f"<li>{escape(finding)}</li>" for finding in self.findings)
        # The classes keep MathJax from reading a column's name as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{rows}</table><ul>{findings}</ul></div>'
