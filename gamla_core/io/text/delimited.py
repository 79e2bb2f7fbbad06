"""CSV, TSV, XYZ, PTS, ASC and TXT: find the separator, and hand the cells to `grid`."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamla_core.errors import InputError
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table
from gamla_core.io.text import grid, numbers
from gamla_core.io.text.rows import Rows, lines_of

SEPARATORS = ("\t", ";", "|", ",", " ")
SCAN_SUFFIXES = (".xyz", ".pts", ".asc")
WRAPPED = r"^\s*[(\[{]+([^()\[\]{}]*)[)\]}]+,?\s*$"  # rows as a program prints them
LONGEST_QUOTED_CELL = 20  # lines
SAMPLE_CHARACTERS = 2_000_000
NUMBER = r"[-+]?[\d.,]+([eE][-+]?\d*)?"
FEWEST_TO_COMPARE = 3


def read(path: Path, hints: Hints) -> Table:
    lines = pc.replace_substring(lines_of(path.read_bytes()), "\x1a", "")
    ends_abruptly = lines[-1].as_py()[-1:] not in ("", " ", "\t")
    filled = numbers.matches(lines, r'[^\s,;|"`\x{a0}]')
    lines, places = _join_quoted(lines.filter(pa.array(filled)), np.flatnonzero(filled) + 1)
    if not len(lines):
        raise InputError("it is empty.")
    limits.check_shape(len(lines), 1)
    if re.match(r"(?i)\s*ncols\s", lines[0].as_py()):
        raise InputError("it is an Esri height grid, not a list of points. Convert it to XYZ first.")
    if path.suffix.lower() == ".pts":
        lines, places = _without_counts(lines, places)
    if re.match(WRAPPED, lines[len(lines) // 2].as_py()):
        lines = pc.replace_substring_regex(lines, WRAPPED, r"\1")
    separator = _separator(lines)
    rows = Rows.split(lines, separator)
    table = grid.table(rows, places, hints, separator, lines)
    if ends_abruptly and (cut := _cut_number(rows[-min(len(table), grid.SAMPLE_ROWS) :])):
        table.notes.append(f"The file may be cut short: it ends in '{cut}' on line {places[-1]:,}, which lacks digits.")
    if table.naming == "text" and path.suffix.lower() in SCAN_SUFFIXES:
        table.naming = "scan"
    return table


def _cut_number(rows: Rows) -> str | None:
    """The last cell, if it is a number with fewer digits, or fewer decimals, than each of those above it."""
    *above, last = (cell.strip() for cell in rows.column(rows.sizes[-1] - 1).fill_null("").to_pylist())
    above = [cell for cell in above if re.fullmatch(NUMBER, cell)]
    if len(above) < FEWEST_TO_COMPARE or not re.fullmatch(NUMBER, last):
        return None
    digits = np.array([[len(cell.lstrip("+-")), len(re.sub(r"^[^.,]*", "", cell))] for cell in (*above, last)])
    return last if (digits[-1] < digits[:-1].min(axis=0)).any() else None


def _join_quoted(lines: pa.Array, places: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Make one line of a row in which a quoted cell holds line breaks."""
    odd = pc.count_substring(lines, '"').to_numpy() % 2 == 1
    if not odd.any():
        return lines, places
    opens = numbers.matches(lines, r'(^|[,;\t|]) ?"([^"]|"")*$')
    closes = numbers.matches(lines, r'^([^"]|"")*"([,;\t|]|\s*$)')
    starts = np.ones(len(lines), dtype=bool)
    marked = np.flatnonzero(odd)
    for first, last in zip(marked[:-1], marked[1:], strict=True):
        if starts[first] and opens[first] and closes[last] and last - first <= LONGEST_QUOTED_CELL:
            starts[first + 1 : last + 1] = False
    groups = pa.LargeListArray.from_arrays(np.append(np.flatnonzero(starts), len(lines)), lines)
    return pc.binary_join(groups, pa.scalar(" ", lines.type)), places[starts]


def _without_counts(lines: pa.Array, places: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """A PTS file has a line with a count before each scan."""
    counts = numbers.matches(lines, r"^\s*\d+[\s,;]*$")
    claimed = sum(int(line.strip(" \t,;")) for line in lines.filter(pa.array(counts)).to_pylist())
    limits.check_present(claimed, int((~counts).sum()), "points")
    if counts.all():
        raise InputError("it holds no points.")
    return lines.filter(pa.array(~counts)), places[~counts]


def _separator(lines: pa.Array) -> str:
    """The separator that cuts the most lines into equally many cells, and the most of those into numbers."""
    sample = lines.take(grid.sample_of(len(lines), SAMPLE_CHARACTERS * len(lines) // lines.nbytes))

    def merit(separator: str) -> float:
        rows = Rows.split(sample, separator)
        cells = pc.utf8_trim_whitespace(rows.cells.flatten())
        # Wrong cuts that pass for numbers: "13," from "13, 4", and "500 200" from "1,500 200,300".
        halves = numbers.matches(cells, r",$|^\d+ +[-+]?\d+$" if separator == "," else ",$")
        numeric = numbers.matches(cells, numbers.ANY_SPELLING) & ~halves
        if (rows.sizes > 1).mean() < 0.5 or not numeric.any():
            return 0.0
        even = (rows.sizes == np.bincount(rows.sizes).argmax()).mean()
        uncut = numbers.matches(cells, r"\d[\s;|]+[-+.]?\d") & ~numeric
        if separator != " " and even > 0.8 and uncut.sum() < 0.5 * len(rows):
            return 1.0
        characters = pc.utf8_length(cells).to_numpy()
        return characters[numeric].sum() / characters.sum() + 0.05 * even

    if numbers.matches(sample, r"\t\t").any() and np.ptp(Rows.split(sample, " ").sizes) == 0:
        return " "  # tabs that line columns up, and stand for no empty cells
    merits = [merit(separator) for separator in SEPARATORS]
    # The order settles near ties: 1,5;2,5 has numbers between its commas too.
    return next(mark for mark, value in zip(SEPARATORS, merits, strict=True) if value >= 0.9 * max(merits))
