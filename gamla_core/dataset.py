"""What a file holds, as it was stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gamla_core.errors import InputError, counted
from gamla_core.numerics.limits import LARGEST_VALUE

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["coordinates", "measurements", "images"]
Columns = dict[str, np.ndarray]

UNITS = {"µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3, "in": 0.0254, "ft": 0.3048, "US ft": 1200 / 3937}
"""Length units, in metres."""
UNIT_WORDS = {
    **{unit.casefold(): unit for unit in UNITS},
    **dict.fromkeys(["um", "micron", "microns"], "µm"),
    **dict.fromkeys(["millimetre", "millimetres", "millimeter", "millimeters"], "mm"),
    **dict.fromkeys(["centimetre", "centimetres", "centimeter", "centimeters"], "cm"),
    **dict.fromkeys(["metre", "metres", "meter", "meters"], "m"),
    **dict.fromkeys(["foot", "feet"], "ft"),
    **dict.fromkeys(["inch", "inches"], "in"),
    **dict.fromkeys(["usft", "ftus", "us survey foot"], "US ft"),
}
"""How files spell them, in lower case."""

COLOR_NAMES = ("red", "green", "blue")
NORMAL_NAMES = ("nx", "ny", "nz")
GAPS = "Values are missing in"
"""How a reader's note on incomplete rows begins."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows of coordinates, and what came with them.

    points: (N, n) float64 in the user's frame; rows with NaN keep their places.
    names: one a column of `points`.
    attributes: (N,) arrays that are not coordinates, such as colour, class or ID.
    faces: (F, 3) triangles, if the file was a mesh.
    image_shape: the shape of one row as a picture, if the rows are images.
    notes: plain sentences on what was skipped or assumed.
    kind: coordinates share one length unit; measurements each have their own, and want standardizing.
    unit: the length unit of coordinates, a key of `UNITS`, if known.
    crs: the coordinate reference system as WKT, if known.
    id_column, label_column: the attributes that name each row and its group.
    las_header: the `laspy.LasHeader` of a LAS file, so that an export keeps its grid and records.
    source: the name of the file.
    part: the matrix of an AnnData that the points are, such as "X" or "obsm/X_pca".
    origin: the h5ad file that they were read from; results that are written as h5ad go into a copy of it.
    results: the attributes that `with_results` added.
    taken: which of the file's rows these are, if not all; see `rows`.
    headings: the file's own name for each column that has another here, such as `{"x": "c1", "red": "R"}`.
    settings: what made the results among the attributes; written files record them.
    """

    points: np.ndarray
    names: tuple[str, ...] = ()
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    faces: np.ndarray | None = None
    image_shape: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    kind: Kind = "coordinates"
    unit: str | None = None
    crs: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    las_header: Any = None
    source: str | None = None
    taken: np.ndarray | None = None
    headings: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    part: str | None = None
    origin: Path | None = None
    results: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.points)

    @property
    def rows(self) -> np.ndarray:
        """(N,) each row's number in the file, from 0, whatever was filtered out before it."""
        return np.arange(len(self)) if self.taken is None else self.taken

    @property
    def column_names(self) -> tuple[str, ...]:
        """`names`, or stand-ins where the columns have none."""
        return self.names or default_names(self.points.shape[1])

    @property
    def ids(self) -> np.ndarray | None:
        return None if self.id_column is None else self.attributes[self.id_column]

    @property
    def labels(self) -> np.ndarray | None:
        return None if self.label_column is None else self.attributes[self.label_column]

    @property
    def valid(self) -> np.ndarray:
        """(N,) whether a row has all its values."""
        return is_complete(self.points)

    def colors(self) -> np.ndarray | None:
        """(N, 3) uint8, whether the file stored 0 to 1, 8 bits or 16."""
        if not all(name in self.attributes and is_numeric(self.attributes[name]) for name in COLOR_NAMES):
            return None
        stored = np.nan_to_num(np.column_stack([self.attributes[name] for name in COLOR_NAMES]))
        top = stored.max(initial=0)
        scale = 255 if stored.dtype.kind == "f" and top <= 1 else 1 / 257 if top > 255 else 1
        return np.clip(np.rint(stored * float(scale)), 0, 255).astype(np.uint8)

    def column(self, name: str) -> np.ndarray:
        """A column of `points`, or an attribute."""
        names = self.column_names
        match = find_name(name, [*names, *self.attributes])
        return self.points[:, names.index(match)] if match in names else self.attributes[match]

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows that a mask or an index array picks, and the faces whose corners are all among them."""
        faces = self.faces
        if faces is not None:
            renumbered = np.full(len(self), -1)
            renumbered[rows] = np.arange(len(renumbered[rows]))
            faces = renumbered[faces]
            faces = faces[(faces >= 0).all(axis=1)]
        return replace(
            self,
            points=self.points[rows],
            attributes={name: values[rows] for name, values in self.attributes.items()},
            faces=faces if faces is not None and len(faces) else None,
            taken=self.rows[rows],
        )

    def crop(self, ranges: Mapping[str, Sequence[float | None]]) -> "Dataset":
        """The rows within every range, such as `{"z": (0, None)}`; ends count as inside."""
        data = self
        for name, (low, high) in ranges.items():
            values = data.column(name)
            if not is_numeric(values):
                raise InputError(f"'{name}' holds text, so it has no range. Filter it by value instead.")
            if low is None and high is None:
                continue
            inside = (values >= (-np.inf if low is None else low)) & (values <= (np.inf if high is None else high))
            rule = f"'{name}' {_range_in_words(low, high)}"
            if not inside.any():
                extent = f"{np.fmin.reduce(values):.12g} to {np.fmax.reduce(values):.12g}"
                raise InputError(f"No row has {rule}; it runs from {extent}.")
            data = data._filtered(inside, rule)
        return data

    def keep(self, wanted: Mapping[str, Iterable[Any] | float]) -> "Dataset":
        """The rows that hold one of the listed values in every named column, such as `{"classification": [2]}`."""
        import pandas as pd

        data = self
        for name, given in wanted.items():
            choices = pd.Series(list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given])
            values = pd.Series(data.column(name))
            typed = pd.to_numeric(choices, errors="coerce").dropna() if is_numeric(values) else choices.astype(str)
            inside = values.isin(typed.astype(values.dtype) if values.dtype.kind == "f" else typed).to_numpy()
            rule = f"'{name}' equal to {listing(choices, 'or')}"
            if not inside.any():
                raise InputError(f"No row has {rule}; it holds {listing(sorted(values.dropna().unique()))}.")
            data = data._filtered(inside, rule)
        return data

    def _filtered(self, inside: np.ndarray, rule: str) -> "Dataset":
        note = f"Kept {inside.sum():,} of {counted(len(self), 'row')}: those with {rule}."
        return replace(self.take(inside), notes=(*self.notes, note))

    def aligned_to(self, names: Sequence[str]) -> "Dataset":
        """These rows with the columns that a model was fitted on, in its order.

        Columns are matched by name. Coordinates and unnamed columns that share no name with the model's, as
        easting, northing, height against x, y, z, are taken in order.
        """
        own = self.column_names
        if not len(names) or tuple(names) == own:
            return self
        available = {**dict(zip(own, self.points.T, strict=True)), **self.attributes}
        folded = {name.casefold(): name for name in available}
        matches = [name if name in available else folded.get(name.casefold()) for name in names]
        unnamed = default_names(len(names)) in (own, tuple(names))
        in_place = all(match in (None, mine) for match, mine in zip(matches, own, strict=False))
        are_axes = self.kind != "measurements" and not (self.part and len(own) > 3)  # genes go by name alone
        if None in matches and len(own) == len(names) and in_place and (unnamed or are_axes):
            return replace(self, names=tuple(names))
        missing = [n for n, match in zip(names, matches, strict=True) if not match or not is_numeric(available[match])]
        if missing:
            raise InputError(f"The data lacks numeric columns that the model was fitted on: {listing(missing)}.")
        points = np.column_stack([available[name] for name in matches if name]).astype(np.float64)
        used = set(matches)
        rest = {name: values for name, values in available.items() if name not in used}
        # A first column of different whole numbers, which the model has no use for, is what names the rows.
        id_column = self.id_column or (own[0] if own[0] in rest and _could_be_ids(rest[own[0]]) else None)
        if id_column and not self.id_column:
            rest[id_column] = rest[id_column].astype(np.int64)
        same_gaps = np.array_equal(is_complete(points), self.valid)
        return replace(
            self,
            points=points,
            names=tuple(names),
            attributes=rest,
            notes=tuple(note for note in self.notes if same_gaps or not note.startswith(GAPS)),
            id_column=id_column if id_column in rest else None,
            label_column=self.label_column if self.label_column in rest else None,
        )

    def in_unit(self, unit: str | None) -> "Dataset":
        """These coordinates converted to `unit`, with a note; as they are, unless both units are known."""
        if unit is None or self.unit in (None, unit) or self.kind != "coordinates":
            return self
        points = self.points * UNITS[str(self.unit)] / UNITS[unit]
        notes = (*self.notes, f"Converted the coordinates from {self.unit} to {unit}.")
        # A reference system and a LAS grid are stated in the old unit.
        return replace(self, points=points, unit=unit, crs=None, las_header=None, notes=notes)

    def with_results(self, results: "pd.DataFrame | Mapping[str, np.ndarray]", **settings: Any) -> "Dataset":
        """These rows with a result column each, and with their `row` in the file if they are not all of it.

        An own column of the same name stays, as `input_<name>`. Flags and codes, which have no NaN, are masked
        in rows that lack a value, and are written as blanks.
        """
        added = {str(name): np.asanyarray(results[name]) for name in results}
        if any(len(values) != len(self) for values in added.values()):
            raise InputError(f"The results do not have one row for each of the {len(self):,} input rows.")
        if (gaps := ~self.valid).any():
            added |= {name: np.ma.array(v, mask=gaps) for name, v in added.items() if v.dtype.kind in "biu"}
        if self.taken is not None and not np.array_equal(self.attributes.get("row", ()), self.taken):
            added = {"row": self.taken} | added
        in_use = {*added, *self.column_names, *self.attributes}

        def kept(name: str) -> str:
            if name not in added:
                return name
            while name in in_use:
                name = f"input_{name}"
            return name

        return replace(
            self,
            names=tuple(map(kept, self.column_names)),
            attributes={**{kept(name): values for name, values in self.attributes.items()}, **added},
            id_column=self.id_column and kept(self.id_column),
            label_column=self.label_column and kept(self.label_column),
            settings={**self.settings, **settings},
            results=(*map(kept, self.results), *added),
        )

    def to_frame(self) -> "pd.DataFrame":
        """The ID, the points and the other attributes as one table."""
        import pandas as pd

        first = {self.id_column: self.ids} if self.id_column else {}
        points = dict(zip(self.column_names, self.points.T, strict=True))
        masked = {
            name: pd.Series(values.data).convert_dtypes().mask(values.mask)
            for name, values in self.attributes.items()
            if isinstance(values, np.ma.MaskedArray)
        }
        return pd.DataFrame({**first, **points, **self.attributes, **masked}, copy=False)


def _could_be_ids(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all() and np.abs(values).max() < 2**53) and len(set(values)) == len(values)


def _range_in_words(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"of at most {high:.12g}" if low is None else f"of at least {low:.12g}"
    return f"from {low:.12g} to {high:.12g}"


def default_names(count: int) -> tuple[str, ...]:
    """Names for columns that came without: x, y, z up to three, and c1, c2... beyond."""
    return tuple("xyz"[:count]) if count <= 3 else tuple(f"c{number}" for number in range(1, count + 1))


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number after each repeat."""
    seen: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in seen:
            number += 1
            candidate = f"{name}_{number}"
        seen[candidate] = None
    return list(seen)


