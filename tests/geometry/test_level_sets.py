"""What a level set keeps, and what it says of the rest."""

import numpy as np
import pytest
from exact import edge_uses, fitted, holed, sphere, torus

from gamla_core.errors import InputError


@pytest.mark.parametrize("level", [1e-9, -2e-4, 0.002, -0.01])
def test_a_level_near_zero_is_whole(level):
    shape = fitted(torus).level_set(level)
    ring = np.hypot(np.hypot(*shape.vertices[:, :2].T) - 1, shape.vertices[:, 2])
    assert (edge_uses(shape.faces)[1] == 2).all() and shape.notes == ()
    assert ring == pytest.approx(0.4 + level, abs=1e-3)


def test_an_empty_level_says_so():
    assert "empty" in fitted(torus).level_set(-0.6).notes[0]


def test_a_far_extension_takes_few_more_triangles_and_a_farther_one_is_refused():
    assert len(fitted(holed).level_set(0, extend=3).faces) < 4 * len(fitted(holed).level_set(0).faces)
    with pytest.raises(InputError, match="twice the surface's size"):
        fitted(holed).level_set(0, extend=10)
    assert fitted(sphere).level_set(0, extend=1e6).notes == ()
