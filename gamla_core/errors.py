"""Errors whose text is written for users; the command and the pages show it as it is."""

import shlex
from collections.abc import Sequence


class GamlaError(Exception):
    """One sentence that says what was found and what to do."""


class InputError(GamlaError, ValueError):
    """A file, an array or a setting cannot be used."""


class AmbiguousError(InputError):
    """The file can be read in more than one way.

    question: the doubt in words that suit a form; the message adds how the command is told the answer.
    option: the keyword of the reading function that answers it.
    choices: its possible values; "columns" takes a list of them, and any other option one.
    suggested: the likeliest columns.
    """

    def __init__(
        self, question: str, option: str = "columns", choices: Sequence[str] = (), suggested: Sequence[str] = ()
    ) -> None:
        super().__init__(question)
        self.option = option
        self.choices = tuple(choices)
        self.suggested = tuple(suggested)

    @property
    def question(self) -> str:
        return self.args[0]

    def __str__(self) -> str:
        answers = [",".join(self.suggested or self.choices[:3])] if self.option == "columns" else self.choices[:3]
        flags = [f"--{self.option} {shlex.quote(answer)}" for answer in answers if answer]
        return f"{self.question} For example: {' or '.join(flags)}" if flags else self.question


class NotAlignedError(InputError):
    """A scan lies elsewhere than the model, and aligning it may help."""


class ModelFileError(InputError):
    """A model file is damaged, or comes from a newer version."""


class NotApplicableError(GamlaError, ValueError):
    """The question makes no sense for this model, as curvature for a set of images."""


class BadFitWarning(UserWarning):
    """A fit's verdict is "bad". The text has its findings."""


def unexpected(error: Exception) -> GamlaError:
    """A sentence for an error that was not written for users."""
    if isinstance(error, MemoryError):
        return GamlaError("There is not enough memory for this. Try fewer rows, or a coarser setting.")
    if isinstance(error, OSError):
        return GamlaError(f"A file could not be read or written: {error.strerror or error}.")
    return GamlaError(f"Something unexpected went wrong ({error!r:.200}). The terminal has the details.")


def printable(text: str) -> str:
    """A file's own words, quoted in a message, must not move a terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in text)


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,500 rows`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
