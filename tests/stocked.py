"""Fixtures with small fitted samples. conftest.py loads them as a plugin."""

import shutil
from pathlib import Path

import pytest

import gamla_core as gc
from gamla_core import samples
from gamla_core.workspace import store

SMALL = {
    "holed-sheet": {"count": 3_000},
    "sphere": {"count": 2_000},
    "spiral": {"count": 800},
    "controls": {"count": 200},
    "rotating-shape": {"count": 60},
}


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    """The file of a model of a small sample, which is fitted once."""
    folder = tmp_path_factory.mktemp("models")

    def get(name):
        path = folder / f"{name}.gamla"
        if not path.exists():
            data = samples.make(name, **SMALL[name])
            gc.Gamla(3 if name == "controls" else None, standardize=data.kind == "measurements").fit(data).save(path)
        return path

    return get


@pytest.fixture
def released(home):
    """The store is a copy of an app folder that 0.1.0 wrote. Never write that fixture again."""
    return shutil.copytree(Path(__file__).parent / "fixtures" / "version1_app_folder", home)


@pytest.fixture
def stock(model_file):
    """Put a small sample and its model in the store."""

    def add(name, title=None):
        data = store.add_dataset(title or name, samples.make(name, **SMALL[name]), sample=name)
        return store.add_model(title or "model", model_file(name), data)

    return add
