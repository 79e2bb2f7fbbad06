"""Every numeric option has a limit, which the docs state."""

import math
from pathlib import Path

import numpy as np
import pytest
from exact import fitted, sphere, square
from table_models import bowl

import gamla_core as gc
from gamla_core import flows, isolating, samples, studies
from gamla_core.deliverables import deviation_map, flat_pattern, section_series
from gamla_core.numerics import limits

ROWS = bowl(60)


def ball():
    return fitted(sphere)


CALLS = {
    "dim": lambda value: gc.Gamla(value).fit(ROWS),
    "smoothness": lambda value: gc.Gamla(smoothness=value).fit(ROWS),
    "keep_pieces": lambda value: gc.Gamla(keep_pieces=[value]).fit(ROWS),
    "every": lambda value: section_series(ball(), value, along="z"),
    "tolerance": lambda value: ball().primitives(value),
    "seam": lambda value: gc.Gamla(seam=value).fit(ROWS),
    "false_alarm_rate": lambda value: gc.Gamla(false_alarm_rate=value).fit(ROWS),
    "layers": lambda value: gc.Gamla(recipe="paper", layers=(4, value, 2, value, 4)).fit(ROWS),
    "hidden": lambda value: ball().compact_formula([value]),
    "quads": lambda value: ball().quad_mesh(value),
    "edge_length": lambda value: ball().quad_mesh(edge_length=value),
    "rotation": lambda value: ball().grid_lines(rotation=value),
    "c": lambda value: ball().level_set(value),
    "extend": lambda value: ball().level_set(0, value),
    "order": lambda value: ball().taylor([0, 0, 2], value),
    "coordinates": lambda value: ball().taylor([0, 0, value]),
    "threshold": lambda value: ball().taylor([0, 0, 2]).latex(value),
    "steps": lambda value: ball().interpolate([0, 0, 2], [0, 2, 0], value),
    "n_types": lambda value: ball().explain([[0, 0, 3]], value),
    "stiffness": lambda value: deviation_map(ball(), ROWS[:, :3], value),
    "count": lambda value: samples.make("torus", value),
    "noise": lambda value: samples.make("torus", noise=value),
    "radius": lambda value: gc.denoise(ROWS, "yx19", radius=value),
    "n_clusters": lambda value: gc.cluster_cells(np.abs(ROWS), value),
    "random_state": lambda value: gc.cluster_cells(np.abs(ROWS), random_state=value),
    "start": lambda value: flows.principal_flow(ROWS, start=[0, 0, 0, value]),
    "rays": lambda value: flows.principal_submanifold(ROWS, rays=value),
    "repeats": lambda value: studies.dimension_test(ROWS, repeats=value),
    "widths": lambda value: studies.structure_study(ROWS, widths=[value]),
    "levels": lambda value: studies.noise_study(ROWS, [value]),
    "n_jobs": lambda value: studies.noise_study(ROWS, n_jobs=value),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_library_refuses_what_is_out_of_range_by_name(name):
    for value in (math.nan, math.inf, -math.inf, 10**40):
        with pytest.raises(gc.InputError, match=name):
            CALLS[name](value)


@pytest.mark.parametrize(
    "call",
    [
        lambda: samples.make("rotating-shape", 10**7),
        lambda: studies.structure_study(ROWS, [4], [10_000]),
        lambda: studies.noise_study(ROWS, repeats=1_000, depth=1, width=1_000),
        lambda: gc.Gamla(recipe="paper", layers=(4, 16_000, 16_000, 2, 8, 8, 4)).fit(ROWS),
    ],
)
def test_options_that_are_too_much_together_are_refused(call):
    with pytest.raises(gc.InputError, match="too many|would train"):
        call()


def test_a_smoothness_beyond_the_shape_and_a_scan_beyond_any_scale_are_refused():
    with pytest.raises(gc.InputError, match="smooth the whole shape away"):
        gc.Gamla(smoothness=100).fit(ROWS[:, :3])
    with pytest.raises(gc.InputError, match="Aligning needs"):
        ball().align(ROWS[:, :3] * 1e200)


def test_the_largest_double_is_a_missing_value_to_every_question(tmp_path):
    rows = np.r_[sphere(*square(200)), [[0, 0, -np.finfo(float).max]]]
    assert np.isnan(ball().distance(rows)).nonzero()[0].tolist() == [200]
    assert ball().describe(rows)["z1"].isna().sum() == ball().explain(rows).table["score"].isna().sum() == 1
    assert np.isnan(deviation_map(ball(), rows).values).sum() == 1
    np.save(tmp_path / "rows.npy", rows)
    assert "missing in 1 row" in gc.read(tmp_path / "rows.npy").notes[-1]


def test_a_unit_is_spelled_and_refused_alike_everywhere(tmp_path):
    gc.write(tmp_path / "a.ply", gc.Dataset(ROWS[:, :3]), unit="Micron")
    assert gc.read(tmp_path / "a.ply").unit == flat_pattern(ball(), "um").unit == "µm"
    with pytest.raises(gc.InputError, match="not 'furlong'"):
        gc.write(tmp_path / "a.ply", gc.Dataset(ROWS[:, :3]), unit="furlong")


@pytest.mark.parametrize("step", ["box=nan:,:,:", {"step": "thin", "spacing": 10**400}])
def test_an_isolating_step_takes_only_real_numbers(step):
    with pytest.raises(gc.InputError):
        isolating.isolate(gc.Dataset(ROWS[:, :3]), step)


def test_the_docs_state_every_limit():
    text = (Path(__file__).parents[2] / "docs" / "command.md").read_text(encoding="utf-8")
    for name, limit in vars(limits).items():
        if isinstance(limit, limits.Limit):
            assert str(limit).partition(" from ")[2] in text, name
        elif name.isupper() and isinstance(limit, int):
            assert f"{limit:,}" in text, name
