import pytest
import torch

from gamla_core.fit import paper
from gamla_core.fit.distillation import Lesson, as_network, new_layers, outputs
from gamla_core.fit.training import train


def error_after_training(soap):
    generator = torch.Generator().manual_seed(0)
    points = 2 * torch.rand(128, 2, generator=generator) - 1
    layers = new_layers((2, 12, 12, 1), points, 2, generator)

    def loss():
        return (outputs(layers, points) - points.prod(1, keepdim=True)).square().mean((1, 2)).sqrt()

    train(layers, lambda done: (), loss, steps=300, rate=0.01, soap=soap)
    assert as_network(layers)(points) == pytest.approx(outputs(layers, points), abs=1e-5)
    return loss()


def test_soap_ends_far_closer_than_adam():
    assert error_after_training(soap=True).mean() < error_after_training(soap=False).mean() / 2


def test_a_step_stays_on_its_device_and_reads_nothing_back():
    """Tensors on torch's meta device have no values: reading one fails, and so does mixing it with the CPU's."""
    generator = torch.Generator().manual_seed(0)
    lesson = Lesson(*(torch.empty(shape, device="meta") for shape in ((9, 6), (9, 2, 6), (9, 6))), 3, 1, 0.3)
    encoder, decoder = ([each.to("meta") for each in new_layers((3, 5, 3), torch.eye(3), 2, generator)] for _ in "ed")

    def draw(done):
        points, levels, coordinates, weight = lesson.draw(generator, done)
        return torch.cat([points, points[:8]]), torch.cat([coordinates, levels], 1), weight

    train(encoder + decoder, draw, lambda *batch: paper._loss(2, encoder, decoder, *batch), steps=2, rate=1, soap=True)
    assert all(layer.is_meta for layer in encoder + decoder)
    with pytest.raises(RuntimeError, match="meta"):
        float(encoder[0].sum())
