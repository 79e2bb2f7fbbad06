import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

import gamla_core as gc
from gamla_core import cli
from gamla_core.flows import (
    from_degrees,
    principal_boundary,
    principal_flow,
    principal_submanifold,
    synthetic_bands,
    to_degrees,
)
from gamla_core.flows.files import to_geojson
from gamla_core.flows.spaces import Sphere, frechet_mean
from gamla_core.meshes.measures import length, unit


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ring(rng, count=1500, noise=0.03):
    """The circle at height 1/2."""
    return unit(from_degrees(30, rng.uniform(-180, 180, count)) + rng.normal(0, noise, (count, 3)))


def run(capsys, line):
    with pytest.raises(SystemExit) as ended:
        cli.main(["flow", *line.split()])
    printed = capsys.readouterr()
    return ended.value.code, printed.out + printed.err


def test_exp_undoes_log_and_transport_keeps_tangents(rng):
    sphere = Sphere()
    at, *others = unit(rng.normal(size=(50, 4)))
    np.testing.assert_allclose(sphere.exp(at, sphere.log(at, np.array(others))), others, atol=1e-12)
    there = others[0]
    np.testing.assert_allclose(sphere.transport(sphere.log(at, there), at, there), -sphere.log(there, at), atol=1e-12)


def test_the_mean_on_a_great_circle_is_the_mean_angle():
    mean = frechet_mean(Sphere(), from_degrees(0, np.array([0, 10, 110])))
    np.testing.assert_allclose(mean, from_degrees(0, 40), atol=1e-9)


@pytest.mark.parametrize("width", [4, 60])
def test_at_infinite_scale_the_flow_is_the_first_principal_axis(rng, width):
    points = rng.normal(size=(400, width)) @ rng.normal(size=(width, width)) + 100
    axes = np.linalg.svd(points - points.mean(axis=0))[2]
    traced = (principal_flow(points, np.inf).points - points.mean(axis=0)) @ axes.T
    np.testing.assert_allclose(traced[:, 1:], 0, atol=1e-9)
    assert np.ptp(traced[:, 0]) == pytest.approx(np.ptp(points @ axes[0]), rel=0.05)


@pytest.mark.parametrize("dim", [2, 3])
def test_at_infinite_scale_the_submanifold_is_the_span_of_the_first_axes(rng, dim):
    points = rng.normal(size=(300, 5)) * [5, 4, 3, 1, 0.5] + 7
    axes = np.linalg.svd(points - points.mean(axis=0))[2]
    rays = principal_submanifold(points, np.inf, dim=dim, rays=8).to_shape().vertices
    traced = (rays - points.mean(axis=0)) @ axes.T
    np.testing.assert_allclose(traced[:, dim:], 0, atol=1e-9)
    assert (np.ptp(traced[:, :dim], axis=0) > 5).all()


def test_a_submanifold_bends_with_a_cylinder(rng):
    angle = rng.uniform(-1.5, 1.5, 3000)
    points = np.column_stack([np.cos(angle), np.sin(angle), rng.uniform(-1, 1, 3000)])
    rays = principal_submanifold(points, 0.25, rays=8).to_shape().vertices
    np.testing.assert_allclose(np.hypot(*rays[:, :2].T), 1, atol=0.02)
    assert np.ptp(np.arctan2(rays[:, 1], rays[:, 0])) > 2.7


def test_rays_that_are_traced_together_end_each_by_itself():
    pipe = gc.samples.make("pipe", 3000)
    few, many = (principal_submanifold(pipe, 0.12, rays=rays, start=[0, 0.2, 0]).curves for rays in (3, 72))
    for alone, among in zip(few, many[::24], strict=True):
        np.testing.assert_allclose(alone.points, among.points, atol=1e-9)
    assert len({len(ray.points) for ray in many}) > 10


def test_the_flow_stays_on_a_great_circle_and_closes(rng):
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    flow = principal_flow(from_degrees(0, rng.uniform(0, 360, 500)) @ turn, 0.3)
    np.testing.assert_allclose(flow.points @ turn[2], 0, atol=1e-9)
    np.testing.assert_allclose(length(flow.points), 1, atol=1e-12)
    assert flow.curves[0].closed
    assert flow.curves[0].length == pytest.approx(2 * np.pi, rel=0.01)


def test_one_lap_of_a_noisy_small_circle(rng):
    flow = principal_flow(ring(rng), 0.2)
    error = np.abs(np.radians(to_degrees(flow.points)[0] - 30))
    assert flow.curves[0].closed
    assert error.mean() < 0.005
    assert error.max() < 0.015


def test_order_units_and_origin_do_not_matter(rng):
    along = rng.uniform(0, 6, 600)
    points = np.column_stack([along, np.sin(along)]) + rng.normal(0, 0.05, (600, 2))
    flow = principal_flow(points)
    np.testing.assert_allclose(flow.points[:, 1], np.sin(flow.points[:, 0]), atol=0.08)
    assert np.ptp(flow.points[:, 0]) > 5.7
    moved = principal_flow(rng.permutation(points) * 1000 + 5e6)
    np.testing.assert_allclose((moved.points - 5e6) / 1000, flow.points, atol=1e-6)


