"""A mesh is used as a mesh."""

import pickle

import numpy as np
import pytest
import trimesh
from exact import moebius
from solids import dataset, fitted_flange, flange, total_length
from trimesh.creation import box, icosphere

import gamla_core as gc
from gamla_core import cli
from gamla_core.fit import mesh as mesh_recipe


@pytest.fixture
def coarsely(monkeypatch):
    monkeypatch.setattr(mesh_recipe, "_VERTICES", 600)


def grid_mesh(shape, columns, rows):
    u, v = np.mgrid[0 : 1 : (columns + 1) * 1j, 0 : 1 : (rows + 1) * 1j].reshape(2, -1)
    first = np.arange(len(u)).reshape(columns + 1, rows + 1)[:-1, :-1].reshape(-1, 1)
    return gc.Dataset(shape(u, v), faces=np.r_[first + [0, rows + 1, rows + 2], first + [0, rows + 2, 1]])


def test_a_thin_plate_keeps_its_small_holes():
    report = fitted_flange().report_
    assert (report.verdict, report.codes) == ("good", ())
    assert (report.genus, report.rims, report.pieces, report.folds) == (2, 0, 1, 0)
    assert report.rms < 1e-9 and report.stretch < 0.002


def test_creases_are_listed_with_their_angles():
    creases = fitted_flange().creases()
    assert total_length(creases.vertices, creases.faces) == pytest.approx(12.04 + 2 * np.pi * 0.68, rel=2e-3)
    assert creases.fields["angle"] == pytest.approx(90, abs=1)


def test_rows_know_their_distance_from_a_crease():
    table = fitted_flange().describe([[0.25, 0, 0.41], [0.6, 0.4, 0.01]])
    assert table["crease_distance"].to_numpy() == pytest.approx([0.05, 0.1], abs=1e-3)
    assert (fitted_flange().predict(flange().vertices.astype(np.float32)) == 1).all()


def test_the_command_writes_the_creases_as_lines(tmp_path):
    fitted_flange().save(tmp_path / "flange.gamla")
    with pytest.raises(SystemExit, match="0"):
        cli.main(["creases", str(tmp_path / "flange.gamla"), "-o", str(tmp_path / "creases.obj")])
    rows = [line.split() for line in (tmp_path / "creases.obj").read_text().splitlines()]
    vertices, lines = (np.array([row[1:] for row in rows if row[0] == key], float) for key in "vl")
    assert total_length(vertices, lines.astype(int) - 1) == pytest.approx(fitted_flange().report_.creases)


def test_normals_are_sharp_and_curvature_belongs_to_the_face():
    model, around = fitted_flange(), np.linspace(0, 2 * np.pi, 40)
    outward = np.c_[np.cos(around), np.sin(around), 0 * around]
    side, top = 0.3 * outward + [0, 0, 0.399], 0.298 * outward + [0, 0, 0.4]
    assert model.normals(side) == pytest.approx(outward, abs=2e-3)
    assert model.normals(top) == pytest.approx(np.tile([0, 0, 1], (40, 1)), abs=1e-9)
    assert model.curvature(side).k1 == pytest.approx(1 / 0.3, rel=0.01)
    assert model.curvature(top).k1 == pytest.approx(0, abs=1e-6)


def test_both_sides_of_a_thin_wall_come_back_from_the_chart():
    model, points = fitted_flange(), trimesh.sample.sample_surface(flange(), 2_000, seed=0)[0]
    assert model.inverse_transform(model.transform(points)) == pytest.approx(points, abs=2e-4)


def test_the_model_file_and_the_numpy_module_give_the_same(tmp_path):
    model, points = fitted_flange(), np.random.default_rng(0).uniform(-0.25, 0.25, (200, 3)) + [0, 0, 0.1]
    model.save(tmp_path / "flange.gamla")
    assert gc.load(tmp_path / "flange.gamla").describe(points).equals(model.describe(points))
    exec(model.to_numpy(), module := {})
    assert module["equation"](points) == pytest.approx(model.equation(points), abs=1e-12)
    assert module["decode"](module["encode"](points)) == pytest.approx(model.project(points), abs=2e-4)
    assert "exact signed distance" in model.written_equation().summary


