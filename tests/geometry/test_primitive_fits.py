import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gamla_core.errors import InputError
from gamla_core.geometry.primitives.fitting import fit_primitive

TURN, SHIFT = Rotation.from_rotvec([0.3, -0.8, 0.5]).as_matrix(), np.array([4e5, -7e5, 90.0])
PROFILES = {
    "plane": lambda t: (3 * t, 0 * t),
    "cylinder": lambda t: (2 + 0 * t, 5 * t),
    "cone": lambda t: (1 + 3 * t * np.tan(0.4), 3 * t),
    "sphere": lambda t: (2 * np.cos(1.4 * t), 2 * np.sin(1.4 * t)),
    "torus": lambda t: (2 + 0.6 * np.cos(2 * t), 0.6 * np.sin(2 * t)),
}


def revolved(kind, sweep, rng, count=3000):
    (r, h), turn = PROFILES[kind](rng.random(count)), rng.uniform(0, sweep, count)
    return np.c_[r * np.cos(turn), r * np.sin(turn), h] @ TURN + SHIFT


@pytest.mark.parametrize("sweep", [1.6, 2 * np.pi])
@pytest.mark.parametrize("kind", PROFILES)
def test_a_primitive_is_found_among_noise_and_outliers(kind, sweep):
    rng = np.random.default_rng(1)
    clean = revolved(kind, sweep, rng)
    scan = clean + 0.004 * rng.normal(size=clean.shape)
    scan[:150] += 0.3 * rng.normal(size=(150, 3))
    fit = fit_primitive(kind, scan)
    assert np.abs(fit.distance(clean)).max() < 0.002
    if kind != "sphere":
        assert abs(fit.axis @ TURN[2]) == pytest.approx(1, abs=1e-4)
    sizes = {"cylinder": [2], "sphere": [2], "torus": [2, 0.6], "cone": [1 + 1.5 * np.tan(0.4), 0.4], "plane": []}
    assert fit.sizes == pytest.approx(sizes[kind], rel=0.01)
    assert fit.distance(fit.project(clean) + 0.1 * fit.normals(clean)) == pytest.approx(0.1)


def test_too_few_points_are_refused():
    with pytest.raises(InputError, match="at least 5 points"):
        fit_primitive("cylinder", np.eye(3))
