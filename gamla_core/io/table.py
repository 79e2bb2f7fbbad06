"""What every reader returns: named columns, before any are chosen as the points."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from gamla_core.dataset import distinct, listing
from gamla_core.io.polygons import triangles

_FEWEST_IN_A_CLOUD = 100


@dataclass(frozen=True)
class Hints:
    """What the user has said about the file's spelling."""

    decimal: str | None = None
    part: str | None = None


@dataclass
class Table:
    """One (N,) array a column.

    naming: who named the columns. A "format" fixes x, y and z; a "header" is the user's own words;
        "scan" (XYZ and its kin), "text" and "array" have only positions.
    fitted: the columns from which to pick the points, where the others are known to be attributes.
    spelled: the text of numeric columns that numbers do not reproduce, such as 007.
    lines: each row's line in the file, for messages.
    images: (N, height, width[, channels]), which are then the points.
    kept: (N,) which rows are data, where the file marks others as deleted.
    """

    columns: dict[str, np.ndarray]
    naming: Literal["format", "header", "scan", "text", "array"] = "format"
    fitted: list[str] | None = None
    faces: np.ndarray | None = None
    images: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    spelled: dict[str, np.ndarray] = field(default_factory=dict)
    lines: np.ndarray | None = None
    kept: np.ndarray | None = None
    unit: str | None = None
    crs: str | None = None
    las_header: Any = None

    def __len__(self) -> int:
        return len(self.images) if self.images is not None else len(next(iter(self.columns.values()), ()))

    def add_faces(self, corners: np.ndarray, sizes: np.ndarray) -> None:
        """Polygons over the rows, with their `corners` end to end."""
        axes = [name for name in self.columns if name in ("x", "y", "z", "c1", "c2", "c3")][:3]
        faces = triangles(corners, sizes, np.column_stack([self.columns[name] for name in axes]))
        used = int(np.count_nonzero(np.bincount(faces.ravel())))
        # A fit samples the faces alone, so a marker in a cloud would be all that it saw.
        if used and len(self) - used >= max(_FEWEST_IN_A_CLOUD, 9 * used):
            self.notes.append(f"Read as a cloud: its faces use only {used:,} of its {len(self):,} points.")
        elif used:
            self.faces = faces


def named(names: Iterable[str], values: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of an (N, k) array."""
    return dict(zip(names, values.T, strict=True))


def positional_names(count: int) -> list[str]:
    return [f"c{number}" for number in range(1, count + 1)]


def ascii_names(names: Sequence[str], longest: int = 200) -> tuple[list[str], list[str]]:
    """Distinct names for a format that holds only ASCII, and a note on those that lost letters."""
    plain = []
    for place, name in enumerate(names, 1):
        letters = re.sub(r"[^ -~]", "", unicodedata.normalize("NFKD", re.sub("[µμ]", "u", name)))
        legible = name.isascii() or re.match(r"[\W_]*[A-Za-z]", letters)
        letters = letters if legible and letters else f"column_{place}"
        plain.append(letters if len(letters) <= longest else letters[: longest - 4])
    plain = distinct(plain)
    changed = [f"'{name}' as {stored}" for name, stored in zip(names, plain, strict=True) if name != stored]
    return plain, [f"This format limits names, so it has {listing(changed, most=len(changed))}."] if changed else []
