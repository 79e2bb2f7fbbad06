"""A fitted model as one Python file that needs only NumPy. Its code is the library's own evaluators."""

import base64
import dataclasses
import io
import textwrap
from typing import Any

import numpy as np
import torch

from gamla_core.export.standalone import interface, numpy_backend
from gamla_core.export.standalone.bundling import bundle
from gamla_core.model.manifold import Manifold

_VALID_SPACINGS = 2.0
_LINE = 4_000


def numpy_module(manifold: Manifold, chart_ranges: np.ndarray) -> str:
    """Source text with `encode`, `decode`, `equation` and `is_valid`; its docstring states the region and the error."""
    frame, mesh, report = manifold.frame, manifold.control_mesh, manifold.report
    assert report is not None
    within, region = None, "points whose coordinates lie within the range of the data's"
    if mesh is not None:
        within = max(_VALID_SPACINGS * mesh.spacing, 2 * report.inlier_p95 / frame.scale)
        region = f"points within about {within * frame.scale:.3g} of the data"
    literals = _Literals()
    model = literals.of(
        interface.Exported(
            interface.Parts(manifold.kind, manifold.chart, manifold.equation, mesh), frame, chart_ranges, within
        )
    )
    heading = (
        f"A manifold of dimension {manifold.dim} in {manifold.ambient_dim}, fitted by GAMLA Explorer. Needs NumPy 2.",
        "encode(X) gives chart coordinates G(x), decode(Z) maps them back, and equation(X) gives R(x), which is zero "
        f"on the manifold. All are in {manifold.unit or 'the units of the data that was fitted'}.",
        f"Valid region: {region}; is_valid(X) tests it. Elsewhere R can vanish where there is no data.",
        f"Distance of held-out rows from the manifold: RMS {report.rms:.3g}, 95th percentile {report.p95:.3g}, "
        f"maximum {report.maximum:.3g}. Verdict: {report.verdict}.",
    )
    docstring = "\n\n".join(textwrap.fill(paragraph, 116) for paragraph in heading)
    methods = interface.METHODS
    code = bundle([*literals.types, interface.unpacked], methods, numpy_backend)
    public = "".join(f"{name} = {model}.{name}\n" for name in methods)
    return f'"""{docstring}\n"""\n\n{code}\n\n\n{literals.source()}\n{public}'


class _Literals:
    """Statements that rebuild dataclasses, with their arrays in one compressed string."""

    def __init__(self) -> None:
        self.types: dict[type, None] = {}
        self._arrays: dict[str, Any] = {}
        self._names: dict[int, str] = {}
        self._statements: list[str] = []

    def of(self, value: Any) -> str:
        """An expression for `value`."""
        if isinstance(value, torch.Tensor | np.ndarray):
            key = f"a{len(self._arrays)}"
            self._arrays[key] = value.cpu().numpy() if isinstance(value, torch.Tensor) else value
            return f"_ARRAYS[{key!r}]"
        if isinstance(value, tuple):
            return f"({''.join(f'{self.of(item)}, ' for item in value)})"
        if not dataclasses.is_dataclass(value):
            return repr(value.item() if isinstance(value, np.generic) else value)
        if id(value) not in self._names:
            fields = ", ".join(
                f"{each.name}={self.of(getattr(value, each.name))}" for each in dataclasses.fields(value)
            )
            self._names[id(value)], self.types[type(value)] = f"_part{len(self._names)}", None
            self._statements.append(f"{self._names[id(value)]} = {type(value).__name__}({fields})\n")
        return self._names[id(value)]

    def source(self) -> str:
        np.savez_compressed(stored := io.BytesIO(), **self._arrays)
        text = base64.b85encode(stored.getvalue()).decode()
        lines = "".join(f'    "{text[start : start + _LINE]}"\n' for start in range(0, len(text), _LINE))
        return f"_ARRAYS = unpacked(\n{lines})\n{''.join(self._statements)}"
