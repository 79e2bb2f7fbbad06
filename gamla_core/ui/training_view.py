"""What the Fit page draws while a fit runs: its error, and a network's chart as it unfolds."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from gamla_core import figures, wording
from gamla_core.ui import viewer
from gamla_core.workspace.jobs import Job, runner


def error_curve(errors: Sequence[Sequence[float]], unit: str | None) -> go.Figure:
    figure = figures.plot("progress", wording.titled("error", unit), log_y=True)
    fractions, values = np.reshape(errors, (-1, 2)).T
    figure.add_scatter(x=fractions, y=values, mode="lines+markers", name="", hovertemplate="%{y:.3g}")
    return figure.update_xaxes(range=[0, 1.02], tickformat=".0%")


def while_running(job: Job, unit: str | None) -> None:
    if not job.errors:
        return
    curve = error_curve(job.errors, unit)
    if preview := runner.preview(job):
        titles = ["The chart so far, coloured by the first column", "Reconstruction of held-out rows"]
        viewer.show(_chart(np.array(preview)), curve, key="fit_unfolding", height=360, titles=titles, link=False)
    else:
        viewer.show(curve, key="fit_progress", height=260)


def _chart(rows: np.ndarray) -> go.Figure:
    figure, marker = figures.plot(), {"color": rows[:, 2], "colorscale": "Viridis", "size": 4}
    figure.add_scatter(x=rows[:, 0], y=rows[:, 1], mode="markers", marker=marker, name="", hoverinfo="skip")
    return figure.update_xaxes(visible=False).update_yaxes(visible=False, scaleanchor="x")
