"""Whether a model still belongs to the data set that it is stored under."""

import numpy as np

from gamla_core.errors import InputError, counted
from gamla_core.fit.preparation import training_rows
from gamla_core.rows import for_model
from gamla_core.workspace.store import ModelEntry

_ROWS_TRIED = 1_000
# The share of rows that may lie off the model, beyond those that did when it was fitted.
_SLACK = 0.15


def rows_off(fitted: ModelEntry) -> str:
    """A clause on how far the data set is from the model; empty if it lies on it as the fitted rows did."""
    model, report, rng = fitted.model, fitted.model.report_, np.random.default_rng(0)
    try:
        rows = training_rows(for_model(fitted.data.dataset, model.manifold_), rng)
        distances = np.abs(model.distance(rows[rng.choice(len(rows), min(len(rows), _ROWS_TRIED), replace=False)]))
    except InputError:
        return "its columns are not the model's"
    share = float(np.mean(~(distances <= 5 * max(report.p95, report.noise, 1e-6 * model.manifold_.frame.scale))))
    return f"{share:.0%} of its rows lie off the model" if share > 1 - report.coverage + _SLACK else ""


def why_refit(fitted: ModelEntry) -> str:
    """A sentence if the data set is not what the model was fitted to, as after a reader was mended; else empty."""
    if fitted.fitted_here and fitted.facts.get("checksum") == fitted.data.checksum:
        return ""
    change = rows_off(fitted) or _other_points(fitted)
    return change and f"This data set is not what the model was fitted to: {change}. It needs a new fit."


def _other_points(fitted: ModelEntry) -> str:
    if "checksum" in fitted.facts:
        return "" if fitted.facts["checksum"] == fitted.data.checksum else "its points are now read differently"
    # 0.1.0 kept no checksum. A report counts a cloud's rows, and a table's but for those with wild values.
    data, model = fitted.data.dataset, fitted.model
    now, then = int(data.valid.sum()), model.report_.rows
    differs = fitted.fitted_here and data.faces is None and (now != then if model.manifold_.is_shape else now < then)
    return f"it is now read as {counted(now, 'row')}, not {then:,}" if differs else ""
