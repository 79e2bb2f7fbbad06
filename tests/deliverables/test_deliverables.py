"""A dented pipe at map coordinates, and a sheet with a hole, through the library, the command and the pages."""

import hashlib
import re
from copy import copy
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import ezdxf
import laspy
import numpy as np
import pandas as pd
import pytest
from driving import download
from PIL import Image
from typer.testing import CliRunner

import gamla_core as gc
from gamla_core import cli, samples
from gamla_core.deliverables import deviation_map, flat_pattern, write_map, write_pattern
from gamla_core.deliverables.regions import Cells
from gamla_core.errors import InputError
from gamla_core.figures.pattern import pattern_scenes
from gamla_core.figures.report import write_report
from gamla_core.workspace import store

ORIGIN = np.array([637_000.0, 5_849_000.0, 400.0])
DENT = ORIGIN + [0.1, 0.5, 0]
HOLE = 0.3


def pipe(count, seed, depth=0.005, reach=0.5):
    """A metre across, with a dent and 1 mm of noise."""
    rng = np.random.default_rng(seed)
    angle, along = rng.uniform(-np.pi, np.pi, count), rng.uniform(-reach, reach, count)
    radius = 0.5 - depth * np.exp(-((0.5 * angle) ** 2 + (along - 0.1) ** 2) / (2 * 0.08**2))
    return np.c_[along, radius * np.cos(angle), radius * np.sin(angle)] + rng.normal(0, 0.001, (count, 3)) + ORIGIN


