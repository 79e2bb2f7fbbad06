"""Parquet, both ways, through Arrow."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gamla_core.dataset import distinct, listing
from gamla_core.io import limits, metadata
from gamla_core.io.table import Hints, Table, named

STORED_INDEX = "__index_level_0__"


def read(path: Path, hints: Hints) -> Table:
    with path.open("rb") as file:
        parquet = pq.ParquetFile(file)
        about = parquet.metadata
        limits.check_shape(about.num_rows, about.num_columns)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        limits.check_bytes(sum(group.total_byte_size for group in groups), "unpacks to")
        limits.check_shape(0, 0, sum(g.column(at).num_values for g in groups for at in range(about.num_columns)))
        stored = parquet.read()
    table, skipped = Table({}, "header"), []
    names = distinct("index" if name == STORED_INDEX else name for name in stored.column_names)
    for name, column in zip(names, stored.columns, strict=True):
        kind = column.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            table.columns[name] = column.to_numpy()
        elif pa.types.is_decimal(kind):
            table.columns[name] = pc.cast(pc.cast(column, pa.string()), pa.float64()).to_numpy()
        elif (vectors := _vectors(column)) is not None:
            table.columns |= named([f"{name}_{at + 1}" for at in range(vectors.shape[1])], vectors)
        elif pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            skipped.append(name)
        else:
            table.columns[name] = pc.cast(column, pa.large_string()).fill_null("").to_numpy()
    if skipped:
        table.notes.append(f"Skipped the nested or binary columns {listing(skipped)}.")
    recorded = (stored.schema.metadata or {}).items()
    metadata.restore(table, {key.decode(errors="replace"): text.decode(errors="replace") for key, text in recorded})
    return table


def _vectors(column: pa.ChunkedArray) -> np.ndarray | None:
    """(N, k) for a column of equally long lists of floats, such as embeddings."""
    if not pa.types.is_floating(getattr(column.type, "value_type", pa.null())) or not pa.types.is_nested(column.type):
        return None
    if column.null_count or len(pc.unique(pc.list_value_length(column))) != 1:
        return None
    return pc.list_flatten(column).to_numpy().reshape(len(column), -1)


def write(path: Path, frame: pd.DataFrame, recorded: dict[str, str]) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with path.open("wb") as file:
        pq.write_table(table.replace_schema_metadata(recorded), file)
