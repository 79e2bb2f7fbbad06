"""Widgets whose values are settings of the tab. Each takes a label, the setting's name, and Streamlit's options.

A value that the widget cannot hold, as from an edited address or another model, gives way to the default.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from gamla_core.ui import tab
from gamla_core.workspace.store import Entry

_LARGEST_WHOLE = 2**53 - 1


@dataclass
class _Widget:
    """value: what it is known to hold. form: whatever else Streamlit tells widgets apart by."""

    setting: str
    number: int
    value: Any
    form: object
    on_change: Callable[[], object] | None

    @property
    def key(self) -> str:
        return f"{self.setting}/{self.number}"

    def report(self) -> None:
        """A browser may repeat a value long after the widget was last drawn, so only a new one counts."""
        values, reported = tab.values(), st.session_state.get(self.key, self.value)
        if reported != self.value:
            values[self.setting] = self.value = reported
            if self.on_change:
                self.on_change()


def take_edits() -> None:
    """Call this first in a run: a click that closely follows an edit stops the run that would have reported it."""
    for widget in list(st.session_state.get("controls", {}).values()):
        widget.report()


def toggle(label: str, name: str, default: bool = False, **options: Any) -> bool:
    return _setting(partial(st.toggle, label), name, default, lambda value: isinstance(value, bool), **options)


def words(label: str, name: str, default: str = "", **options: Any) -> str:
    return _setting(partial(st.text_input, label), name, default, lambda value: isinstance(value, str), **options)


def number(
    label: str,
    name: str,
    default: float | None,
    low: float | None = None,
    high: float | None = None,
    *,
    optional: bool = False,
    widget: Callable[..., Any] = st.number_input,
    **options: Any,
) -> Any:
    """A whole number if `low` is one. An `optional` one may be left empty, and is then None."""
    kind = int if isinstance(low, int) else float

    def valid(value: Any) -> bool:
        if type(value) not in (int, kind):
            return optional and value is None
        largest = _LARGEST_WHOLE if kind is int else math.nextafter(math.inf, 0)
        return (-largest if low is None else low) <= value <= (largest if high is None else high)

    def draw(value: Any, key: str, **options: Any) -> None:
        value = value if value is None else kind(value)
        if optional and value is not None and key not in st.session_state:
            # Streamlit lets a number be cleared only if its default is empty.
            st.session_state[key] = value
        widget(label, low, high, None if optional else value, key=key, **options)

    options = ({"format": "%g"} if kind is float else {}) | options
    return _setting(draw, name, default, valid, form=(low, high, options.get("step")), **options)


def choice(
    label: str,
    name: str,
    among: Sequence[Any],
    default: Any = ...,
    *,
    widget: Callable[..., Any] = st.selectbox,
    format_func: Callable[[Any], str] = str,
    **options: Any,
) -> Any:
    """One of `among`, by default the first; `widget` may also be a radio, a select slider or a segmented control."""
    among = list(among)
    default = next(iter(among), None) if default is ... else default

    def draw(value: Any, **options: Any) -> None:
        start = {"index": among.index(value) if value in among else None}
        if widget in (st.select_slider, st.segmented_control):
            start = {"value" if widget == st.select_slider else "default": value}
        widget(label, among, format_func=format_func, **start, **options)

    return _setting(draw, name, default, among.__contains__, form=list(map(format_func, among)), **options)


def several(
    label: str,
    name: str,
    among: Sequence[str],
    default: Sequence[str] = (),
    *,
    widget: Callable[..., Any] = st.multiselect,
    **options: Any,
) -> list[str]:
    def valid(value: Any) -> bool:
        if not isinstance(value, list) or len(value) > options.get("max_selections", len(among)):
            return False
        return all(isinstance(word, str) and (word in among or "accept_new_options" in options) for word in value)

    def draw(value: list[str], **options: Any) -> None:
        widget(label, list(dict.fromkeys([*among, *value])), default=value, **options)

    return _setting(draw, name, list(default), valid, form=list(among), **options)


def _setting(
    draw: Callable[..., object],
    name: str,
    default: Any,
    valid: Callable[[Any], bool],
    *,
    of: Entry | None = None,
    form: object = None,
    on_change: Callable[[], object] | None = None,
    **options: Any,
) -> Any:
    """The tab's value is the truth. A widget only reports edits, and gives way to a new one if it holds another."""
    key, values = tab.key(name, of), tab.values()
    value = values[key] if key in values and valid(values[key]) else default
    widgets: dict[str, _Widget] = st.session_state.setdefault("controls", {})
    widget = widgets.get(key)
    if widget is None or (widget.value, widget.form) != (value, form):
        widget = widgets[key] = _Widget(key, widget.number + 1 if widget else 0, value, form, on_change)
    widget.on_change = on_change
    draw(value=value, key=widget.key, on_change=widget.report, **options)
    return value
