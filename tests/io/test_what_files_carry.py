"""Units, reference systems, settings, row numbers and blanks, from the file read to the file written."""

import json
import struct
from dataclasses import replace

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest
import trimesh
from written import folded_ball, glb_file, las_file, to_bytes

import gamla_core as gc
from gamla_core import io
from gamla_core.errors import InputError
from gamla_core.rows import find_row

CRS = pyproj.CRS("EPSG:2992+6360").to_wkt()
POINTS = np.random.default_rng(0).random((6, 3))
POST = gc.Shape(np.array([[0.0, 0, 0], [1, 0, 0], [0, 2, 10]]), np.array([[0, 1, 2]]))


@pytest.mark.parametrize("suffix", [".stl", ".glb"])
@pytest.mark.parametrize("seed", range(4))
def test_a_watertight_quad_mesh_gives_watertight_triangles(tmp_path, suffix, seed):
    gc.write(path := tmp_path / f"a{suffix}", ball := folded_ball(seed))
    mesh = trimesh.load(path, force="mesh")
    assert len(mesh.faces) == 2 * len(ball.faces) and mesh.is_watertight and mesh.is_winding_consistent


@pytest.mark.parametrize(("unit", "metres"), [("mm", 0.001), ("ft", 0.3048), ("m", 1)])
@pytest.mark.parametrize("away", [0, 5e6])
def test_glb_is_in_metres_with_y_up(tmp_path, unit, metres, away):
    post = replace(POST, vertices=POST.vertices + [away, 2 * away, 7], unit=unit)
    gc.write(tmp_path / "a.glb", post)
    x, y, z = post.vertices.T * metres
    theirs = trimesh.load_scene(tmp_path / "a.glb").to_mesh().vertices
    np.testing.assert_allclose(theirs, np.c_[x, z, -y], rtol=0, atol=1e-5 * metres)
    np.testing.assert_allclose(gc.read(tmp_path / "a.glb").in_unit(unit).points, post.vertices, rtol=0, atol=1e-5)


def test_what_came_from_glb_is_not_turned_again(tmp_path):
    path = glb_file(tmp_path / "a.glb", [{"attributes": {"POSITION": 0}}], [np.float32(POST.vertices)])
    gc.write(tmp_path / "b.glb", gc.read(path))
    np.testing.assert_array_equal(trimesh.load_scene(tmp_path / "b.glb").to_mesh().vertices, POST.vertices)


@pytest.mark.parametrize("suffix", sorted({*io.POINT_FORMATS, *io.MESH_FORMATS}))
@pytest.mark.parametrize("unit", ["µm", "m"])
def test_the_unit_and_reference_system_are_kept_or_missed_in_a_note(tmp_path, suffix, unit):
    data = gc.Dataset(POINTS, faces=np.array([[0, 1, 2], [3, 4, 5]]), unit=unit, crs=CRS)
    notes = " ".join(gc.write(path := tmp_path / f"a{suffix}", data))
    back = gc.read(path)
    assert back.unit == ("m" if suffix == ".glb" else unit) or f"the unit ({unit})" in notes
    kept = back.crs is not None and pyproj.CRS(back.crs).name == pyproj.CRS(CRS).name
    assert kept or "the reference system (NAD83" in notes or (suffix, unit) == (".glb", "µm")


@pytest.mark.parametrize("suffix", [*io.MESH_FORMATS, ".las", ".npz", ".parquet"])
def test_a_file_records_its_settings(suffix):
    data = gc.Dataset(POST.vertices, faces=POST.faces).with_results({}, edge_length=np.float64(0.0625))
    content = to_bytes(f"a{suffix}", data)
    if suffix == ".glb":
        tree = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
        content = tree["asset"]["extras"]["gamla"]["settings"].encode()
    assert (b"edge_length=0.0625" if suffix == ".stl" else b'{"edge_length": 0.0625}') in content


