"""Cells of text, as typed into a file or a sheet, to a `Table`: find the header, the data and its numbers."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamla_core.dataset import distinct
from gamla_core.errors import AmbiguousError, InputError, counted
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table, positional_names
from gamla_core.io.text import headers, numbers, vocabulary
from gamla_core.io.text.rows import Rows, flags

SAMPLE_ROWS = 400
SAMPLE_CELLS = 200_000
FOOTER = r"(?i)^\s*((grand |sub)?totals?|sum|summe|mean|average|count)\s*:?\s*$"
EXTREMES = r"(?i)^\s*(min|max)(imum)?\s*:?\s*$"
WITH_UNIT = r"^\s*([$€£] ?-?[\d.,]+|-?[\d.,]+ ?[%$€£°]|-?\d+[.,]\d+ ?\pL{1,3})\s*$"
PROTECTED = r"^'([=+\-@\t\r])"


def sample_of(count: int, most: int = SAMPLE_ROWS) -> np.ndarray:
    """Rows from all through the file, so that a long preamble cannot outvote the data."""
    return np.unique(np.linspace(0, count - 1, max(min(most, SAMPLE_ROWS), 8)).round().astype(np.int64))


def table(rows: Rows, places: np.ndarray, hints: Hints, separator: str = "", lines: pa.Array | None = None) -> Table:
    """`places` are the rows' line numbers; `separator` and `lines` are given for text, and not for a sheet."""
    first = rows.column(0)
    comments = numbers.matches(first, headers.COMMENT) & ~numbers.matches(first, numbers.SHEET_ERROR)
    width, numeric = _layout(rows, comments)
    start = _first_data_row(rows, numeric, comments)
    header = headers.above(rows[:start], None if lines is None else lines[:start].to_pylist(), numeric, places)
    header = header or headers.numbered(rows, start, width)
    names = header.names if header else []
    notes = []
    if title := int((~comments[: header.row if header else start]).sum()):
        notes.append(f"Skipped {counted(title, 'line')} above the {'header' if header else 'data'}.")
    # Rows between a header and the first sound row are data with faults, not titles.
    start = header.data_row if header else start

    rows, places, comments = rows[start:], places[start:], comments[start:]
    others = _not_data(rows, numeric, names) & ~comments
    if others.any():
        first = places[others.argmax()]
        notes.append(f"Skipped {counted(others.sum(), 'line')} of text or totals (first: line {first:,}).")
    if comments.any():
        first = places[comments.argmax()]
        notes.append(f"Skipped {counted(comments.sum(), 'comment line')} among the rows (first: line {first:,}).")
    if (others | comments).any():
        rows, places = rows[~(others | comments)], places[~(others | comments)]
    if not len(rows):
        raise InputError("it has no rows of numbers.")

    width = max(width, len(names))
    limits.check_shape(len(rows), width)
    headings = positional_names(width)
    for index, name in enumerate(names):
        headings[index] = re.sub(PROTECTED, r"\1", name) or ("id" if index == 0 else headings[index])
    result = Table({}, "header" if names else "text", notes=notes, lines=places)
    result.unit = header.unit if header else None
    unique = distinct(headings)
    if repeats := [heading for heading, name in zip(headings, unique, strict=True) if heading != name]:
        notes.append(f"Repeated column names: {len(repeats):,} (first: '{repeats[0]}'); each repeat got a number.")
    _fill(result, rows, unique, numeric, hints, separator)
    return result


