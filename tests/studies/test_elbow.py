import numpy as np
import pandas as pd
import pytest

from gamla_core.studies import _elbow


@pytest.mark.parametrize(
    ("errors", "size", "dim"),
    [
        pytest.param([2.0, 1.7, 1.4, 1.0, 0.05], 6, 5, id="one relation among six columns"),
        pytest.param([1.5, 1.1, 0.8, 0.45, 0.04], 6, 5, id="the same with correlated columns"),
        pytest.param([2.0, 1.3, 0.3, 0.27, 0.24, 0.21, 0.17, 0.12], 9, 3, id="noise in six directions"),
        pytest.param([0.5, 0.03], 3, 2, id="a rolled sheet"),
        pytest.param([0.1, 0.004], 3, 1, id="a circle, whose tear a second coordinate mends"),
        pytest.param([3.5, 2.5, 0.2], 20, 3, id="the last size tried"),
    ],
)
def test_the_elbow_is_where_only_noise_is_left(errors, size, dim):
    assert _elbow(pd.Series(errors, np.arange(len(errors)) + 1), size**0.5, size) == dim