def is_value(numbers: np.ndarray) -> np.ndarray:
    """False for NaN, and for what is too large to be anything but a code for it."""
    most = np.float64(LARGEST_VALUE)  # a Python float would be cast to the array's own type
    return (numbers >= -most) & (numbers <= most)


def is_complete(rows: np.ndarray) -> np.ndarray:
    """(N,) whether a row has all its values."""
    known = is_value(rows)
    return np.ones(len(rows), bool) if known.all() else np.asarray(known.all(axis=1))


def known_unit(word: str) -> str:
    """The key of `UNITS` for a unit as the user spells it."""
    if (unit := UNIT_WORDS.get(str(word).casefold())) is None:
        raise InputError(f"The unit is {listing(UNITS, 'or', most=len(UNITS))}, not '{word}'.")
    return unit


def is_numeric(values: Any) -> bool:
    return values.dtype.kind in "biuf"


def find_name(wanted: str, names: Sequence[str]) -> str:
    """The one of `names` that is meant, in any case."""
    matches = [wanted] if wanted in names else [name for name in names if name.casefold() == wanted.strip().casefold()]
    if len(matches) != 1:
        raise InputError(f"There is no column '{wanted}'; the columns are {listing(names)}.")
    return matches[0]


def listing(items: Iterable[Any], last: str = "and", most: int = 12) -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
