import runpy
from dataclasses import replace

import numpy as np
import pytest
import torch
from exact import cube, fitted, noisy, rms, saddle, square, torus
from solids import total_length

import gamla_core as gc
from gamla_core.fit.diagnostics.surface import _is_cracked
from gamla_core.meshes.topology import joins_along
from gamla_core.pointcloud.noise_estimation import estimate_scales
from gamla_core.pointcloud.sharpness import may_have_creases


def can(u, v):
    """A closed cylinder of radius 0.5 and height 1, evenly covered."""
    part = np.arange(len(u)) % 6
    radius, angle = np.where(part < 2, 0.5 * np.sqrt(v), 0.5), 2 * np.pi * u
    return np.c_[radius * np.cos(angle), radius * np.sin(angle), np.where(part < 2, part, v)]


def roof(u, v):
    """An open sheet with one fold of 53 degrees."""
    return np.c_[u, v, -0.5 * np.abs(u - 0.5)]


def crease_length(model):
    creases = model.creases()
    return total_length(creases.vertices, creases.faces)


def test_a_noisy_cube_has_twelve_edges_and_eight_corners():
    model = fitted(cube, noise=0.002)
    creases = model.creases()
    corners = creases.vertices[np.bincount(creases.faces.ravel()) == 3]
    assert crease_length(model) == pytest.approx(12, rel=0.01)
    assert len(corners) == 8 and np.abs(corners - corners.round()).max() < 0.004
    assert (model.report_.verdict, model.report_.genus) == ("good", 0)
    probes = np.random.default_rng(0).uniform(-1, 2, (2_000, 3))
    beyond = np.abs(probes - 0.5) - 0.5
    true = np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0)
    assert np.abs(model.distance(probes) - true).max() < 0.004


def test_four_faces_meet_in_one_corner_and_the_quads_keep_it():
    points = np.random.default_rng(0).laplace(size=(12_000, 3))
    model = gc.Gamla(dim=2).fit(points / np.abs(points).sum(axis=1, keepdims=True))
    degrees, quads = np.bincount(model.creases().faces.ravel()), model.quad_mesh(1_500)
    assert degrees[degrees != 2].tolist() == [4] * 6
    assert np.abs(np.abs(quads.vertices).sum(axis=1) - 1).max() < 1e-3


def cone(u, v):
    """Closed, of radius 1 and height 1, so that its rim is an edge of 45 degrees."""
    radius, is_base = np.sqrt(v), np.arange(len(u)) % 12 < 5
    return np.c_[radius * np.cos(2 * np.pi * u), radius * np.sin(2 * np.pi * u), np.where(is_base, 0, 1 - radius)]


@pytest.mark.parametrize("seed", range(4))
def test_an_acute_edge_is_closed_and_sharp_and_no_clutter(seed):
    model = gc.Gamla(dim=2).fit(noisy(cone(*square(8_000, seed=seed)), 0.001))
    assert (model.report_.pieces, model.report_.rims, model.report_.codes) == (1, 0, ())
    assert crease_length(model) == pytest.approx(2 * np.pi, rel=0.02)
    assert model.volume_ == pytest.approx(np.pi / 3, rel=0.003)


def test_a_crack_in_the_control_mesh_is_told_from_a_boundary():
    whole = fitted(roof, count=5_000, noise=0.001).manifold_.control_mesh
    sources, cells = whole.topology.split(joins_along(whole.topology, whole.creases))
    assert not _is_cracked(whole)
    assert _is_cracked(replace(whole, vertices=whole.vertices[sources], cells=cells))


def test_normals_and_curvature_beside_a_crease_are_the_faces_own():
    model, angles = fitted(can), np.linspace(0, 6, 50)
    outward = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
    side, lid = 0.5 * outward + [0, 0, 0.998], 0.498 * outward + [0, 0, 1]
    assert crease_length(model) == pytest.approx(2 * np.pi, rel=0.005)
    assert np.abs(model.normals(side) - outward).max() < 0.01
    assert np.abs(model.normals(lid) - [0, 0, 1]).max() < 0.01
    assert np.median(model.curvature(side).k1) == pytest.approx(2, rel=0.05)
    assert np.abs(model.curvature(lid).mean).max() < 0.05
    assert rms(model.distance(can(*square(2_000, seed=2)))) < 5e-5


def test_a_fold_runs_from_boundary_to_boundary():
    model = fitted(roof, count=5_000, noise=0.001)
    assert crease_length(model) == pytest.approx(1, abs=0.03)
    assert np.abs(model.creases().vertices[:, 0] - 0.5).max() < 0.004
    assert (model.report_.charts, model.report_.rims) == (1, 1)


def test_a_creased_model_is_saved_and_exported_whole(tmp_path):
    model, points = fitted(can), noisy(can(*square(200, seed=2)), 0.05)
    model.save(tmp_path / "can.gamla")
    (tmp_path / "can.py").write_text(model.to_numpy())
    assert np.array_equal(gc.load(tmp_path / "can.gamla").equation(points), model.equation(points))
    assert np.allclose(runpy.run_path(tmp_path / "can.py")["equation"](points), model.equation(points), atol=1e-7)


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize(("shape", "is_creased"), [(torus, False), (saddle, False), (can, True), (roof, True)])
def test_only_creased_shapes_are_searched_for_creases(shape, is_creased, noise):
    points = torch.from_numpy(noisy(shape(*square(10_000)), noise))
    assert may_have_creases(points, estimate_scales(points, 2)) == is_creased


def test_denoising_keeps_a_crease():
    clean = roof(*square(6_000))
    result = gc.denoise(noisy(clean, 0.003))[np.abs(clean[:, 0] - 0.5) < 0.01]
    assert rms(result[:, 2] + 0.5 * np.abs(result[:, 0] - 0.5)) < 0.4 * 0.003


@pytest.mark.parametrize(("gap", "verdict"), [(0.04, "doubtful"), (0.3, "good")])
def test_a_small_closed_piece_that_all_but_touches_the_rest_may_be_part_of_it(gap, verdict):
    ball = np.random.default_rng(0).normal(size=(20_800, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    report = gc.Gamla(dim=2).fit(np.r_[ball[:20_000], 0.2 * ball[20_000:] + [1.2 + gap, 0, 0]]).report_
    assert (report.pieces, report.verdict) == (2, verdict)
