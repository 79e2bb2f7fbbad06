import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from table_models import circle, rms

import gamla_core as gc


def roll(turns, depth=0.0):
    """Turns one unit apart, far from the origin."""
    return 500 + (2 + turns + depth)[:, None] * np.c_[np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)]


def test_a_thick_roll_unrolls_from_the_first_click_into_length_and_depth():
    rng = np.random.default_rng(0)
    turns, depth = rng.uniform(0, 3, 2_500), rng.uniform(-0.4, 0.4, 2_500)
    cells, clicks = roll(turns, depth), roll(np.linspace(3, 0, 25)) + rng.normal(0, 0.07, (25, 2))
    model = gc.Gamla(guide=clicks).fit(cells)
    assert (model.dim_, model.report_.verdict) == (1, "good")
    to_go = np.pi * (25 - (2 + turns) ** 2)
    assert np.quantile(np.abs(model.transform(cells)[:, 0] - to_go), 0.99) < 0.02 * np.pi * 21
    assert np.corrcoef(model.distance(cells), depth)[0, 1] < -0.95


def test_a_guide_that_returns_picks_one_ring_and_is_cloned_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    rings = np.r_[circle(300), circle(900, 3.5, seed=1)] * [1, 0.8] + rng.normal(0, 0.01, (1_200, 2))
    clicks = pd.DataFrame({"north": [1.5, 0, -1.7, 0, 1.5], "east": [0, 2.1, 0, -1.9, 0]})
    model = clone(gc.Gamla(guide=clicks)).fit(pd.DataFrame(rings, columns=["east", "north"]))
    assert (model.report_.closed, model.report_.codes) == (1, ("off_the_guide",))
    assert rms(model.distance(circle(100, seed=2) * [1, 0.8])) < 0.004
    assert model.inverse_transform([0.0])[0] == pytest.approx([0, 1.6], abs=0.1)
    model.save(tmp_path / "ring.gamla")
    assert np.array_equal(gc.load(tmp_path / "ring.gamla").guide, clicks[["east", "north"]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"guide": [[0, 2]]}, "has 1 point"),
        ({"guide": np.arange(20_002).reshape(-1, 2)}, "to 10,000"),
        ({"guide": [[0, 2, 0], [2, 0, 0]]}, "3 columns and the data 2"),
        ({"guide": [[0, 2], [np.nan, 0]]}, "point 1"),
        ({"guide": [[0, 2], [0, 2]]}, "all the same"),
        ({"guide": [[0, 2], [2, 0], [0, 2]]}, "out and back"),
        ({"guide": "clicks.csv"}, "guide cannot be used"),
        ({"guide": [[0, 2_000], [2_000, 0]]}, "away from the points"),
        ({"guide": [[0, 2], [2, 0]], "recipe": "paper"}, "default recipe"),
    ],
)
def test_an_unusable_guide_is_refused(settings, message):
    with pytest.raises(gc.InputError, match=message):
        gc.Gamla(**settings).fit(circle(100))
