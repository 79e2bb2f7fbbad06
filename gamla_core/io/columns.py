"""Which columns of a table are the points, which name and group the rows, and which only travel along."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from gamla_core.dataset import (
    COLOR_NAMES,
    GAPS,
    NORMAL_NAMES,
    Dataset,
    Kind,
    default_names,
    find_name,
    is_numeric,
    is_value,
    listing,
)
from gamla_core.errors import AmbiguousError, InputError, counted
from gamla_core.io.keys import find_id, find_label, is_whole, without
from gamla_core.io.table import Table
from gamla_core.io.text import vocabulary

WIDEST_CLOUD = 12  # an ID, x y z, intensity, colour, alpha and a normal


@dataclass
class _Choice:
    columns: list[str]
    kind: Kind
    renamed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def dataset(
    table: Table,
    columns: Sequence[str | int] | None,
    id_column: str | None,
    label_column: str | None,
    kind: Kind | None,
) -> Dataset:
    """An empty `id_column` or `label_column` says that there is none; None asks for it to be found."""
    id_column, label = (name and _resolve(name, table) for name in (id_column, label_column))
    chosen = without((_resolve(column, table) for column in columns or ()), [id_column or "", label or ""])
    if columns and not chosen:
        raise InputError("the ID and the label are never fitted. Choose other columns too.")
    id_column = find_id(table, [*chosen, label or ""]) if id_column is None else id_column
    label = find_label(table, [*chosen, id_column]) if label is None else label
    if table.images is not None:
        choice = _Choice([], "images")
        points = table.images.reshape(len(table), -1).astype(np.float64)
    else:
        free = [name for name in table.fitted or table.columns if is_numeric(table.columns[name])]
        free = [name for name in free if name not in (id_column, label)]
        choice = _given(table, chosen) if chosen else _guess(table, free, kind)
        points = np.empty((len(table), len(choice.columns)))
        for index, name in enumerate(choice.columns):
            points[:, index] = table.columns[name]
        points[~is_value(points)] = np.nan
        choice.kind = kind or choice.kind

    rest = without(table.columns, choice.columns)
    if choice.kind == "coordinates":
        choice.renamed.update(vocabulary.standard_names(rest))
    attributes = {
        choice.renamed.get(name, name): np.ascontiguousarray(table.spelled.get(name, table.columns[name]))
        for name in rest
    }
    own_names = table.naming in ("header", "format") or len(choice.columns) > 3
    names = tuple(choice.columns) if own_names else default_names(len(choice.columns))
    renamed = {**choice.renamed, **dict(zip(choice.columns, names, strict=True))}
    data = Dataset(
        points=points,
        names=names,
        attributes=attributes,
        faces=table.faces,
        image_shape=None if table.images is None else table.images.shape[1:],
        notes=(*table.notes, *choice.notes, *_gaps(table, choice.columns, points)),
        kind=choice.kind,
        unit=_unit(table, choice.columns) if choice.kind == "coordinates" else None,
        crs=table.crs,
        id_column=id_column if id_column in attributes else None,
        label_column=label if label in attributes else None,
        las_header=table.las_header,
        headings={name: heading for heading, name in renamed.items() if name != heading},
    )
    return data if table.kept is None else data.take(table.kept)


def _resolve(column: str | int, table: Table) -> str:
    if str(column) in table.columns:
        return str(column)
    names = list(table.columns)
    if str(column).isdecimal() and 1 <= int(column) <= len(names):
        return names[int(column) - 1]
    # `gamla info` shows a column under the name that it gets by default: x for c1, or red for R.
    with suppress(InputError):
        if heading := dataset(table, None, None, None, None).headings.get(str(column).strip().casefold()):
            return heading
    return find_name(str(column), names)


def _given(table: Table, chosen: list[str]) -> _Choice:
    if len(set(chosen)) < len(chosen):
        raise InputError(f"a column is chosen twice among {listing(chosen)}.")
    for name in chosen:
        if not is_numeric(table.columns[name]):
            raise InputError(f"column '{name}' holds text, such as '{table.columns[name][0]}', not numbers.")
    choice = _Choice(chosen, _kind_by_name(table, chosen))
    if table.naming in ("scan", "text", "array") and len(chosen) <= 3:
        # Colours and normals without a header are still that when the axes are chosen in another order.
        with suppress(InputError):
            usual = dataset(table, None, None, None, None)
            if set(chosen) == {usual.headings.get(name) for name in usual.names}:
                choice.renamed = {heading: name for name, heading in usual.headings.items() if heading not in chosen}
    return choice


def _kind_by_name(table: Table, names: list[str]) -> Kind:
    if len(names) > 3:
        return "measurements"
    one_stem = len({re.sub(r"(\d+|[xyzXYZ])$", "", name) for name in names}) == 1
    lettered = all(len(name) == 1 for name in names)
    spatial = table.naming != "header" or one_stem or lettered or vocabulary.find_axes(names)
    return "coordinates" if spatial or _on_a_map(table, names) else "measurements"


def _guess(table: Table, free: list[str], kind: Kind | None) -> _Choice:
    if table.naming == "format":
        missing = [axis for axis in "xy" if axis not in free]
        if missing:
            raise _which_columns(f"its points have no {listing(missing)}.", free)
        return _Choice([axis for axis in "xyz" if axis in free], "coordinates")
    blank = [name for name in free if np.isnan(table.columns[name]).all()]
    named_axes = vocabulary.find_axes(list(table.columns)) if table.naming == "header" else []
    for name in named_axes if kind != "measurements" else ():
        if name in blank or not is_numeric(table.columns[name]):
            example = table.spelled.get(name, table.columns[name])[0]
            content = f"holds text, such as '{example}'" if isinstance(example, str) else "is empty"
            raise AmbiguousError(f"column '{name}' {content}. Mend it, or choose others.", "columns", free)
    free = without(free, blank)
    if not free:
        raise InputError("it has no column of numbers.")
    if kind == "measurements":
        return _Choice(free, kind)
    return _without_sparse_columns(table, (_by_heading if table.naming == "header" else _by_content)(table, free))


def _which_columns(doubt: str, free: list[str], likeliest: Sequence[str] = ()) -> AmbiguousError:
    question = f"{doubt} Choose the columns to fit, from {listing(free)}."
    return AmbiguousError(question, "columns", free, (likeliest or free)[:3])


def _by_heading(table: Table, free: list[str]) -> _Choice:
    free = [name for name in free if not vocabulary.is_date(name, table.columns[name])] or free
    meanings = {name: vocabulary.meaning(name) for name in free}
    known = {*vocabulary.standard_names(free), *(name for name in free if meanings[name] in ("attribute", "id"))}
    axes = vocabulary.find_axes(free)
    unexplained = [name for name in free if name not in axes and name not in known]
    if len(axes) == 2 and unexplained:
        doubt = f"it has '{axes[0]}' and '{axes[1]}' but no column that is clearly a height."
        raise _which_columns(doubt, free, [*axes, *unexplained])
    if axes:
        return _Choice(axes, "coordinates")
    if {"longitude", "latitude"} <= set(meanings.values()) and len(unexplained) <= 4:
        raise _which_columns(
            "longitude and latitude are angles, not lengths, so the shape is distorted unless they are projected.", free
        )
    if all(name.isdecimal() for name in free):
        return _by_content(table, free)
    if len(unexplained) == 3 and _kind_by_name(table, unexplained) == "coordinates" and len(known) >= 3:
        return _Choice(unexplained, "coordinates")
    features = [name for name in free if meanings[name] != "id" or not name.casefold().endswith("id")] or free
    return _Choice(features, _kind_by_name(table, features))


def _without_sparse_columns(table: Table, choice: _Choice) -> _Choice:
    """If every row of a table has a gap, as in a catalogue, the emptiest columns only travel along."""
    if choice.kind != "measurements" or not (gaps := _incomplete(table, choice.columns)).all():
        return choice
    fullest = sorted(choice.columns, key=lambda name: np.isnan(table.columns[name]).sum())
    gaps, kept = np.zeros_like(gaps), set()
    for name in fullest:
        gaps |= np.isnan(table.columns[name])
        if gaps.mean() > 0.5:
            break
        kept.add(name)
    if not kept:
        return choice
    note = f"No row has every value, so the emptiest columns are not fitted: {listing(without(choice.columns, kept))}."
    return _Choice([name for name in choice.columns if name in kept], choice.kind, notes=[*choice.notes, note])


def _incomplete(table: Table, names: list[str]) -> np.ndarray:
    return reduce(np.logical_or, (np.isnan(table.columns[name]) for name in names))


def _by_content(table: Table, free: list[str]) -> _Choice:
    """Without a header, the first three columns are a cloud only if the rest look like a cloud's attributes."""
    if len(free) <= 3:
        return _Choice(free, "coordinates", notes=_order_note(table, free))
    if len(free) > WIDEST_CLOUD and table.naming != "scan":
        return _Choice(free, "measurements")
    axes, rest = free[:3], free[3:]
    axes_whole = all(is_whole(table.columns[name]) for name in axes)
    renamed: dict[str, str] = {}
    for standard, looks_right in ((NORMAL_NAMES, _are_normals), (COLOR_NAMES, _are_colors)):
        # From the right, since PTS puts an intensity before the colour; but an opaque alpha comes after it.
        triples = [rest[start : start + 3] for start in reversed(range(len(rest) - 2))]
        for triple in triples:
            values = np.column_stack([table.columns[name][:100_000] for name in triple]).astype(np.float64)
            values = values[np.isfinite(values).all(axis=1)]
            opaque = triple != triples[-1] and (values[:, 2] == 255).all()
            if len(values) and not opaque and not renamed.keys() & set(triple) and looks_right(values):
                renamed.update(zip(triple, standard, strict=True))
                break
    left = [name for name in rest if name not in renamed]
    if len(left) == 1 and rest[0] == left[0] and renamed:
        renamed[left[0]] = "intensity"
    counts_only = len(left) <= 2 and all(is_whole(table.columns[name]) for name in left)
    explained = not axes_whole and (counts_only or (bool(renamed) and len(left) <= 1))
    if table.naming == "array":
        explained = explained and bool(renamed)
    coded = is_whole(table.columns[free[0]]) and not any(is_whole(table.columns[name]) for name in free[1:4])
    if coded and table.naming != "array" and len(free) <= 7:
        raise _which_columns("its first column may be a code or a coordinate.", free, free[1:])
    if table.naming == "scan" or explained or _on_a_map(table, axes):
        note = f"There is no header: took columns {listing(axes)} as x, y and z, and the rest as attributes."
        return _Choice(axes, "coordinates", renamed, [note, *_order_note(table, axes)])
    if table.naming == "array" or len(free) > 7:
        return _Choice(free, "measurements")
    raise _which_columns(
        f"its {len(free)} columns of numbers have no names, so they may be measurements or a cloud with attributes.",
        free,
    )


