import numpy as np
import pytest
from exact import cube, fitted, moebius, noisy, pipe, rms, roll, roll_unrolled, saddle, sphere, square, torus
from scipy.linalg import orthogonal_procrustes

import gamla_core as gc


def chart_error(model, u, v):
    found, true = model.transform(roll(u, v)), roll_unrolled(u, v)
    found, true = found - found.mean(axis=0), true - true.mean(axis=0)
    return rms(found @ orthogonal_procrustes(found, true)[0] - true) / rms(true)


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_the_roll_unrolls_at_true_scale(noise):
    model = fitted(roll, noise=noise)
    assert model.n_charts_ == 1
    assert chart_error(model, *square(1_000, seed=3)) < 0.003


def test_uneven_density_does_not_bend_the_chart():
    u, v = square(12_000)
    model = gc.Gamla(dim=2).fit(noisy(roll(u, v**3), 0.002))
    assert (model.n_charts_, model.report_.rims) == (1, 1)
    assert chart_error(model, *square(1_000, seed=3)) < 0.005


def test_noise_is_measured_and_averaged_away():
    model = fitted(roll, noise=0.01)
    assert model.report_.noise == pytest.approx(0.01, rel=0.15)
    assert model.report_.rms == pytest.approx(0.01, rel=0.15)
    assert rms(model.distance(roll(*square(1_000, seed=3)))) < 1e-3


@pytest.mark.parametrize("shape", [sphere, torus, pipe])
def test_a_fit_is_as_near_the_truth_as_the_denoised_points(shape):
    def from_truth(points):
        if shape is torus:
            return np.hypot(np.hypot(*points[:, :2].T) - 1, points[:, 2]) - 0.4
        return np.linalg.norm(points, axis=1) - 2 if shape is sphere else np.hypot(*points[:, :2].T) - 0.5

    points = noisy(shape(*square(15_000)), 0.005)
    feet = gc.Gamla(dim=2).fit(points).project(points)
    assert rms(from_truth(feet)) < 1.15 * rms(from_truth(gc.denoise(points)))


def test_a_dent_survives_smoothing():
    points = saddle(*square(15_000))
    points[:, 2] -= 0.02 * np.exp(-np.square(points[:, :2]).sum(axis=1) / (2 * 0.05**2))
    points = noisy(points, 0.003)
    assert abs(gc.Gamla(dim=2).fit(points).distance([[0, 0, -0.02]])[0]) < 0.005


def test_scan_lines_make_one_surface():
    model = gc.Gamla(dim=2).fit(saddle(*np.mgrid[:1:25j, :1:400j].reshape(2, -1)))
    assert (model.report_.pieces, model.report_.rims) == (1, 1)
    assert rms(model.distance(saddle(*square(500)))) < 1e-3


def test_units_and_map_coordinates_do_not_matter():
    points, shift = saddle(*square(3_000)), np.array([637_000.0, 4_849_000.0, 400.0])
    near, far = gc.Gamla(dim=2).fit(points), gc.Gamla(dim=2).fit(points + shift)
    large = gc.Gamla(dim=2).fit(points * 1_000)
    probe = points[:200] + [0, 0, 0.01]
    assert far.project(probe + shift) - shift == pytest.approx(near.project(probe), abs=1e-6)
    assert large.normals(probe * 1_000) == pytest.approx(near.normals(probe), abs=1e-6)
    assert large.curvature(probe * 1_000).gaussian * 1e6 == pytest.approx(near.curvature(probe).gaussian, abs=1e-4)


def test_the_same_seed_gives_the_same_model():
    points = noisy(torus(*square(5_000)), 0.004)
    first, second = (gc.Gamla(dim=2, random_state=4).fit(points).transform(points[:100]) for _ in range(2))
    assert np.array_equal(first, second)


def test_ground_faces_up():
    assert (fitted(saddle).normals(saddle(*square(50)))[:, 2] > 0).all()


def seam_angle(model):
    turns = np.linspace(0, 1, 721)
    jumps = np.linalg.norm(np.diff(model.transform(pipe(turns, np.full_like(turns, 0.5))), axis=0), axis=1)
    return 360 * turns[jumps.argmax()]


