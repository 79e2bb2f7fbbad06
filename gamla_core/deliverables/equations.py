"""The equation as people take it away: several level sets in one mesh, and SymPy source."""

from collections.abc import Sequence

import numpy as np

from gamla_core.errors import InputError
from gamla_core.export.compact import CompactFormula
from gamla_core.fitted import FittedModel
from gamla_core.meshes.editing import joined
from gamla_core.numerics import limits
from gamla_core.progress import OnStep, Step, ignore_step
from gamla_core.shape import Shape

_SYMPY_IMPORTS = """from functools import partial

from sympy import symbols, tanh

tanh = partial(tanh, evaluate=False)  # SymPy would spend long on trying to simplify nested terms."""


def level_sets(
    model: "FittedModel", levels: Sequence[float], extend: float = 0.0, on_step: OnStep = ignore_step
) -> Shape:
    """Several of `Gamla.level_set` as one mesh, with the field "level"."""
    limits.NUMBER.check_each(levels=levels)
    parts = []
    for done, level in enumerate(levels):
        on_step(Step(f"Tracing level {level:g}", done / len(levels)))
        parts.append(model.level_set(level, extend))
    sizes = [len(part.vertices) for part in parts]
    if not sum(sizes):
        raise InputError("These levels lie wholly beyond the surface's reach. Choose some nearer to 0.")
    fields = {name: np.concatenate([part.fields[name] for part in parts]) for name in parts[0].fields}
    return Shape(
        *joined((part.vertices, part.faces) for part in parts),
        fields | {"level": np.repeat(levels, sizes)},
        notes=tuple(f"Level {c:g}: {note}" for c, part in zip(levels, parts, strict=True) for note in part.notes),
        unit=parts[0].unit,
        crs=parts[0].crs,
        settings={"levels": list(levels), "extend": extend},
    )


def sympy_source(model: FittedModel | CompactFormula) -> str:
    """A Python file that rebuilds `Gamla.formula` as the list `R`."""
    expressions = "".join(f"    {expression},\n" for expression in model.formula())
    names = ", ".join(f"x{axis + 1}" for axis in range(model.n_features_in_))
    head = f"{model.written_equation().legend!r}\n\n{_SYMPY_IMPORTS}\n"
    return f'{head}{names} = symbols("{names}")\nR = [\n{expressions}]\n'
