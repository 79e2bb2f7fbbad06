import numpy as np
import pytest
import trimesh
from solids import flange
from trimesh.creation import box, icosphere, torus

from gamla_core.meshes.repair import BeyondRepairError, repair


def repaired(mesh):
    vertices, faces, repairs = repair(np.array(mesh.vertices), np.array(mesh.faces))
    return trimesh.Trimesh(vertices, faces, process=False), " ".join(repairs)


def soup(corners):
    return trimesh.Trimesh(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3), process=False)


def test_a_sound_mesh_is_left_as_it_is():
    mesh, repairs = repaired(flange())
    assert repairs == ""
    assert mesh.volume == pytest.approx(flange().volume, rel=1e-12)


def test_a_soup_with_flipped_and_repeated_faces_is_a_solid_again():
    rng, ring = np.random.default_rng(0), torus(0.7, 0.2, 24, 12)
    corners = ring.triangles[np.r_[: len(ring.faces), :50]]
    corners = np.where(rng.random((len(corners), 1, 1)) < 0.5, corners, corners[:, ::-1])
    mesh, repairs = repaired(soup(corners + 1e-6 * rng.normal(size=corners.shape)))
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(ring.volume, rel=1e-4)
    assert "joined" in repairs and "repeated faces were removed (50)" in repairs and "turned" in repairs


@pytest.mark.parametrize("as_stl", [False, True])
@pytest.mark.parametrize(
    ("shift", "volume", "area"), [((1, 0, 0), 2, 10), ((1, 0.5, 0), 2, 11), ((0.5, 0.5, 0.5), 1.875, 10.5)]
)
def test_solids_that_touch_or_overlap_are_united(shift, volume, area, as_stl):
    both = box() + box().apply_translation(shift)
    both.apply_transform(trimesh.transformations.euler_matrix(0.3, 0.5, 0.7))
    mesh = repaired(soup(both.triangles.astype(np.float32).astype(float)) if as_stl else both)[0]
    assert mesh.is_volume and mesh.euler_number == 2
    assert (mesh.volume, mesh.area) == pytest.approx((volume, area), rel=1e-4)


def test_cubes_that_share_only_an_edge_become_manifold():
    mesh = repaired(soup((box() + box().apply_translation((1, 1, 0))).triangles))[0]
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(2, rel=1e-4)


@pytest.mark.parametrize("outer_turned", [False, True])
@pytest.mark.parametrize("inner_turned", [False, True])
def test_a_shell_inside_another_is_a_cavity_however_they_are_wound(outer_turned, inner_turned):
    shells = icosphere(1), icosphere(1, 0.5)
    volume = shells[0].volume - shells[1].volume
    for shell, turned in zip(shells, (outer_turned, inner_turned), strict=True):
        shell.faces = shell.faces[:, :: -1 if turned else 1]
    assert repaired(shells[0] + shells[1])[0].volume == pytest.approx(volume)


def test_t_junctions_are_stitched():
    cube = box()
    top = cube.face_normals[:, 2] > 0.5
    fine = cube.submesh([np.flatnonzero(top)])[0].subdivide().subdivide()
    mesh, repairs = repaired(soup(np.r_[cube.triangles[~top], fine.triangles]))
    assert mesh.is_volume and "stitched in (12)" in repairs
    assert mesh.volume == pytest.approx(1)


def test_a_triangle_with_its_corners_in_line_is_flipped_away():
    cube = box()
    (a, b, c), middle = cube.faces[0], len(cube.vertices)
    faces = np.r_[cube.faces[1:], [[a, b, middle], [middle, b, c], [c, a, middle]]]
    mesh = repaired(trimesh.Trimesh(np.r_[cube.vertices, [cube.vertices[[a, b]].mean(axis=0)]], faces, process=False))[
        0
    ]
    assert mesh.is_volume and mesh.area_faces.min() > 0.1


def test_faces_with_gaps_between_them_are_beyond_repair():
    corners = icosphere(2).triangles
    with pytest.raises(BeyondRepairError, match="cracks"):
        repaired(soup(corners + 0.003 * (corners.mean(axis=1, keepdims=True) - corners)))


def test_a_sliver_that_lies_back_on_its_neighbour_is_flipped_away():
    cube = box().subdivide()
    vertices = np.array(cube.vertices)
    (top,) = np.flatnonzero((vertices == [0, 0, 0.5]).all(axis=1))
    # The top's middle vertex crosses an edge that cuts off a corner, so one face is turned over.
    vertices[top, :2] = [0.26, -0.26]
    folded = trimesh.Trimesh(vertices, cube.faces, process=False)
    assert folded.area == pytest.approx(6.01)
    assert repaired(folded)[0].area == pytest.approx(6)


def test_a_thin_blade_keeps_its_edge():
    blade = trimesh.convex.convex_hull([[x, y, z] for x in (0, 1) for y, z in ((0, 0), (0.01, 0), (0.01, 5e-4))])
    assert repaired(blade)[0].volume == pytest.approx(0.01 * 5e-4 / 2)
