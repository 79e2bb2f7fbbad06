"""Reading a stored file with other options, without losing what was made from it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from gamla_core import io
from gamla_core.dataset import Dataset, is_numeric
from gamla_core.errors import InputError
from gamla_core.workspace import store
from gamla_core.workspace.jobs import Job, runner
from gamla_core.workspace.store import DataEntry

if TYPE_CHECKING:
    import pandas as pd

Wanted = Callable[[list[str]], list[str]]
"""Picks from a file's headings the columns that a page needs; none if they are not all there."""


def preview(entry: DataEntry) -> "pd.DataFrame | None":
    """The first rows under the file's own headings, if it can be read that far."""
    with suppress(InputError):
        return io.preview(entry.path, decimal=entry.reading.get("decimal"), part=entry.reading.get("part"))
    return None


def with_wanted_columns(entry: DataEntry, wanted: Wanted) -> DataEntry:
    """The data set read by just those columns, so that gaps and doubts in the others do not matter."""
    table = None if "columns" in entry.reading else preview(entry)
    if table is None or not (columns := wanted(list(table.columns))):
        return entry
    with suppress(InputError):
        if {entry.dataset.headings.get(name, name) for name in entry.dataset.column_names} == set(columns):
            return entry
    with suppress(InputError):
        entry = reread(entry, {"columns": columns})
        data = entry.dataset
        # Among the columns to fit, a column of numbers could not be told from a measurement; beside them it can.
        ids = (data.headings.get(name, name) for name, values in data.attributes.items() if _could_be_ids(values))
        if data.id_column is None and "id_column" not in entry.reading:
            entry = reread(entry, {"id_column": next(ids, None)})
    return entry


def reread(entry: DataEntry, changes: Mapping[str, Any]) -> DataEntry:
    """The data set read with these options changed; None leaves an option to the reader.

    If the points stay the same, as when only the unit is named, models and results come along. Otherwise they keep
    the rows that they were made from, as a data set of their own.
    """
    reading = _changed(entry, changes)
    if reading == entry.reading:
        return entry
    facts = {name: entry.facts[name] for name in ("sample", "notes") if name in entry.facts}
    changed = store.add_file(entry.name, entry.path, reading, **facts)
    try:
        is_still_needed = _hand_on(entry, changed, changes)
    except InputError:
        changed.delete()
        raise
    if not is_still_needed:
        entry.give_way_to(changed)
    return store.claim_data(changed.id) or changed


def _hand_on(entry: DataEntry, changed: DataEntry, changes: Mapping[str, Any]) -> bool:
    """Copy the models and results that hold for `changed` too, and say whether any work stays with `entry` alone."""
    before, after = None, None
    with suppress(InputError):
        before = entry.dataset
    try:
        after = changed.dataset
    except io.AmbiguousError as error:
        if changes.get(error.option):  # one question may lead to the next, but not to itself
            raise
    models, jobs = store.models(entry), _work_on(entry)
    if before is not None and (after is None or not _same_points(before, after)):
        return bool(models or jobs)
    for model in reversed(models):
        twin = store.add_model(model.name, model.path, changed, **_own_facts(model))
        twin.model.save(twin.path)  # with the unit that it now has
    for job in reversed(jobs) if before is not None else ():
        if job.has_result:
            runner.share(job, changed.id)
    return any(job.active or before is None for job in jobs)


def return_to(entry: DataEntry, changes: Mapping[str, Any]) -> DataEntry | None:
    """The listed data set that is the same file read with these changes, if its models or results have kept one."""
    alike = (other for other in store.datasets() if other != entry and other.reading == _changed(entry, changes))
    earlier = next((other for other in alike if other.path.samefile(entry.path)), None)
    if earlier and not store.models(entry) and not _work_on(entry):
        entry.note(replaced_by=earlier.id)
    return earlier


def _changed(entry: DataEntry, changes: Mapping[str, Any]) -> dict[str, Any]:
    return {option: value for option, value in {**entry.reading, **changes}.items() if value is not None}


def _work_on(entry: DataEntry) -> list[Job]:
    return [job for job in runner.find(about=entry.id) if job.active or job.has_result]


def _could_be_ids(values: np.ndarray) -> bool:
    return is_numeric(values) and bool((values == np.rint(values)).all()) and len(np.unique(values)) == len(values)


def _own_facts(model: store.ModelEntry) -> dict[str, Any]:
    return {name: value for name, value in model.facts.items() if name not in ("name", "data")}


def _same_points(before: Dataset, after: Dataset) -> bool:
    alike = (before.kind, before.part, before.column_names) == (after.kind, after.part, after.column_names)
    return alike and np.array_equal(before.points, after.points, equal_nan=True)
