"""A data set's own columns, as colours and as axes."""

import numpy as np

from gamla_core.dataset import COLOR_NAMES, Dataset, is_numeric
from gamla_core.figures.coloring import CATEGORY_COLORS, Coloring

FILE_COLORS = "colours in the file"


def color_choices(data: Dataset) -> list[str]:
    """What a data set can be coloured by, the most telling first."""
    has_colors = all(name in data.attributes for name in COLOR_NAMES) and np.ptp(data.attributes["red"]) > 0
    own = () if data.image_shape else data.column_names[::-1] if data.kind == "coordinates" else data.column_names
    names = [data.label_column, FILE_COLORS if has_colors else None, *own, *data.attributes]
    return [name for name in dict.fromkeys(names) if name and name != data.id_column]


def color_by(data: Dataset, name: str) -> Coloring:
    """One of `color_choices`. Labels, text and a few whole numbers are categories."""
    if name == FILE_COLORS and (colors := data.colors()) is not None:
        return Coloring(colors)
    values = data.column(name)
    countable = name == data.label_column or values.dtype.kind in "biu"
    few = countable and is_numeric(values) and len(np.unique(values)) <= len(CATEGORY_COLORS)
    return Coloring(values, name, "category" if few else "auto")