def test_degrees_and_unit_vectors_give_the_same_flow(rng):
    points = ring(rng, 400)
    latitude, longitude = to_degrees(points)
    expected = principal_flow(points, 0.3).points
    table = pd.DataFrame({"Lon_deg": longitude % 360, "depth": 5.0, "lat_error": 1.0, "Latitude": latitude})
    np.testing.assert_allclose(principal_flow(table, 0.3).points, expected, atol=1e-9)
    pairs = np.column_stack([latitude, longitude])
    np.testing.assert_allclose(principal_flow(pairs, 0.3, space="sphere").points, expected, atol=1e-9)


@pytest.mark.parametrize(("start", "latitude"), [((22, -30), 23), ((0, -30), 2)])
def test_the_start_picks_the_band(start, latitude):
    flow = principal_flow(synthetic_bands(), start=start)
    assert to_degrees(flow.points)[0].mean() == pytest.approx(latitude, abs=3)
    assert "Move its start" in flow.notes[0]


def test_the_boundary_of_mirrored_classes_is_the_equator(rng):
    longitude = rng.uniform(-50, 50, 400)
    north = from_degrees(20 + 5 * np.sin(longitude / 20) + rng.normal(0, 1, 400), longitude)
    boundary = principal_boundary(np.vstack([north, north * [1, 1, -1]]), np.repeat(["N", "S"], 400), 0.2)
    latitude, longitude = to_degrees(boundary.points)
    np.testing.assert_allclose(latitude, 0, atol=0.01)
    assert np.ptp(longitude) > 85
    assert boundary.accuracy == 1
    assert boundary.predict([[1, 0], [-1, 10], [np.nan, 0]]).tolist() == ["N", "S", None]


def test_the_boundary_of_parallel_lines_is_the_midline_unless_one_is_wider(rng):
    band = np.column_stack([rng.uniform(0, 10, 1000), rng.normal(0, 0.1, 1000)])
    labels = np.repeat([0, 1], 1000)
    even = principal_boundary(np.vstack([band, band + [0, 4]]), labels, 2)
    np.testing.assert_allclose(even.points[:, 1], 2, atol=0.03)
    assert np.ptp(even.points[:, 0]) > 9
    uneven = principal_boundary(np.vstack([band * [1, 4], band + [0, 4]]), labels, 2)
    assert np.median(uneven.points[:, 1]) > 2.1
    np.testing.assert_allclose(uneven.decision_function(uneven.points), 0, atol=0.01)


def test_the_classifier_separates_new_points_of_two_moons():
    boundary = principal_boundary(*make_moons(500, noise=0.08, random_state=0))
    points, labels = make_moons(500, noise=0.08, random_state=1)
    assert (boundary.predict(points) == labels).mean() > 0.99
    assert np.abs(boundary.points).max() < 3


def test_geojson_is_cut_at_the_date_line(rng):
    pieces = json.loads(to_geojson(principal_flow(ring(rng), 0.3)))["features"][0]["geometry"]["coordinates"]
    assert len(pieces) == 2
    assert pieces[0][-1][0] == -pieces[1][0][0] in (180, -180)
    assert all(np.abs(np.diff(piece, axis=0)).max() < 5 for piece in pieces)
    np.testing.assert_allclose(np.vstack(pieces)[:, 1], 30, atol=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda points: principal_flow(points, 0), "scale=0"),
        (lambda points: principal_flow(points, 1e-6), "larger scale"),
        (lambda points: principal_flow(np.ones((9, 2))), "5 different points; found 1"),
        (lambda points: principal_flow(points * np.nan), "found 0"),
        (lambda points: principal_flow([[120, 30]] * 9, space="sphere"), "latitude 120"),
        (lambda points: principal_flow(points, start=[1, 0, 0, 0]), "Expected 3 coordinates"),
        (lambda points: principal_submanifold(points, dim=3), "2 to 2 dimensions"),
        (lambda points: principal_boundary(points, np.arange(200) % 3), "exactly two classes; found 3"),
        (lambda points: principal_boundary(points, np.arange(200) < 2), "Class 'True'"),
        (lambda points: principal_boundary(points, [0, 1]), "each of the 200 rows"),
    ],
)
def test_unusable_input_is_refused(rng, call, message):
    with pytest.raises(gc.InputError, match=message):
        call(ring(rng, 200))


def test_the_command_traces_classifies_and_writes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bands = synthetic_bands(500)
    gc.write("bands.csv", bands)
    status, printed = run(capsys, "bands.csv --scale 0.2 --start 22,-30 -o flow.csv")
    assert (status, "1,274 km" in printed) == (0, True)
    expected = principal_flow(bands, 0.2, start=(22, -30)).points
    np.testing.assert_allclose(pd.read_csv("flow.csv")[["x", "y", "z"]], expected, atol=1e-9)

    assert run(capsys, "bands.csv --boundary --classify bands.csv classes.csv -o lines.geojson")[0] == 0
    classes = pd.read_csv("classes.csv")
    assert (classes["predicted"] == classes["band"]).all()
    names = [line["properties"]["name"] for line in json.loads((tmp_path / "lines.geojson").read_text())["features"]]
    assert names == ["boundary", "flow of north", "flow of south"]

    assert run(capsys, "bands.csv --submanifold -o rays.obj")[0] == 0
    assert "\nl " in (tmp_path / "rays.obj").read_text()
    assert run(capsys, "bands.csv -o bands.csv")[0] == 1
