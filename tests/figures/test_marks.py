"""What is marked and labelled in the figures of flows and deviations."""

import numpy as np
import pandas as pd
import pytest
from exact import fitted, saddle, square
from PIL import ImageColor
from scipy.spatial.distance import pdist

from gamla_core import flows
from gamla_core.deliverables import deviation_map
from gamla_core.deliverables.labels import label_offsets
from gamla_core.figures.deviation import deviation_scenes
from gamla_core.figures.flows import flow_figure
from gamla_core.wording import titled


@pytest.mark.parametrize(("space", "across", "up"), [("flat", "x", "y"), ("sphere", "lon", "lat")])
def test_a_flows_start_is_marked_with_longitude_across(space, across, up):
    rng = np.random.default_rng(0)
    band = pd.DataFrame({"latitude": rng.normal(10, 0.1, 300), "longitude": rng.uniform(100, 120, 300)})
    data = flows.locate(band, space)
    figure = flow_figure(data, flows.principal_flow(data, start=data.points[band["longitude"].sub(105).abs().argmin()]))
    (start,) = figure.select_traces({"name": "start"})
    assert (start[across][0], start[up][0]) == pytest.approx((105, 10), abs=0.5)


def test_a_dent_is_labelled_in_blue_and_a_bulge_in_red():
    scan = saddle(*square(8_000, seed=3))
    for x, depth in ((-0.5, -0.04), (0.5, 0.02)):
        scan[np.hypot(scan[:, 0] - x, scan[:, 1]) < 0.15, 2] += depth
    deviation = deviation_map(fitted(saddle), scan)
    regions = deviation.regions(0.01)
    space, chart = (scene.figure.layout for scene in deviation_scenes(deviation, 0.01, regions))
    assert set(np.sign(regions["depth"])) == {-1, 1}
    for labels in (space.scene.annotations, chart.annotations):
        colors = [ImageColor.getrgb(label.bgcolor) for label in labels]
        assert [blue > red for red, _, blue in colors] == (regions["depth"] < 0).tolist()


def test_the_labels_of_crowded_regions_lie_apart():
    places = np.random.default_rng(0).uniform(0, 30, (10, 2))
    assert pdist(places + label_offsets(places)).min() > 25


def test_a_heading_says_its_unit_once():
    assert all(titled(name, "m") == name for name in ("Easting (m)", "Z [Meters]", "depth_m"))
    assert [titled(name, "m") for name in ("m", "z (ground)")] == ["m (m)", "z (ground) (m)"]
