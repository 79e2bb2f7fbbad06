"""Each export, read back by a library that did not write it."""

import csv
from dataclasses import replace

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest
import trimesh
from written import to_bytes

import gamla_core as gc
from gamla_core import cli, io
from gamla_core.errors import InputError

FAR = np.array([637_000.123456, 5_849_000.654321, 410.5])


@pytest.fixture
def quads():
    u, v = (values.ravel() for values in np.mgrid[:4, :3])
    faces = np.array([[a, a + 3, a + 4, a + 1] for a in range(8) if a % 3 < 2])
    fields = {
        "normal": np.tile([0.0, 0, 1], (12, 1)),
        "color": np.arange(36, dtype=np.uint8).reshape(12, 3) * 7,
        "error": u / 7,
    }
    return gc.Shape(np.c_[u, v, u / 3] + FAR, faces, fields, uv=np.c_[u, v][faces].astype(float))


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    own = {"intensity": rng.integers(0, 999, 50), "nx": np.zeros(50), "kind": np.array(["a", "b"] * 25, dtype=object)}
    data = gc.Dataset(rng.random((50, 3)) + FAR, attributes=own, unit="m", crs=pyproj.CRS(32633).to_wkt())
    return data.with_results({"distance": rng.normal(size=50), "nx": np.ones(50), "supported": np.arange(50) > 4})


@pytest.mark.parametrize("suffix", io.MESH_FORMATS)
def test_a_far_off_mesh_comes_back_in_its_place(tmp_path, quads, suffix):
    path = tmp_path / f"mesh{suffix}"
    notes = io.write(path, quads)
    mesh = trimesh.load_scene(path).to_mesh()
    shift = [float(word) for word in path.read_bytes()[:80].split()[1:4]] if suffix == ".stl" else 0
    np.testing.assert_allclose(mesh.bounds + shift, [FAR, FAR + [3, 2, 1]], rtol=0, atol=1e-6)
    assert len(mesh.faces) == 12 and mesh.area == pytest.approx(2 * np.sqrt(10))
    assert bool(notes) == (suffix in (".stl", ".glb"))
    np.testing.assert_allclose(gc.read(path).points.min(axis=0), FAR, rtol=0, atol=1e-6)
    if suffix != ".stl":
        np.testing.assert_array_equal(gc.read(path).colors(), quads.fields["color"])


def test_quads_have_four_indices_on_every_face(quads):
    obj = [line.split() for line in to_bytes("a.obj", quads).decode().splitlines()]
    corners = np.array([[corner.split("/") for corner in line[1:]] for line in obj if line[0] == "f"], dtype=int) - 1
    np.testing.assert_array_equal(corners[..., 0], quads.faces)
    texture = np.array([line[1:] for line in obj if line[0] == "vt"], dtype=float)
    np.testing.assert_allclose(texture[corners[..., 1]] * 3, quads.uv)
    off = np.loadtxt(to_bytes("a.off", quads).splitlines()[-6:], dtype=int)
    ply = np.frombuffer(to_bytes("a.ply", quads)[-6 * 17 :], [("size", "u1"), ("corners", "<i4", 4)])
    assert off[:, 0].tolist() == ply["size"].tolist() == [4] * 6
    assert off[:, 1:].tolist() == ply["corners"].tolist() == quads.faces.tolist()


