import json

import numpy as np
import pytest
import trimesh
from scipy.cluster.hierarchy import fclusterdata
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import gamla_core as gc
from gamla_core import cli
from gamla_core.isolating import isolate
from gamla_core.pointcloud.thinning import poisson_disc

TABLE, BALL, CLUTTER = range(3)


@pytest.fixture(scope="module")
def scan():
    """A ball just above a tilted, noisy table, and a bit of clutter, far from the origin."""
    rng = np.random.default_rng(5)
    table = np.c_[rng.uniform(-1, 1, (6_000, 2)), rng.normal(0, 0.003, 6_000)]
    ball = rng.normal(size=(2_500, 3))
    ball = 0.3 * ball / np.linalg.norm(ball, axis=1, keepdims=True) + [0, 0, 0.33]
    points = np.r_[table, ball, rng.normal([0.8, 0.8, 0.3], 0.02, (200, 3))]
    points = Rotation.from_rotvec([0.7, -0.4, 0.2]).apply(points) + np.array([500_000, 4_000_000, 100])
    return gc.Dataset(points, attributes={"part": np.repeat([TABLE, BALL, CLUTTER], [6_000, 2_500, 200])})


def test_the_floor_and_then_the_clutter_go(scan):
    left = np.bincount(isolate(scan, "floor").attributes["part"], minlength=3)
    assert left[TABLE] <= 3 and left[1:].tolist() == [2_500, 200]
    ball = isolate(scan, ["floor", "cluster"])
    assert ball.rows[ball.attributes["part"] != TABLE].tolist() == list(range(6_000, 8_500))
    assert ball.notes[-1].startswith("Kept 2,50")
    with pytest.raises(gc.InputError, match="No plane holds"):
        isolate(ball, "floor")


def test_a_loop_takes_every_depth_in_front_of_the_camera_and_nothing_behind_it():
    points = np.random.default_rng(1).uniform(-1, 1, (5_000, 3))
    points[7] = np.nan
    x, y, z = points.T
    pinhole = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]
    step = {"step": "loop", "corners": [[0, 0], [1, 0], [0, 1]], "view": pinhole}
    inside = (x > 0) & (y > 0) & (x + y < z)
    assert isolate(gc.Dataset(points), step).rows.tolist() == np.flatnonzero(inside).tolist()
    rest = isolate(gc.Dataset(points), step | {"remove": True})
    assert rest.rows.tolist() == np.flatnonzero(~inside & np.isfinite(x)).tolist()
    assert len(isolate(gc.Dataset(points), "loop=0:0,1:0,0:1")) == ((x > 0) & (y > 0) & (x + y < 1)).sum()


def test_thinning_evens_out_the_density_and_leaves_no_gap():
    rng = np.random.default_rng(2)
    points = np.r_[rng.uniform(0, 1, (3_000, 2)), rng.uniform([1, 0], [2, 1], (30_000, 2))]
    thinned = isolate(gc.Dataset(points), "thin=0.1").points
    assert np.histogram(thinned[:, 0], [0, 1, 2])[0].tolist() == [100, 100]
    assert cKDTree(thinned).query(points)[0].max() < 0.1


@pytest.mark.parametrize("columns", [2, 3])
def test_dense_clusters_join_at_about_the_gap(columns):
    rng = np.random.default_rng(0)
    large, small = rng.random((6_000, columns)), rng.random((4_000, columns))
    for apart, count in ((0.15, 10_000), (0.31, 6_000)):
        both = np.r_[large, small + (1 + apart) * np.eye(columns)[0]]
        assert len(isolate(gc.Dataset(both), "cluster=0.3")) == count


def test_sparse_clusters_are_those_of_single_linkage():
    points = np.random.default_rng(0).random((1_500, 3))
    points = points[poisson_disc(cKDTree(points), 0.06)]
    labels = fclusterdata(points, 0.095, "distance")
    kept = isolate(gc.Dataset(points), "cluster=0.095").rows
    np.testing.assert_array_equal(kept, np.flatnonzero(labels == np.bincount(labels).argmax()))


def test_a_far_stray_does_not_widen_the_usual_gap(scan):
    with_stray = gc.Dataset(np.r_[scan.points, [[1e13, 0, 0]]])
    assert len(isolate(with_stray, "cluster")) == pytest.approx(len(isolate(scan, "cluster")), rel=0.01)


def test_a_mesh_is_clustered_by_its_edges():
    ball, box = trimesh.creation.icosphere(1), trimesh.creation.box([2.1, 2.1, 2.1])
    both = box + ball
    kept = isolate(gc.Dataset(np.array(both.vertices), faces=np.array(both.faces)), "cluster")
    np.testing.assert_array_equal(kept.points[kept.faces], ball.triangles)


def test_the_command_takes_steps_as_words_and_from_a_file(scan, tmp_path):
    source, out, stored = tmp_path / "scan.ply", tmp_path / "ball.ply", tmp_path / "reading.json"
    gc.write(source, scan)
    steps = [{"step": "floor"}, {"step": "box", "low": [None, None, 100.3], "remove": True}]
    stored.write_text(json.dumps({"isolate": steps}))
    wanted = isolate(scan, "floor").points
    for options in (["--isolate", "floor", "--isolate", "not-box=:,:,100.3:"], ["--reading", str(stored)]):
        assert CliRunner().invoke(cli.build(), ["export", str(source), "-o", str(out), *options]).exit_code == 0
        np.testing.assert_array_equal(gc.read(out).points, wanted[wanted[:, 2] < 100.3])
        out.unlink()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("lasso", "is loop, box, floor, cluster or thin"),
        ("thin=0", "a length from 1e-30"),
        ("cluster=1e-300", "a length from 1e-30"),
        ({"step": "loop", "corners": np.ones((10_001, 2))}, "from 3 to 10,000 corners"),
        ("thin=fine", "is not a step like"),
        ("box=0:1", "each of the 3 columns"),
        ("box=0:1,:,:", "would leave nothing"),
        ("loop=0:0,1:1", "from 3 to 10,000 corners"),
        ({"step": "cluster", "radius": 1}, "takes gap"),
    ],
)
def test_a_bad_step_says_what_is_wrong(scan, step, message):
    with pytest.raises(gc.InputError, match=message):
        isolate(scan, [step])
