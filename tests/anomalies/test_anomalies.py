from copy import copy
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from table_models import blobs, bowl, circle, fitted_blobs, fitted_bowl, phenotypes

import gamla_core as gc
from gamla_core import samples
from gamla_core.anomalies import scoring
from gamla_core.fit import autoencoder
from gamla_core.fit.preparation import frame_for
from gamla_core.model.baseline import Baseline

KNOCKOUTS = samples.make("knockouts", 1_000, seed=3)


@pytest.mark.parametrize(("rate", "slack"), [(0.01, 0.012), (0.1, 0.04)])
def test_false_alarms_come_at_the_chosen_rate_with_no_new_fit(rate, slack):
    model = copy(phenotypes()).set_params(false_alarm_rate=rate)
    assert (model.predict(samples.make("controls", 3_000, seed=5)) == -1).mean() == pytest.approx(rate, abs=slack)


def test_p_values_go_on_past_the_last_held_out_row():
    shares = np.arange(1, 201) / 201
    pareto = Baseline(np.sort(shares ** (-1 / 3)), np.zeros((1, 2)))
    assert scoring.threshold(pareto, 0.2) == pytest.approx(0.2 ** (-1 / 3), rel=0.01)
    assert scoring.threshold(pareto, 1e-4) == pytest.approx(1e-4 ** (-1 / 3), rel=0.15)
    assert scoring.p_values(pareto, np.array([scoring.threshold(pareto, 1e-4)])) == pytest.approx(1e-4)


def test_planted_types_are_found_under_the_same_numbers_for_any_seed():
    planted = KNOCKOUTS.labels != "normal"
    wanted = np.where(KNOCKOUTS.labels == "metabolic", 1, 2)[planted]
    for seed in (0, 1):
        assert (phenotypes(seed).predict(KNOCKOUTS)[planted] == -1).mean() > 0.75
        assert (phenotypes(seed).categorize(KNOCKOUTS)[planted] == wanted).mean() > 0.97


@pytest.mark.parametrize("column", KNOCKOUTS.names)
def test_one_wrong_column_is_named_with_its_excess_in_its_own_units(column):
    rows = samples.make("controls", 40, seed=5).to_frame().set_index("mouse")
    spread = rows[column].std()
    table = phenotypes().explain(rows.assign(**{column: rows[column] + 4 * spread})).table
    assert list(table.index) == list(rows.index)
    assert (table["cause"] == column).mean() > 0.8
    assert table["cause_excess"].median() == pytest.approx(4 * spread, rel=0.1)
    assert (table["cause_expected"] - rows[column]).abs().median() < 0.4 * spread


def test_a_row_on_the_manifolds_extension_is_an_anomaly():
    model = phenotypes()
    far = model.inverse_transform([1.5 * model.chart_ranges_[:, 1]])
    found = model.describe(far).iloc[0]
    assert found["distance"] < model.report_.rms < found["beyond"]
    assert found["anomaly"]
    assert model.supports(model.transform(model.explain(far).expected)).all()


def test_on_thin_data_a_broken_relation_counts_though_it_is_smaller_than_the_gaps():
    rows = bowl(50, seed=1)
    table = fitted_bowl().explain(np.r_[rows + [0, 0, 0, 0.08], rows - [0, 0, 0, 0.08]]).table
    assert table["anomaly"].all()
    assert abs(table["side"][:50].sum() - table["side"][50:].sum()) == 100


def test_a_direction_that_the_chart_lacks_does_not_drown_a_broken_relation():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(6, 6))).Q
    normal = rng.uniform(-1, 1, (3_000, 6)) * [3, 3, 1, 0.03, 0.03, 0.03]
    model = gc.Gamla(dim=2, standardize=False, random_state=0).fit(normal[:2_000] @ turn)
    broken = normal[2_500:] + np.eye(6)[3] * 0.5
    assert (model.predict(broken @ turn) == -1).mean() > 0.7
    assert (model.predict(normal[2_000:2_500] @ turn) == -1).mean() < 0.1


def test_an_images_residual_shows_the_fault():
    picture = blobs(1, seed=2)
    picture[0, 10, 1] += 1
    found = copy(fitted_blobs()).set_params(false_alarm_rate=0.05).explain(picture)
    assert found.table["anomaly"].all()
    assert found.deviations.reshape(12, 12)[10, 1] == pytest.approx(1, abs=0.05)