def test_ply_results_are_scalar_fields(tmp_path, scored):
    notes = io.write(tmp_path / "a.ply", scored)
    stored = trimesh.load(tmp_path / "a.ply").metadata["_ply_raw"]["vertex"]["data"]
    np.testing.assert_array_equal(np.c_[stored["x"], stored["y"], stored["z"]], scored.points)
    for name in ("distance", "intensity", "supported", "input_nx"):
        np.testing.assert_array_equal(stored[f"scalar_{name}"], scored.attributes[name])
    assert notes == ("'kind' is written as codes: 0 = a, 1 = b.",)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_tables_hold_every_column_exactly(tmp_path, scored, suffix):
    io.write(path := tmp_path / f"a{suffix}", scored)
    separator = "," if suffix == ".csv" else "\t"
    back = pd.read_csv(path, sep=separator, engine="pyarrow") if "sv" in suffix else pd.read_parquet(path)
    pd.testing.assert_frame_equal(back, scored.to_frame(), check_dtype=False, check_exact=True)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "plain"]
    io.write(tmp_path / "a.csv", pd.DataFrame({"id": pd.Categorical(names), "=x": -1.5, "b": np.nan, "c": 2.5}))
    with (tmp_path / "a.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header[1] == "'=x" and rows[0][1:3] == ["-1.5", ""]
    assert [row[0] for row in rows] == ["'=1+1", "'+a", "'-b", "'@c", "plain"]
    assert gc.read(tmp_path / "a.csv").ids.tolist() == names


def test_a_cloud_becomes_las_with_extra_bytes(tmp_path, scored):
    scored.points[3] = np.nan
    notes = io.write(tmp_path / "a.laz", scored)
    back = laspy.read(tmp_path / "a.laz")
    np.testing.assert_allclose(back.xyz, scored.points[scored.valid], rtol=0, atol=1e-8)
    np.testing.assert_array_equal(back["distance"], scored.attributes["distance"][back["row"]])
    np.testing.assert_array_equal(back.intensity, scored.attributes["intensity"][scored.valid])
    assert back.header.parse_crs().to_epsg() == 32633 and "left out 1 row" in " ".join(notes)


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 7)])
def test_las_keeps_its_records_grid_and_reference_system(tmp_path, version, point_format):
    rng = np.random.default_rng(0)
    source = laspy.create(point_format=point_format, file_version=version)
    source.header.add_crs(pyproj.CRS(2992))
    source.header.offsets, source.header.scales = FAR.round(), [0.01] * 3
    source.add_extra_dim(laspy.ExtraBytesParams("echo", "f4"))
    source.x, source.y, source.z = (FAR + 100 * rng.random((60, 3))).T
    source.classification, source.red, source.echo = rng.integers(1, 3, 60), np.arange(60) * 999, rng.random(60)
    source.write(tmp_path / "in.laz")
    ground = gc.read(tmp_path / "in.laz", keep={"classification": ["2"]})
    assert ground.unit == "ft"
    assert io.write(tmp_path / "out.laz", ground.with_results({"distance": ground.points[:, 2]})) == ()
    back = laspy.read(tmp_path / "out.laz")
    for name in source.point_format.dimension_names:
        np.testing.assert_array_equal(back[name], np.array(source[name])[source.classification == 2])
    assert back.header.parse_crs().to_epsg() == 2992
    np.testing.assert_array_equal(back["distance"], back.z)

    moved = replace(ground, points=ground.points + 0.00123)
    io.write(tmp_path / "out.laz", moved)
    np.testing.assert_allclose(laspy.read(tmp_path / "out.laz").xyz, moved.points, rtol=0, atol=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".ply", ".obj", ".off", ".xyz", ".npy", ".npz"])
@pytest.mark.parametrize("seed", range(3))
def test_any_doubles_come_back_bit_for_bit(tmp_path, suffix, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(30, 3)) * 10.0 ** rng.integers(-30, 30, (30, 3))
    points[rng.integers(30)] = np.nan
    io.write(tmp_path / f"a{suffix}", gc.Dataset(points, attributes={"intensity": rng.random(30)}))
    kept = points[np.isfinite(points[:, 0])] if suffix in io.MESH_FORMATS else points
    np.testing.assert_array_equal(gc.read(tmp_path / f"a{suffix}").points, kept)


def test_a_refused_export_leaves_the_old_file(tmp_path):
    (tmp_path / "a.ply").write_text("kept")
    with pytest.raises(InputError, match="three coordinates"):
        io.write(tmp_path / "a.ply", gc.Dataset(np.zeros((5, 4))))
    with pytest.raises(InputError, match="could not be written"):
        io.write(tmp_path / "absent" / "a.ply", gc.Dataset(np.zeros((5, 3))))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_cropping_keeps_rows_attributes_and_faces_together():
    points = np.array([[0.0, 0, 0], [1, 0, 9], [1, 1, 0], [0, 1, 0]])
    data = gc.Dataset(points, attributes={"n": np.arange(4)}, faces=np.array([[0, 1, 2], [0, 2, 3]]))
    low = data.crop({"Z": (None, 1)})
    assert low.attributes["n"].tolist() == [0, 2, 3] and low.faces.tolist() == [[0, 1, 2]]
    with pytest.raises(InputError, match="it holds 0, 1, 2 and 3"):
        data.keep({"n": [7]})


def test_new_data_is_aligned_by_name_and_never_padded():
    data = gc.Dataset(np.array([[1.0, 2, 3]]), ("age", "Mass", "pulse"), kind="measurements")
    assert data.aligned_to(["pulse", "mass"]).points.tolist() == [[3, 2]]
    with pytest.raises(InputError, match="fitted on: height"):
        data.aligned_to(["age", "mass", "height"])
    assert gc.Dataset(data.points, ("E", "N", "H")).aligned_to(["x", "y", "z"]).points.tolist() == [[1, 2, 3]]


def test_info_prints_rows_bounds_and_what_was_skipped(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("Tank\nx,y,z,[b]\n5849400.125,2,3,1\n4,,6,1\n7,8,9,2\n")
    with pytest.raises(SystemExit) as finished:
        cli.main(["info", str(tmp_path / "a.csv"), "--keep", "[b]=1"])
    printed = capsys.readouterr().out
    assert not finished.value.code
    assert all(text in printed for text in ("5849400.125", "[b]", "Skipped 1 line", "line 4", "Kept 2 of 3"))
