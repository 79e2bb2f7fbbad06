"""Results that version 0.1.0 stored open with what it gave for them. Never write these fixtures again."""

from pathlib import Path

import numpy as np

from gamla_core.cells import CellClusters
from gamla_core.denoising import load_record

FIXTURES = Path(__file__).parent / "fixtures"
THEN = dict(np.load(FIXTURES / "version1_stored_results.npz"))


def test_a_denoised_record_still_generates_the_same_points():
    record = load_record(FIXTURES / "version1_arc.denoised")
    np.testing.assert_array_equal(record.points, THEN["points"])
    np.testing.assert_allclose(record.generator.interpolate(0, 9, 5), THEN["path"], atol=1e-6)
    np.testing.assert_allclose(record.generator.sample(5, 1), THEN["drawn"], atol=1e-6)


def test_clusters_open_whole():
    clusters = CellClusters.load(FIXTURES / "version1_cells.npz")
    np.testing.assert_array_equal(clusters.labels, THEN["labels"])
    np.testing.assert_array_equal(clusters.to_frame()[["tsne1", "tsne2"]], THEN["tsne"])
    assert clusters.summary()["markers"].tolist() == THEN["markers"].tolist()
    assert clusters.scores().loc["kind"].tolist() == [1, 1]
