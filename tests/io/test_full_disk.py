"""A write that fails leaves every file as it was, and says why in one sentence."""

import os
import stat
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from exact import fitted, sphere

import gamla_core as gc
from gamla_core import cli, deliverables, io, samples
from gamla_core.atomic import replacing
from gamla_core.errors import InputError
from gamla_core.figures.strips import write_strip
from gamla_core.shape import Texture
from gamla_core.workspace import jobs, rereading, store

resource = pytest.importorskip("resource")
RNG = np.random.default_rng(0)
CLOUD = gc.Dataset(RNG.normal(size=(2_000, 3)), unit="mm")


@contextmanager
def room_for(size):
    """No file can grow past `size`: the last write is cut short, as on a disk that fills."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with patch.object(sys, "dont_write_bytecode", True):  # Python would keep a .pyc file that was cut short
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@cache
def textured():
    corners, picture = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]), RNG.integers(256, size=(32, 32, 3), dtype="u1")
    square = gc.Shape(np.c_[corners, np.zeros(4)], np.array([[0, 1, 2, 3]]), {"normal": np.tile([0.0, 0, 1], (4, 1))})
    return replace(square, texture=Texture(uv=corners[None], color=picture, normal=picture))


@cache
def ball_map():
    points = CLOUD.points / np.linalg.norm(CLOUD.points, axis=1, keepdims=True)
    return deliverables.deviation_map(fitted(sphere), 2.01 * points)


@cache
def sections():
    return deliverables.section_series(fitted(sphere), at=[1], along="z")


def add_results(path):
    if not (source := path.parent.with_suffix(".h5ad")).exists():
        gc.write(source, CLOUD)
    gc.write(path, gc.read(source).with_results({"z1": CLOUD.points[:, 0]}))


WRITERS = {
    **{f"rows{suffix}": lambda path: gc.write(path, CLOUD) for suffix in io.POINT_FORMATS},
    **{f"mesh{suffix}": lambda path: gc.write(path, textured()) for suffix in (".obj", ".zip", ".glb", ".stl")},
    **{f"cut{suffix}": lambda path: deliverables.write_sections(path, sections()) for suffix in (".dxf", ".svg")},
    "results.h5ad": add_results,
    "map.tif": lambda path: deliverables.write_map(path, ball_map()),
    "path.gif": lambda path: write_strip(path, np.arange(192, dtype="u1").reshape(3, 8, 8, 1)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_old_files(name, tmp_path):
    (folder := tmp_path / "out").mkdir()
    WRITERS[name](folder / name)
    largest = max(map(len, contents(folder).values()))
    for path in folder.iterdir():
        path.write_bytes(b"old")
    before = contents(folder)
    for room in (largest // 2, largest - 40):
        with pytest.raises(InputError, match=r"could not be written: File too large\.$"), room_for(room):
            WRITERS[name](folder / name)
        assert contents(folder) == before


def test_no_picture_is_replaced_before_its_mesh_is_on_the_disk(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.extend(tmp_path.glob("[!.]*")))
    gc.write(tmp_path / "mesh.obj", textured())
    assert not seen and len(contents(tmp_path)) == 4


def test_the_next_write_removes_the_draft_of_a_killed_one_but_not_of_a_living_one(tmp_path):
    (path := tmp_path / "part.step").write_text("old")
    script = (
        "import os, sys; from gamla_core.atomic import replacing\n"
        "with replacing(sys.argv[1]) as draft: draft.write_text('half'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=False)
    assert sorted(contents(tmp_path).values()) == [b"half", b"old"]
    with replacing(path) as slower:
        slower.write_text("slower")
        with replacing(path) as quicker:
            quicker.write_text("quicker")
    assert contents(tmp_path) == {"part.step": b"slower"}


@pytest.mark.parametrize("first", [None, lambda job: gc.write(job.folder / "guide.csv", CLOUD)])
def test_a_job_that_cannot_be_recorded_is_refused_and_leaves_nothing(home, first):
    store.datasets()
    with pytest.raises(InputError, match="could not be written"), room_for(100):
        jobs.Runner().submit("fit", "Fitting", ["fit"], first=first)
    assert not list(home.glob("jobs/*"))


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (private := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(private)
    gc.write(link, CLOUD)
    assert link.is_symlink() and len(gc.read(private)) == len(CLOUD)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


@pytest.mark.parametrize(("changes", "room"), [({"isolate": ["thin"]}, 20), ({"unit": "mm"}, 2_000)])
def test_a_full_disk_leaves_a_stored_data_set_as_it_was(home, stock, changes, room):
    model = stock("spiral")
    with pytest.raises(InputError, match="could not be written"), room_for(room):
        rereading.reread(model.data, changes)
    assert (store.datasets(), store.models(), store.damaged()) == ([model.data], [model], [])


@pytest.mark.parametrize(
    ("error", "words"), [(MemoryError(), "not enough memory"), (OSError(28, "No space left"), "No space left")]
)
def test_the_command_says_in_a_sentence_what_ran_out(error, words, monkeypatch, capsys):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(samples, "make", fail)
    with pytest.raises(SystemExit, match="1"):
        cli.main(["sample", "torus", "-o", "torus.ply"])
    assert words in capsys.readouterr().err
