"""The paths of a GPU, on a pretend one."""

import numpy as np
import pytest
import torch
from exact import cube, noisy, painted, rms, square, torus
from pretend_gpu import PretendGpu
from solids import dataset, flange

import gamla_core as gc
from gamla_core import deliverables
from gamla_core.numerics import neighbours

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="tests/cuda runs on the real one")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    # Comparing all pairs, which suits a GPU, is slow on the host.
    monkeypatch.setattr(neighbours, "_PAIRS_PER_TREE_STEP", 30)
    # Other threads would not share the pretence.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with PretendGpu():
        yield
    torch.set_num_threads(threads)


def test_the_pretend_gpu_refuses_what_a_real_one_would(gpu):
    there, here = torch.ones(3, device="cuda"), torch.ones(3)
    assert (there * here.sum())[here > 0].is_cuda and not there.cpu().is_cuda and here.to(there).is_cuda
    for mistake in (lambda: there + here, lambda: here[there > 0], lambda: torch.cat([here, there]), there.numpy):
        with pytest.raises((RuntimeError, TypeError), match="GPU"):
            mistake()


def ask_everything(model, points):
    assert model.report_.device == "cuda" and model.manifold_.tensor(points).is_cuda
    assert rms(model.inverse_transform(model.transform(points)) - model.project(points)) < 0.01
    assert np.isfinite(model.describe(points)["distance"]).all()
    assert len(model.quad_mesh(600).faces) and len(model.level_set(0.01).faces)
    assert len(deliverables.section_series(model, along="x").table())
    return deliverables.deviation_map(model, points)


def test_a_noisy_coloured_scan(gpu):
    points = noisy(torus(*square(3_000)), 0.01)
    model = gc.Gamla(dim=2).fit(painted(points))
    ask_everything(model, points[:500])
    assert model.quad_mesh(100, "chart", texture=True).texture is not None


def test_a_cloud_with_creases(gpu):
    points = cube(*square(4_000))
    model = gc.Gamla(dim=2).fit(points)
    assert len(model.creases().faces)
    ask_everything(model, points[:500])


def test_a_mesh_and_a_scan_to_align(gpu):
    part = flange()
    model, points = gc.Gamla().fit(dataset(part)), np.asarray(part.sample(600))
    ask_everything(model, points)
    assert model.alignment(points + 5).matrix[:3, :3].shape == (3, 3) and len(model.primitives())
