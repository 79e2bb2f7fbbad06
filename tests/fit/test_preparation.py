import numpy as np
import pytest
from exact import sphere, square

import gamla_core as gc
from gamla_core.fit.preparation import hold_out, prepare
from gamla_core.fit.settings import Settings
from gamla_core.pointcloud.thinning import even_sample


def test_normals_and_row_numbers_survive_gaps_repeats_shuffling_and_thinning():
    points = sphere(*square(3_000))
    points[10], points[20:40] = np.nan, points[0]
    normals = 3 * points
    normals[5] = np.nan
    data = gc.Dataset(points, attributes=dict(zip(("nx", "ny", "nz"), normals.T, strict=True)))
    samples, frame, _ = prepare(data, Settings(device="cpu"))
    seen, held = hold_out(samples, is_shape=True)
    thinned = seen[even_sample(seen.points, 1_000, np.random.default_rng(0))]
    assert len({*seen.rows.tolist(), *held.rows.tolist()}) == len(seen) + len(held) == 3_000 - 21
    assert len(thinned) == pytest.approx(1_000, rel=0.1)
    for part in (seen, held, thinned):
        rows = part.rows.numpy()
        assert frame.leave(part.points.numpy()) == pytest.approx(points[rows])
        assert part.normals.numpy() == pytest.approx(np.nan_to_num(normals[rows] / 6))


def test_row_numbers_skip_rows_with_absurd_values():
    table = np.random.default_rng(0).normal(size=(200, 5))
    table[3, 1], table[7, 0] = np.nan, 1e9
    samples, frame, _ = prepare(gc.Dataset(table), Settings(device="cpu"))
    assert (len(samples), samples.normals) == (198, None)
    assert frame.leave(samples.points.numpy()) == pytest.approx(table[samples.rows])
