"""What people take away from a fitted surface: a deviation map and a flat pattern."""

from gamla_core.deliverables.deviation import Deviation, deviation_map
from gamla_core.deliverables.drawings import PATTERN_FORMATS, write_pattern
from gamla_core.deliverables.maps import MAP_FORMATS, write_map
from gamla_core.deliverables.pattern import Pattern, flat_pattern

__all__ = [
    "MAP_FORMATS",
    "PATTERN_FORMATS",
    "Deviation",
    "Pattern",
    "deviation_map",
    "flat_pattern",
    "write_map",
    "write_pattern",
]
