import numpy as np
import pytest
import trimesh
from exact import cube, edge_uses, euler, fitted, holed, moebius, pipe, rms, roll, sphere, square, torus, two_objects
from solids import dataset, fitted_flange, flange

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


def folded(mesh):
    sides = np.roll(mesh.vertices[mesh.faces], -1, axis=1) - mesh.vertices[mesh.faces]
    turns = np.cross(np.roll(sides, 1, axis=1), sides)
    return ((turns * turns.sum(axis=1, keepdims=True)).sum(axis=2) <= 0).any(axis=1).sum()


def as_triangles(mesh):
    return trimesh.Trimesh(mesh.vertices, np.r_[mesh.faces[:, :3], mesh.faces[:, [0, 2, 3]]], process=False)


def gaps_to_edges(points, mesh):
    start, end = mesh.vertices[edge_uses(mesh.faces)[0].T]
    offsets, span = points[:, None] - start, end - start
    along = np.clip((offsets * span).sum(axis=2) / (span * span).sum(axis=1), 0, 1)
    return np.linalg.norm(offsets - along[..., None] * span, axis=2).min(axis=1)


def test_a_box_is_six_plain_grids_with_sharp_normals_and_true_texture_coordinates():
    mesh = gc.Gamla().fit(dataset(trimesh.creation.box((3, 2, 1)))).quad_mesh(faces=2_200)
    corners = mesh.vertices[mesh.faces]
    assert corner_errors(mesh).max() < 0.5
    assert mesh.quality["Irregular vertices"] == 8
    assert mesh.quality["Deviation, maximum"] < 1e-9
    assert as_triangles(mesh).volume == pytest.approx(6)
    sides = np.sign(mesh.vertices) * np.isclose(np.abs(mesh.vertices), [1.5, 1, 0.5])
    assert mesh.fields["normal"] == pytest.approx(sides / np.linalg.norm(sides, axis=1, keepdims=True), abs=1e-6)
    flat, formed = (np.linalg.norm(np.diff(each, axis=1), axis=2) for each in (mesh.uv, corners))
    assert flat == pytest.approx(formed, rel=0.01)


@pytest.mark.parametrize(("faces", "layout"), [(3_000, "auto"), (30_000, "auto"), (3_000, "chart")])
def test_a_thin_part_keeps_its_creases_corners_and_small_holes(faces, layout):
    part, mesh = flange(), fitted_flange().quad_mesh(faces=faces, layout=layout)
    sharp = part.vertices[part.face_adjacency_edges[part.face_adjacency_angles > 1]]
    corners = np.array([(x, y, z) for x in (-1, 1) for y in (-0.5, 0.5) for z in (0, 0.01)])
    assert len(mesh.faces) == pytest.approx(faces, rel=0.1)
    assert folded(mesh) == 0
    assert gaps_to_edges(0.3 * sharp[::7, 0] + 0.7 * sharp[::7, 1], mesh).max() < 4e-3
    assert np.linalg.norm(mesh.vertices - corners[:, None], axis=2).min(axis=1).max() < 1e-9
    assert as_triangles(mesh).volume == pytest.approx(part.volume, rel=0.01)
    assert layout == "chart" or (euler(mesh.faces), open_edges(mesh)) == (-2, 0)


def test_too_few_quads_for_the_creases_are_exceeded_with_a_note():
    mesh = fitted_flange().quad_mesh(faces=30)
    assert (euler(mesh.faces), open_edges(mesh), folded(mesh)) == (-2, 0, 0)
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx([2, 1, 0.4], abs=0.01)
    assert (
        f"more creases, corners and holes than 30 quads can follow. All are kept, which takes {len(mesh.faces)}"
        in mesh.notes[0]
    )


def test_a_chart_grid_at_an_angle_keeps_the_corners_and_a_hole_smaller_than_a_cell():
    sheet = flange()
    sheet.update_faces(sheet.face_normals[:, 2] < -0.9)
    sheet.remove_unreferenced_vertices()
    mesh = gc.Gamla().fit(dataset(sheet)).quad_mesh(edge_length=0.06, rotation=20)
    radii = np.hypot(np.abs(mesh.vertices[:, 0]) - 0.8, mesh.vertices[:, 1])
    assert (euler(mesh.faces), folded(mesh)) == (-1, 0)
    assert np.isclose(radii, 0.02, atol=3e-4).sum() >= 16
    assert as_triangles(mesh).area == pytest.approx(sheet.area, rel=2e-4)


def test_few_vertices_are_irregular():
    assert fitted(torus).quad_mesh(faces=5_000).quality["Irregular vertices"] <= 30
    assert fitted(sphere).quad_mesh(faces=5_000).quality["Irregular vertices"] <= 40


def test_a_closed_shape_with_tight_bends_has_no_filled_quads():
    model = gc.Gamla(dim=2).fit(sphere(*square(6_000)) * [1, 1, 0.3])
    assert not model.quad_mesh(faces=1_000, fill_holes=True).fields["filled"].any()
