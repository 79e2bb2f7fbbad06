import numpy as np
import pytest

from gamla_core import denoising

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("method", denoising.METHODS)
def test_each_method_is_as_accurate_as_on_the_processor(method):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(6000, 3))
    points = points / np.linalg.norm(points, axis=1, keepdims=True) + 0.02 * rng.normal(size=points.shape)
    settings = {"steps": 2000} if method == "cyclegan" else {}
    on_gpu, on_cpu = (
        np.abs(np.linalg.norm(denoising.denoise(points, method, device=device, **settings), axis=1) - 1).mean()
        for device in ("cuda", "cpu")
    )
    assert on_gpu < 1.3 * on_cpu
