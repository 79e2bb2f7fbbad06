"""Files in and files out. Each format's library is imported only when that format is met."""

from gamla_core.errors import AmbiguousError
from gamla_core.io.facts import LAS_CLASSES, column_summary, summary
from gamla_core.io.reading import READABLE, is_h5ad, parts, preview, read
from gamla_core.io.writing import MESH_FORMATS, POINT_FORMATS, RESULT_FORMATS, TABLE_FORMATS, write

__all__ = [
    "LAS_CLASSES",
    "MESH_FORMATS",
    "POINT_FORMATS",
    "READABLE",
    "RESULT_FORMATS",
    "TABLE_FORMATS",
    "AmbiguousError",
    "column_summary",
    "is_h5ad",
    "parts",
    "preview",
    "read",
    "summary",
    "write",
]
