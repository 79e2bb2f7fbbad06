import errno
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from exact import fitted, saddle, square, torus

import gamla_core as gc
from gamla_core.errors import ModelFileError

KEPT = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def saved(tmp_path):
    fitted(saddle, count=1_000).save(tmp_path / "saddle.gamla")
    return tmp_path / "saddle.gamla"


def test_a_model_comes_back_exactly(tmp_path):
    model, points = fitted(torus, count=4_000), torus(*square(200)) + 0.01
    model.save(tmp_path / "torus.gamla")
    loaded = gc.load(tmp_path / "torus.gamla")
    assert (loaded.report_, loaded.get_params()) == (model.report_, model.get_params())
    assert loaded.describe(points).equals(model.describe(points))
    assert np.array_equal(loaded.quad_mesh(500).vertices, model.quad_mesh(500).vertices)


@pytest.mark.parametrize("kind", ["surface", "curve", "table", "paper"])
def test_files_of_the_first_format_give_what_they_gave(kind):
    model, then = gc.load(KEPT / f"version1_{kind}.gamla"), np.load(KEPT / "version1_results.npz")
    points = then[f"{kind}_points"]
    for method in ("transform", "equation", "project", "score_samples"):
        assert getattr(model, method)(points) == pytest.approx(then[f"{kind}_{method}"], rel=1e-5, abs=1e-5)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-50] + bytes([data[-50] ^ 1]) + data[-49:],
        lambda data: data.replace(b"spacing", b"spacinG"),
        lambda data: pickle.dumps({"not": "a model"}),
        lambda data: safetensors.numpy.save({"weights": np.zeros(3)}),
    ],
)
def test_a_damaged_file_gets_one_sentence(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ModelFileError, match="saddle.gamla is damaged or is not a GAMLA model"):
        gc.load(saved)


def test_a_newer_file_asks_for_an_upgrade(saved):
    saved.write_bytes(saved.read_bytes().replace(b'"version":"2"', b'"version":"9"'))
    with pytest.raises(ModelFileError, match="newer.*upgrade"):
        gc.load(saved)


def test_a_full_disk_leaves_the_old_file_whole(saved, monkeypatch):
    before, write = saved.read_bytes(), Path.write_bytes

    def run_out(path, data):
        write(path, data[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", run_out)
    with pytest.raises(gc.GamlaError, match="No space left"):
        fitted(saddle, count=1_000).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
