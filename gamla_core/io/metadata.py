"""What a written file says of itself: its unit, its reference system and the settings that made it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from gamla_core.dataset import Dataset
from gamla_core.shape import Shape


def entries(unit: str | None, crs: str | None, settings: Mapping[str, Any] | None) -> dict[str, str]:
    """Those that are known, each as one line of text. The settings are JSON."""
    known = {"unit": unit, "crs": crs, "settings": settings and json.dumps(dict(settings), default=_plain)}
    return {key: " ".join(text.split()) for key, text in known.items() if text and isinstance(text, str)}


def of(thing: Shape | Dataset) -> dict[str, str]:
    return entries(thing.unit, thing.crs, thing.settings)


def comments(thing: Shape | Dataset) -> bytes:
    """A `# key text` line an entry."""
    return "".join(f"# {key} {text}\n" for key, text in of(thing).items()).encode()


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
