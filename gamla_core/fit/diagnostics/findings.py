"""What a diagnosis says, and the verdict that follows from it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

from gamla_core.model.report import Report, Verdict

_BEST_FIRST = get_args(Verdict)


class Finding(NamedTuple):
    """`code` is listed in docs/library.md. `verdict` is the best that a fit with this finding can get."""

    code: str
    verdict: Verdict
    text: str


def with_findings(report: Report, findings: Iterable[Finding]) -> Report:
    """The report with these findings added, gravest first, and a verdict no better than they allow."""
    added = sorted(findings, key=lambda finding: -_BEST_FIRST.index(finding.verdict))
    return replace(
        report,
        verdict=max([report.verdict, *(finding.verdict for finding in added)], key=_BEST_FIRST.index),
        findings=(*report.findings, *(finding.text for finding in added)),
        codes=(*report.codes, *(finding.code for finding in added)),
    )


def coverage_findings(report: Report, shape: str, enough: float) -> Iterator[Finding]:
    """On the rows that lie off a "curve" or "surface"; a good fit covers `enough` of those that are no outliers."""
    if report.coverage < 0.8:
        yield Finding(
            "low_coverage",
            "bad",
            f"Only {report.coverage:.0%} of the points lie on the fitted {shape}: crop away clutter, or check that "
            f"the points form a {shape}.",
        )
    elif report.coverage < enough:
        yield Finding(
            "partial_coverage",
            "doubtful",
            f"{1 - report.coverage:.0%} of the points lie off the fitted {shape}, on branches or on parts too small "
            "or too sparse to follow: colour by distance to see them.",
        )
    if report.strays > 1:
        yield Finding("outliers", "good", f"About {report.strays:,} stray points were left out.")
    if report.rms > 1.5 * report.inlier_rms:
        yield Finding(
            "rms_from_outliers",
            "good",
            f"The held-out RMS of {report.rms:.3g} counts the points off the {shape} too; without them it is "
            f"{report.inlier_rms:.3g}.",
        )
