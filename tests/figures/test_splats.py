import numpy as np
from plotly.colors import sample_colorscale, unlabel_rgb
from scipy.spatial import cKDTree

from gamla_core import figures
from gamla_core.figures.splats import normals_and_radii


def on_sphere(count, seed):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def test_discs_face_outwards_and_cover_a_sphere():
    points = on_sphere(20_000, 0)
    normals, radii = normals_and_radii(points + 4e6)
    assert np.abs((normals * points).sum(axis=1)).min() > 0.99
    distances, nearest = cKDTree(points).query(on_sphere(2_000, 1), 8)
    assert (distances < radii[nearest]).any(axis=1).mean() > 0.96


def test_one_point_or_many_alike_have_normals():
    for count in (1, 30):
        assert np.isfinite(normals_and_radii(np.ones((count, 3)))[0]).all()


def test_a_zoomed_view_gets_every_point_in_it_with_its_own_row_and_value():
    points = np.random.default_rng(2).uniform(-10, 10, (50_000, 3))
    points[::7] = np.nan
    scene = figures.Scene(points)
    scene.cloud(points, figures.Coloring(points[:, 2]), rows=100 + np.arange(len(points)))
    sent = scene.splats.sample(1_000, np.eye(4)[[0, 1, 3]])
    count = len(sent) // 36
    values, rows = np.frombuffer(sent, "<f8", count), np.frombuffer(sent, "<i4", count, 8 * count) - 100
    assert count <= 1_000 and set(rows) >= set(np.flatnonzero((np.abs(points[:, :2]) < 1).all(axis=1)))
    np.testing.assert_array_equal(values, points[rows, 2])
    np.testing.assert_allclose(
        np.frombuffer(sent, "<f4", 4 * count, 12 * count).reshape(-1, 4)[:, :3], points[rows], 1e-6
    )


def test_equal_clouds_share_their_discs_and_equal_pictures_their_address():
    points = on_sphere(100, 3)

    def splats(points, values, **look):
        scene = figures.Scene(points)
        scene.cloud(points.copy(), figures.Coloring(values.copy()), rows=np.arange(100), **look)
        return scene.splats

    first = splats(points, points[:, 0])
    assert splats(points, points[:, 0]).id == first.id and splats(points, points[:, 1]).discs is first.discs
    others = [{"marked": points[:, 0] > 0}, {"start": 2 * points}]
    others = [splats(points, points[:, 0], **look) for look in others]
    others += [splats(points, points[:, 1]), splats(-points, points[:, 0])]
    assert len({each.id for each in [first, *others]}) == 5
    sent = others[1].sample(100)
    places, back = np.frombuffer(sent, "<f4", 400, 1200), np.frombuffer(sent, "<f4", 300, 3600)
    np.testing.assert_array_equal(back.reshape(-1, 3), places.reshape(-1, 4)[:, :3])


def test_discs_have_the_colours_of_their_bar():
    values = np.linspace(0, 1, 7)
    wanted = [unlabel_rgb(color) for color in sample_colorscale("Viridis", values)]
    np.testing.assert_allclose(figures.Coloring(values, limits=(0, 1)).rgb(np.arange(7)), wanted, atol=1)
