"""Excel workbooks, through openpyxl. A sheet is read as its text would be, and formulas give their saved values."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl

from gamla_core.dataset import listing
from gamla_core.errors import AmbiguousError, InputError
from gamla_core.io import limits
from gamla_core.io.table import Hints, Table
from gamla_core.io.text import grid
from gamla_core.io.text.rows import Rows

NOTES_SHEET_ROWS = 3  # a sheet with no more rows of numbers than this is a cover or a legend


def read(path: Path, hints: Hints) -> Table:
    with zipfile.ZipFile(path) as archive:
        limits.check_archive(archive)
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        names = [sheet.title for sheet in book.worksheets]
        if hints.part is not None and hints.part not in names:
            raise AmbiguousError(f"it has no sheet '{hints.part}'; choose {listing(names, 'or')}.", "part", names)
        tables, complaints = {}, []
        for name in [hints.part] if hints.part else names:
            try:
                tables[name] = _table(book[name], hints)
            except AmbiguousError:
                raise
            except InputError as complaint:
                complaints.append(complaint)
    if not tables:
        raise complaints[0]
    full = [name for name, table in tables.items() if len(table) > NOTES_SHEET_ROWS] or list(tables)
    if len(full) > 1:
        raise AmbiguousError(f"several sheets hold numbers. Choose {listing(full, 'or')}.", "part", full)
    if len(names) > 1:
        tables[full[0]].notes.append(f"Read the sheet '{full[0]}', one of {len(names)}.")
    return tables[full[0]]


def _table(sheet: Any, hints: Hints) -> Table:
    sheet.reset_dimensions()  # some writers state a wrong size
    rows, places = [], []
    for place, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(cells)
            places.append(place)
            limits.check_shape(len(rows), len(cells))
    if not rows:
        raise InputError("it has no rows of numbers.")
    margin = min(next(at for at, cell in enumerate(row) if cell) for row in rows)
    return grid.table(Rows.of_lists([row[margin:] for row in rows]), np.array(places), hints)


def _text(value: Any) -> str:
    if isinstance(value, float) and "e" not in repr(value):
        return f"{value!r}e0"  # so that a true 1.234 is never taken for grouped thousands
    return "" if value is None else str(value).strip()
