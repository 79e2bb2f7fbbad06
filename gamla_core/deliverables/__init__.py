"""What people take away from a fitted surface: a deviation map, sections and a flat pattern."""

from gamla_core.deliverables.deviation import REFERENCES, Deviation, deviation_map
from gamla_core.deliverables.drawings import PATTERN_FORMATS, write_pattern
from gamla_core.deliverables.maps import MAP_FORMATS, write_map
from gamla_core.deliverables.pattern import Pattern, flat_pattern
from gamla_core.deliverables.section_sheets import SECTION_FORMATS, write_sections
from gamla_core.deliverables.sections import Sections, section_series

__all__ = [
    "MAP_FORMATS",
    "PATTERN_FORMATS",
    "REFERENCES",
    "SECTION_FORMATS",
    "Deviation",
    "Pattern",
    "Sections",
    "deviation_map",
    "flat_pattern",
    "section_series",
    "write_map",
    "write_pattern",
    "write_sections",
]
