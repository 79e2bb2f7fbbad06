"""Small pieces that every page uses."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import streamlit as st

from gamla_core.errors import GamlaError, NotApplicableError
from gamla_core.progress import OnStep, Step
from gamla_core.wording import length
from gamla_core.workspace.jobs import in_words

_PUNCTUATION = re.compile(f"([{re.escape(string.punctuation)}])")
# Streamlit finds links, emoji codes and icons after it has undone the escapes; an invisible joiner breaks them up.
_LINK_STARTS = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)", re.IGNORECASE)


def text(value: object) -> str:
    """Text that stays text wherever Streamlit reads Markdown, where a name could otherwise fetch an image."""
    return _PUNCTUATION.sub(r"\\\1", _LINK_STARTS.sub("\u2060", " ".join(str(value).split())))


def show_error(error: GamlaError) -> None:
    if isinstance(error, NotApplicableError):
        st.info(text(error), icon=":material/info:")
    else:
        st.error(text(in_words(error)), icon=":material/error:")


@contextmanager
def friendly() -> Iterator[None]:
    """Show a `GamlaError` from the block in its place, and go on with the page."""
    try:
        yield
    except GamlaError as error:
        show_error(error)


def bar(fraction: float, markdown: str) -> None:
    st.progress(min(max(fraction, 0.0), 1.0), markdown)


@contextmanager
def progress() -> Iterator[OnStep]:
    """A bar that follows the steps of the work in the block, and goes when that ends."""
    place = st.empty()

    def show(step: Step) -> None:
        with place:
            bar(step.fraction, text(step.stage))

    yield show
    place.empty()


def metrics(figures: Mapping[str, object], help: Mapping[str, str] | None = None) -> None:
    """A row of named figures that wraps."""
    with st.container(horizontal=True, gap="small"):
        for name, value in figures.items():
            shown = f"{value:,}" if isinstance(value, int) else length(value) if isinstance(value, float) else value
            st.metric(text(name), text(shown), width="content", help=(help or {}).get(name))


def notes(sentences: Iterable[str]) -> None:
    """Plain sentences in small type, one a line."""
    if lines := [text(sentence) for sentence in sentences]:
        st.caption("  \n".join(lines))
