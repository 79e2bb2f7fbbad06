"""Arrays as lines of text, each number with the fewest digits that read back exactly."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCH = 500_000


def joined(parts: Iterable[np.ndarray | pa.Array | str], separator: str) -> pa.Array:
    """Row by row, the parts side by side; a string stands in every row."""
    texts = [part if isinstance(part, str) else pc.cast(pa.array(part), pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, separator)


def write_lines(file: BinaryIO, *parts: np.ndarray | pa.Array | str) -> None:
    """A line a row, with spaces between the parts."""
    for start in range(0, max(len(part) for part in parts if not isinstance(part, str)), BATCH):
        lines = joined([part if isinstance(part, str) else part[start : start + BATCH] for part in parts], " ")
        file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
        file.write(b"\n")
