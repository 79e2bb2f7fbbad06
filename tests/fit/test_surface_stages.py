"""Each stage of the surface fit on exact input, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from exact import noisy, rms, sphere, square
from scipy.spatial import ConvexHull, cKDTree
from scipy.spatial.distance import pdist

import gamla_core as gc
from gamla_core.fit.gaussian_process import fit_trend
from gamla_core.fit.surface import meshing
from gamla_core.fit.surface.atlas import build_atlas
from gamla_core.fit.surface.cloud import Cloud, build_cloud
from gamla_core.fit.surface.cutting import cut_to_disc
from gamla_core.fit.surface.decoder import fit_decoder
from gamla_core.fit.surface.equation import fit_equation
from gamla_core.fit.surface.flattening import Flattener
from gamla_core.fit.surface.landmarks import choose_landmarks, lattice_spacing
from gamla_core.fit.surface.trend import apply_trend
from gamla_core.fit.surface.triangulation import triangulate
from gamla_core.meshes.measures import area_vectors, dot, face_areas, length, signed_areas
from gamla_core.meshes.topology import Topology, reverse_faces
from gamla_core.model.protocols import Equation
from gamla_core.pointcloud.noise_estimation import Scales
from gamla_core.pointcloud.samples import Samples

CPU = torch.device("cpu")


class UnitSphere(Equation):
    def __call__(self, points):
        return points.norm(dim=1, keepdim=True) - 1

    def linearize(self, points):
        return self(points), (points / points.norm(dim=1, keepdim=True))[:, None]


def sphere_cloud(count):
    points = sphere(*square(count)) / 2
    return Cloud(points, points, np.full(count, (4 * np.pi / count) ** 0.5))


def sphere_atlas(count=800):
    """On a Fibonacci lattice."""
    vertices = sphere(np.arange(count) * 0.6180339887, (np.arange(count) + 0.5) / count) / 2
    faces = ConvexHull(vertices).simplices.astype(np.int64)
    faces = reverse_faces(faces, dot(area_vectors(vertices, faces), vertices[faces[:, 0]]) < 0)
    return build_atlas(vertices, faces, lattice_spacing(4 * np.pi, count), whole=False, seam=0.0)


def grid(size):
    """Corners (u, v) of the unit square's cells, and its triangles."""
    numbers = np.arange(size * size).reshape(size, size)
    a, b, c, d = (part.ravel() for part in (numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]))
    return *np.indices((size, size)).reshape(2, -1) / (size - 1), np.r_[np.c_[a, b, c], np.c_[a, c, d]]


@pytest.mark.parametrize(("noise", "neighbours"), [(0.0, 16), (0.02, 200)])
def test_the_cloud_has_the_spheres_radius_normals_and_area(noise, neighbours):
    measured = noisy(sphere(*square(5_000)) / 2, noise)
    samples = Samples(torch.from_numpy(measured), rows=torch.arange(5_000))
    cloud = build_cloud(samples, Scales(noise, 0.05, neighbours, 40), np.random.default_rng(0))
    assert rms(length(cloud.points) - 1) < 0.2 * noise + 1e-12
    assert np.abs(dot(cloud.normals, cloud.points)).mean() > 0.995
    assert cloud.area == pytest.approx(4 * np.pi, rel=0.1)
    assert length(cloud.points - measured[cloud.measured.rows]).max() <= 5 * noise


def test_landmarks_lie_about_one_to_a_lattice_cell():
    spacing = lattice_spacing(4 * np.pi, 500)
    landmarks = choose_landmarks(sphere_cloud(5_000), spacing)[0]
    assert len(landmarks) == pytest.approx(500, rel=0.15)
    assert pdist(landmarks).min() > 0.5 * spacing
    assert length(landmarks) == pytest.approx(1, abs=0.005)


def test_on_a_sphere_local_delaunay_gives_the_convex_hull():
    spacing = lattice_spacing(4 * np.pi, 500)
    landmarks = choose_landmarks(sphere_cloud(5_000), spacing)[0]
    landmarks /= length(landmarks)[:, None]
    faces = triangulate(landmarks, landmarks, np.full(len(landmarks), spacing))
    ours, hull = ({tuple(sorted(face)) for face in each} for each in (faces, ConvexHull(landmarks).simplices))
    assert len(faces) == 2 * len(landmarks) - 4
    assert len(ours & hull) > 0.99 * len(hull)


@pytest.mark.filterwarnings("error")
def test_landmarks_straight_above_each_other_are_not_joined():
    u, v, _ = grid(12)
    u, v = u + 0.01 * np.sin(40 * v), v + 0.01 * np.sin(50 * u)
    landmarks = np.r_[np.c_[u, v, 0 * u], np.c_[u, v, 0 * u + 0.16]]
    faces = triangulate(landmarks, np.tile([0.0, 0, 1], (288, 1)), np.full(288, 1 / 11))
    assert len(faces) > 2 * 200
    assert not np.ptp(landmarks[faces, 2], axis=1).any()


def test_the_mesh_of_an_annulus_ends_at_both_its_circles():
    points = np.c_[2 * square(12_000).T - 1, np.zeros(12_000)]
    points = points[np.abs(length(points) - 0.7) < 0.3]
    cloud = Cloud(points, np.tile([0.0, 0, 1], (len(points), 1)), np.full(len(points), (4 / 12_000) ** 0.5))
    mesh = meshing.build_mesh(cloud, 0.0)
    vertices, faces = mesh.vertices, mesh.faces
    radii = sorted(length(vertices[loop]).mean() for loop in Topology(faces).loops)
    assert radii == pytest.approx([0.4, 1], abs=0.01)
    assert area_vectors(vertices, faces)[:, 2].min() > 0
    assert face_areas(vertices, faces).sum() == pytest.approx(0.84 * np.pi, rel=0.02)


