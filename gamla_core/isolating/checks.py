"""The numbers in a step, which may come from a file that was edited by hand."""

from typing import Any

import numpy as np

from gamla_core.errors import InputError
from gamla_core.numerics import limits


def numbers(given: Any, shape: tuple[int, ...], rule: str) -> np.ndarray:
    """An array of this shape, where -1 is any length; None becomes NaN, and nothing else may be."""
    try:
        array = np.array(given, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(rule) from error
    if array.ndim != len(shape) or any(want not in (-1, has) for want, has in zip(shape, array.shape, strict=True)):
        raise InputError(rule)
    if any(value is not None for value in np.array(given, object)[np.isnan(array)]):
        raise InputError(rule)
    return array


def length(given: Any, name: str) -> float:
    rule = f"The {name} is {limits.LENGTH}, not {given}."
    if not limits.LENGTH.allows(value := float(numbers(given, (), rule))):
        raise InputError(rule)
    return value
