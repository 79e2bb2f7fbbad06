import errno
import io
import os
import shutil
from pathlib import PureWindowsPath

import numpy as np
import pytest

from gamla_core import samples
from gamla_core.errors import InputError
from gamla_core.workspace import folder, store


def upload(name, content=b"x,y,z\n0,0,0\n1,2,3\n4,5,6\n"):
    file = io.BytesIO(content)
    file.name = name
    return file


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_a_sample_comes_back_as_it_went_in(home, name):
    made = samples.make(name, samples.SAMPLES[name].count and 120)
    back = store.add_dataset(name, made).dataset
    np.testing.assert_array_equal(back.points, made.points)
    facts = ("kind", "image_shape", "id_column", "label_column", "column_names")
    assert [getattr(back, fact) for fact in facts] == [getattr(made, fact) for fact in facts]


def test_reading_options_are_kept_with_the_file(home):
    store.add_file("scan", upload("scan.csv"), {"crop": {"x": [1, None]}, "unit": "mm"})
    (entry,) = store.datasets()
    assert (entry.dataset.points[:, 0].tolist(), entry.dataset.unit) == ([1, 4], "mm")


def test_equal_names_are_told_apart_and_can_be_changed(home):
    first, _ = store.add_file("scan", upload("a.csv")), store.add_file("scan", upload("a.csv"))
    assert [entry.name for entry in store.datasets()] == ["scan (2)", "scan"]
    first.rename("roof")
    assert [entry.name for entry in store.datasets()] == ["scan (2)", "roof"]


def test_deleting_a_data_set_takes_only_its_own_models(home):
    gone, kept = store.add_file("a", upload("a.csv")), store.add_file("b", upload("b.csv"))
    for data in (gone, kept):
        store.add_model("model", upload("m.gamla"), data)
    gone.delete()
    assert [model.data for model in store.models()] == store.datasets() == [kept]


def test_a_file_that_two_entries_share_outlives_the_first(home):
    first = store.add_file("a", upload("a.csv"))
    second = store.add_file("b", first.path)
    first.delete()
    assert len(second.dataset) == 3


@pytest.mark.parametrize(
    "name", ["../up.csv", "entry.json", "a:b?.csv", "x" * 300 + ".csv", "測" * 99 + ".csv", "CON.csv"]
)
def test_an_odd_file_name_stays_inside_its_entry(home, name):
    entry = store.add_file(name, upload(name))
    assert entry.path.parent == entry.folder and not PureWindowsPath(entry.path.name).is_reserved()
    assert entry.path.read_bytes().startswith(b"x,y,z")
    assert store.datasets()[0].name == name


def test_a_full_disk_loses_nothing_and_leaves_nothing(home, monkeypatch):
    data = store.add_file("scan", upload("scan.csv"))
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    for save in (
        lambda: store.add_file("more", upload("more.csv")),
        lambda: store.add_dataset("more", samples.make("sphere", 100)),
        lambda: store.add_model("model", upload("m.gamla"), data),
        lambda: data.rename("other"),
    ):
        with pytest.raises(InputError, match="No space left"):
            save()
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_what_a_killed_process_left_is_not_listed_and_is_swept_later(home):
    entry = store.add_file("scan", upload("scan.csv"))
    draft = shutil.copytree(entry.folder, entry.folder.with_name(".draft"))
    assert store.datasets() == [entry]
    (never_queued := home / "jobs" / "1").mkdir(parents=True)
    for left in (draft, never_queued):
        os.utime(left, (0, 0))
    folder.sweep()
    assert not never_queued.exists()
    assert list(entry.folder.parent.iterdir()) == [entry.folder]


def test_a_newer_store_is_refused(home):
    folder.write_json(folder.home() / "format.json", {"format": folder.FORMAT + 1})
    with pytest.raises(InputError, match="newer"):
        store.datasets()
