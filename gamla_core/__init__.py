"""Charts, equations and quad meshes for points near a manifold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gamla_core.dataset import Dataset as Dataset
    from gamla_core.errors import BadFitWarning as BadFitWarning
    from gamla_core.errors import GamlaError as GamlaError
    from gamla_core.errors import InputError as InputError
    from gamla_core.shape import Shape as Shape

# Names load on first use, so that `gamla --help` does not wait for torch.
_HOMES = {
    "Dataset": "dataset",
    "BadFitWarning": "errors",
    "GamlaError": "errors",
    "InputError": "errors",
    "Shape": "shape",
    "Gamla": "estimator",
    "load": "estimator",
    "read": "io",
    "write": "io",
    "denoise": "denoising",
    "cluster_cells": "cells",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
