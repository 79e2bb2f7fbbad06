"""One damaged entry never blocks the rest, and a mended reader never hides a model."""

import errno
import json
from dataclasses import replace
from pathlib import Path

import pytest
from driving import download, figures, press, said

import gamla_core as gc
from gamla_core import samples
from gamla_core.workspace import store
from gamla_core.workspace.jobs import runner
from gamla_core.workspace.rereading import reread

DAMAGE = {
    "cut short": lambda text: text[: len(text) // 2],
    "missing key": lambda text: json.dumps({k: v for k, v in json.loads(text).items() if k not in ("file", "state")}),
    "unknown key": lambda text: json.dumps(json.loads(text) | {"colour": 1}),
}


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("datasets/*/reading.json", "cut short"),
        ("datasets/*/reading.json", "unknown key"),
        ("datasets/*/entry.json", "cut short"),
        ("models/*/entry.json", "missing key"),
        ("counts/*/entry.json", "missing key"),
        *(("jobs/*/job.json", damage) for damage in DAMAGE),
    ],
)
def test_a_damaged_entry_is_shown_and_can_be_deleted(released, open_page, pattern, damage):
    path = min(released.glob(pattern))
    path.write_text(DAMAGE[damage](path.read_text()))
    store.add_dataset("sound", samples.make("circle", 100))
    app = open_page("Chart", {"data": store.datasets()[0].id})
    assert f"is damaged: its {path.name}" in said(app) and "no model yet" in said(app)
    press(press(app, "Delete"), "Delete for good")
    assert not path.parent.exists() and "damaged" not in said(app.run())


@pytest.mark.parametrize("content", ['{"form', '{"format": "one"}', "[]", '{"format": 1, "colour": 1}'])
def test_a_damaged_format_marker_hides_nothing(released, content):
    (released / "format.json").write_text(content)
    assert [entry.name for entry in store.datasets()] == ["panel.csv"]


def test_a_read_only_folder_gives_one_sentence_and_loses_nothing(released, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    (data,), (model,), job = store.datasets(), store.models(), runner.find()[0]
    for name in ("rename", "write_text", "unlink"):
        monkeypatch.setattr(Path, name, refuse)
    for change in (data.delete, model.delete, lambda: data.rename("other"), lambda: runner.dismiss(job)):
        with pytest.raises(gc.InputError, match="Read-only file system"):
            change()
    assert (store.datasets(), store.models(), len(runner.find())) == ([data], [model], 3)


@pytest.mark.parametrize(
    ("mend", "told"),
    [
        (lambda data: replace(data, points=data.points / 32_767 + 900), "100% of its rows lie off the model"),
        (lambda data: data.take(data.rows % 50 != 7), "not 593"),
        (lambda data: replace(data, unit="US ft"), None),
    ],
    ids=["scaled", "withheld", "unit"],
)
def test_a_model_opens_after_its_reader_was_mended(released, open_page, monkeypatch, mend, told):
    read = store._read
    monkeypatch.setattr(store, "_read", lambda *arguments: mend(read(*arguments)))
    app = open_page("Fit")
    assert "Held-out RMS" in {name.replace("\\", "") for name in figures(app)}
    assert gc.load(download(app, "Model file")).unit_ == store.datasets()[0].dataset.unit
    for page in (app, open_page("Chart")):
        assert not page.error
        assert told in said(page) and "needs a new fit" in said(page) if told else not page.warning


def test_a_model_stored_today_notices_any_change_of_its_points(stock, open_page, monkeypatch):
    stock("sphere")
    read = store._read
    monkeypatch.setattr(store, "_read", lambda *arguments: read(*arguments).take(slice(1, None)))
    assert "needs a new fit" in said(open_page("Chart"))


def test_naming_a_unit_takes_the_model_along_and_a_crop_leaves_it_its_rows(released):
    named = reread(store.datasets()[0], {"unit": "cm"})
    (fitted,) = store.models(named)
    assert store.datasets() == [named] and gc.load(fitted.path).unit_ == "cm"
    cropped = reread(named, {"crop": {"u": [0, None]}})
    assert store.datasets() == [cropped, named] and (cropped.stem, store.models(cropped)) == ("panel (2)", [])
    named.delete()
    assert (store.everything(store.DataEntry), store.models()) == ([cropped], [])
