"""Meshes, scans, arrays and workbooks, written by hand or by other libraries; and files that lie or are cut short."""

import json
import struct
import zipfile
from contextlib import suppress
from io import BytesIO

import laspy
import numpy as np
import openpyxl
import pandas as pd
import pye57
import pypcd4
import pytest
import trimesh
from PIL import Image
from written import to_bytes

import gamla_core as gc
from gamla_core import io
from gamla_core.errors import InputError
from gamla_core.io import limits

POINTS = np.random.default_rng(1).normal(size=(40, 3))


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def fans(polygons):
    return [[p[0], p[at], p[at + 1]] for p in polygons for at in range(1, len(p) - 1)]


@pytest.mark.parametrize("seed", range(12))
def test_ply_in_any_encoding_and_layout(tmp_path, seed):
    rng = np.random.default_rng(seed)
    encoding, order = [("ascii", ""), ("binary_little_endian", "<"), ("binary_big_endian", ">")][seed % 3]
    ring = np.c_[np.cos(np.arange(40) / 7), np.sin(np.arange(40) / 7), np.full(40, rng.random())]
    polygons = [sorted(rng.permutation(40)[: rng.integers(3, 7) if seed % 2 else 4].tolist()) for _ in range(9)]
    elements = {
        "vertex 40\nproperty uchar scalar_q\nproperty double x\nproperty double y\nproperty float64 z": [
            ("Bddd", [at, *point]) for at, point in enumerate(ring.tolist())
        ],
        "face 9\nproperty list uchar int vertex_indices\nproperty short flag": [
            (f"B{len(p)}ih", [len(p), *p, -1]) for p in polygons
        ],
        "range_grid 3\nproperty list uchar int vertex_indices": [("B", [0]), ("Bi", [1, 5]), ("B", [0])],
    }
    names = rng.permutation(list(elements))
    content = (
        f"ply\nformat {encoding} 1.0\n{''.join(f'element {name}{chr(10)}' for name in names)}end_header\n".encode()
    )
    for code, values in (row for name in names for row in elements[name]):
        content += struct.pack(order + code, *values) if order else (" ".join(map(str, values)) + "\r\n").encode()
    data = gc.read(saved(tmp_path, "a.ply", content))
    np.testing.assert_array_equal(data.points, ring)
    assert data.faces.tolist() == fans(polygons)
    assert data.attributes["q"].tolist() == list(range(40))


def test_obj_rows_are_its_vertices_in_order(tmp_path):
    text = "mtllib a.mtl\nv 0 0 0\nv 9 9 9 # a\nv 1 0 0\nv 1 1 0\nvt 0 0\nf 4/1 1/1 3/1\nv 0 1 0\nf -1 1 \\\n3 -2\n"
    data = gc.read(saved(tmp_path, "a.obj", text))
    assert data.points.tolist() == [[0, 0, 0], [9, 9, 9], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert data.faces.tolist() == [[3, 0, 2], [4, 0, 2], [4, 2, 3]]


def test_a_concave_polygon_keeps_its_area(tmp_path):
    corners = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]
    data = gc.read(saved(tmp_path, "l.obj", "".join(f"v {x} 5 {y}\n" for x, y in corners) + "f 1 2 3 4 5 6\n"))
    mesh = trimesh.Trimesh(data.points, data.faces, process=False)
    assert mesh.area == pytest.approx(3)
    np.testing.assert_allclose(mesh.face_normals, [[0, -1, 0]] * 4)


@pytest.mark.parametrize("kind", ["ply", "obj", "off", "stl", "stl_ascii", "glb"])
def test_meshes_from_trimesh(tmp_path, kind):
    box = trimesh.creation.box((1, 2, 3))
    data = gc.read(saved(tmp_path, f"box.{kind[:3].upper()}", box.export(file_type=kind)))
    mesh = trimesh.Trimesh(data.points, data.faces, process=False)
    assert len(data) == 8 and mesh.is_watertight and mesh.volume == pytest.approx(6)


