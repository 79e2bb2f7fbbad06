"""Written files, opened by PDAL, GDAL, Assimp, ADMesh, Gmsh and scanpy."""

import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest
from exact import fitted, roll
from solids import ROUNDED_PLATE_VOLUME, fitted_rounded_plate
from written import folded_ball, las_file

import gamla_core as gc
from gamla_core import cells, deliverables, flows

READERS = Path(os.environ["GAMLA_READERS"])
PROGRAMS = READERS / "programs"
FAR = np.array([637_000.0, 5_849_000.0, 400.0])


def run(*words):
    setup = {"PATH": f"{PROGRAMS / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    setup |= {"PROJ_DATA": str(PROGRAMS / "share/proj"), "GDAL_DATA": str(PROGRAMS / "share/gdal")}
    done = subprocess.run([str(word) for word in words], env=os.environ | setup, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def through_pdal(path, *options):
    run("pdal", "translate", path, path.with_suffix(".csv"), "--writers.text.precision=9", *options)
    return pd.read_csv(path.with_suffix(".csv"))


def through_gdal(path):
    return json.loads(run("ogr2ogr", "-f", "GeoJSON", "/vsistdout/", path))["features"]


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply"])
@pytest.mark.parametrize("code", [None, 32633])
def test_pdal_reads_points_and_results(tmp_path, suffix, code):
    rng = np.random.default_rng(0)
    points, distances = rng.random((40, 3)) + FAR, rng.normal(size=40)
    points[5] = np.nan
    data = gc.Dataset(points, unit="m", crs=code and pyproj.CRS(code).to_wkt())
    gc.write(path := tmp_path / f"a{suffix}", data.with_results({"distance": distances}, tolerance=0.1))
    table = through_pdal(path).rename(columns=lambda name: name.removeprefix("scalar_"))
    np.testing.assert_allclose(table[["X", "Y", "Z"]], points[data.valid], rtol=0, atol=1e-6)
    np.testing.assert_allclose(table["distance"], distances[table["row"].astype(int)], atol=1e-8)
    if code and suffix != ".ply":
        about = json.loads(run("pdal", "info", "--metadata", path))["metadata"]
        assert pyproj.CRS(about["srs"]["horizontal"]).to_epsg() == code


@pytest.mark.parametrize("minor", [0, 2, 4])
def test_pdal_reads_a_las_file_that_was_read_and_written(tmp_path, minor):
    data = gc.read(las_file(tmp_path / "in.las", {1024: 1, 3072: 26945, 3076: 9003}, minor=minor))
    gc.write(tmp_path / "out.las", data.with_results({"distance": np.arange(len(data)) / 4}))
    table = through_pdal(tmp_path / "out.las", *["--readers.las.use_eb_vlr=true"] * (minor < 4))
    np.testing.assert_allclose(table[["X", "Y", "Z"]], data.points, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(table["distance"], np.arange(len(data)) / 4)
    theirs = json.loads(run("pdal", "info", "--metadata", tmp_path / "out.las"))["metadata"]["srs"]
    assert theirs["units"]["horizontal"] == "US survey foot" and data.unit == "US ft"


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".off", ".stl", ".glb"])
def test_assimp_reads_a_quad_mesh_whole(tmp_path, suffix):
    ball = folded_ball(0)
    mesh = replace(ball, vertices=ball.vertices * [100, 200, 300], unit="mm", settings={"faces": 96})
    gc.write(path := tmp_path / f"a{suffix}", replace(mesh, crs=pyproj.CRS(32633).to_wkt()))
    told = run("assimp", "info", path)
    assert int(re.search(r"Faces:\s+(\d+)", told)[1]) == 2 * len(mesh.faces)
    top = np.array(re.search(r"Maximum point\s+\((.*)\)", told)[1].split(), float)
    x, y, z = mesh.vertices.T
    expected = np.array([x.max(), z.max(), -y.min()]) / 1000 if suffix == ".glb" else mesh.vertices.max(axis=0)
    np.testing.assert_allclose(top, expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_admesh_finds_no_open_or_backward_edge(tmp_path, seed):
    gc.write(tmp_path / "a.stl", folded_ball(seed))
    told = run("admesh", "--exact", "--normal-directions", tmp_path / "a.stl")
    for fault in ("Total disconnected facets", "Degenerate facets", "Backwards edges"):
        assert re.search(rf"{fault}\s*:\s*(\d+)", told)[1] == "0"


def test_gdal_reads_a_pattern_at_full_size(tmp_path):
    model = fitted(roll, count=3_000)
    deliverables.write_pattern(tmp_path / "a.dxf", deliverables.flat_pattern(model, "cm"))
    (outline,) = (each for each in through_gdal(tmp_path / "a.dxf") if each["properties"]["Layer"] == "OUTLINE")
    corners = np.array(outline["geometry"]["coordinates"]).reshape(-1, 2)
    assert np.ptp(corners, axis=0) == pytest.approx([3.575, 0.8], abs=0.05)
    assert corners[0].tolist() == corners[-1].tolist()


def test_gdal_reads_a_flow(tmp_path):
    flow = flows.principal_flow(flows.synthetic_bands(), scale=0.2)
    flows.write_curves(tmp_path / "a.geojson", flow)
    (line,) = through_gdal(tmp_path / "a.geojson")
    np.testing.assert_allclose(
        line["geometry"]["coordinates"][0], flow.to_frame()[["longitude", "latitude"]], atol=1e-6
    )


def test_scanpy_writes_counts_and_reads_their_clusters(tmp_path):
    def in_scanpy(script):
        return run(
            READERS / "scanpy/bin/python", "-c", f"import os, scanpy as sc; os.chdir({str(tmp_path)!r})\n{script}"
        )

    in_scanpy(
        "import numpy as np; rng = np.random.default_rng(0); kind = np.arange(120) % 3\n"
        "data = sc.AnnData(rng.poisson(rng.gamma(1, 3, (3, 200))[kind]).astype('f4'))\n"
        "data.obs['kind'], data.layers['counts'] = kind.astype(str), data.X.copy()\n"
        "sc.pp.log1p(data); data.raw = data; sc.pp.scale(data); data.write('in.h5ad')"
    )
    result = gc.cluster_cells(cells.read_counts(tmp_path / "in.h5ad"), 3)
    cells.write_clusters(tmp_path / "out.h5ad", result, tmp_path / "in.h5ad")
    told = in_scanpy(
        "data = sc.read_h5ad('out.h5ad'); sc.tl.rank_genes_groups(data, 'gamla_cluster')\n"
        "print(data.obs.groupby(['kind', 'gamla_cluster'], observed=True).ngroups, data.raw.shape[1])\n"
        "print(len(data.obsm['X_gamla_fitted']), data.uns['gamla']['clusters'])"
    )
    assert told.split() == ["3", "200", "120", "3"]


def test_gmsh_fills_a_step_solid_with_tetrahedra(tmp_path):
    gc.write(tmp_path / "a.step", fitted_rounded_plate().brep(unit="cm"))
    script = (
        "import gmsh, sys; gmsh.initialize(); gmsh.open(sys.argv[1]); gmsh.option.setNumber('Mesh.MeshSizeMax', 1.5);"
        "mesh = gmsh.model.mesh; mesh.generate(3);"
        "print(sum(mesh.getElementQualities(mesh.getElements(3)[1][0], 'volume')))"
    )
    volume = run(READERS / "gmsh/bin/python", "-c", script, tmp_path / "a.step").splitlines()[-1]
    assert float(volume) == pytest.approx(1000 * ROUNDED_PLATE_VOLUME, rel=0.005)
