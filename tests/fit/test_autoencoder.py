import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from table_models import blobs, bowl, fitted_blobs, fitted_bowl, phenotypes, rms

import gamla_core as gc
from gamla_core import samples
from gamla_core.fit import autoencoder

RNG = np.random.default_rng(0)


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(autoencoder, "_STEPS_A_ROW", 1)


def test_the_dimension_and_the_noise_of_a_table_are_found():
    report = phenotypes().report_
    assert (phenotypes().dim_, report.dim_estimated, report.verdict) == (3, True, "good")
    assert report.noise == pytest.approx(0.125, rel=0.15)
    assert report.explained > report.linear_explained


def test_images_are_reproduced_far_better_than_by_pca():
    model, new = fitted_blobs(), blobs(100, seed=1)
    rows, linear = new.reshape(100, -1), PCA(2).fit(blobs(300).reshape(300, -1))
    assert model.manifold_.image_shape == (12, 12)
    assert rms(model.project(new) - rows) < 0.15 * rms(linear.inverse_transform(linear.transform(rows)) - rows)


def test_in_codimension_one_r_is_a_signed_distance():
    rows = bowl(200, seed=1) * [0.8, 0.8, 0.8, 0.64]
    normals = np.c_[-0.8 * rows[:, :3], np.ones(200)]
    offsets = RNG.uniform(-0.1, 0.1, (200, 1))
    found = fitted_bowl().equation(rows + offsets * normals / np.linalg.norm(normals, axis=1, keepdims=True))
    assert min(rms(found - offsets), rms(found + offsets)) < 0.003


def test_linear_data_is_fitted_exactly(briefly):
    rows = RNG.normal(size=(100, 3)) @ RNG.normal(size=(3, 7)) + 5
    assert rms(gc.Gamla(3).fit(rows).distance(rows)) < 1e-10


@pytest.mark.parametrize(("columns", "dim"), [(2, None), (2, 1), (3, 1), (5, None), (5, 4)])
def test_a_filled_volume_is_judged_bad(columns, dim, briefly):
    assert gc.Gamla(dim).fit(np.random.default_rng(1).random((250, columns))).report_.verdict == "bad"


def test_a_wild_value_is_left_out_and_an_extreme_one_is_named(briefly):
    table = pd.DataFrame(bowl(200), columns=list("abcd"))
    table.loc[0, "a"], table.loc[1, "b"] = 999_999, 999
    model = gc.Gamla(standardize=True).fit(table)
    assert model.manifold_.frame.spread[0] == pytest.approx(3**-0.5, rel=0.1)
    assert model.report_.strays == 1
    assert "'b'" in dict(zip(model.report_.codes, model.report_.findings, strict=True))["extreme_values"]
    assert model.predict(table[:2]).tolist() == [-1, -1]


def test_new_columns_are_matched_by_name_and_text_is_ignored():
    table = samples.make("knockouts", 20).to_frame()
    expected = phenotypes().transform(samples.make("knockouts", 20))
    assert phenotypes().transform(table[table.columns[::-1]]) == pytest.approx(expected)
    with pytest.raises(gc.InputError, match="glucose_mg_dl"):
        phenotypes().transform(table.rename(columns={"glucose_mg_dl": "sugar"}))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"dim": 0}, "whole number from 1"),
        ({"dim": 1.5}, "whole number"),
        ({"dim": 4}, "below the number of columns"),
        ({"recipe": "fast"}, "'auto' or 'paper'"),
        ({"layers": (4, 8, 2, 8, 4)}, "recipe='paper'"),
        ({"recipe": "paper", "layers": (3, 8, 2, 8, 3)}, "the data's 4 columns"),
        ({"recipe": "paper", "layers": (4, 3, 2, 3, 4)}, "narrower"),
        ({"recipe": "paper", "layers": (4, 8, 2, 8, 4), "dim": 1}, "bottleneck of 2"),
        ({"charts": 2}, "'auto' or 1"),
        ({"seam": np.nan}, "angle"),
        ({"standardize": "yes"}, "True, False or None"),
        ({"false_alarm_rate": 5}, "a share from"),
        ({"device": "tpu"}, "not available"),
        ({"random_state": -1}, "whole number from 0"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(gc.InputError, match=words):
        gc.Gamla(**settings).fit(bowl(30))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (bowl(4), "at least 7 complete rows"),
        (np.full((50, 3), np.nan), "only 0 samples"),
        (np.full((50, 3), 0.1), "all the same|are the same"),
        (np.tile(bowl(3), (20, 1)), "distinct rows"),
        (np.outer(RNG.random(500), [1, 2, 3]) + 1e6, "on one line"),
        (RNG.random((50, 1)), "two columns"),
        (RNG.random(50), r"shape \(N, n\)"),
        (pd.DataFrame({"a": [1.0, 2], "b": [3, 4], "name": ["p", "q"]}), "leave out 'name'"),
    ],
)
def test_bad_rows_get_one_sentence(rows, words):
    with pytest.raises(gc.InputError, match=words):
        gc.Gamla(2).fit(rows)


def test_a_pipeline_clones_repeats_itself_and_gives_tables(briefly):
    table = pd.DataFrame(bowl(60), columns=list("abcd"), index=range(100, 160))
    pipeline = make_pipeline(StandardScaler(), gc.Gamla(2)).set_output(transform="pandas")
    found = pipeline.fit_transform(table)
    assert (list(found.columns), list(found.index)) == (["z1", "z2"], list(table.index))
    assert clone(pipeline).fit(table).transform(table).equals(found)
    assert pipeline.inverse_transform(found).shape == table.shape
    assert set(pipeline.predict(table)) <= {-1, 1}


def test_scikit_learns_checks(briefly):
    departures = {
        "check_fit2d_predict1d": "a flat array is taken as one point",
        "check_dtype_object": "bad input is a ValueError, not a TypeError",
        "check_n_features_in_after_fitting": "the message has other words",
        "check_estimators_empty_data_messages": "the message has other words",
    }
    check_estimator(gc.Gamla(false_alarm_rate=0.1), expected_failed_checks=departures, on_skip=None)
