"""The paper's round one as published (GAMLA section 2.2): from random starts, with no teacher and plain Adam."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gamla_core.fit.training import mean_length, new_network, some_rows, train

_BATCH = 128
# Tanh units must bend within the data from the start, or a rolled sheet stays folded.
_GAIN = 3.0


def round_one_errors(
    seen: Tensor, held: Tensor, layers: Sequence[int], starts: int, steps: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each start's mean, and mean squared, reconstruction error on `held`."""
    generator, middle = torch.Generator(seen.device).manual_seed(seed), len(layers) // 2
    rows, held = (_GAIN * seen).float(), (_GAIN * held).float()
    encoder = new_network(layers[: middle + 1], "tanh", starts, generator)
    decoder = new_network(layers[middle:], "tanh", starts, generator)
    train(
        encoder.parameters + decoder.parameters,
        lambda done: (some_rows(rows, _BATCH, generator),),
        lambda batch: mean_length(decoder(encoder(batch)) - batch),
        steps=steps,
        # Wider layers add up more changes, so each must be smaller.
        rate=float(np.clip(0.35 / max(layers), 3e-3, 2e-2)),
    )
    lengths = (decoder(encoder(held)) - held).norm(dim=2).double() / _GAIN
    return lengths.mean(1).cpu().numpy(), lengths.square().mean(1).cpu().numpy()
