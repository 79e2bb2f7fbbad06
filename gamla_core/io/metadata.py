"""What a written file says of itself: its unit, its reference system and the settings that made it."""

import html
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gamla_core.dataset import UNITS, Dataset, listing
from gamla_core.io.table import Table
from gamla_core.shape import Shape

MOST_COMMENTS = 20
_LINE = 900  # some readers hold a comment in a buffer of 1,024 bytes


def entries(unit: str | None, crs: str | None, settings: Mapping[str, Any] | None) -> dict[str, str]:
    """Those that are known, as text. The settings are JSON."""
    known = {"unit": unit, "crs": crs, "settings": json.dumps(dict(settings), default=_plain) if settings else None}
    return {key: text for key, text in known.items() if text}


def of(thing: Shape | Dataset) -> dict[str, str]:
    return entries(thing.unit, thing.crs, thing.settings)


def restore(table: Table, recorded: Mapping[str, Any]) -> None:
    """Give a table the unit and the reference system that its file records."""
    if recorded.get("unit") in tuple(UNITS):
        table.unit = recorded["unit"]
    if isinstance(recorded.get("crs"), str):
        table.crs = recorded["crs"]


def comments(thing: Shape | Dataset, mark: str) -> str:
    """Lines of `mark key text` in ASCII, which is all that mesh formats allow. A long entry takes several."""
    lines = []
    for key, text in of(thing).items():
        plain = " ".join(text.split()).encode("ascii", "xmlcharrefreplace").decode()
        lines += [f"{mark} {key} {part}\n" for part in re.findall(rf".{{1,{_LINE}}}(?<! )(?! )", plain)]
    return "".join(lines)


def from_comments(lines: Iterable[str], mark: str) -> dict[str, str]:
    recorded: dict[str, str] = {}
    for line in lines:
        if entry := re.fullmatch(rf"{mark} (unit|crs) (.+)", line.strip()):
            recorded[entry[1]] = recorded.get(entry[1], "") + entry[2]
    return {key: html.unescape(text) for key, text in recorded.items()}


def crs_name(crs: str) -> str:
    return crs.split('"')[1 if '"' in crs else 0]


def left_out(suffix: str, unit: str | None, crs: str | None) -> list[str]:
    """The note for a format that cannot record these."""
    lost = [f"the unit ({unit})"] * bool(unit) + ([f"the reference system ({crs_name(crs)})"] if crs else [])
    return [f"{suffix[1:].upper()} has no place for {listing(lost)}."] if lost else []


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
