"""The app and the command work from an installed copy, in an empty folder."""

import os
import shutil
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from exact import saddle, square

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def from_wheel(folder):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def from_git(folder):
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", ".venv", "*cache*"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--message=Copy"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_installed_copy_fits_and_serves(source, tmp_path):
    site, empty = tmp_path / "site", tmp_path / "empty"
    subprocess.run(
        [*PIP, "install", *OFFLINE, "--no-compile", "--target", site, source(tmp_path / "source")], check=True
    )
    empty.mkdir()
    options = {"cwd": empty, "env": os.environ | {"PYTHONPATH": str(site), "GAMLA_HOME": str(tmp_path / "home")}}
    where = "from gamla_core.resources import APP_FOLDER; print(APP_FOLDER)"
    app = Path(subprocess.check_output([sys.executable, "-c", where], text=True, **options).strip())
    assert app.is_relative_to(site)
    for part in ("pages", "assets", ".streamlit"):
        assert {path.name for path in (app / part).glob("*.*")} == {path.name for path in (ROOT / part).glob("*.*")}

    np.save(empty / "saddle.npy", saddle(*square(1_000)))
    subprocess.run([site / "bin/gamla", "fit", "saddle.npy", "-o", "saddle.gamla"], check=True, **options)
    assert (empty / "saddle.gamla").stat().st_size > 1_000

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [site / "bin/gamla", "app", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as server:
        try:
            assert b"is at" in server.stdout.readline()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(f"http://127.0.0.1:{port}/_stcore/health").read() == b"ok"
        finally:
            server.kill()


def test_fitting_needs_no_app_or_mesh_library():
    script = (
        "import sys, numpy as np, gamla_core as gc\n"
        "gc.Gamla(dim=2).fit(np.c_[np.random.default_rng(0).random((500, 2)), np.zeros(500)]).quad_mesh(100)\n"
        "print(*{'streamlit', 'trimesh', 'open3d', 'plotly', 'torch._dynamo'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