def _kinds(rows: Rows, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Two (rows, width) masks: cells that are numbers, and cells that are words."""
    cells = pc.utf8_trim_whitespace(rows.cells.flatten())
    is_number = numbers.matches(cells, numbers.ANY_SPELLING)
    is_word = ~is_number & ~numbers.is_missing(cells)
    present = np.arange(max(width, rows.sizes.max(initial=0))) < rows.sizes[:, None]
    masks = np.zeros((2, *present.shape), dtype=bool)
    masks[:, present] = is_number, is_word
    return masks[0, :, :width], masks[1, :, :width]


def _layout(rows: Rows, comments: np.ndarray) -> tuple[int, np.ndarray]:
    """The number of columns, and which of them hold numbers."""
    limits.check_shape(0, int(rows.sizes.max()))
    candidates = np.flatnonzero(~comments)
    if not len(candidates):
        raise InputError("it has no rows of numbers.")
    sample = Rows(rows.cells.take(candidates[sample_of(len(candidates), SAMPLE_CELLS // max(rows.sizes.max(), 1))]))
    is_number, is_word = _kinds(sample, int(sample.sizes.max()))
    counts = is_number.sum(axis=1)
    if not counts.any():
        raise InputError("it has no rows of numbers.")
    data = counts > 0.5 * np.median(counts[counts > 0])
    sizes = sample.sizes[data]
    width = int(np.sort(sizes)[int(0.7 * len(sizes))])
    numeric = is_number[data].sum(axis=0) > is_word[data].sum(axis=0)
    # A description that only some rows have is a column too; a stray extra number is a fault in its row.
    while width < len(numeric) and not numeric[width] and is_word[data, width].any() and numeric[width - 1]:
        width += 1
    if not numeric[:width].any():
        raise InputError("it has no column of numbers.")
    return width, numeric[:width]


def _first_data_row(rows: Rows, numeric: np.ndarray, comments: np.ndarray) -> int:
    for start in range(0, len(rows), SAMPLE_ROWS):
        part = slice(start, start + SAMPLE_ROWS)
        is_number, is_word = (mask[:, numeric] for mask in _kinds(rows[part], len(numeric)))
        counts, words = is_number.sum(axis=1), is_word.sum(axis=1)
        sound = (2 * counts >= numeric.sum()) & (2 * words <= counts - 1) & ~comments[part]
        # A lone count or a "Points, 120" above the data is short, and holds a single number.
        sound &= (counts > 1) | (numeric.sum() == 1) | ((rows.sizes[part] >= len(numeric)) & (words == 0))
        if sound.any():
            return start + int(sound.argmax())
    raise InputError("it has no rows of numbers.")


def _not_data(rows: Rows, numeric: np.ndarray, names: list[str]) -> np.ndarray:
    """Repeated headers, section titles, and totals at the foot."""
    probe = int(np.flatnonzero(numeric)[-1])
    suspects = ~numbers.matches(rows.column(probe), r"\d\s*$")
    if probe < len(names):
        suspects |= flags(pc.equal(rows.column(probe), names[probe]))
    others = np.zeros(len(rows), dtype=bool)
    if suspects.any():
        is_number, is_word = _kinds(rows[suspects], len(numeric))
        lone = (rows.sizes[suspects] == 1) & (len(numeric) > 2)
        titled = is_word[:, numeric].any(axis=1) | (lone & numbers.matches(rows[suspects].column(0), r"\s|[-=]{3}"))
        others[suspects] = ~is_number[:, numeric].any(axis=1) & titled
    foot = slice(max(len(rows) - 6, 1), None)
    others[foot] |= numbers.matches(rows[foot].column(0), FOOTER)
    extremes = numbers.matches(rows[foot].column(0), EXTREMES)
    if extremes.sum() + others[foot].sum() > 1:  # alone, Max is a name or a gene
        others[foot] |= extremes
    return others


def _fill(result: Table, rows: Rows, headings: list[str], numeric: np.ndarray, hints: Hints, separator: str) -> None:
    """Type each column. A row whose cells cannot be matched to the columns gets NaN throughout."""
    width = len(headings)
    last_number = int(np.flatnonzero(numeric)[-1])
    ends_in_text = last_number < width - 1
    misaligned = (rows.sizes > width) & (not ends_in_text)
    if separator == " ":
        misaligned |= rows.sizes <= last_number
    if misaligned.any():
        assert result.lines is not None
        result.notes.append(
            f"{counted(misaligned.sum(), 'row')} had too many or too few cells to be matched to the {width} columns "
            f"(first: line {result.lines[misaligned.argmax()]:,})."
        )
    sample = Rows(rows.cells.take(sample_of(len(rows), SAMPLE_CELLS // width)))
    everywhere = numbers.decimal_evidence(pc.utf8_trim_whitespace(sample.cells.flatten()))
    file_mark = hints.decimal or numbers.agreed_mark([everywhere])
    for index, heading in enumerate(headings):
        cells = rows.column(index)
        if index == width - 1 and ends_in_text and (rows.sizes > width).any():
            cells = pc.binary_join(pc.list_slice(rows.cells, index), pa.scalar(separator, cells.type))
        if index < len(numeric) and not numeric[index] and not numbers.is_missing(sample.column(index)).all():
            result.columns[heading] = _text(cells)
            if numbers.matches(sample.column(index), WITH_UNIT).mean() > 0.8:
                example = result.columns[heading][0]
                result.notes.append(f"Column '{heading}' is text, such as '{example}'. Remove the unit to fit it.")
            continue
        mark = hints.decimal or "."
        if not hints.decimal and (file_mark == "," or pc.any(pc.match_substring(cells, ",")).as_py()):
            mark = _mark(pc.utf8_trim_whitespace(cells), heading, file_mark, separator)
        result.columns[heading] = _numbers(result, heading, cells, mark, misaligned)


def _mark(cells: pa.Array, heading: str, file_mark: str | None, separator: str) -> str:
    mark = numbers.agreed_mark([numbers.decimal_evidence(cells[:100_000])]) or file_mark
    doubtful = numbers.matches(cells, numbers.EITHER_WAY) if mark is None else np.zeros(0, dtype=bool)
    if doubtful.any() and separator != ";":
        example = cells[int(doubtful.argmax())].as_py()
        raise AmbiguousError(
            f"'{example}' in column '{heading}' may have a decimal comma or a thousands comma. "
            "Choose the decimal mark.",
            "decimal",
            (",", "."),
        )
    return mark or ","


def _numbers(result: Table, heading: str, cells: pa.Array, mark: str, misaligned: np.ndarray) -> np.ndarray:
    # A cast that fails is slow, so the first rows are asked first.
    if not cells.null_count and not misaligned.any() and numbers.matches(cells[:SAMPLE_ROWS], r"^-?\d+$").all():
        with suppress(pa.ArrowInvalid):
            integers = pc.cast(cells, pa.int64())
            if not flags(pc.equal(pc.cast(integers, cells.type), cells)).all():
                result.spelled[heading] = _text(cells)
            return integers.to_numpy(zero_copy_only=False, writable=True)
    values = numbers.parse(cells, mark)
    gaps = np.flatnonzero(np.isnan(values))
    wrong = gaps[~numbers.is_missing(pc.utf8_trim_whitespace(cells.take(gaps)))]
    if len(wrong) or vocabulary.meaning(heading) == "id":
        result.spelled[heading] = _text(cells)
    values[misaligned] = np.nan
    return values


def _text(cells: pa.Array) -> np.ndarray:
    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    return pc.replace_substring_regex(cells, PROTECTED, r"\1").to_numpy(zero_copy_only=False)
