"""Small stand-ins for the files that the manual's examples read, chosen by their names."""

import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import trimesh
from PIL import Image
from scipy.io import mmwrite
from solids import dataset
from table_models import blobs

import gamla_core as gc
from gamla_core import flows, samples
from gamla_core.cells import synthetic_cells
from gamla_core.cells.files import write_counts
from gamla_core.io import h5ad

POINTS, ROWS = 1_500, 200


def bare(name, count=POINTS, noise=0.0):
    sample = samples.make(name, count, noise)
    return gc.Dataset(sample.points, sample.names)


def sheet():
    return bare("quadric")


def pipe():
    """Along z, from 0 to 12."""
    return gc.Dataset(10 * bare("pipe").points[:, [1, 2, 0]] + [0, 0, 6], tuple("xyz"))


def coloured():
    shades = np.random.default_rng(0).integers(256, size=(3, POINTS), dtype=np.uint8)
    return replace(sheet(), attributes=dict(zip(("red", "green", "blue"), shades, strict=True)))


def survey():
    codes = np.arange(POINTS) % 3
    return replace(sheet(), attributes={"classification": codes, "intensity": codes})


def yard():
    some = bare("quadric", 250).points
    return gc.Dataset(np.vstack([some, 0.9 * some + [4, 0, 0], 0.8 * some + [8, 0, 0]]), tuple("xyz"))


def block():
    return dataset(trimesh.creation.box((10, 20, 30)).apply_translation((0, 0, 5)))


def scanned_block():
    return gc.Dataset(trimesh.sample.sample_surface(trimesh.Trimesh(block().points, block().faces), 600, seed=0)[0])


def spiral():
    return bare("spiral", 600, 0.005)


def clicks():
    turn = np.linspace(np.pi, 5.5 * np.pi, 25)
    return gc.Dataset(0.03 * turn[:, None] * np.c_[np.cos(turn), np.sin(turn)], ("x", "y"))


def mice(name="controls"):
    data = samples.make(name, ROWS)
    return replace(data, attributes={"mouse": data.ids}, id_column="mouse", label_column=None)


def sites():
    bands = flows.synthetic_bands(300)
    return replace(bands, attributes={"class": bands.labels}, label_column="class")


def write_atlas(path):
    rows = mice().points
    groups = {"condition": np.resize(np.array(["control", "control", "treated"], object), ROWS)}
    cells = h5ad.assembled(rows, range(ROWS), mice().names, groups)
    cells.obsm["X_pca"] = rows[:, :5]
    h5ad.write(path, cells)


def write_tissue(path):
    cells = h5ad.assembled(np.ones((600, 2)), range(600), ["Lgr5", "Ada"], {})
    cells.obsm["spatial"] = spiral().points
    h5ad.write(path, cells)


def write_10x(folder):
    folder.mkdir()
    mmwrite(folder / "matrix.mtx", synthetic_cells(120, 100).matrix.T)


def write_pictures(path):
    with zipfile.ZipFile(path, "w") as archive:
        for number, picture in enumerate(blobs(60)):
            with archive.open(f"{number}.png", "w") as file:
                Image.fromarray(np.uint8(255 * picture)).save(file, "PNG")


def write_e57(path, points):
    import pye57

    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw({f"cartesian{axis}": values for axis, values in zip("XYZ", points.T.copy(), strict=True)})


BY_STEM = {
    **dict.fromkeys(["tank", "next-year", "tunnel", "trunk"], pipe),
    **dict.fromkeys(["design", "part"], block),
    **dict.fromkeys(["section", "ring"], spiral),
    **dict.fromkeys(["clicks", "guide"], clicks),
    **dict.fromkeys(["quakes", "sites"], sites),
    "measured": scanned_block,
    "statue": coloured,
    "survey": survey,
    "yard": yard,
    "knockouts": lambda: mice("knockouts"),
}
WRITERS = {
    "atlas.h5ad": write_atlas,
    "tissue.h5ad": write_tissue,
    "filtered_feature_bc_matrix": write_10x,
    ".h5ad": lambda path: write_counts(path, synthetic_cells(120, 100)),
    ".zip": write_pictures,
    ".e57": lambda path: write_e57(path, rows_of(path.name).points),
    ".pcd": lambda path: path.write_text(pcd_text(rows_of(path.name).points)),
    ".gamla": lambda path: gc.Gamla().fit(rows_of(path.name)).save(path),
}


@cache
def rows_of(name):
    """A name that is not listed is a table of mice, a block, or a scanned sheet, by its extension."""
    stem, _, suffix = name.rpartition(".")
    return BY_STEM.get(stem, {"csv": mice, "parquet": mice, "stl": block, "obj": block}.get(suffix, sheet))()


def pcd_text(points):
    header = f"FIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nWIDTH {len(points)}\nHEIGHT 1\nPOINTS {len(points)}\nDATA ascii\n"
    return header + "".join("{} {} {}\n".format(*point) for point in points.tolist())


def make(path):
    if writer := WRITERS.get(path.name) or WRITERS.get(path.suffix):
        writer(path)
    else:
        gc.write(path, rows_of(path.name))
