"""Exports that a library writes, read back without that library."""

import struct
from itertools import takewhile

import numpy as np
import pytest
from exact import fitted, roll

import gamla_core as gc
from gamla_core import cli


# Open3D skips the quads of any OBJ file; trimesh reads ours in test_exports.py.
@pytest.mark.parametrize("suffix", [".stl", ".glb", ".ply", ".off"])
def test_open3d_reads_the_mesh(suffix, tmp_path):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    gc.write(tmp_path / f"mesh{suffix}", mesh := fitted(roll, count=3_000).quad_mesh(300))
    found = open3d.io.read_triangle_mesh(str(tmp_path / f"mesh{suffix}"))
    assert len(found.triangles) == 2 * len(mesh.faces)
    assert found.get_max_bound() == pytest.approx(mesh.vertices.max(axis=0), abs=1e-6)


def test_a_las_file_follows_the_specification(tmp_path):
    rng = np.random.default_rng(0)
    points, distances = rng.random((40, 3)) + [637_000, 849_000, 400], rng.normal(size=40)
    gc.write(tmp_path / "rows.las", gc.Dataset(points).with_results({"distance": distances}))
    raw = (tmp_path / "rows.las").read_bytes()
    (start,), (size,) = struct.unpack_from("<I", raw, 96), struct.unpack_from("<H", raw, 105)
    scales, offsets = np.frombuffer(raw, "<f8", 6, 131).reshape(2, 3)
    layout = {"names": ["xyz", "last"], "formats": [("<i4", 3), "<f8"], "offsets": [0, size - 8], "itemsize": size}
    records = np.frombuffer(raw, np.dtype(layout), 40, start)
    assert raw[:4] == b"LASF"
    assert b"distance\0" in raw[:start]
    assert records["xyz"] * scales + offsets == pytest.approx(points, abs=1e-4, rel=0)
    assert records["last"].tolist() == distances.tolist()


def test_a_dxf_outline_has_the_unrolled_size(tmp_path):
    fitted(roll, count=3_000).save(tmp_path / "roll.gamla")
    arguments = ["pattern", str(tmp_path / "roll.gamla"), "-o", str(tmp_path / "roll.dxf"), "--unit", "mm"]
    cli.build()(arguments, standalone_mode=False)
    lines = [line.strip() for line in (tmp_path / "roll.dxf").read_text().splitlines()]
    pairs = list(zip(lines[::2], lines[1::2], strict=True))
    outline = list(takewhile(lambda pair: pair[0] != "0", pairs[pairs.index(("0", "LWPOLYLINE")) + 1 :]))
    extents = [np.ptp([float(value) for code, value in outline if code == axis]) for axis in ("10", "20")]
    assert extents == pytest.approx([3.575, 0.8], abs=0.05)
