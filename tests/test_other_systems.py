"""What Windows and macOS do differently with paths, consoles and signals, simulated on any system."""

import errno
import io
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import platformdirs
import pytest
from PIL import Image
from platformdirs.macos import MacOS
from platformdirs.windows import Windows

import gamla_core as gc
from gamla_core import cli
from gamla_core.io import spreadsheet
from gamla_core.workspace import jobs, store

TABLE = "東,北,高さ\r\n1,2,3\r\n4,5,7\r\n7,9,9\r\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "Mesure été.csv").write_bytes(TABLE.encode())
    return tmp_path / "Mesure été.csv"


def status_of(*words):
    with pytest.raises(SystemExit) as finished:
        cli.main([str(word) for word in words])
    return finished.value.code or 0


@pytest.mark.parametrize("code_page", ["cp1252", "cp437", "cp932"])
def test_a_console_with_a_code_page_shows_any_name(table, monkeypatch, code_page):
    console = io.TextIOWrapper(io.BytesIO(), encoding=code_page, newline="\r\n")
    monkeypatch.setattr(sys, "stdout", console)
    assert status_of("info", table) == 0
    assert "高さ".encode(code_page, "backslashreplace") in console.buffer.getvalue()


def test_no_file_is_written_in_the_locales_encoding(table, tmp_path):
    script = (
        "import sys, warnings, gamla_core as gc\n"
        "from gamla_core import io\n"
        "warnings.filterwarnings('error', category=EncodingWarning, module='gamla_core')\n"
        "data = gc.read(sys.argv[1], kind='coordinates', unit='um')\n"
        "for suffix in {*io.POINT_FORMATS, '.obj', '.off'}:\n"
        "    gc.write('a' + suffix, data)\n"
        "    assert gc.read('a' + suffix).points.round(6).tolist() == data.points.tolist()\n"
    )
    subprocess.run([sys.executable, "-X", "warn_default_encoding", "-c", script, table], cwd=tmp_path, check=True)
    assert (tmp_path / "a.csv").read_bytes().startswith("東,北,高さ".encode())


@pytest.mark.parametrize("command", ["export", "flow", "cells"])
def test_an_input_is_not_replaced_under_another_spelling_of_its_name(table, capsys, command):
    # Where names ignore case the two are one file already; elsewhere a hard link makes them so.
    if not (other := table.with_name("mesure ÉTÉ.csv")).exists():
        os.link(table, other)
    assert status_of(command, table, "-o", other) == 1
    assert "also the input" in capsys.readouterr().err and table.read_bytes() == TABLE.encode()


def test_a_file_that_another_program_holds_open_is_kept(table, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "The process cannot access the file")

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(gc.InputError, match="could not be written: Permission denied"):
        gc.write(table, gc.read(table))
    assert [path.read_bytes() for path in table.parent.iterdir()] == [TABLE.encode()]


def test_ctrl_c_leaves_no_half_written_file(table, monkeypatch):
    def interrupted(path, *_):
        path.write_text("half")
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(spreadsheet, "write", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert status_of("export", table, "-o", table.with_name("out.csv")) != 0
    finally:
        signal.signal(signal.SIGINT, usual)
    assert list(table.parent.iterdir()) == [table]


def test_a_job_is_stopped_without_process_groups(home, monkeypatch):
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, start_new_session=False, **options: popen(*a, **options))
    for name in ("killpg", "setsid", "getpgid", "fork"):
        monkeypatch.delattr(os, name, raising=False)
    runner = jobs.Runner()
    worker = runner.warm_up()
    job = runner.submit("test", "Studying", ["reproduce", "-o", "a.md"])
    deadline = time.monotonic() + 120
    while runner.find("test")[0].state == "queued" and time.monotonic() < deadline:
        time.sleep(0.01)
    runner.cancel(job)
    runner.stop_worker()
    assert worker.poll() is not None and runner.find("test")[0].state == "cancelled"


@pytest.mark.parametrize(("system", "place"), [(MacOS, "Library/Application Support"), (Windows, "Local")])
def test_the_apps_folder_is_where_the_system_keeps_such(tmp_path, monkeypatch, system, place):
    for name in ("GAMLA_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("platformdirs.windows.get_win_folder", {"CSIDL_LOCAL_APPDATA": str(tmp_path / "Local")}.get)
    monkeypatch.setattr(platformdirs, "PlatformDirs", system)
    assert store.home() == (tmp_path / place / "gamla-explorer").resolve()


@pytest.mark.parametrize(
    ("separator", "litter"), [("\\", ["a\\Thumbs.db", "desktop.ini"]), ("/", ["__MACOSX/a/._1.png", "a/.DS_Store"])]
)
def test_an_archive_of_pictures_is_read_as_either_system_packs_it(tmp_path, separator, litter):
    Image.new("L", (4, 4)).save(picture := io.BytesIO(), "PNG")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in [f"a{separator}1.png", f"b{separator}2.PNG", *litter]:
            archive.writestr(name, picture.getvalue())
    data = gc.read(tmp_path / "a.zip")
    assert data.labels.tolist() == ["a", "b"] and data.notes == ()
