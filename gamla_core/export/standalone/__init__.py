"""A fitted model as one Python file that needs only NumPy."""

import base64
import dataclasses
import io
import json
import textwrap
from importlib.resources import files
from typing import Any

import numpy as np
import torch

from gamla_core.model import patches
from gamla_core.model.control_mesh import ControlMesh
from gamla_core.model.manifold import Manifold

_VALID_SPACINGS = 2.0


def numpy_module(manifold: Manifold, chart_ranges: np.ndarray) -> str:
    """Source text with `encode`, `decode`, `equation` and `is_valid`; its docstring states the region and the error."""
    frame, control_mesh, report = manifold.frame, manifold.control_mesh, manifold.report
    assert report is not None
    model = {
        "centre": frame.centre,
        "spread": frame.spread,
        "scale": frame.scale,
        "ranges": chart_ranges,
        "chart": manifold.chart,
        "equation": manifold.equation,
        "on_equation": manifold.kind == "surface",
        "support": None,
        "patch_shape": {
            "nodes": patches.NODES.tolist(),
            "unit_width": patches.UNIT_WIDTH,
            "blended": patches.BLENDED,
            "blend_width": patches.BLEND_WIDTH,
            "sheet_limit": patches.SHEET_LIMIT,
            "sheet_width": patches.SHEET_WIDTH,
        },
    }
    region = "points whose coordinates lie within the range of the data's"
    if control_mesh is not None:
        within = max(_VALID_SPACINGS * control_mesh.spacing, 2 * report.inlier_p95 / frame.scale)
        model |= _starts(control_mesh) | {"support": control_mesh.vertices, "valid_within": within}
        region = f"points within about {within * frame.scale:.3g} of the data"
    arrays: dict[str, Any] = {}
    arrays["tree"] = np.frombuffer(json.dumps(_plain(model, arrays)).encode(), dtype=np.uint8)
    np.savez_compressed(stored := io.BytesIO(), **arrays)
    lines = base64.b85encode(stored.getvalue()).decode()
    literal = "".join(f'    "{lines[start : start + 4000]}"\n' for start in range(0, len(lines), 4000))
    heading = (
        f"A manifold of dimension {manifold.dim} in {manifold.ambient_dim}, fitted by GAMLA Explorer.",
        "encode(X) gives chart coordinates G(x), decode(Z) maps them back, and equation(X) gives R(x), which is zero "
        "on the manifold. All are in the units of the data that was fitted.",
        f"Valid region: {region}; is_valid(X) tests it. Elsewhere R can vanish where there is no data.",
        f"Distance of held-out rows from the manifold: RMS {report.rms:.3g}, 95th percentile {report.p95:.3g}, "
        f"maximum {report.maximum:.3g}. Verdict: {report.verdict}.",
    )
    body = files(__name__).joinpath("runtime.py").read_text(encoding="utf-8").partition("\n")[2]
    docstring = "\n\n".join(textwrap.fill(paragraph, 116) for paragraph in heading)
    return f'"""{docstring}\n"""\n' + body.replace('_STORED = ""', f"_STORED = (\n{literal})", 1)


def _starts(control_mesh: ControlMesh) -> dict[str, np.ndarray]:
    """Where G starts: one site near each corner of each cell, so that the nearest lies on the right side of a seam."""
    width = control_mesh.cells.shape[1]
    mix = 0.5 * np.eye(width) + 0.5 / width
    return {
        "start_points": (mix @ control_mesh.vertices[control_mesh.cells])
        .reshape(control_mesh.cells.size, -1)
        .astype(np.float32),
        "start_coordinates": (mix @ control_mesh.coordinates[control_mesh.corners])
        .reshape(control_mesh.cells.size, -1)
        .astype(np.float32),
    }


def _plain(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON values, with each array moved into `arrays`. Control meshes and an equation's own chart are left out."""
    if isinstance(value, torch.Tensor | np.ndarray):
        arrays[key := f"a{len(arrays)}"] = value.cpu().numpy() if isinstance(value, torch.Tensor) else value
        return {"array": key}
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.name not in ("skeleton", "chart"))
        return _plain({"kind": type(value).__name__} | {name: getattr(value, name) for name in names}, arrays)
    if isinstance(value, dict):
        return {name: _plain(item, arrays) for name, item in value.items()}
    return [_plain(item, arrays) for item in value] if isinstance(value, tuple) else value