def test_a_pipe_unrolls_to_its_girth_and_its_seam_moves():
    model = fitted(pipe)
    assert model.n_charts_ == 1
    assert np.ptp(model.transform(pipe(*square(20_000, seed=2))), axis=0) == pytest.approx([2, np.pi], rel=0.005)
    assert (seam_angle(fitted(pipe, seam=130.0)) - seam_angle(fitted(pipe, seam=40.0))) % 360 == pytest.approx(
        90, abs=2
    )


def test_a_coarse_mesh_is_sampled_by_area():
    sides = 48
    boundary = np.arange(sides)
    vertices = np.r_[pipe(boundary / sides, boundary * 0), pipe(boundary / sides, boundary * 0 + 1)]
    following = (boundary + 1) % sides
    faces = np.r_[np.c_[boundary, following, boundary + sides], np.c_[following, following + sides, boundary + sides]]
    model = gc.Gamla(dim=2).fit(gc.Dataset(vertices, faces=faces))
    assert np.ptp(model.transform(pipe(*square(5_000))), axis=0) == pytest.approx([2, np.pi], rel=0.01)


@pytest.mark.parametrize("shape", [sphere, torus])
def test_one_chart_can_be_asked_for(shape):
    model, points = fitted(shape, count=4_000, charts=1), shape(*square(500, seed=2))
    assert (model.n_charts_, model.report_.folds) == (1, 0)
    assert model.report_.stretch > 0.01
    assert np.quantile(np.linalg.norm(model.inverse_transform(model.transform(points)) - points, axis=1), 0.98) < 2e-3


def test_a_moebius_strip_has_no_sides():
    model = fitted(moebius)
    assert (model.report_.sided, model.report_.rims) == (False, 1)
    assert "one_sided" in model.report_.codes
    assert (model.distance(noisy(moebius(*square(500)), 0.01)) >= 0).all()


def test_strays_are_counted_and_bend_nothing():
    points = torus(*square(15_000))
    outliers = np.random.default_rng(3).uniform(points.min(axis=0), points.max(axis=0), (300, 3))
    model = gc.Gamla(dim=2).fit(np.r_[points, outliers])
    assert (model.report_.pieces, model.report_.genus) == (1, 1)
    assert 230 < model.report_.strays <= 300
    assert model.describe(outliers)["stray"].sum() == pytest.approx(model.report_.strays, rel=0.1)
    assert rms(model.distance(points)) < 5e-4
    assert model.report_.rms == pytest.approx(rms(model.distance(np.r_[points, outliers])), rel=0.6)
    assert model.report_.inlier_rms < 2e-3 < 0.1 < model.report_.maximum
    assert {"outliers", "rms_from_outliers"} <= set(model.report_.codes)


def test_tight_bends_that_are_no_creases_are_reported_where_they_are():
    def rounded_cube(u, v):
        core = cube(u, v).clip(0.04, 0.96)
        return core + 0.04 * (cube(u, v) - core) / np.linalg.norm(cube(u, v) - core, axis=1, keepdims=True)

    model, points = fitted(rounded_cube), rounded_cube(*square(3_000, seed=2))
    from_edge = np.sort(np.minimum(points, 1 - points), axis=1)[:, 1]
    sharp = model.describe(points)["sharp"].to_numpy()
    assert not len(model.creases().faces)
    assert "rounded_edges" in model.report_.codes
    assert sharp[from_edge < 0.02].mean() > 0.3
    assert not sharp[from_edge > 0.12].any()


def test_a_filled_volume_is_called_bad():
    report = gc.Gamla(dim=2).fit(np.random.default_rng(0).random((4_000, 3))).report_
    assert report.verdict == "bad"
    assert "fills_space" in report.codes


def test_progress_runs_to_the_end_and_can_stop_the_fit():
    points, steps = saddle(*square(1_000)), []
    gc.Gamla(dim=2).fit(points, on_step=steps.append)
    fractions, errors = [step.fraction for step in steps], [step.error for step in steps if step.error is not None]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert errors[-1] < errors[0]

    def stop(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gc.Gamla(dim=2).fit(points, on_step=stop)
