"""Numbers as people spell them: decimal commas, grouped thousands, and words for a missing value."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamla_core.errors import InputError
from gamla_core.io.text.rows import flags

MISSING = (
    r"(?i)^(|[+-]?nan(\(\w*\))?|[+-]?inf(inity)?|-?1\.#\w+|n/?a|n\.a\.|null|none|missing|<na>|#.*[!?]|#n/a|[-–—.?]+)$"
)
SHEET_ERROR = r"^\s*#[A-Z/0]+[!?]\s*$"
PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DIGITS = r"(\pN{1,3}([.,'’ \x{a0}\x{202f}]\pN{3})+([.,]\pN*)?|\pN+[.,．]?\pN*|[.,]\pN+)([eEdD][+\-−]?\pN+)?"
ANY_SPELLING = rf"^([+\-−–－]?{_DIGITS}|{_DIGITS}-|\({_DIGITS}\))$"
RESPELLINGS = ((r"['’ ]", ""), ("[−–]", "-"), ("[dD]", "e"), (r"^\((.*)\)$", r"-\1"), ("^(.*)-$", r"-\1"))
EITHER_WAY = r"^[+\-−–(]?[1-9]\d{0,2}[.,]\d{3}[\-)]?$"
OTHER_MARK = {".": ",", ",": "."}


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(cells, pattern))


def is_missing(cells: pa.Array) -> np.ndarray:
    return matches(cells.fill_null(""), MISSING)


def decimal_evidence(cells: pa.Array) -> dict[str, int]:
    """How many cells can only be read with each mark as the decimal one. 1,234 proves nothing."""
    telling = cells.filter(pa.array(matches(cells, ANY_SPELLING) & ~matches(cells, EITHER_WAY)))
    grouped = {mark: matches(telling, rf"\{mark}.*\{mark}") for mark in OTHER_MARK}
    return {
        mark: int(((matches(telling, rf"\{mark}[^.,]*$") & ~grouped[mark]) | grouped[other]).sum())
        for mark, other in OTHER_MARK.items()
    }


def agreed_mark(evidence: Iterable[dict[str, int]]) -> str | None:
    """The decimal mark that most telling cells use, if any cell tells."""
    totals = dict.fromkeys(OTHER_MARK, 0)
    for counts in evidence:
        totals = {mark: totals[mark] + counts[mark] for mark in totals}
    return max(totals, key=totals.__getitem__) if any(totals.values()) else None


def parse(cells: pa.Array, mark: str = ".") -> np.ndarray:
    """float64, correctly rounded, with NaN where a cell is no number."""
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    cells = pc.utf8_trim_whitespace(cells)
    other = OTHER_MARK[mark]
    if matches(cells, rf"[^0-9eE+\-\{mark}]|\d-$").any():
        cells = pc.if_else(pc.match_substring_regex(cells, ANY_SPELLING), cells, None)
        cells = pc.utf8_normalize(cells, "NFKC")
        for spelling, plain in RESPELLINGS:
            cells = pc.replace_substring_regex(cells, spelling, plain)
        grouped = pc.match_substring_regex(cells, rf"^[+-]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?$")
        cells = pc.if_else(grouped, pc.replace_substring(cells, other, ""), cells)
    cells = pc.replace_substring(cells, ",", ".")
    cells = pc.if_else(pc.match_substring_regex(cells, PLAIN), cells, None)
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def strict(cells: pa.Array, noun: str) -> np.ndarray:
    """float64 for formats in which every cell must be a number or NaN. Some exporters write decimal commas."""
    if cells.null_count:
        place = int(flags(cells.is_null()).argmax()) + 1
        raise InputError(f"{noun} {place:,} has too few values, so it is cut short or damaged.")
    with suppress(pa.ArrowInvalid):
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    cells = pc.replace_substring(cells, ",", ".")
    values = parse(cells)
    wrong = np.isnan(values) & ~is_missing(cells)
    if wrong.any():
        raise InputError(f"a {noun} has '{cells[int(wrong.argmax())].as_py()[:40]}' where a number belongs.")
    return values


def whole(cells: pa.Array, noun: str) -> np.ndarray:
    """int64, for counts and indices."""
    values = strict(cells, noun)
    if not ((np.abs(values) < 2**53) & (values == np.rint(values))).all():
        raise InputError(f"a {noun} has a count or an index that is not a whole number, so it is damaged.")
    return values.astype(np.int64)
