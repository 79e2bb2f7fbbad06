"""The published methods against their published errors, and `denoise` as a user calls it."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import gamla_core as gc
from gamla_core import cli, denoising, samples
from gamla_core.denoising.contraction import Contraction
from gamla_core.denoising.projectors import ZeroSet

QUICK = ["auto", "gamla", "ysl23", "yx19", "cf18"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def sphere(rng, count, width, noise=0.0):
    points = rng.normal(size=(count, width))
    return points / np.linalg.norm(points, axis=1, keepdims=True) + noise * rng.normal(size=points.shape)


def off_sphere(points):
    return np.abs(np.linalg.norm(points, axis=1) - 1)


def torus(rng, count, width, noise=0.0):
    around, tube = rng.uniform(0, 2 * np.pi, (2, 4 * count))
    ring = (2 + np.cos(tube)) / 3
    points = np.c_[ring * np.cos(around), ring * np.sin(around), np.sin(tube) / 3][rng.random(4 * count) < ring]
    return points[:count] + noise * rng.normal(size=(count, width))


def off_torus(points):
    return np.abs(np.hypot(np.hypot(points[:, 0], points[:, 1]) - 2 / 3, points[:, 2]) - 1 / 3)


@pytest.mark.parametrize(
    ("shape", "width", "count", "noise", "yx19", "cf18"),
    [  # the radius as a multiple of sqrt(noise), and the mean error in the authors' saved results
        (sphere, 2, 300, 0.02, (2.0, 0.0054), (1.6, 0.0058)),
        (sphere, 2, 300, 0.04, (1.8, 0.0094), (2.0, 0.0108)),
        (sphere, 2, 300, 0.06, (1.6, 0.0129), (1.8, 0.0137)),
        (sphere, 3, 1000, 0.02, (2.5, 0.0102), (2.5, 0.0118)),
        (sphere, 3, 1000, 0.04, (2.0, 0.0148), (3.0, 0.0228)),
        (sphere, 3, 1000, 0.06, (2.0, 0.0226), (2.5, 0.0215)),
        (torus, 3, 500, 0.01, (1.0, 0.0099), (1.0, 0.0137)),
    ],
)
def test_yx19_and_cf18_reach_their_published_errors(rng, shape, width, count, noise, yx19, cf18):
    for fefferman, (factor, published) in enumerate([yx19, cf18]):
        errors = []
        for _ in range(10 if width == 2 else 3):
            points = torch.from_numpy(shape(rng, count, width, noise))
            queries = shape(rng, 100, width) + rng.uniform(-0.5, 0.5, (100, width)) * (noise / width) ** 0.5
            projected = ZeroSet(points, width - 1, factor * noise**0.5, fefferman=fefferman)(torch.from_numpy(queries))
            errors.append((off_sphere if shape is sphere else off_torus)(projected.numpy()))
        assert np.mean(errors) == pytest.approx(published, rel=0.2)


@pytest.mark.parametrize(
    ("width", "count", "noise", "released", "tapered"),
    [
        (2, 300, 0.06, 0.0152, 0.0169),
        (2, 3000, 0.06, 0.0058, 0.0109),
        (2, 30_000, 0.06, 0.0029, 0.0174),
        (2, 30_000, 0.02, 0.0012, 0.0042),
        (3, 5000, 0.06, 0.0156, 0.0188),
    ],
)
def test_ysl23_reaches_its_reference_errors(rng, width, count, noise, released, tapered):
    errors = []
    for _ in range(8 if count < 1000 else 2 if count < 10_000 else 1):
        points = torch.from_numpy(sphere(rng, count, width, noise))
        queries = sphere(rng, 300, width) + rng.uniform(-2, 2, (300, width)) * noise / width**0.5
        queries = torch.from_numpy(queries[off_sphere(queries).argsort()[150:]])
        errors.append([off_sphere(Contraction(points, noise, taper=t)(queries).numpy()).mean() for t in (False, True)])
    assert np.mean(errors, axis=0) == pytest.approx([released, tapered], rel=0.2)


@pytest.mark.parametrize("fefferman", [False, True])
def test_a_clean_plane_in_many_dimensions_gives_the_orthogonal_projection(rng, fefferman):
    basis = np.linalg.qr(rng.normal(size=(60, 2)))[0].T
    queries = rng.uniform(0.3, 0.7, (20, 2)) @ basis + 0.005 * rng.normal(size=(20, 60))
    manifold = ZeroSet(torch.from_numpy(rng.random((300, 2)) @ basis), 2, 0.15, fefferman=fefferman)
    assert manifold(torch.from_numpy(queries)).numpy() == pytest.approx(queries @ basis.T @ basis, abs=1e-9)


@pytest.mark.parametrize("method", QUICK)
def test_rows_keep_their_places_and_strays_are_flagged(rng, method):
    clean = sphere(rng, 1500, 2)
    points = clean + 0.02 * rng.normal(size=clean.shape)
    points[7], points[11] = (np.nan, 1.0), (0.1, 0.2)
    result = denoising.run(points, method)
    assert np.flatnonzero(result.outliers).tolist() == [11]
    assert np.array_equal(result.points[[7, 11]], points[[7, 11]], equal_nan=True)
    assert np.isnan(result.displacement[7]) and result.displacement[11] == 0
    moved, clean = (np.delete(rows, [7, 11], axis=0) for rows in (result.points, clean))
    assert off_sphere(moved).mean() < 0.35 * 0.016
    assert np.linalg.norm(moved - clean, axis=1).max() < 0.12
    assert (result.dim, result.noise) == (1, pytest.approx(0.02, rel=0.15))


@pytest.mark.parametrize(("dim", "width"), [(1, 2), (1, 3), (2, 3), (2, 6)])
def test_fast_effort_keeps_the_size_and_leaves_strays(rng, dim, width):
    points = np.pad(sphere(rng, 6000, dim + 1), ((0, 0), (0, width - dim - 1))) + 0.02 * rng.normal(size=(6000, width))
    points[5] *= 0.3
    result = denoising.run(points, effort="fast")
    assert (result.dim, result.noise) == (dim, pytest.approx(0.02, rel=0.15))
    assert np.flatnonzero(result.outliers).tolist() == [5] and result.displacement[5] == 0
    off = np.linalg.norm(result.points[~result.outliers], axis=1) - 1
    assert abs(off.mean()) < 0.07 * 0.02 and off.std() < 0.25 * 0.02


@pytest.mark.parametrize("fefferman", [False, True])
def test_a_query_is_projected_alike_whatever_its_company(rng, fefferman):
    points = sphere(rng, 3000, 3, 0.02)
    points = torch.from_numpy(points[(points[:, 0] > 0.7) | (rng.random(3000) < 0.3)])
    manifold = ZeroSet(points, 2, 0.25, fefferman=fefferman)
    alone = torch.cat([manifold(point[None]) for point in points[:20]])
    assert manifold(points)[:20].numpy() == pytest.approx(alone.numpy(), abs=1e-10)


@pytest.mark.parametrize("method", ["auto", "ysl23", "yx19"])
def test_units_and_origin_do_not_matter(rng, method):
    points = sphere(rng, 1000, 2, 0.03)
    far = gc.denoise(250 * points + 4e6, method)
    assert np.quantile(np.abs((far - 4e6) / 250 - gc.denoise(points, method)), 0.99) < 1e-3


def test_ysl23_turns_with_the_data(rng):
    points, turn = sphere(rng, 1500, 3, 0.03), Rotation.random(rng=rng).as_matrix()
    turned = gc.denoise(points @ turn, "ysl23", noise=0.03)
    assert turned == pytest.approx(gc.denoise(points, "ysl23", noise=0.03) @ turn, abs=1e-9)


@pytest.mark.parametrize("effort", ["full", "fast"])
def test_a_clean_cloud_comes_back_exactly(rng, effort):
    points = 37 * sphere(rng, 3000, 3) + 1e5
    assert np.array_equal(gc.denoise(pd.DataFrame(points, columns=list("xyz")), effort=effort), points)


def test_a_plane_curve_with_a_constant_column_is_a_curve(rng):
    points = gc.denoise(np.c_[sphere(rng, 1000, 2, 0.02), np.full(1000, 7.0)])
    assert points[:, 2] == pytest.approx(7.0, abs=1e-12)
    assert off_sphere(points[:, :2]).mean() < 0.2 * 0.016


def test_noisy_images_are_found_to_be_a_curve(rng):
    clean = samples.make("rotating-shape", 400, 0.0).points.reshape(400, 32, 32)[:, ::2, ::2]
    noisy = clean + 0.2 * rng.normal(size=clean.shape)
    assert denoising.run(noisy).dim == 1
    assert (gc.denoise(noisy) - clean).std() < 0.3 * 0.2


def test_a_given_model_is_projected_onto(rng):
    model, points = gc.Gamla(dim=1).fit(sphere(rng, 1000, 2, 0.02)), sphere(rng, 200, 2, 0.02)
    result = denoising.run(np.r_[points, [[0.0, 0.3]]], "gamla", model=model)
    assert result.outliers[-1] and not result.outliers[:-1].any()
    assert off_sphere(result.points[:-1]).max() < 0.01


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"method": "mls"}, "method='mls'"),
        ({"dim": 2}, "dim=2 must be below"),
        ({"method": "yx19", "radius": 1e-5}, "radius=1e-05 holds too few"),
        ({"method": "cf18", "radius": -1}, "radius=-1"),
        ({"method": "ysl23", "noise": 1e-6}, "noise=1e-06 gives a radius"),
        ({"method": "ysl23", "noise": 5}, "noise=5 is as large"),
        ({"radius": 0.1}, "radius is a setting of yx19 and cf18"),
        ({"effort": "quick"}, "effort='quick' cannot be used: give full or fast"),
        ({"method": "yx19", "effort": "fast"}, "effort is a setting of auto"),
        ({"method": "cyclegan", "steps": 0}, "steps=0"),
    ],
)
def test_a_bad_setting_is_named(rng, settings, named):
    with pytest.raises(gc.InputError, match=named):
        gc.denoise(sphere(rng, 300, 2, 0.02), **settings)


def test_data_without_a_manifold_is_refused(rng):
    with pytest.raises(gc.InputError, match="no thin manifold"):
        gc.denoise(rng.normal(size=(2000, 3)))
    with pytest.raises(gc.InputError, match="at least 24 distinct rows"):
        gc.denoise(np.tile(rng.normal(size=(5, 3)), (20, 1)))


def command(*words):
    with pytest.raises(SystemExit) as ending:
        cli.main([str(word) for word in words])
    return ending.value.code or 0


def test_the_command_keeps_attributes_and_adds_its_own(rng, tmp_path, capsys):
    table = pd.DataFrame(np.r_[sphere(rng, 800, 2, 0.02), [[0, 0]]], columns=["x", "y"]).assign(tag="a")
    table.to_csv(tmp_path / "in.csv", index=False)
    assert command("denoise", tmp_path / "in.csv", "-o", tmp_path / "out.csv") == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written) == ["x", "y", "tag", "displacement", "outlier", "noise"]
    assert written["displacement"].to_numpy() == pytest.approx(np.hypot(written.x - table.x, written.y - table.y))
    assert written["outlier"].astype(bool).tolist() == [False] * 800 + [True]
    assert command("denoise", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--drop-outliers", "--effort=fast") == 0
    assert len(pd.read_csv(tmp_path / "out.csv")) == 800
    assert command("denoise", tmp_path / "in.csv", "-o", tmp_path / "in.csv") == 1
    assert command("generate", tmp_path / "in.csv", "-o", tmp_path / "new.csv") == 1
    assert "was not written by" in capsys.readouterr().err


def test_cyclegan_estimates_cancels_noise_and_interpolates(rng, tmp_path):
    clean = sphere(rng, 1500, 2)
    np.save(tmp_path / "in.npy", 10 * (clean + 0.03 * rng.normal(size=clean.shape)) + 500)
    record, made = tmp_path / "run.denoised", tmp_path / "made.npy"
    training = ["--method", "cyclegan", "--steps", 700, "--record", record]
    assert command("denoise", tmp_path / "in.npy", "-o", made, *training) == 0

    def read():
        return (np.load(made) - 500) / 10

    assert off_sphere(read()).mean() < 0.4 * 0.024
    assert np.quantile(np.linalg.norm(read() - clean, axis=1), 0.99) < 0.15
    assert command("generate", record, "-o", made) == 0
    assert off_sphere(read()).mean() < 0.4 * 0.024
    assert (cKDTree(read()).query(clean)[0] < 0.03).mean() > 0.98
    opposite = (clean @ clean[0]).argmin()
    assert command("generate", record, "-o", made, "--between", 0, opposite, "--count", 30) == 0
    assert off_sphere(read()).max() < 0.05
    assert np.linalg.norm(read()[[0, -1]] - clean[[0, opposite]], axis=1).max() < 0.15
    assert np.linalg.norm(np.diff(read(), axis=0), axis=1).max() < 0.15
