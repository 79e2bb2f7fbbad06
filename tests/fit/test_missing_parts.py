import re

import numpy as np
import pytest
from exact import noisy, sphere, square

import gamla_core as gc
from gamla_core.fit.surface import meshing


def place_named(report, code):
    text = report.findings[report.codes.index(code)]
    return np.array(re.search(r"near \((.*?)\)", text)[1].split(", "), dtype=float)


def test_a_mast_too_thin_to_follow_is_reported_where_it_is():
    mast = np.linspace([0, 0, 2], [0, 0, 3], 25)
    model = gc.Gamla(dim=2).fit(noisy(np.r_[sphere(*square(6_000)), mast], 0.002))
    assert model.report_.verdict == "doubtful"
    assert place_named(model.report_, "missing_parts") == pytest.approx([0, 0, 2.5], abs=0.15)
    assert model.describe(mast[5:])["stray"].all()


def test_scattered_outliers_are_no_part():
    outliers = np.random.default_rng(0).uniform(-2.5, 2.5, (900, 3))
    assert gc.Gamla(dim=2).fit(np.r_[sphere(*square(6_000)), outliers]).report_.verdict == "good"


def test_a_hole_finer_than_the_control_mesh_is_reported_where_it_is(monkeypatch):
    monkeypatch.setattr(meshing, "MOST_VERTICES", 400)
    monkeypatch.setattr(meshing, "_AMPLE_VERTICES", 400)
    u, v = square(40_000)
    report = gc.Gamla(dim=2).fit(np.c_[u, v, 0.2 * u * u][np.hypot(u - 0.5, v - 0.3) > 0.027]).report_
    assert (report.verdict, report.rims) == ("doubtful", 1)
    assert place_named(report, "covered_holes") == pytest.approx([0.5, 0.3, 0.05], abs=0.015)