def test_beside_a_shape_the_types_are_its_two_sides():
    model = gc.Gamla(1).fit(circle(1_000) + np.random.default_rng(0).normal(0, 0.01, (1_000, 2)))
    found = model.explain(np.r_[circle(30, 2.2), circle(30, 1.8)])
    assert found.table["type"].tolist() == [1] * 30 + [2] * 30
    assert found.table["side"].tolist() == [1] * 30 + [-1] * 30


def test_nothing_to_explain_is_no_error():
    found = phenotypes().explain(pd.DataFrame(np.nan, range(2), KNOCKOUTS.names))
    assert (found.summary(0.01)["Incomplete rows"], len(found.types), found.ids()) == ("2", 0, [])


def assays(count, seed):
    """Five independent columns and a ratio of two. The first is skewed, so a few normal rows lie far out in it."""
    rng = np.random.default_rng(seed)
    hormone, (age, total, uptake, other) = rng.lognormal(0, 0.9, count), rng.normal(1, 0.15, (4, count))
    ratio = total / uptake * rng.normal(1, 0.005, count)
    return pd.DataFrame(
        {"hormone": hormone, "age": age, "total": total, "uptake": uptake, "other": other, "ratio": ratio}
    )


def growth(count, seed):
    """A curve in four columns."""
    rng = np.random.default_rng(seed)
    day = rng.uniform(0, 3, count)
    columns = {"day": day, "mass": np.exp(day), "rhythm": np.sin(2 * day), "area": day**2}
    return pd.DataFrame(columns) * rng.normal(1, 0.01, (count, 4))


@cache
def model_of(table, dim):
    with patch.object(autoencoder, "_STEPS_A_ROW", 1):
        return gc.Gamla(dim, standardize=True).fit(table(1_000, 0))


@pytest.mark.parametrize(("table", "dim"), [(assays, 5), (growth, 1)])
@pytest.mark.parametrize("spreads", [-8, 8])
def test_an_extreme_value_is_the_first_cause_in_any_column(table, dim, spreads):
    model, usual, rows = model_of(table, dim), table(1_000, 0), table(40, 1)
    for column, values in usual.items():
        faulty = rows.assign(**{column: values.mean() + spreads * values.std()})
        causes = model.explain(faulty).table["cause"]
        assert (causes == column).mean() >= 0.9, column
        assert model.describe(faulty)["cause"].tolist() == causes.tolist()


def test_a_row_in_a_sparse_place_is_not_its_own_expected_row():
    model, rows = copy(model_of(assays, 5)).set_params(false_alarm_rate=0.05), assays(600, 2)
    found = model.explain(rows).table.query("anomaly")
    excess = found["cause_excess"].abs() / rows.std()[found["cause"]].to_numpy()
    assert len(found) > 15 and (excess > 0.1).mean() > 0.9


def test_columns_of_float32_rounding_hide_no_fault():
    def with_rounding(data, seed):
        constants = np.float32([0.1, 37.2, 1013.25, 3e9])
        bits = np.random.default_rng(seed).integers(0, 2, (len(data), 4))
        return np.c_[data.points, constants + bits * np.spacing(constants)]

    rows = with_rounding(samples.make("controls", 600), 0)
    with patch.object(autoencoder, "_STEPS_A_ROW", 1):
        model = gc.Gamla(standardize=True).fit(rows)
    # 15 times the noise, and well within the column's range.
    faulty = with_rounding(samples.make("controls", 100, seed=1), 1) + 15 * 0.125 * rows.std(axis=0) * np.eye(13)[3]
    assert model.dim_ == 3
    assert (model.predict(faulty) == -1).mean() > 0.9


def test_clock_times_are_not_taken_for_rounding():
    rows = np.c_[1.7e9 + np.linspace(0, 200, 500), np.arange(500)]
    assert frame_for(rows, True).spread == pytest.approx(rows.std(axis=0))


def test_measurements_are_standardized_by_default_and_bare_tables_are_not():
    data = samples.make("controls", 60)
    with patch.object(autoencoder, "_STEPS_A_ROW", 1):
        fits = [gc.Gamla(3).fit(data), gc.Gamla(3).fit(data.points), gc.Gamla(3, standardize=False).fit(data)]
    assert [model.standardized_ for model in fits] == [True, False, False]
    assert fits[0].manifold_.frame.spread == pytest.approx(data.points.std(axis=0))
