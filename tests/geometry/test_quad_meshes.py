import numpy as np
import pytest
from exact import cube, edge_uses, euler, fitted, holed, moebius, pipe, rms, roll, sphere, square, torus, two_objects

import gamla_core as gc


def corner_errors(mesh):
    sides = np.roll(mesh.vertices[mesh.faces], -1, axis=1) - mesh.vertices[mesh.faces]
    sides /= np.linalg.norm(sides, axis=2, keepdims=True)
    return np.abs(np.degrees(np.arcsin((sides * np.roll(sides, 1, axis=1)).sum(axis=2))))


def open_edges(mesh):
    return (edge_uses(mesh.faces)[1] == 1).sum()


@pytest.mark.parametrize(
    ("shape", "characteristic", "closed"),
    [
        (roll, 1, False),
        (holed, 0, False),
        (sphere, 2, True),
        (torus, 0, True),
        (pipe, 0, False),
        (two_objects, 3, False),
        (cube, 2, True),
    ],
)
def test_the_mesh_is_a_square_celled_manifold_of_the_right_topology(shape, characteristic, closed):
    model = fitted(shape)
    mesh = model.quad_mesh(faces=3_000)
    directed = edge_uses(mesh.faces)[0]
    assert mesh.faces.shape == (pytest.approx(3_000, rel=0.1), 4)
    assert len(np.unique(directed, axis=0)) == len(directed)
    assert (euler(mesh.faces), open_edges(mesh) == 0) == (characteristic, closed)
    assert corner_errors(mesh).mean() == pytest.approx(mesh.quality["Mean corner error, degrees"])
    assert corner_errors(mesh).mean() < 4.5
    assert mesh.quality["Open edges"] == open_edges(mesh)
    assert rms(model.distance(mesh.vertices)) < 5e-3


def test_faces_are_wound_outward_and_enclose_the_volume():
    mesh = fitted(sphere).quad_mesh(faces=2_000)
    a, b, c, d = mesh.vertices[mesh.faces.T]
    assert (np.cross(c - a, d - b) * (a + c)).sum() / 12 == pytest.approx(32 * np.pi / 3, rel=0.003)
    assert mesh.fields["normal"] == pytest.approx(mesh.vertices / 2, abs=0.01)


def test_chart_quads_are_the_grid_at_the_edge_length_and_angle_asked_for():
    model = fitted(roll)
    mesh = model.quad_mesh(edge_length=0.04, rotation=30)
    sides = np.diff(mesh.uv[:, :2], axis=1)[:, 0]
    assert np.median(np.linalg.norm(sides, axis=1)) == pytest.approx(0.04)
    assert np.median(np.degrees(np.arctan2(sides[:, 1], sides[:, 0]))) == pytest.approx(30)
    assert model.inverse_transform(mesh.uv[:, 0]) == pytest.approx(mesh.vertices[mesh.faces[:, 0]])


@pytest.mark.parametrize("layout", ["chart", "seamless"])
def test_the_rim_follows_a_hole_which_is_filled_only_when_asked(layout):
    mesh = fitted(holed).quad_mesh(faces=2_000, layout=layout)
    directed, _ = edge_uses(mesh.faces)
    edges, uses = np.unique(np.sort(directed, axis=1), axis=0, return_counts=True)
    radii = np.hypot(*mesh.vertices[edges[uses == 1].ravel(), :2].T)
    assert radii[radii < 0.7] == pytest.approx(0.35, abs=0.025)
    filled = fitted(holed).quad_mesh(faces=2_000, layout=layout, fill_holes=True)
    assert euler(filled.faces) == 1
    assert filled.vertices[:, 2] == pytest.approx(0.5 * filled.vertices[:, :2].prod(axis=1), abs=0.005)


def test_filling_closes_a_scan_of_a_closed_shape_but_not_the_ends_of_a_pipe():
    points = sphere(*square(6_000))
    model = gc.Gamla(dim=2).fit(points[points[:, 2] < 1.9])
    assert open_edges(model.quad_mesh(faces=1_500)) > 0
    assert open_edges(model.quad_mesh(faces=1_500, fill_holes=True)) == 0
    assert euler(fitted(pipe).quad_mesh(faces=1_500, fill_holes=True).faces) == 0


@pytest.mark.parametrize("layout", ["chart", "seamless"])
@pytest.mark.parametrize("shape", [torus, moebius])
def test_both_layouts_cover_an_atlas_with_unbroken_texture_coordinates(shape, layout):
    model = fitted(shape)
    mesh = model.quad_mesh(faces=3_000, layout=layout)
    corners, backdrop = mesh.vertices[mesh.faces], model.surface()
    a, b, c = backdrop.vertices[backdrop.faces.T]
    area = np.linalg.norm(np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]), axis=1).sum()
    assert area == pytest.approx(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum(), rel=0.03)
    ratios = np.linalg.norm(np.diff(mesh.uv, axis=1), axis=2) / np.linalg.norm(np.diff(corners, axis=1), axis=2)
    assert ratios.max() < 4


@pytest.mark.parametrize("faces", [100, 40_000])
def test_coarse_and_fine_meshes_keep_the_genus(faces):
    mesh = fitted(torus).quad_mesh(faces=faces)
    assert (euler(mesh.faces), open_edges(mesh)) == (0, 0)
    assert len(mesh.faces) == pytest.approx(faces, rel=0.25 if faces == 100 else 0.1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"faces": 0}, "between"),
        ({"edge_length": 1e-9}, "between"),
        ({"edge_length": -1}, "edge_length=-1"),
        ({"layout": "hex"}, "layout"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(gc.InputError, match=cause):
        fitted(roll).quad_mesh(**settings)