def test_r_is_the_signed_distance_everywhere(coarsely):
    points = np.random.default_rng(0).uniform(-2, 2, (2_000, 3))
    beyond = np.abs(points) - [1, 0.5, 0.25]
    true = np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0)
    model = gc.Gamla().fit(dataset(box((2, 1, 0.5))))
    assert model.equation(points)[:, 0] == pytest.approx(true, abs=1e-9)
    assert model.distance(points) == pytest.approx(true, abs=1e-9)


@pytest.mark.parametrize("level", [-0.1, 0, 0.1])
def test_level_sets_have_edges_inside_a_box_and_are_rounded_outside(coarsely, level):
    shape = gc.Gamla().fit(dataset(box((2, 1, 0.5)))).level_set(level)
    mesh = trimesh.Trimesh(shape.vertices, shape.faces, process=False)
    steiner = 1 + 7 * level + 3.5 * np.pi * level**2 + 4 / 3 * np.pi * level**3
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(steiner if level > 0 else np.prod(np.add((2, 1, 0.5), 2 * level)), rel=3e-3)


def test_nothing_outside_a_sharp_wedge_is_called_inside(coarsely):
    wedge = trimesh.convex.convex_hull([(x, y, z) for x, z in ((0, 0), (1, 0.1), (1, -0.1)) for y in (0, 1)])
    points = np.random.default_rng(0).uniform(-1, 2, (5_000, 3)) - [0, 0, 0.5]
    x, y, z = points.T
    inside = (x < 1) & (np.abs(z) < 0.1 * x) & (np.abs(y - 0.5) < 0.5)
    model = gc.Gamla().fit(dataset(wedge))
    exec(model.to_numpy(), module := {})
    assert np.array_equal(model.distance(points) < 0, inside)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).distance(points) < 0, inside)
    assert np.array_equal(module["equation"](points)[:, 0] < 0, inside)


def test_a_cavity_is_outside_and_a_smooth_shape_has_no_creases(coarsely):
    model = gc.Gamla().fit(dataset(icosphere(3) + icosphere(3, 0.5)))
    assert model.distance([[0.1, 0, 0], [0.7, 0, 0], [2, 0, 0]]) == pytest.approx([0.4, -0.2, 1], abs=0.01)
    assert model.report_.codes == ("repaired",)
    assert not len(model.creases().faces)


def test_a_bent_sheet_unfolds_whole(coarsely):
    model = gc.Gamla().fit(grid_mesh(lambda u, v: np.c_[np.minimum(2 * u, 1), v, np.maximum(2 * u - 1, 0)], 2, 1))
    assert model.n_charts_ == 1
    assert np.ptp(model.chart_ranges_, axis=1) == pytest.approx([2, 1], abs=1e-4)
    assert total_length(model.creases().vertices, model.creases().faces) == pytest.approx(1)


def test_vertices_outside_any_face_do_not_vanish_in_silence(coarsely):
    cube = dataset(box())
    report = gc.Gamla().fit(gc.Dataset(np.r_[cube.points, [[0, 0, 2.0]]], faces=cube.faces)).report_
    assert (report.verdict, report.codes) == ("doubtful", ("loose_vertices",))


def test_a_mesh_that_cannot_be_wound_is_fitted_as_a_cloud():
    report = gc.Gamla().fit(grid_mesh(moebius, 60, 8)).report_
    assert {"beyond_repair", "one_sided"} <= set(report.codes)


def test_a_mesh_with_no_area_is_fitted_as_its_points():
    along = np.linspace(0, 3, 300)
    model = gc.Gamla().fit(gc.Dataset(np.c_[np.cos(along), np.sin(along), along], faces=np.array([[0, 0, 1]])))
    assert model.manifold_.kind == "curve" and "no_area" in model.report_.codes