def test_a_cone_flattens_to_its_sector():
    u, v, faces = grid(25)
    slant, turn = 1 + u, 4 * v
    cone = slant[:, None] * np.c_[0.6 * np.cos(turn), 0.6 * np.sin(turn), np.full_like(u, 0.8)]
    flat, sector = Flattener(cone, Topology(faces)).rigid(), slant * np.exp(0.6j * turn)
    assert np.abs(flat - flat[0]) == pytest.approx(np.abs(sector - sector[0]), abs=0.005)


def test_a_torus_is_cut_to_a_disc_that_tutte_lays_out_without_folds():
    u, v, faces = grid(17)
    used, numbers = np.unique((16 * u % 16) * 16 + 16 * v % 16, return_index=True, return_inverse=True)[1:]
    ring = 1 + 0.4 * np.cos(2 * np.pi * v)
    torus = np.c_[ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), 0.4 * np.sin(2 * np.pi * v)][used]
    closed = Topology(numbers[faces])
    sources, opened = closed.split(cut_to_disc(torus, closed))
    disc = Flattener(torus[sources], Topology(opened))
    assert (closed.genus, disc.topology.genus, len(disc.topology.loops)) == (1, 0, 1)
    assert len(set(np.sign(disc.scales(disc.in_disc())[:, 1]))) == 1


def test_the_charts_of_a_sphere_keep_its_area_and_lie_apart():
    mesh = sphere_atlas()
    areas = signed_areas(mesh.coordinates, mesh.corners)
    first, others = (mesh.coordinates[chosen] for chosen in (mesh.coordinate_charts == 0, mesh.coordinate_charts > 0))
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(4 * np.pi, rel=0.05)
    assert cKDTree(first).query(others)[0].min() > 6 * mesh.spacing


def test_the_gaussian_process_finds_a_sine_with_few_degrees_of_freedom():
    x = square(4_000)[0]
    points = torch.from_numpy(noisy(np.c_[x, 0.1 * np.sin(6 * x)], 0.005))
    spline, coordinates, freedom = fit_trend(points, points[:, :1], 0.005)
    x, y = spline(coordinates).numpy().T
    assert freedom < 15
    assert rms(y - 0.1 * np.sin(6 * x)) < 2 * 0.005 * (freedom / 4_000) ** 0.5


def test_the_trend_flattens_noise_and_keeps_a_dent():
    def dent(points):
        return -0.012 * np.exp(-np.square(points[:, :2] - 0.5).sum(axis=1) / (2 * 0.025**2))

    u, v, faces = grid(35)
    mesh = build_atlas(np.c_[u, v, 0 * u], faces, 1 / 34, whole=False, seam=0.0)
    points = np.c_[square(8_000).T, np.zeros(8_000)]
    points[:, 2] = noisy(dent(points), 0.003)
    measured = torch.from_numpy(points)
    cloud = Cloud(points, np.tile([0.0, 0, 1], (8_000, 1)), np.full(8_000, 0.011), Samples(measured))
    moved = apply_trend(mesh, measured, cloud, Scales(0.003, 0.011, 500, 30))[0].points
    errors, in_dent = moved[:, 2] - dent(moved), dent(moved) < -0.006
    assert rms(errors[length(moved[:, :2] - 0.5) > 0.3]) < 0.1 * 0.003
    assert rms(errors[in_dent]) < 0.003


def test_the_equation_of_a_sphere_is_its_signed_distance():
    mesh = meshing.Mesh(sphere_atlas().vertices, sphere_atlas().cells, sphere_atlas().spacing)
    equation = fit_equation(mesh, sphere_cloud(5_000), CPU, correlated_error=False)
    offsets = np.linspace(-0.05, 0.05, 500)[:, None]
    values = equation(torch.from_numpy(sphere(*square(500, seed=1)) / 2 * (1 + offsets))).numpy()
    assert rms(values - offsets) < 2e-5


def test_the_decoder_lies_on_the_equation_rather_than_on_the_control_mesh():
    mesh = sphere_atlas()
    atlas = fit_decoder(replace(mesh, vertices=0.99 * mesh.vertices), UnitSphere(), CPU)
    midpoints = torch.from_numpy(mesh.coordinates[mesh.corners[:, :2]].mean(axis=1))
    sagitta = mesh.spacing**2 / 8
    assert length(atlas.control_mesh.vertices) == pytest.approx(1)
    assert rms(UnitSphere()(atlas.decode(midpoints)).numpy()) < 0.2 * sagitta


@pytest.mark.parametrize(("limit", "verdict"), [(20, "good"), (11, "doubtful")])
def test_separate_spheres_are_all_fitted_or_the_limit_is_named(monkeypatch, limit, verdict):
    monkeypatch.setattr(meshing, "MOST_COMPONENTS", limit)
    report = gc.Gamla(2).fit(sphere(*square(6_000)) + 8 * np.indices((3, 4, 1)).reshape(3, -1).T.repeat(500, 0)).report_
    assert (report.pieces, report.verdict) == (min(limit, 12), verdict)
    assert report.coverage == pytest.approx(report.pieces / 12, abs=0.05)
    assert ("too_many_pieces" in report.codes) == (limit < 12)


def test_a_lone_face_with_no_width_gets_a_chart():
    vertices = np.array([[0, 0, 0], [0.3, 0, 0], [1, 0, 0], [0, 5, 0], [1, 5, 0], [0, 6, 0.0]])
    mesh = build_atlas(vertices, np.arange(6).reshape(2, 3), 1.0, whole=False, seam=0)
    assert sorted(mesh.charts) == [0, 1] and (signed_areas(mesh.coordinates, mesh.corners) > 0).all()
