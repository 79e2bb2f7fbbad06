import manifold3d
import numpy as np
import pytest
import torch
import trimesh
from exact import sphere, square
from solids import as_trimesh

import gamla_core as gc
from gamla_core.fit.preparation import prepare
from gamla_core.fit.settings import Settings
from gamla_core.pointcloud.given_normals import flaw_of_normals, thin_walls
from gamla_core.pointcloud.samples import Samples


def with_normals(points, normals):
    return gc.Dataset(points, attributes=dict(zip(("nx", "ny", "nz"), normals.T, strict=True)))


def sampled(mesh, count, noise=2e-4):
    points, faces = trimesh.sample.sample_surface(mesh, count, seed=0)
    return points + noise * np.random.default_rng(0).normal(size=points.shape), mesh.face_normals[faces]


def tee():
    """A plate with a rib, both 0.012 thick."""
    box = manifold3d.Manifold.cube
    return as_trimesh(box((1, 0.6, 0.012)) + box((0.012, 0.6, 0.3)).translate((0.4, 0, 0)))


def test_a_wall_as_thin_as_the_spacing_of_its_points_keeps_both_faces():
    model = gc.Gamla().fit(with_normals(*sampled(tee(), 12_000)))
    report, control_mesh = model.report_, model.manifold_.mesh
    volume = trimesh.Trimesh(model.manifold_.frame.leave(control_mesh.vertices), control_mesh.cells).volume
    assert (report.verdict, report.pieces, report.rims, report.genus) == ("good", 1, 0, 0)
    assert volume == pytest.approx(tee().volume, rel=0.02)
    assert model.distance([[0.7, 0.3, 0.006], [0.7, 0.3, -0.01], [0.406, 0.3, 0.2]]) == pytest.approx(
        [-0.006, 0.01, -0.006], abs=5e-4
    )


def test_normals_fix_the_side_unless_they_are_set_aside():
    points = sphere(*square(2_000)) / 2
    inward = gc.Gamla().fit(with_normals(points, -points))
    assert inward.distance([[0, 0, 0.9]]) == pytest.approx(0.1, abs=1e-3)
    assert not inward.report_.codes
    mixed = gc.Gamla().fit(with_normals(points, points * np.random.default_rng(0).choice([-1, -1, 1], (2_000, 1))))
    assert mixed.distance([[0, 0, 0.9]]) == pytest.approx(-0.1, abs=1e-3)
    assert (mixed.report_.verdict, mixed.report_.codes) == ("good", ("normals_unoriented",))


@pytest.mark.parametrize("mesh", [tee(), trimesh.creation.torus(1, 0.3)], ids=["tee", "torus"])
@pytest.mark.parametrize(
    ("spoil", "flaw"),
    [
        (lambda normals, rng: normals, None),
        (lambda normals, rng: normals + 0.1 * rng.normal(size=normals.shape), None),
        (lambda normals, rng: normals * (rng.random((len(normals), 1)) > 0.05), None),
        (lambda normals, rng: 0 * normals, "missing"),
        (lambda normals, rng: rng.normal(size=normals.shape), "nonsense"),
        (lambda normals, rng: np.roll(normals, 1, axis=1), "nonsense"),
        (lambda normals, rng: normals * rng.choice([-1, 1], (len(normals), 1)), "unoriented"),
    ],
)
def test_flawed_normals_are_told_from_sound_ones(mesh, spoil, flaw):
    points, normals = sampled(mesh, 8_000)
    normals = torch.nn.functional.normalize(torch.from_numpy(spoil(normals, np.random.default_rng(0))), dim=1)
    assert flaw_of_normals(Samples(torch.from_numpy(points), normals)) == flaw


def test_a_mesh_taken_as_points_gives_them_its_normals():
    data = gc.Dataset(np.array(tee().vertices), faces=np.array(tee().faces))
    samples, frame, _ = prepare(data, Settings().resolved(data))
    walls = thin_walls(samples)
    assert walls.wall * frame.scale == pytest.approx(0.012, rel=0.01)
    assert walls.area * frame.scale**2 == pytest.approx(tee().area, rel=0.1)
