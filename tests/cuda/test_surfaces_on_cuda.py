import numpy as np
import pytest
import torch
from exact import euler, fitted, holed, moebius, rms, roll, square, torus

import gamla_core as gc

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize(("shape", "noise"), [(roll, 0.0), (roll, 0.01), (torus, 0.0), (holed, 0.003), (moebius, 0.0)])
def test_a_fit_is_as_close_as_on_the_cpu(shape, noise):
    on_gpu, on_cpu = (fitted(shape, noise=noise, device=device) for device in ("cuda", "cpu"))
    truth = shape(*(0.02 + 0.96 * square(2_000, seed=2)))
    assert (on_gpu.report_.device, on_gpu.report_.verdict) == ("cuda", "good")
    assert on_gpu.report_.rims == on_cpu.report_.rims
    assert rms(on_gpu.distance(truth)) < 1.3 * rms(on_cpu.distance(truth)) + 1e-6


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_model_moves_between_devices(first, second, tmp_path):
    model, points = fitted(torus, device=first), torus(*square(500, seed=2)) + 0.01
    model.save(tmp_path / "torus.gamla")
    moved = gc.load(tmp_path / "torus.gamla", device=second)
    assert moved.transform(points) == pytest.approx(model.transform(points), abs=1e-8)
    assert moved.curvature(points).mean == pytest.approx(model.curvature(points).mean, abs=1e-6)


def test_every_view_runs_on_the_gpu():
    model, points = fitted(torus, device="cuda"), torus(*square(100, seed=2))
    assert euler(model.quad_mesh(2_000).faces) == euler(model.level_set(0.05).faces) == 0
    assert rms(model.distance(model.quad_mesh(2_000, "chart").vertices)) < 1e-5
    assert rms(model.distance(model.interpolate(points[0], points[1]))) < 1e-5
    assert np.isfinite(model.describe(points)["mean"]).all()
    assert model.taylor([0, 1, 0.4]).coefficients[0, 2] == pytest.approx(-1.25, abs=0.05)


def test_running_out_of_memory_is_explained():
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-5)
    try:
        with pytest.raises(gc.GamlaError, match="GPU ran out of memory"):
            gc.Gamla(dim=2, device="cuda").fit(roll(*square(900_000)))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
