"""Which column of a table names its rows, and which groups them."""

from collections.abc import Iterable

import numpy as np

from gamla_core.annotated import MOST_LABELS
from gamla_core.dataset import is_numeric
from gamla_core.io.table import Table
from gamla_core.io.text import vocabulary


def find_id(table: Table, chosen: list[str]) -> str:
    import pandas as pd

    names = without(table.columns, chosen)
    if table.naming == "format" or not names:
        return "id" if "id" in names else ""
    for name in names:
        values = table.columns[name]
        # A column headed "No" or "P" may as well be a measurement; then it repeats, or has fractions.
        plain = name.casefold().endswith("id") and name == names[0]
        if vocabulary.meaning(name) == "id" and (plain or (is_whole(values) and pd.Index(values).is_unique)):
            return name
    first = next(iter(table.columns))
    values = table.columns[first]
    if first in chosen or table.fitted or len(values) < 2 or not is_whole(values):
        return ""
    if not pd.Index(values).is_unique:
        return ""
    if not is_numeric(values) or (vocabulary.may_number_rows(first) and len(table.columns) > 2):
        return first
    others = [column for column in list(table.columns.values())[1:] if is_numeric(column)]
    if len(others) < 3 or vocabulary.meaning(first) is not None:
        return ""
    counts_up = np.median(np.diff(values)) == 1
    unlike_others = values.dtype.kind != "f" and not is_whole(others[0]) and not is_whole(others[1])
    return first if counts_up or (unlike_others and table.naming != "header") else ""


def find_label(table: Table, taken: list[str]) -> str:
    import pandas as pd

    names = without(table.columns, taken)
    called_so = [name for name in names if vocabulary.meaning(name) == "label" and is_whole(table.columns[name])]
    texts = [name for name in names if not is_numeric(table.columns[name])]
    few = (name for name in texts if 1 < len(pd.unique(table.columns[name])) <= min(MOST_LABELS, len(table) // 2))
    return next(iter(called_so), "") or next(few, "")


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((np.isnan(values) | (values == np.rint(values))).all())


def without(names: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    dropped = set(unwanted)
    return [name for name in names if name not in dropped]
