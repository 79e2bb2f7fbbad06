import numpy as np
import pytest
import torch

import gamla_core as gc
from gamla_core import samples, studies
from gamla_core.fit.descent import descend, mean_length, new_network

pytestmark = pytest.mark.cuda


def test_the_loop_never_waits_for_the_host():
    generator = torch.Generator("cuda").manual_seed(0)
    network = new_network((2, 16, 1), "tanh", 3, generator)

    def draw(done):
        # Capturing the graph, at done == 0, does wait.
        torch.cuda.set_sync_debug_mode("error" if done else "default")
        return (torch.rand(128, 2, generator=generator, device="cuda"),)

    def loss(points):
        return mean_length(network(points) - points.prod(1, keepdim=True))

    try:
        descend(network.parameters, draw, loss, steps=1_000, rate=0.02)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss(*draw(0)).max() < 0.01


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("controls", {"standardize": True}),
        ("mnist", {"dim": 12}),
        ("spiral", {}),
        ("rotating-shape", {}),
        ("quadric", {"recipe": "paper", "layers": (3, 3, 2, 3, 3)}),
        ("controls", {"recipe": "paper", "standardize": True}),
    ],
)
def test_a_fit_is_as_close_as_on_the_cpu_and_moves_there(name, settings, tmp_path):
    data = samples.make(name)
    on_gpu, on_cpu = (gc.Gamla(device=device, **settings).fit(data) for device in ("cuda", "cpu"))
    assert (on_gpu.report_.device, on_gpu.dim_) == ("cuda", on_cpu.dim_)
    assert on_gpu.report_.rms < 1.3 * on_cpu.report_.rms
    on_gpu.save(tmp_path / "model.gamla")
    moved, rows = gc.load(tmp_path / "model.gamla", device="cpu"), data.points[:200]
    assert moved.equation(rows) == pytest.approx(on_gpu.equation(rows), abs=1e-5)
    assert moved.describe(rows)["score"].to_numpy() == pytest.approx(on_gpu.explain(rows).table["score"], abs=1e-5)
    assert np.isfinite(on_gpu.inverse_transform(on_gpu.transform(rows), 0.01)).all()


def test_the_studies_run_on_the_gpu():
    data = samples.make("controls")
    table = studies.dimension_test(data, repeats=1, standardize=True, device="cuda")
    assert table["dim"][table["elbow"]].tolist() == [3]
    errors = studies.noise_study(data, [0, 1], repeats=2, standardize=True, device="cuda")["squared_error"]
    assert errors[:2].max() < errors[2:].min()
