import numpy as np
import pytest
import trimesh

from gamla_core import samples
from gamla_core.errors import InputError
from gamla_core.samples.comparison import angle_errors


def test_a_torus_carries_its_closed_forms():
    data = samples.make("torus", 500)
    x, y, z = data.points.T
    cosine = (np.hypot(x, y) - 0.4) / 0.15
    around = cosine / np.hypot(x, y)
    np.testing.assert_allclose(data.attributes["true_gaussian"], around / 0.15, atol=1e-4)
    np.testing.assert_allclose(data.attributes["true_mean"], (around + 1 / 0.15) / 2, atol=1e-4)
    np.testing.assert_allclose(samples.true_normals(data), np.c_[x * around, y * around, z / 0.15], atol=1e-6)


def test_the_bunny_has_outward_normals():
    data = samples.make("bunny")
    assert np.vecdot(data.points, samples.true_normals(data)).mean() > 0.2
    assert np.ptp(data.points, axis=0).max() == pytest.approx(1, abs=0.01)


def test_noise_has_the_size_asked_for():
    radii = np.linalg.norm(samples.make("sphere", 5_000, noise=0.01).points, axis=1)
    assert radii.std() == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("name", [name for name, sample in samples.SAMPLES.items() if sample.count])
def test_a_sample_has_the_count_asked_for(name):
    assert len(samples.make(name, 137)) == 137


def test_real_rows_cannot_be_resized():
    with pytest.raises(InputError, match="fixed size"):
        samples.make("mnist", 10)


def test_angle_errors_ignore_the_side():
    assert angle_errors(np.array([[0, 0, -1.0], [1, 0, 1]]), np.array([[0, 0, 1.0]] * 2)) == pytest.approx([0, 45])


def test_the_bracket_is_a_solid_with_five_holes():
    data = samples.make("bracket")
    mesh = trimesh.Trimesh(data.points, data.faces)
    assert mesh.is_volume and mesh.euler_number == -8
