import numpy as np
import pytest
import torch

import gamla_core as gc
from gamla_core import samples, studies
from gamla_core.fit.training import new_network, train
from gamla_core.model.perceptron import Network

pytestmark = pytest.mark.cuda


def trained(device, soap, steps=100):
    """The same start and the same batches on either device."""
    generator = torch.Generator().manual_seed(0)
    start = new_network((2, 16, 1), "tanh", 3, generator)
    network = Network(*(tuple(each.to(device) for each in part) for part in (start.weights, start.biases)), "tanh")
    batches = torch.rand(steps + 1, 128, 2, generator=generator).to(device)

    def draw(done):
        # Capturing the graph, at done == 0, does wait.
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("error" if done else "default")
        return (batches[round(done * (steps + 1))],)

    def loss(points):
        return (network(points) - points.prod(1, keepdim=True)).square().mean((1, 2))

    before = loss(batches[0])
    train(network.parameters, draw, loss, steps=steps, rate=0.02, soap=soap)
    return network(batches[0]), loss(batches[0]) / before


@pytest.mark.parametrize("soap", [False, True])
def test_the_graph_learns_as_the_cpu_does_and_never_waits_for_the_host(soap):
    try:
        outputs, gains = trained("cuda", soap)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert gains.max() < 0.5
    # Rounding turns the eigenvectors of nearly equal eigenvalues, so SOAP's paths part.
    assert torch.allclose(outputs.cpu(), trained("cpu", soap)[0], atol=0.1 if soap else 1e-3)


def test_a_compact_formula_trains_on_the_gpu():
    compact = gc.Gamla(device="cuda").fit(samples.make("sphere", 2_000)).compact_formula()
    assert compact.errors["rms"].iloc[0] < 2e-3 and compact.notes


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
