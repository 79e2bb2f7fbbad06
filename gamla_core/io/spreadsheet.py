"""CSV and TSV that are safe to open in a spreadsheet."""

import csv
import re
from io import StringIO
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

FORMULA = r"^([=+\-@\t\r])"


def write(path: Path, frame: pd.DataFrame, separator: str) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. Missing values are empty."""
    columns = [_cells(values) for _, values in frame.items()]
    header = StringIO()
    names = [re.sub(FORMULA, r"'\1", str(name)) for name in frame.columns]
    # Quoted if any separator is inside, since a spreadsheet may be set to split at any of them.
    plain = not re.search(r"[,;\t]", "".join(names))
    quoting: Literal[0, 1] = csv.QUOTE_MINIMAL if plain else csv.QUOTE_ALL
    csv.writer(header, delimiter=separator, lineterminator="\n", quoting=quoting).writerow(names)
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
        pyarrow.csv.write_csv(pa.table(columns, names=names), file, options)


def _cells(values: pd.Series) -> pa.Array:
    if values.dtype.kind in "biuf":
        return pa.array(values, from_pandas=True)
    return pc.replace_substring_regex(pa.array(values.astype("string")), FORMULA, r"'\1")
