"""Every reader and writer."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pye57
import trimesh
from PIL import Image
from pypcd4 import PointCloud

from benchmarks.harness import Case, Options, Table, by_size
from benchmarks.inputs import NOISE, pebble
from gamla_core import Dataset, Gamla, Shape, cells, io
from gamla_core.cells.files import write_counts


def run(options: Options) -> list[Table]:
    about = "Files are in the temporary folder, and read just after writing. Each format's library is already loaded."
    if not options.quick:
        by_size("", "", _cases, [400])
    return [by_size("Files", about, _cases, options.size([10_000, 500_000], [400]))]


def _cases(count: int) -> Iterator[Case]:
    data, mesh = Dataset(100 * pebble(count, NOISE), ("x", "y", "z")), _quads(round((count / 2) ** 0.5))
    with TemporaryDirectory() as name:
        folder = Path(name)
        kinds: list[tuple[str, Dataset | Shape, str, tuple[str, ...]]] = [
            ("points", data, f"{count:,} points", io.POINT_FORMATS),
            ("mesh", mesh, f"{len(mesh.faces):,} quads", io.MESH_FORMATS),
        ]
        for kind, thing, amount, suffixes in kinds:
            for suffix in suffixes:
                yield f"write {kind} {suffix}", amount, partial(io.write, folder / f"{kind}{suffix}", thing)
                yield f"read {kind} {suffix}", amount, partial(io.read, folder / f"{kind}{suffix}")
        for path, amount in _written_by_others(data.points, folder):
            yield f"read {path.suffix}", amount, partial(io.read, path)
        block = trimesh.creation.annulus(1, 2, 1)
        brep = Gamla().fit(Dataset(np.array(block.vertices), faces=np.array(block.faces), unit="mm")).brep()
        yield "write solid .step", f"{brep.n_faces} faces", partial(io.write, folder / "ring.step", brep)
        yield "read solid .step", f"{brep.n_faces} faces", partial(io.read, folder / "ring.step")
        counts, amount = cells.synthetic_cells(count // 100), f"{count // 100:,} cells"
        yield "write counts .h5ad", amount, partial(write_counts, folder / "counts.h5ad", counts)
        yield "read counts .h5ad", amount, partial(cells.read_counts, folder / "counts.h5ad")


def _quads(side: int) -> Shape:
    x, y = np.mgrid[: side + 1, : side + 1].reshape(2, -1) / side
    first = np.arange(len(x)).reshape(side + 1, -1)[:-1, :-1].reshape(-1, 1)
    return Shape(np.column_stack([x, y, np.sin(3 * x * y)]), first + [0, side + 1, side + 2, 1])


def _written_by_others(points: np.ndarray, folder: Path) -> Iterator[tuple[Path, str]]:
    """The formats that the product only reads; .txt, .asc and .pts share the reader of .xyz."""
    PointCloud.from_xyz_points(points).save(folder / "scan.pcd")
    yield folder / "scan.pcd", f"{len(points):,} points"
    with pye57.E57(str(folder / "scan.e57"), mode="w") as scan:
        scan.write_scan_raw({f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", points.T, strict=True)})
    yield folder / "scan.e57", f"{len(points):,} points"
    pd.DataFrame(points[::20], columns=list("xyz")).to_excel(folder / "sheet.xlsx", index=False)
    yield folder / "sheet.xlsx", f"{len(points[::20]):,} rows"
    pictures = np.random.default_rng(0).integers(256, size=(len(points) // 100, 32, 32), dtype=np.uint8)
    with zipfile.ZipFile(folder / "pictures.zip", "w") as archive:
        for number, pixels in enumerate(pictures):
            with archive.open(f"{number}.png", "w") as file:
                Image.fromarray(pixels).save(file, "PNG")
    yield folder / "pictures.zip", f"{len(pictures):,} images"
