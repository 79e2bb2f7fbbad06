"""Errors whose text is written for users; the command and the pages show it as it is."""


class GamlaError(Exception):
    """One sentence that says what was found and what to do."""


class InputError(GamlaError, ValueError):
    """A file, an array or a setting cannot be used."""


class NotAlignedError(InputError):
    """A scan lies elsewhere than the model, and aligning it may help."""


class ModelFileError(InputError):
    """A model file is damaged, or comes from a newer version."""


class NotApplicableError(GamlaError, ValueError):
    """The question makes no sense for this model, as curvature for a set of images."""


def printable(text: str) -> str:
    """A file's own words, quoted in a message, must not move a terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in text)


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,500 rows`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
