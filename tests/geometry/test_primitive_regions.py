import numpy as np
import pytest
import trimesh
from exact import fitted, pipe, saddle
from solids import dataset, fitted_rounded_plate

import gamla_core as gc


def test_a_design_gives_its_exact_sizes():
    table = fitted_rounded_plate().primitives()
    bore, cone = (table[table.concave & (table.kind == kind)].squeeze() for kind in ("cylinder", "cone"))
    corners = table[~table.concave & (table.kind == "cylinder")]
    assert table.area.is_monotonic_decreasing and table.form_error.max() < 1e-6
    assert [bore.radius, *bore.point, *bore.axis] == pytest.approx([0.3, 0, 0, 0.45, 0, 0, 1], abs=1e-6)
    assert cone.half_angle == pytest.approx(45)
    assert corners.radius.tolist() == pytest.approx([0.4] * 4)
    planes = table[table.kind == "plane"]
    heights = [(point - [0, 0, 0.5]) @ normal for point, normal in zip(planes.point, planes.axis, strict=True)]
    assert sorted(heights) == pytest.approx([0.5, 0.5, 1, 1, 2, 2])


def test_a_smooth_body_is_parted_at_its_fillets_though_its_coordinates_are_rounded():
    turns = np.linspace(0, np.pi / 2, 9)
    arc = 0.25 * np.c_[np.cos(turns), np.sin(turns)] + [0.75, 0.5]
    mesh = trimesh.creation.revolve(np.r_[[[0, -0.75]], arc[::-1] * [1, -1], arc, [[0, 0.75]]], sections=48)
    mesh.vertices = mesh.vertices.round(5)
    table = gc.Gamla().fit(dataset(mesh)).primitives()
    assert sorted(table.kind) == ["cylinder", "plane", "plane", "torus", "torus"]
    rings = table[table.kind == "torus"]
    assert [*rings.radius, *rings.tube_radius] == pytest.approx([0.75, 0.75, 0.25, 0.25], abs=1e-4)


def test_a_noisy_pipe_is_a_cylinder_and_a_saddle_is_nothing():
    table = fitted(pipe, count=5_000, noise=0.003).primitives()
    assert table.kind.tolist() == ["cylinder"]
    assert table.radius[0] == pytest.approx(0.5, abs=3e-4)
    assert fitted(saddle, count=3_000).primitives().empty
