"""The distance between two clicks: straight, and along the current model if both lie on it."""

from contextlib import suppress
from typing import Any

import numpy as np

from gamla_core.errors import InputError
from gamla_core.figures import Scene
from gamla_core.meshes.measures import arc_lengths
from gamla_core.ui.current import current_model, remember
from gamla_core.workspace.store import ModelEntry

_STEPS = 129
# A click counts as on the model within so many of its 95th-percentile residuals, or this share of its scale.
_NEAR_IN_RESIDUALS, _NEAR_IN_SCALES = 3, 0.02


def measured(scene: Scene, ends: np.ndarray) -> dict[str, Any]:
    """The words for the label, and the points of the way along the model, if there is one."""

    def long(points: np.ndarray) -> str:
        digits = np.format_float_positional(arc_lengths(points)[-1], 4, fractional=False, trim="-")
        return f"{digits} {scene.unit or ''}".strip()

    lines, path = [f"{long(ends)} straight"], np.empty((0, 3))
    with suppress(InputError):
        fitted = current_model()
        if fitted and fitted.model.manifold_.is_shape and scene.names == fitted.data.dataset.column_names:
            path, trouble = _way(fitted, ends)
            lines.append(trouble or f"{long(path)} along the {fitted.model.manifold_.kind}")
    return {"text": "\n".join(lines), "path": path.tolist()}


@remember("Measuring")
def _way(fitted: ModelEntry, ends: np.ndarray) -> tuple[np.ndarray, str]:
    model, none = fitted.model, np.empty((0, 3))
    near = max(_NEAR_IN_RESIDUALS * model.report_.p95, _NEAR_IN_SCALES * model.manifold_.frame.scale)
    if not (np.abs(model.distance(ends)) <= near).all():
        return none, "A point lies off the model"
    try:
        return model.interpolate(ends[0], ends[1], _STEPS), ""
    except InputError:
        return none, "No way along the model joins them"
