"""Which line of a text file or a sheet is the header, among titles, comments and units."""

import re
from dataclasses import dataclass

import numpy as np

from gamla_core.dataset import UNIT_WORDS
from gamla_core.errors import InputError
from gamla_core.io.text import vocabulary
from gamla_core.io.text.rows import Rows

COMMENT = r"^\s*(#($|[^0-9N])|#N[^/U]|//|%|!)"  # but #12 is an ID, and #N/A and #NUM! are a spreadsheet's gaps
NO_NAME = re.compile(r"[-+=_\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Header:
    row: int
    data_row: int
    names: list[str]
    unit: str | None = None


def above(rows: Rows, lines: list[str] | None, numeric: np.ndarray, places: np.ndarray) -> Header | None:
    """The header among the rows above the data: the last that names axes, or else the last that fits the columns.

    `lines` are the same rows uncut, for text; `numeric` says which of the data's columns hold numbers.
    """
    cells = [[cell.strip() for cell in row] for row in rows.cells.to_pylist()]
    readings = [_readings(row, None if lines is None else lines[at], numeric) for at, row in enumerate(cells)]
    fitting = {
        at: names
        for at, ways in enumerate(readings)
        for names in reversed(ways)
        if len(names) == len(numeric) and not _are_units(names)
    }
    for at, ways in enumerate(readings):
        # Rows lose their empty last cells, so a header may be longer than all of them, unless blanks separate it.
        sparse = lines is None or re.search(r"[,;\t|]", lines[at])
        if at not in fitting and sparse and ways and ways[0] == cells[at] and len(cells[at]) > len(numeric):
            fitting[at] = cells[at]
    with_axes = [at for at, names in fitting.items() if vocabulary.find_axes(names)]
    last = len(cells) - 1
    misfits = [names for ways in readings[-1:] for names in ways if vocabulary.find_axes(names)]
    if misfits and not with_axes and last not in fitting:
        raise InputError(
            f"the header on line {places[last]:,} has {len(misfits[0])} names but the rows have {len(numeric)} values. "
            "Name every column; if commas are decimal marks, separate the columns with semicolons."
        )
    if not fitting:
        return None
    row = max(with_axes or fitting)
    if row == last or not _are_units(cells[row + 1]):
        return Header(row, row + 1, fitting[row])
    units = (UNIT_WORDS.get(cell.strip("()[] ").casefold()) for cell in cells[row + 1])
    return Header(row, row + 2, fitting[row], next(filter(None, units), None))


def _readings(cells: list[str], line: str | None, numeric: np.ndarray) -> list[list[str]]:
    """The ways in which a row could be a list of names, likeliest first."""
    commented = bool(cells and re.match(COMMENT, cells[0])) and not (cells[0] == "#" and len(cells) == len(numeric))
    words = sum(not NO_NAME.fullmatch(cell) for cell in cells)
    ways = [cells] if not commented and (2 * words >= len(cells) or vocabulary.find_axes(cells)) else []
    if line is None:
        return ways
    if ways and len(cells) == len(numeric) - 1 and (not numeric[0] or line.startswith('"')):
        ways.append(["", *cells])  # R leaves the row names without a heading
    # A header is often spelled unlike its rows: "# x, y, z" over blanks, or "Point ID  X (m)  Y (m)".
    bare = re.sub(r"^\s*(#|//|%|!)+\s*", "", line).strip()
    marked = [re.split(rf"\s*{mark}\s*", bare) for mark in ",;\t"]
    blanks = (r"\s+(?![\s(\[])", r"\s{2,}", r"(?i)(?<!point)(?<!pt)\s+(?![\s(\[])")
    spaced = [re.split(blank, bare) for blank in blanks]
    ways += [names for names in marked if vocabulary.find_axes(names) or (commented and len(names) > 3)]
    return ways + [names for names in spaced if vocabulary.find_axes(names)]


def _are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    units = [cell for cell in filled if cell[0] in "([-–" or cell.casefold() in UNIT_WORDS]
    return 2 * len(units) > len(filled) and not any(re.match(r"[-–(][\d.]", cell) for cell in filled)


def numbered(rows: Rows, start: int, width: int) -> Header | None:
    """A header that passes for data: pandas heads unnamed columns 0, 1, 2, and spectra have an ID and wavelengths."""
    if len(rows) < start + 2 or rows.sizes[start] != width or width < 2:
        return None
    first, second = ([cell.strip() for cell in row] for row in rows.cells[start : start + 2].to_pylist())
    counting = [str(number) for number in range(width)]
    if first[0] == "":
        heads = bool(second[0]) and first[1:] == counting[:-1]
    elif first == counting:
        heads = not all(re.fullmatch(r"-?\d+", cell) for cell in second)
    else:
        heads = first[0].isalpha() and len(first[0]) > 1 and vocabulary.meaning(first[0]) == "id"
    return Header(start, start + 1, first) if heads and first[0] != second[0] else None
