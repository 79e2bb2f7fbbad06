"""Sections, sizes, nominal shapes and designs against closed forms, in the library, the command and the pages."""

import re
from types import SimpleNamespace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pandas as pd
import pytest
import solids
import trimesh
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import gamla_core as gc
from gamla_core import cli, samples
from gamla_core.deliverables import deviation_map, placing, section_series, write_sections
from gamla_core.errors import NotAlignedError
from gamla_core.workspace import store

OVAL = 0.004


def run(*arguments):
    result = CliRunner().invoke(cli.build(), [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def oval_pipe(turn, along, seed=0):
    """A metre across and 3 long, along x, with 1 mm of noise."""
    radius = 0.5 + OVAL * np.cos(2 * turn)
    points = np.c_[along, radius * np.cos(turn), radius * np.sin(turn)]
    return gc.Dataset(points + np.random.default_rng(seed).normal(0, 0.001, points.shape), unit="m")


@pytest.fixture(scope="module")
def pipe(tmp_path_factory):
    turn, along = np.random.default_rng(1).uniform((0, 0), (2 * np.pi, 3), (12_000, 2)).T
    data, folder = oval_pipe(turn, along), tmp_path_factory.mktemp("pipe")
    model = gc.Gamla(2).fit(data)
    model.save(folder / "pipe.gamla")
    gc.write(folder / "pipe.ply", data)
    return SimpleNamespace(model=model, data=data, oval=OVAL * np.cos(2 * turn), folder=folder)


def test_a_design_has_its_exact_sizes_and_sections():
    model, mesh = solids.fitted_flange(), solids.flange()
    assert (model.area_, model.volume_) == pytest.approx((mesh.area, mesh.volume), rel=1e-9)
    assert (model.report_.area, model.report_.volume) == (model.area_, model.volume_)
    point, normal = [0.1, 0, 0.005], [0.3, 0.2, 1]
    section = model.section(point, normal)
    assert solids.total_length(section.vertices, section.faces) == pytest.approx(mesh.section(normal, point).length)
    assert np.abs((section.vertices - point) @ normal).max() < 1e-12
    bottom, plate, top = section_series(model, at=[0, 0.005, 0.4], along="z").table().itertuples()
    hole, boss = 12 * 0.02**2 * np.sin(np.pi / 12), 24 * 0.3**2 * np.sin(np.pi / 24)
    assert (bottom.area, plate.area, top.area) == pytest.approx((2 - 2 * hole, 2 - 2 * hole, boss))
    assert (plate.lines, plate.gap) == (3, 0)


def test_a_sections_circle_does_not_depend_on_the_triangles():
    box = trimesh.creation.box([1, 1, 2])
    table = section_series(gc.Gamla().fit(gc.Dataset(box.vertices, faces=box.faces)), 0.4, along="z").table()
    # Twice the mean distance of a unit square's outline from its middle.
    np.testing.assert_allclose(table["circle_diameter"], (2**0.5 + np.arcsinh(1)) / 2, rtol=1e-4)


def test_a_fitted_ball_has_the_sizes_of_a_ball():
    model = gc.Gamla().fit(samples.make("sphere", 2_000, noise=0))
    assert (model.area_, model.volume_) == pytest.approx((np.pi, np.pi / 6), rel=3e-4)
    section = model.section([0.1, 0.2, 0.2], [1, 2, 2])
    assert solids.total_length(section.vertices, section.faces) == pytest.approx(0.8 * np.pi, rel=3e-4)
    shell = deviation_map(model, 1.01 * samples.make("sphere", 500, noise=0).points, reference="sphere")
    assert shell.primitive.radius == pytest.approx(0.505) and shell.form_error < 1e-6
    with pytest.raises(gc.InputError, match="misses the surface, which lies from -2.* to -1"):
        model.section([0, 0, 2], [0, 0, 1])
    with pytest.raises(gc.InputError, match="no length"):
        model.section([0, 0, 0], [0, 0, 0])
    with pytest.raises(gc.GamlaError, match="no centre line: name an axis"):
        section_series(model)


def test_sections_follow_a_bend():
    turn, bend = np.random.default_rng(0).uniform(0, (2 * np.pi, 2), (8_000, 2)).T
    ring = 2 + 0.3 * np.cos(turn)
    model = gc.Gamla(2).fit(np.c_[ring * np.cos(bend), ring * np.sin(bend), 0.3 * np.sin(turn)])
    table = section_series(model, at=[1, 2, 3]).table()
    np.testing.assert_allclose(table[["diameter", "circle_diameter"]], 0.6, rtol=0.002)
    assert np.abs(np.diff(np.arctan2(table["y"], table["x"]))) == pytest.approx([0.5, 0.5], rel=0.01)
    assert model.volume_ is None


def test_the_section_command_draws_to_scale(pipe, tmp_path):
    outputs = [word for name in ("a.dxf", "a.svg", "a.csv") for word in ("-o", tmp_path / name)]
    run("section", pipe.folder / "pipe.gamla", "--every", 0.7, *outputs)
    table = pd.read_csv(tmp_path / "a.csv")
    assert table["chainage"].tolist() == [0.7, 1.4, 2.1, 2.8]
    np.testing.assert_allclose(table[["girth", "area"]], [[np.pi, np.pi / 4]] * 4, rtol=0.002)
    drawing = ezdxf.readfile(tmp_path / "a.dxf")
    assert drawing.units == ezdxf.units.M and not drawing.audit().has_errors
    sides = [np.ptp(line.get_points("xy"), axis=0) for line in drawing.modelspace().query("LWPOLYLINE") if line.closed]
    np.testing.assert_allclose(sides, [[1 + 2 * OVAL, 1 - 2 * OVAL]] * 4, atol=0.002)
    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    reduction = int(svg.find("{*}g[@id='notes']")[-1].text.removeprefix("Scale 1:"))
    loop = np.array(re.findall(r"([\d.]+),([\d.]+)", svg.find("{*}g[@id='sections']")[0].get("d")), float)
    assert reduction * np.ptp(loop, axis=0) == pytest.approx([1008, 992], abs=2)
    slanted = run("section", pipe.folder / "pipe.gamla", "--through", "1.5,0,0", "--along", "1,0,1").splitlines()
    assert len(slanted) == 2 and float(slanted[1].split()[2]) == pytest.approx(2**0.5 * np.pi / 4, rel=0.002)
    with pytest.raises(gc.InputError, match="cut them farther apart"):
        section_series(pipe.model, 1e-9)
    with pytest.raises(gc.InputError, match=".dxf or .svg"):
        write_sections(tmp_path / "a.pdf", section_series(pipe.model, at=[1]))


def test_an_oval_pipe_leaves_its_cylinder_and_keeps_to_its_profile(pipe):
    cylinder = deviation_map(pipe.model, pipe.data, reference="cylinder")
    assert np.nanstd(cylinder.values - pipe.oval) < 0.00103 and cylinder.axes == ("chainage", "girth")
    assert cylinder.primitive.radius == pytest.approx(0.5, abs=5e-5)
    assert float(cylinder.figures()["Ovality"].split()[0]) == pytest.approx(4 * OVAL, rel=0.02)
    assert cylinder.form_error == pytest.approx(2 * OVAL, rel=0.15)
    profile = deviation_map(pipe.model, pipe.data, reference="profile")
    assert np.nanstd(profile.values) < 0.00105 and profile.regions().empty
    with pytest.raises(gc.InputError, match="plane, cylinder, cone, sphere or profile"):
        deviation_map(pipe.model, pipe.data, reference="cube")


def test_scan_lines_make_no_stripes_and_do_not_divide_a_bulge(pipe):
    turn, along = (grid.ravel() for grid in np.meshgrid(np.arange(0, 2 * np.pi, 0.01), np.arange(0.1, 3, 0.2)))
    points = oval_pipe(turn, along).points
    points[(np.abs(along - 2) < 0.4) & (np.abs(turn - np.pi / 2) < 0.5), 1:] *= 1.04
    deviation = deviation_map(pipe.model, points, reference="profile")
    assert np.isfinite(deviation.raster.values).mean() > 0.98
    (bulge,) = deviation.regions(0.01).itertuples()
    assert bulge.depth == pytest.approx(0.02, rel=0.15) and abs(bulge.chainage - 2) < 0.4 and abs(bulge.girth) < 0.3


def test_a_sagging_table_shows_its_flatness_and_a_funnel_its_angle():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, (2, 8_000))
    table = np.c_[x, y, 0.0018 * x**2 + rng.normal(0, 0.0002, 8_000)]
    model = gc.Gamla(2).fit(table)
    assert deviation_map(model, table, reference="plane").form_error == pytest.approx(0.0018, rel=0.12)
    with pytest.raises(gc.InputError, match="too flat to be a sphere"):
        deviation_map(model, table, reference="sphere")
    funnel = np.c_[(1 + y / 4) * np.cos(np.pi * x), (1 + y / 4) * np.sin(np.pi * x), y]
    cone = deviation_map(gc.Gamla(2).fit(funnel), funnel, reference="cone")
    assert cone.figures()["Cone angle"] == f"{2 * np.degrees(np.arctan(0.25)):.3f}°"


def test_a_capped_pipe_shows_its_dent_and_nothing_else():
    rng = np.random.default_rng(0)
    points = trimesh.sample.sample_surface(trimesh.creation.cylinder(0.5, 1.2, 720), 20_000, seed=0)[0]
    points[:, 0] -= 0.006 * np.exp(-np.square(points - [0.5, 0, 0.1]).sum(axis=1) / (2 * 0.08**2))
    points += rng.normal(0, 0.001, points.shape)
    model = gc.Gamla(2).fit(points)
    for reference in ("auto", "cylinder", "profile"):
        (dent,) = deviation_map(model, points, reference=reference).regions().itertuples()
        assert dent.depth == pytest.approx(-0.006, rel=0.15) and np.hypot(dent.y, dent.z - 0.1) < 0.04


def test_a_design_is_its_own_reference_and_keeps_its_own_rows():
    model, mesh = solids.fitted_flange(), solids.flange()
    deviation = deviation_map(model, solids.dataset(mesh))
    assert np.abs(deviation.values).max() < 1e-9 and deviation.regions().empty and not deviation.is_misaligned
    rows = deviation.rows()
    np.testing.assert_array_equal(rows.points, mesh.vertices)
    assert len(rows.faces) == len(mesh.faces) and rows.attributes["within_tolerance"].all()


def test_the_noise_of_a_thin_part_sets_its_tolerance():
    bracket = samples.make("bracket")
    scan = trimesh.sample.sample_surface(trimesh.Trimesh(bracket.points, bracket.faces), 20_000, seed=0)[0]
    scan += np.random.default_rng(0).normal(0, 0.05, scan.shape)
    assert placing._noise(solids.fitted_flange(), scan) == pytest.approx(0.05, rel=0.15)


def test_a_turned_scan_keeps_its_tolerance_and_is_moved_only_on_request(pipe, tmp_path):
    centre = pipe.data.points.mean(axis=0)
    turned = Rotation.from_euler("z", 2, degrees=True).apply(pipe.data.points - centre) + centre
    as_it_lies = deviation_map(pipe.model, turned)
    assert as_it_lies.usual_tolerance == 0.003 and as_it_lies.share_within() < 0.5
    assert as_it_lies.is_misaligned and "not to be aligned" in as_it_lies.notes[0]
    np.testing.assert_array_equal(as_it_lies.scan.points, turned)
    with pytest.raises(NotAlignedError, match="mm against m"):
        deviation_map(pipe.model, 1000 * turned)

    gc.write(tmp_path / "far.ply", gc.Dataset(turned[:4_000] + 50))
    model, scan = pipe.folder / "pipe.gamla", tmp_path / "far.ply"
    assert re.search(r"Within tolerance +99\.", run("deviation", model, scan, "--align"))
    assert "Symmetry" in run("align", model, scan, "-o", tmp_path / "on.csv", "--matrix", tmp_path / "m.txt")
    moved = gc.read(tmp_path / "on.csv").points
    np.testing.assert_allclose(trimesh.transform_points(gc.read(scan).points, np.loadtxt(tmp_path / "m.txt")), moved)
    assert np.std(pipe.model.distance(moved)) < 0.0011


def test_the_pages_align_a_scan_and_tilt_the_plane(pipe, open_page, tmp_path):
    gc.write(tmp_path / "far.ply", gc.Dataset(pipe.data.points[:4_000] + 50))
    far, entry = store.add_file("far.ply", tmp_path / "far.ply"), store.add_file("pipe.ply", pipe.folder / "pipe.ply")
    store.add_model("Default", pipe.folder / "pipe.gamla", entry)
    page = open_page("Deviation")
    page = labelled(page.selectbox, "Scan to measure").set_value(far.id).run()
    assert "does not lie over" in page.warning[0].value and not page.metric
    page = labelled(page.button, "Align the scan").click().run()
    assert labelled(page.toggle, "Align").value and not page.warning
    page = labelled(page.selectbox, "Reference").set_value("cylinder").run()
    assert float(labelled(page.metric, "Diameter").value.replace("\\", "").split()[0]) == pytest.approx(1, abs=3e-4)

    page = open_page("Level sets")
    page = labelled(page.selectbox, "Beside it").select("Cut across x").run()
    page = labelled(page.number_input, "Degrees towards z").set_value(10.0).run()
    page = labelled(page.selectbox, "Sections").select("Parallel planes").run()
    assert page.dataframe[0].value["area"].median() == pytest.approx(np.pi / 4 / np.cos(np.radians(10)), rel=0.002)