@pytest.fixture(scope="module")
def dented(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipe")
    gc.write(folder / "pipe.csv", gc.Dataset(pipe(15_000, 0)))
    data = gc.read(folder / "pipe.csv", unit="m")
    model = gc.Gamla(2).fit(data)
    model.save(folder / "pipe.gamla")
    return SimpleNamespace(model=model, data=data, folder=folder, map=deviation_map(model, data))


@pytest.fixture(scope="module")
def sheet():
    """2 by 1, with a round hole, bent round a radius of 1."""
    u, v = np.random.default_rng(0).uniform([-1, -0.5], [1, 0.5], (12_000, 2)).T
    return gc.Gamla(2).fit(np.c_[np.sin(u), v, np.cos(u)][np.hypot(u, v) > HOLE])


def run(*arguments):
    result = CliRunner().invoke(cli.build(), [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def enclosed(loop):
    x, y = np.asarray(loop, dtype=float).T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def test_a_dent_is_found_in_its_place_with_its_depth(dented):
    (region,) = dented.map.regions().itertuples()
    assert region.depth == pytest.approx(-0.005, rel=0.1)
    assert np.linalg.norm([region.x, region.y, region.z] - DENT) < 0.03
    assert dented.map.usual_tolerance == 0.003
    assert region.area == pytest.approx(2 * np.pi * 0.08**2 * np.log(5 / 3), rel=0.25)
    truth = np.linalg.norm(dented.data.points[:, 1:] - ORIGIN[1:], axis=1) - 0.5
    assert np.nanmax(np.abs(dented.map.values - truth)) < 0.0005
    assert dented.map.share_within(0.002) == pytest.approx((np.abs(truth) <= 0.002).mean(), abs=0.005)


def test_a_second_scan_shows_what_changed_and_nothing_beyond_the_edge(dented):
    assert deviation_map(dented.model, pipe(3_000, 1)).regions().empty
    later = pipe(9_000, 2, depth=0.015, reach=0.8)
    later[0] = np.nan
    found = deviation_map(dented.model, later, flip=True)
    assert found.stiffness == 0 and found.regions()["depth"].tolist() == [pytest.approx(0.01, rel=0.15)]
    along = np.abs(later[:, 0] - ORIGIN[0])
    assert np.isnan(found.values[~(along < 0.55)]).all() and np.isfinite(found.values[along < 0.47]).all()


def test_rows_far_from_a_stiff_reference_keep_their_true_distance(dented):
    offsets = (dented.data.points[:500] - ORIGIN) * [0.8, 1.4, 1.4]
    found = deviation_map(dented.model, ORIGIN + offsets, stiffness=1.0)
    np.testing.assert_allclose(found.values, np.linalg.norm(offsets[:, 1:], axis=1) - 0.5, atol=0.001)


def test_a_scan_in_another_frame_and_bad_settings_are_refused(dented):
    with pytest.raises(InputError, match="same frame"):
        deviation_map(dented.model, pipe(200, 1) - ORIGIN)
    with pytest.raises(InputError, match="stiffness"):
        deviation_map(dented.model, pipe(200, 1), stiffness=1e-6)
    with pytest.raises(InputError, match="tolerance"):
        dented.map.regions(-1)


@pytest.mark.parametrize(
    "profile", [lambda r: np.exp(-(r**2) / 2), lambda r: np.maximum(1 - r**2 / 4, 0), lambda r: 1.0 * (r < 1.5)]
)
def test_depth_holds_for_a_bell_a_cap_and_a_flat_floor_among_strays(profile):
    rng = np.random.default_rng(0)
    feet = np.c_[rng.uniform(-6, 6, (7_000, 2)), np.zeros(7_000)]
    values = 5 * profile(np.linalg.norm(feet, axis=1)) + rng.normal(size=7_000)
    values[::300] = 40
    found = Cells.of(np.arange(7_000), feet, feet * 0 + [0, 0, 1], values, 144).regions(3)
    assert found["depth"].tolist() == [pytest.approx(5, rel=0.1)]


def test_the_map_is_to_scale(dented, tmp_path):
    write_map(tmp_path / "map.tif", dented.map)
    with Image.open(tmp_path / "map.tif") as picture:
        values, pixel, (left, top) = np.asarray(picture), picture.tag_v2[33550][0], picture.tag_v2[33922][3:5]
    assert sorted(np.array(values.shape) * pixel) == pytest.approx([1, np.pi], abs=0.05)
    row, column = np.unravel_index(np.nanargmin(values), values.shape)
    deepest = dented.model.inverse_transform([[left + (column + 0.5) * pixel, top - (row + 0.5) * pixel]])
    assert np.linalg.norm(deepest - DENT) < 0.06


def test_the_deviation_command_writes_every_kind_of_file(dented, tmp_path):
    model, scan = dented.folder / "pipe.gamla", dented.folder / "pipe.csv"
    outputs = ["-o", tmp_path / "a.laz", "-o", tmp_path / "a.png", "--regions", tmp_path / "a.csv"]
    assert "±0.004" in run("deviation", model, scan, "--tolerance", 0.004, *outputs)
    cloud = laspy.read(tmp_path / "a.laz")
    np.testing.assert_allclose(cloud.xyz, dented.data.points, rtol=0, atol=1e-8)
    np.testing.assert_allclose(cloud["deviation"], dented.map.values, atol=1e-6)
    np.testing.assert_array_equal(cloud["within_tolerance"], np.abs(cloud["deviation"]) <= 0.004)
    assert len(pd.read_csv(tmp_path / "a.csv")) == 1
    assert Image.open(tmp_path / "a.png").format == "PNG"


def test_the_report_fetches_nothing_and_keeps_names_as_text(dented, tmp_path):
    scan, title = tmp_path / "few.csv", "<img src=x> & tank"
    gc.write(scan, gc.Dataset(pipe(1_000, 3)))
    run("report", dented.folder / "pipe.gamla", scan, "-o", tmp_path / "a.html", "--title", title)
    links, words = [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            links.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, text):
            words.append(text)

    Reader().feed((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert links == []
    assert {title, hashlib.sha256(scan.read_bytes()).hexdigest(), "Held-out RMS", "random_state"} <= set(words)
    assert sum("Plotly.newPlot(" in text for text in words[3:]) >= 5


def test_the_report_places_a_dent_at_map_coordinates(dented, tmp_path):
    write_report(tmp_path / "a.html", dented.model, dented.data, deviation=dented.map)
    cells = re.findall("<td>(.*?)</td>", (tmp_path / "a.html").read_text().partition("<th>Region</th>")[2])
    np.testing.assert_allclose(np.array(cells[3:6], float), DENT, rtol=0, atol=0.03)


def test_export_converts_and_filters(dented, tmp_path):
    run("export", dented.folder / "pipe.csv", "--crop", "z=400:", "-o", tmp_path / "top.parquet")
    points = dented.data.points
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "top.parquet"), points[points[:, 2] >= 400])


def test_a_bent_sheet_unrolls_to_its_true_outline_and_hole(sheet, tmp_path):
    pattern = flat_pattern(sheet, "cm")
    assert pattern.notes == () and np.abs(pattern.strain).mean() < 0.002
    write_pattern(tmp_path / "a.svg", pattern)
    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert svg.get("width") == svg.get("viewBox").split()[2] + "mm"
    (path,) = svg.find("{*}g[@id='cut']")
    loops = [[pair.split(",") for pair in loop.split()] for loop in re.findall("M(.*?)Z", path.get("d"))]
    assert [enclosed(loop) for loop in loops] == pytest.approx([200, 100 * np.pi * HOLE**2], rel=0.05)

    write_pattern(tmp_path / "a.dxf", pattern, annotated=False)
    drawing = ezdxf.readfile(tmp_path / "a.dxf")
    lines = {line.dxf.layer: enclosed(line.get_points("xy")) for line in drawing.modelspace() if line.closed}
    assert drawing.units == ezdxf.units.CM and not drawing.audit().has_errors
    assert lines == pytest.approx({"OUTLINE": 2, "HOLES": np.pi * HOLE**2}, rel=0.05)
    with pytest.raises(InputError, match="length unit"):
        write_pattern(tmp_path / "a.svg", flat_pattern(sheet))


def test_a_dome_is_told_that_it_will_stretch():
    normals = np.random.default_rng(0).normal(size=(24_000, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    pattern = flat_pattern(gc.Gamla(2, charts=1).fit(normals[normals[:, 2] > 0.5]))
    assert "doubly curved" in pattern.notes[0]
    assert pattern.areas.sum() == pytest.approx(np.pi, rel=0.02)
    middle = pattern.shape.vertices[pattern.shape.faces].mean(axis=1)[:, 2]
    assert pattern.strain[middle > 0.97].mean() > 0 > pattern.strain[middle < 0.55].mean()


def test_the_pattern_command_gives_the_pipe_its_circumference(dented, tmp_path):
    run("pattern", dented.folder / "pipe.gamla", "--unit", "m", "-o", tmp_path / "a.dxf")
    (outline,) = ezdxf.readfile(tmp_path / "a.dxf").modelspace().query("LWPOLYLINE")
    assert np.ptp(outline.get_points("xy"), axis=0).max() == pytest.approx(np.pi, rel=0.01)


def test_the_pattern_command_takes_the_unit_from_the_model(dented, tmp_path):
    model = copy(dented.model)
    model.manifold_ = replace(model.manifold_, unit="cm")
    model.save(tmp_path / "pipe.gamla")
    run("pattern", tmp_path / "pipe.gamla", "-o", tmp_path / "a.dxf")
    assert ezdxf.readfile(tmp_path / "a.dxf").units == ezdxf.units.CM


def test_the_pages(dented, open_page):
    entry = store.add_file("pipe.csv", dented.folder / "pipe.csv")
    store.add_model("Default", dented.folder / "pipe.gamla", entry)
    page = open_page("Deviation")
    assert page.dataframe[0].value["depth"].tolist() == [pytest.approx(-0.005, rel=0.1)]
    assert "No region" in page.number_input[0].set_value(0.02).run().success[0].value

    page = open_page("Flat pattern")
    assert next(box for box in page.selectbox if box.label == "Length unit").value == "m"
    assert [button.disabled for button in page.main.button] == [False, False]

    shown = open_page("Export").dataframe[0].value
    np.testing.assert_allclose(shown["distance"], dented.model.distance(dented.data.points[:5]), atol=1e-6)


def test_the_deviation_page_says_what_its_point_files_cannot_hold(dented, open_page, tmp_path):
    table = pd.DataFrame(dented.data.points[:3_000], columns=list("xyz")).assign(side=["in", "out"] * 1_500)
    table.loc[7, "z"] = np.nan
    table.to_csv(tmp_path / "sides.csv", index=False)
    entry = store.add_file("sides.csv", tmp_path / "sides.csv")
    store.add_model("Default", dented.folder / "pipe.gamla", entry)
    page = open_page("Deviation")
    for kind in ("LAZ", "PLY"):
        download(page, f"Points {kind}")
    shown = "\n".join(each.value.replace("\\", "").replace("\u2060", "") for each in page.markdown)
    rows = deviation_map(dented.model, entry.dataset).rows()
    notes = [f"Points {kind}: {note}" for kind in ("LAZ", "PLY") for note in gc.write(tmp_path / f"a.{kind}", rows)]
    assert len(notes) == 5 and all(note in shown for note in notes)


def test_a_second_scan_without_a_unit_takes_the_models(dented):
    assert deviation_map(dented.model, pipe(2_000, 1)).figures(0.003)["Tolerance"] == "±0.003 m"


def test_pieces_bear_the_numbers_of_their_charts(tmp_path):
    model = gc.Gamla(2).fit(samples.make("sphere", 2_000))
    pattern = flat_pattern(model, "m")
    write_pattern(tmp_path / "a.dxf", pattern)
    texts = [text.dxf for text in ezdxf.readfile(tmp_path / "a.dxf").modelspace().query("TEXT")]
    written = [(text.text, text.insert.x, text.insert.y) for text in texts if text.text.isdecimal()]
    drawn = [(label.text, label.x, label.y) for label in pattern_scenes(pattern)[1].figure.layout.annotations]
    assert written == drawn and len(drawn) > 1
    charts = model.describe(model.inverse_transform([place for _, *place in drawn]))["chart"]
    assert [int(number) for number, *_ in drawn] == charts.tolist()


def test_a_pattern_cannot_be_downloaded_until_its_unit_is_known(dented, sheet, open_page, tmp_path):
    sheet.save(tmp_path / "sheet.gamla")
    store.add_model("Default", tmp_path / "sheet.gamla", store.add_file("pipe.csv", dented.folder / "pipe.csv"))
    page = open_page("Flat pattern")
    assert [button.disabled for button in page.main.button] == [True, True]
    page = next(box for box in page.selectbox if box.label == "Length unit").set_value("mm").run()
    assert [button.disabled for button in page.main.button] == [False, False]


def test_the_rim_of_a_wavy_panel_is_no_dent():
    rng = np.random.default_rng(7)
    u, v = rng.uniform(-1, 1, (2, 60_000))
    scan = np.c_[u, v, 0.15 * np.sin(2 * u) * np.cos(1.5 * v)] + rng.normal(0, 0.001, (60_000, 3))
    assert deviation_map(gc.Gamla(dim=2).fit(scan), scan).regions().empty


@pytest.fixture
def in_millimetres(dented, tmp_path):
    """A second scan, with a row that has no height and one far beyond the pipe's end."""
    points = 1000 * pipe(1_500, 5)
    points[1, 2], points[2, 0] = np.nan, points[2, 0] + 5_000
    pd.DataFrame(points, columns=["x (mm)", "y (mm)", "z (mm)"]).to_csv(tmp_path / "later.csv", index=False)
    return tmp_path / "later.csv"


def test_a_scan_in_another_unit_is_converted(dented, in_millimetres, tmp_path):
    scan = gc.read(in_millimetres)
    assert np.nanmedian(np.abs(dented.model.distance(scan))) < 0.001
    assert np.nanmedian(np.abs(gc.denoise(scan, "gamla", model=dented.model) - scan.points)) == pytest.approx(
        0.2, abs=0.19
    )
    said = run("apply", dented.folder / "pipe.gamla", in_millimetres, "-o", tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert "from mm to m" in said and table["distance"].abs().median() < 0.001
    np.testing.assert_allclose(table.iloc[:, :3], scan.points / 1000)
    assert not any("mm" in name for name in table) and pd.isna(table["anomaly"][1])


def test_files_of_a_deviation_say_what_was_measured_and_how(dented, in_millimetres, tmp_path):
    outputs = [word for name in ("a.csv", "a.png", "a.html") for word in ("-o", tmp_path / name)]
    model = dented.folder / "pipe.gamla"
    run("deviation", model, in_millimetres, "--tolerance", 0.004, *outputs)
    rows = pd.read_csv(tmp_path / "a.csv")
    assert rows["within_tolerance"].isna()[:3].tolist() == [False, True, True] and set(rows["tolerance"]) == {0.004}
    assert '"tolerance": 0.004' in Image.open(tmp_path / "a.png").text["Description"]
    assert "Of later.csv, from the surface fitted to pipe.csv." in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert dented.map.region_table(0.004)[["unit", "tolerance"]].to_numpy().tolist() == [["m", 0.004]]


def test_shapes_and_patterns_keep_their_true_size(dented):
    assert dented.model.outline().unit == dented.model.level_set(0.01).unit == "m"
    own, converted = flat_pattern(dented.model), flat_pattern(dented.model, "mm")
    assert own.unit == "m" and own.areas.sum() == pytest.approx(np.pi, rel=0.03)
    np.testing.assert_allclose(converted.pieces[0].outline, 1000 * own.pieces[0].outline)
    assert converted.areas.sum() == pytest.approx(1e6 * own.areas.sum())
