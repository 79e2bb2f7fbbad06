import numpy as np
import pytest

from gamla_core import figures
from gamla_core.shape import Shape

RNG = np.random.default_rng(0)


def drawn(trace):
    return np.column_stack([trace.x, trace.y, trace.z]).astype(float)


def test_map_coordinates_are_drawn_within_a_tenth_of_a_millimetre_and_labelled_truly():
    points = RNG.uniform(0, 100, (50, 3)) + [636_000, 4_849_000, 400]
    scene = figures.Scene(points)
    scene.points(points)
    layout = scene.figure.layout
    np.testing.assert_allclose(drawn(scene.figure.data[0]) + layout.meta["origin"], points, rtol=0, atol=1e-4)
    axis = layout.scene.yaxis
    np.testing.assert_allclose(np.array(axis.ticktext, float), np.add(axis.tickvals, layout.meta["origin"][1]))


def test_aspect_is_true():
    scene = figures.Scene(RNG.uniform(0, [10, 2, 0.1], (200, 3))).figure.layout.scene
    per_unit = [scene.aspectratio[axis] / np.ptp(scene[f"{axis}axis"].range) for axis in "xyz"]
    assert per_unit == pytest.approx([per_unit[0]] * 3)


def test_a_large_cloud_is_a_labelled_sample_that_knows_its_rows():
    points = RNG.normal(size=(30_000, 3))
    points[::7] = np.nan
    scene = figures.Scene(points)
    scene.points(points, figures.Coloring(points[:, 0]))
    (trace,) = scene.figure.data
    np.testing.assert_allclose(drawn(trace), points[trace.customdata], atol=1e-6)
    np.testing.assert_allclose(trace.marker.color, trace.x)
    assert scene.figure.layout.annotations[0].text == "Showing 20,000 of 30,000 points"


def test_quads_show_each_edge_once_and_no_diagonal():
    vertices = np.array([[x, y, 0.0] for y in range(2) for x in range(3)])
    scene = figures.Scene(vertices)
    scene.mesh(Shape(vertices, np.array([[0, 1, 4, 3], [1, 2, 5, 4]])), edges=True)
    strokes = np.linalg.norm(np.diff(drawn(scene.figure.data[1]), axis=0), axis=1)
    assert strokes[np.isfinite(strokes)].tolist() == [1] * 7


def test_a_signed_scale_is_centred_and_ignores_outliers():
    assert figures.Coloring(np.r_[np.linspace(-1, 2, 999), 1e6], kind="signed").range == pytest.approx(
        (-1.94, 1.94), abs=0.02
    )


def test_some_rows_keep_the_colours_of_all():
    color = figures.Coloring(np.array(["a", "b", "c"]))
    assert color.at(np.array([2])).style()["color"].tolist() == [2]


def test_names_stay_text():
    name, points = '<a href="x">%{y}</a>', RNG.normal(size=(5, 3))
    scene = figures.Scene(points, [name] * 3)
    scene.points(points, figures.Coloring(np.array([name] * 5), name), name=name)
    scene.markers(points[0], [name])
    text = str(scene.figure.to_plotly_json())
    assert "<a" not in text and "%{y}" not in text and "&lt;a" in text


def test_a_flat_stroke_keeps_only_its_corners():
    vertices = np.array([[0, 0], [1, 0], [2, 0], [2, 1], [5, 5], [6, 5.0]])
    scene = figures.Scene(vertices)
    scene.segments(vertices, np.array([[0, 1], [1, 2], [2, 3], [4, 5]]))
    trace = scene.figure.data[0]
    expected = [[0, 0], [2, 0], [2, 1], [np.nan] * 2, [5, 5], [6, 5], [np.nan] * 2]
    np.testing.assert_array_equal(np.c_[trace.x, trace.y], expected)