def _order_note(table: Table, axes: list[str]) -> list[str]:
    """In most map grids a northing has a digit more than an easting; but not in all, so nothing is swapped."""
    if not _on_a_map(table, axes) or not np.nanmin(table.columns[axes[0]]) > 1e6 > np.nanmax(table.columns[axes[1]]):
        return []
    swapped = ",".join([axes[1], axes[0], *axes[2:]])
    return [f"The northing seems to come first, which would mirror the shape. If so, choose the columns {swapped}."]


def _are_normals(values: np.ndarray) -> bool:
    return bool((np.abs(np.linalg.norm(values, axis=1) - 1) < 0.02).mean() > 0.9)


def _are_colors(values: np.ndarray) -> bool:
    return is_whole(values) and values.min() >= 0 and 15 < values.max() <= 65535


def _on_a_map(table: Table, axes: list[str]) -> bool:
    """Eastings and northings are far larger than their own spread."""
    spans = [(np.nanmin(table.columns[name]), np.nanmax(table.columns[name])) for name in axes[:2]]
    return len(spans) == 2 and all(low > 1e4 and high - low < 0.2 * low for low, high in spans)


def _unit(table: Table, axes: list[str]) -> str | None:
    units = {vocabulary.interpret(name)[1] for name in axes} - {None}
    if len(units) > 1:
        raise InputError(f"{listing(axes)} are in different units. Convert them to one.")
    return units.pop() if units else table.unit


def _gaps(table: Table, names: list[str], points: np.ndarray) -> list[str]:
    gaps = np.isnan(points)
    rows = gaps.any(axis=1)
    if not rows.any():
        return []
    row, column = int(rows.argmax()), int(gaps[rows.argmax()].argmax())
    place = f"row {row:,}" if table.lines is None else f"line {table.lines[row]:,}"
    if names:
        written = table.spelled[names[column]][row] if names[column] in table.spelled else ""
        place += f", column '{names[column]}'" + (f", which holds '{written[:40]}'" if written else "")
    if rows.all():
        numeric = [name for name, values in table.columns.items() if is_numeric(values)]
        complete = [name for name in numeric if not np.isnan(table.columns[name]).any()]
        complaint = f"every row lacks a value (first: {place}). Fill the gaps, or choose other columns."
        raise AmbiguousError(complaint, "columns", numeric, complete[:3]) if complete else InputError(complaint)
    return [
        f"{GAPS} {counted(rows.sum(), 'row')} (first: {place}). Such rows keep their places, but are left out of a fit."
    ]