def test_glb_applies_each_node(tmp_path):
    scene = trimesh.Scene()
    for x in (0, 10):
        scene.add_geometry(trimesh.creation.box(), transform=trimesh.transformations.translation_matrix([x, 0, 0]))
    data = gc.read(saved(tmp_path, "a.glb", scene.export(file_type="glb")))
    assert trimesh.Trimesh(data.points, data.faces).volume == pytest.approx(2)
    assert data.points[:, 0].max() == 10.5


def test_glb_does_not_open_the_file_that_it_names(tmp_path):
    saved(tmp_path, "beside.bin", bytes(64))
    tree = json.dumps({"asset": {"version": "2.0"}, "buffers": [{"uri": "beside.bin", "byteLength": 64}]}).encode()
    content = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(tree), len(tree), b"JSON") + tree
    with pytest.raises(InputError, match="another file"):
        gc.read(saved(tmp_path, "a.glb", content))


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_a_depth_camera_cloud_keeps_its_nan_rows_and_colours(tmp_path, encoding):
    points = np.tile(POINTS.round(2), (9, 1)).astype(np.float32)
    points[[0, 7]] = np.nan
    rgb = np.full(len(points), 0x102030, dtype=np.uint32)
    cloud = pypcd4.PointCloud.from_points([*points.T, rgb], ("x", "y", "z", "rgb"), [np.float32] * 3 + [np.uint32])
    cloud.save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    data = gc.read(tmp_path / "a.pcd")
    np.testing.assert_allclose(data.points, points, atol=1e-6)
    assert "2 rows" in data.notes[0] and data.colors()[3].tolist() == [16, 32, 48]


def test_e57_has_every_scan_with_its_pose(tmp_path):
    scan = {f"cartesian{axis}": POINTS[:, at].copy() for at, axis in enumerate("XYZ")}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(scan)
        file.write_scan_raw(scan, rotation=np.sqrt([0.5, 0, 0, 0.5]), translation=np.array([5e6, 0, 1]))
    data = gc.read(tmp_path / "a.e57")
    turned = POINTS[:, [1, 0, 2]] * [-1, 1, 1] + [5e6, 0, 1]
    np.testing.assert_allclose(data.points, np.vstack([POINTS, turned]), rtol=0, atol=1e-6)
    assert data.attributes["scan"].tolist() == [1] * 40 + [2] * 40


