import numpy as np
import pytest
import trimesh
from solids import flange, total_length
from trimesh.creation import box, cylinder, icosphere, revolve, torus

from gamla_core.meshes.creases import CreasedMesh, find_creases
from gamla_core.meshes.remeshing import remesh
from gamla_core.meshes.topology import Topology


def creased(mesh, spacing=0.05):
    vertices, topology = np.array(mesh.vertices), Topology(np.array(mesh.faces))
    return CreasedMesh.of(vertices, topology, find_creases(vertices, topology, spacing))


def polygon(radius, sides):
    return 2 * sides * radius * np.sin(np.pi / sides)


def rough_ball():
    ball = icosphere(4)
    ball.vertices += 0.012 * np.random.default_rng(0).normal(size=ball.vertices.shape)
    return ball


@pytest.mark.parametrize(
    ("mesh", "length"),
    [
        (box(), 12),
        (cylinder(1, 1, 12), 2 * polygon(1, 12)),
        (cylinder(1, 1, 6), 2 * polygon(1, 6) + 6),
        (revolve([[0, 0], [1, 0], [1, 1], [0.75, 1.5], [0, 1.5]], sections=32), polygon(2.75, 32)),
        (box((1, 1, 1e-4)), 8.0004),
        (icosphere(1), 0),
        (torus(1, 0.3, 16, 12), 0),
        (rough_ball(), 0),
    ],
    ids=[
        "cube",
        "coarse cylinder",
        "hexagonal prism",
        "27 degree chamfer",
        "foil",
        "coarse ball",
        "coarse torus",
        "rough ball",
    ],
)
def test_creases_are_the_edges_that_a_designer_meant(mesh, length):
    assert total_length(mesh.vertices, creased(mesh).creases) == pytest.approx(length)


def test_remeshing_keeps_topology_creases_and_shape():
    part = flange()
    given = creased(part)
    even = remesh(given, 0.05)
    mesh = trimesh.Trimesh(even.vertices, even.faces, process=False)
    assert mesh.is_volume and mesh.euler_number == -2
    assert mesh.volume == pytest.approx(part.volume, rel=0.005)
    assert total_length(even.vertices, even.creases) == pytest.approx(total_length(part.vertices, given.creases), 1e-3)
    assert mesh.edges_unique_length.max() < 0.1
    assert np.average(np.degrees(mesh.face_angles.min(axis=1)), weights=mesh.area_faces) > 35
