"""Text as lines and lines as cells, held by Arrow so that no Python loop runs over them."""

import csv
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ftfy import guess_bytes

from gamla_core.errors import InputError
from gamla_core.io.polygons import positions_within

QUOTED_BATCH = 50_000


def lines_of(raw: bytes) -> pa.Array:
    """Every line, blank ones too, so that item i is line i + 1."""
    text = guess_bytes(raw)[0].removeprefix("\ufeff")  # UTF-16 by its mark, else UTF-8 if valid, else Windows-1252
    if "\0" in text:
        raise InputError("it holds NUL bytes, so it is not plain text. Check its extension, or save it as UTF-8.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()


def flags(values: pa.Array) -> np.ndarray:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Rows:
    """Rows of text cells; they may differ in length."""

    cells: pa.Array

    @classmethod
    def of_words(cls, lines: pa.Array) -> "Rows":
        return cls(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)))

    @classmethod
    def of_lists(cls, rows: list[list[str]]) -> "Rows":
        return cls(pa.array(rows, pa.list_(pa.large_string())))

    @classmethod
    def split(cls, lines: pa.Array, separator: str) -> "Rows":
        """A row a line. A space stands for any run of blanks; empty cells at a line's end are dropped."""
        lines = pc.ascii_rtrim(lines, separator + " \t")
        if not pc.any(pc.match_substring(lines, '"')).as_py():
            return cls.of_words(lines) if separator == " " else cls(pc.split_pattern(lines, separator))
        if separator == " ":
            lines = pc.ascii_ltrim_whitespace(pc.replace_substring(lines, "\t", " "))
        batches = (lines[start : start + QUOTED_BATCH].to_pylist() for start in range(0, len(lines), QUOTED_BATCH))
        # A reader a line, so that an unclosed quote cannot swallow the lines after it.
        parsed = ([next(csv.reader([s], delimiter=separator, skipinitialspace=True)) for s in b] for b in batches)
        return cls(pa.concat_arrays([cls.of_lists(batch).cells for batch in parsed]))

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(self.cells[rows] if isinstance(rows, slice) else self.cells.filter(pa.array(rows)))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.cells.offsets.to_numpy()).astype(np.int64)

    def column(self, index: int | np.ndarray) -> pa.Array:
        """Cell `index` of each row; null where a row is shorter."""
        places = self.cells.offsets.to_numpy()[:-1] + np.asarray(index, dtype=np.int64)
        return self.cells.values.take(pa.array(places, mask=self.sizes <= index))

    def runs(self, start: int | np.ndarray, sizes: np.ndarray) -> pa.Array:
        """`sizes` cells of each row from `start` on, end to end."""
        if (sizes < 0).any() or (start + sizes > self.sizes).any():
            raise InputError("a face has fewer corners than it announces, so it is cut short or damaged.")
        first = self.cells.offsets.to_numpy()[:-1] + start
        return self.cells.values.take(np.repeat(first, sizes) + positions_within(sizes))


def without_comments(lines: pa.Array) -> pa.Array:
    """Trimmed lines without what follows a #, and without those that are then empty."""
    if pc.any(pc.match_substring(lines, "#")).as_py():
        lines = pc.list_element(pc.split_pattern(lines, "#", max_splits=1), 0)
    lines = pc.ascii_trim_whitespace(lines)
    return lines.filter(pc.not_equal(lines, ""))
