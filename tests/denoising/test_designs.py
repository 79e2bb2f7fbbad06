from dataclasses import replace

import numpy as np
import trimesh

import gamla_core as gc
from gamla_core import denoising, samples
from gamla_core.denoising.designs import is_coarse_design


def test_a_design_is_left_as_it_is():
    part = samples.make("bracket")
    result = denoising.run(part)
    assert np.array_equal(result.points, part.points) and not result.outliers.any()
    assert "design" in result.notes[0]


def test_noisy_and_terraced_meshes_are_no_designs():
    part, ball = samples.make("bracket"), trimesh.creation.icosphere(5)
    shaken = part.points + 0.1 * np.random.default_rng(0).normal(size=part.points.shape)
    assert not is_coarse_design(replace(part, points=shaken))
    assert not is_coarse_design(gc.Dataset(np.round(ball.vertices * 30), faces=np.array(ball.faces)))