def test_a_workbook_with_a_title_a_margin_and_a_cover(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Survey of the tank"])
    sheet = book.create_sheet("Points")
    for row in ([None, "Tank"], [], [None, "No", "Northing", "Easting", "Level"]):
        sheet.append(row)
    for at, (x, y, z) in enumerate(POINTS.round(3)):
        sheet.append([None, at, y, x, z])
    book.save(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(gc.read(tmp_path / "a.xlsx").points, POINTS.round(3))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(io.AmbiguousError, match="Points or Points Copy"):
        gc.read(tmp_path / "a.xlsx")
    assert gc.read(tmp_path / "a.xlsx", part="Points Copy").id_column == "No"


def test_parquet_with_an_index_and_vectors(tmp_path):
    pd.DataFrame({"vector": list(POINTS)}, index=[f"s{at}" for at in range(40)]).to_parquet(tmp_path / "a.parquet")
    data = gc.read(tmp_path / "a.parquet")
    np.testing.assert_array_equal(data.points, POINTS)
    assert data.ids[3] == "s3"


def test_arrays_of_points(tmp_path):
    normals = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
    records = np.rec.fromarrays(POINTS.T[::-1], names="z,y,x")
    for array in (POINTS, POINTS.T, POINTS.astype(">f8"), POINTS.reshape(5, 8, 3), np.c_[POINTS, normals], records):
        np.save(tmp_path / "a.npy", array)
        np.testing.assert_array_equal(gc.read(tmp_path / "a.npy").points, POINTS)
    np.savez(tmp_path / "a.npz", points=POINTS, normals=normals, weight=POINTS[:, 0])
    data = gc.read(tmp_path / "a.npz")
    assert data.points.shape == (40, 3) and list(data.attributes) == ["nx", "ny", "nz", "weight"]
    np.savez(tmp_path / "a.npz", train=np.c_[POINTS, POINTS], test=POINTS)
    with pytest.raises(io.AmbiguousError, match="train or test"):
        gc.read(tmp_path / "a.npz")
    assert gc.read(tmp_path / "a.npz", part="train").kind == "measurements"


def test_arrays_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="never unpickled"):
        gc.read(tmp_path / "a.npy")


def png(pixels):
    content = BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return content.getvalue()


def test_images_from_arrays_and_from_a_zip(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (12, 5, 7), dtype=np.uint8)
    np.savez(tmp_path / "a.npz", images=images, labels=["cat"] * 11 + ["dog"])
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for at in reversed(range(12)):
            archive.writestr(f"set/{'cat' if at < 11 else 'dog'}/frame{at}.PNG", png(images[at]))
        archive.writestr("__MACOSX/set/._frame1.png", "x")
    for name in ("a.npz", "a.zip"):
        data = gc.read(tmp_path / name)
        assert (data.kind, data.image_shape, data.labels[11]) == ("images", (5, 7), "dog")
        np.testing.assert_array_equal(data.points, images.reshape(12, -1))
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("tall.png", png(images[0].T))
    with pytest.raises(InputError, match="'tall.png' is 5 × 7"):
        gc.read(tmp_path / "a.zip")


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    ply = "ply\nformat {} 1.0\nelement vertex 90000000\nproperty float x\nproperty float y\nend_header\n1 2\n3 4\n"
    pcd = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 90000000\nPOINTS 90000000\nDATA binary\n1234"
    npy = BytesIO()
    np.lib.format.write_array_header_1_0(npy, {"descr": "<f8", "fortran_order": False, "shape": (30_000_000, 3)})
    laspy.create(point_format=0, file_version="1.2").write(tmp_path / "a.las")
    las = bytearray((tmp_path / "a.las").read_bytes())
    las[107:111] = struct.pack("<I", 90_000_000)
    files = {"a.ply": ply.format("ascii"), "b.ply": ply.format("binary_little_endian"), "a.pcd": pcd}
    files |= {"a.off": "OFF\n90000000 0 0\n1 2 3\n", "a.stl": bytes(80) + struct.pack("<I", 90_000_000)}
    for name, content in (files | {"a.npy": npy.getvalue(), "a.las": bytes(las)}).items():
        with pytest.raises(InputError, match="claims 90,000,000 .* holds only"):
            gc.read(saved(tmp_path, name, content))


def test_limits_on_size_rows_and_unpacking(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", points=np.zeros((10_000, 3)))
    np.save(tmp_path / "a.npy", np.zeros((10_000, 3)))
    monkeypatch.setattr(limits, "MAX_ROWS", 9_999)
    with pytest.raises(InputError, match="10,000 rows, and the limit is 9,999"):
        gc.read(tmp_path / "a.npy")
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacks to"):
        gc.read(tmp_path / "a.npz")
    with pytest.raises(InputError, match="GB, and the limit"):
        gc.read(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", [".ply", ".off", ".stl", ".glb", ".las", ".laz", ".npy", ".npz", ".parquet"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    sphere = trimesh.creation.icosphere(1)
    content = to_bytes(f"a{suffix}", gc.Dataset(sphere.vertices, faces=sphere.faces))
    for share in (0.01, 0.1, 0.5, 0.9):
        with pytest.raises(InputError, match=f"^a{suffix}: "):
            gc.read(saved(tmp_path, f"a{suffix}", content[: int(share * len(content))]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".ply", ".off", ".obj", ".csv", ".xyz", ".npy"])
def test_a_damaged_file_gives_rows_or_a_sentence(tmp_path, suffix):
    rng = np.random.default_rng(2)
    content = np.frombuffer(to_bytes(f"a{suffix}", gc.Dataset(POINTS, faces=np.array([[0, 1, 2]]))), np.uint8)
    for _ in range(20):
        damaged = content.copy()
        damaged[rng.integers(len(content), size=3)] = rng.choice(np.frombuffer(b' \n,-9e"#\xff', np.uint8), 3)
        with suppress(InputError):
            assert 34 <= len(gc.read(saved(tmp_path, f"a{suffix}", damaged.tobytes()))) <= 44
