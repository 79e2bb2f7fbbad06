"""What column headings mean, in the spellings of scanners, survey software and spreadsheets."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gamla_core.dataset import COLOR_NAMES, NORMAL_NAMES, UNIT_WORDS

_MEANINGS = {
    "x": "x",
    "y": "y",
    "z": "z",
    "east": "e east easting eastings rechtswert rechts rw ost este est",
    "north": "n north northing northings hochwert hoch hw nord norte",
    "height": "h height elevation elev el ele altitude alt level rl höhe hoehe hohe cota depth up",
    "longitude": "lon long lng longitude",
    "latitude": "lat latitude",
    "id": "id index idx no nr num number pt pnt p point pointid ptid pointno pointnumber name pointname fid objectid "
    "oid uid uuid row rowid rownames unnamed0 barcode sample subject punkt punktnummer patient participant "
    "record mrn serial accession specimen customer",
    "label": "label labels class target category group type species celltype cluster diagnosis condition outcome",
    "red": "red r diffusered rf",
    "green": "green g diffusegreen gf",
    "blue": "blue b diffuseblue bf",
    "nx": "nx normalx xnormal normals0",
    "ny": "ny normaly ynormal normals1",
    "nz": "nz normalz znormal normals2",
    "attribute": "intensity i classification alpha reflectance returnnumber numberofreturns gpstime code",
}
MEANINGS = {word: meaning for meaning, words in _MEANINGS.items() for word in words.split()}
FILLERS = {"coord", "coords", "coordinate", "koordinate", "pos", "position", "point", "points", "utm", "value", "cloud"}
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_WORD = re.compile(r"[A-Z]+(?![a-zäöü])|[^\W\d_][^\WA-Z\d_]*|\d+")
_NUMBERING = re.compile(r"\b(no|nr|num|number|key|code)$|^(case|account|item|part|unit|event)$")
_SERIAL_DAYS = (10_000, 80_000)  # as a spreadsheet counts them: 1927 to 2119


@lru_cache(maxsize=4096)
def interpret(heading: str) -> tuple[str | None, str | None]:
    """The meaning and the unit of a heading: `Easting (m)` is ("east", "m")."""
    bracket = _BRACKETS.search(heading)
    unit = UNIT_WORDS.get(bracket[1].strip().casefold()) if bracket else None
    bare = _BRACKETS.sub("", heading).strip()
    pieces = re.findall(r"[^\W_]+", bare) if bare.isupper() else _WORD.findall(bare)
    words = [word.casefold() for word in pieces]
    if len(words) > 1 and words[-1] in UNIT_WORDS:
        unit = UNIT_WORDS[words.pop()]
        words = words[:-1] if len(words) > 1 and words[-1] == "in" else words
    if bare == "#" or (len(words) > 1 and words[-1] == "id"):
        return "id", unit
    if len(words) == 2 and words[0] == "points" and words[1] in ("0", "1", "2"):
        return "xyz"[int(words[1])], unit
    essential = [word for word in words if word not in FILLERS]
    return MEANINGS.get("".join(words)) or MEANINGS.get("".join(essential)), unit


def meaning(heading: str) -> str | None:
    return interpret(heading)[0]


def may_number_rows(heading: str) -> bool:
    """Whether whole numbers under this heading, all different and in the first column, are IDs."""
    return bool(_NUMBERING.search(" ".join(_WORD.findall(heading)).casefold()))


def is_date(heading: str, values: np.ndarray) -> bool:
    """Whether these numbers are a spreadsheet's dates, which lost their format."""
    is_named = not {"date", "datum", "dob"}.isdisjoint(word.casefold() for word in _WORD.findall(heading))
    return is_named and not ((values < _SERIAL_DAYS[0]) | (values > _SERIAL_DAYS[1])).any()


def find_axes(headings: Sequence[str]) -> list[str]:
    """The headings of x, y and, if there is one, z; none if x and y are not both there."""
    first = {meaning(heading): heading for heading in reversed(headings)}
    first.update({axis: axis for axis in "xyz" if axis in headings})
    vertical = [first[name] for name in ("z", "height") if name in first][:1]
    for across, along in (("x", "y"), ("east", "north")):
        # Lone letters E and N are axes only beside a height: a table may simply run from A to Z.
        lettered = across == "east" and len(first.get(across, "")) == 1 and (not vertical or len(headings) > 10)
        if across in first and along in first and not lettered:
            return [first[across], first[along], *vertical]
    stems = [heading[:-1] for heading in headings if heading[-1:] in "xX" and meaning(heading) is None]
    folded = {heading.casefold(): heading for heading in headings}
    triples = [[folded.get(stem.casefold() + axis, "") for axis in "xyz"] for stem in stems]
    complete = [triple for triple in triples if all(triple)]
    return complete[0] if len(complete) == 1 and len(headings) <= 4 else []


def standard_names(headings: Sequence[str]) -> dict[str, str]:
    """New names for the colour and normal columns of a cloud, where all three of a kind are there."""
    first = {meaning(heading): heading for heading in reversed(headings)}
    first.update({name: name for name in (*COLOR_NAMES, *NORMAL_NAMES) if name in headings})
    complete = [triple for triple in (COLOR_NAMES, NORMAL_NAMES) if all(name in first for name in triple)]
    return {first[name]: name for triple in complete for name in triple}