def test_a_table_keeps_its_labels_and_gains_its_settings(tmp_path):
    table = pd.DataFrame({"bias": [1.5, 2.5]}, pd.MultiIndex.from_tuples([(1, "a"), (2, "b")], names=["layer", "node"]))
    gc.write(tmp_path / "a.csv", table, settings={"steps": 600})
    assert (tmp_path / "a.csv").read_text().split() == ["layer,node,bias,steps", '1,"a",1.5,600', '2,"b",2.5,600']


def test_las_is_as_its_version_requires(tmp_path):
    for crs in (None, CRS):
        gc.write(tmp_path / "new.las", gc.Dataset(POINTS, crs=crs))
        raw = (tmp_path / "new.las").read_bytes()
        assert raw[6] & 16 and (b"COMPD_CS[" in raw) == bool(crs)
    gc.write(tmp_path / "b.las", old := gc.read(las_file(tmp_path / "a.las", {}, minor=0)))
    np.testing.assert_array_equal(laspy.read(tmp_path / "b.las").xyz, old.points)


def test_rows_keep_their_numbers_in_the_file(tmp_path):
    data = gc.Dataset(np.arange(30.0).reshape(10, 3), attributes={"kind": np.arange(10) % 2})
    some = data.keep({"kind": [1]}).crop({"x": (8, None), "y": (None, None)})
    assert some.rows.tolist() == [3, 5, 7, 9] and find_row(some, "7") == 2 and "of at least 8" in some.notes[-1]
    with pytest.raises(InputError, match="filtered out"):
        find_row(some, "2")
    some.points[1] = np.nan
    results = some.with_results({"a": np.ones(4)}).with_results({"b": np.ones(4)})
    assert list(results.attributes) == ["kind", "row", "a", "b"]
    assert "left out 1 row" in gc.write(tmp_path / "a.ply", results)[0]
    assert trimesh.load(tmp_path / "a.ply").metadata["_ply_raw"]["vertex"]["data"]["scalar_row"].tolist() == [3, 7, 9]


def test_a_row_without_a_result_gets_blanks(tmp_path):
    results = {"anomaly": np.array([True, False, False]), "type": np.array([2, 0, 0])}
    data = gc.Dataset(np.array([[1.0], [2], [np.nan]])).with_results(results)
    assert to_bytes("a.csv", data).split()[1:] == [b"1,true,2", b"2,false,0", b",,"]
    gc.write(tmp_path / "a.npz", data)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npz")["anomaly"], [1, 0, np.nan])


def test_ply_has_normals_and_colours_before_names_that_contain_theirs():
    own = dict.fromkeys(["measured", "nx", "ny", "nz", "red", "green", "blue"], np.zeros(6))
    data = gc.Dataset(POINTS, attributes=own).with_results(dict.fromkeys(["nx", "ny", "nz"], np.ones(6)))
    header = to_bytes("a.ply", data).partition(b"end_header")[0].decode().splitlines()
    names = [line.split()[-1] for line in header if line.startswith("property")]
    assert names[:10] == ["x", "y", "z", "nx", "ny", "nz", "red", "green", "blue", "scalar_measured"]


@pytest.mark.parametrize("suffix", [".ply", ".las"])
def test_names_and_words_that_a_format_cannot_hold_are_told_as_text(tmp_path, suffix):
    attributes = {"温度": POINTS[:, 0], "湿度": POINTS[:, 1], "Größe": np.array(["\x1b[2Ja", "b"] * 3, dtype=object)}
    notes = " ".join(gc.write(path := tmp_path / f"a{suffix}", gc.Dataset(POINTS, attributes=attributes)))
    back = gc.read(path)
    for name in ("温度", "湿度"):
        stored = notes.partition(f"'{name}' as ")[2].split()[0].strip(",")
        np.testing.assert_array_equal(back.attributes[stored], attributes[name])
    assert notes.isprintable()
