"""STEP files, read back by OpenCASCADE in this process and compared with closed forms."""

import importlib.util
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import trimesh
from exact import fitted, holed, noisy, square
from OCP.BRep import BRep_Tool
from OCP.BRepCheck import BRepCheck_Analyzer
from OCP.BRepGProp import BRepGProp
from OCP.GProp import GProp_GProps
from OCP.STEPControl import STEPControl_Reader
from OCP.TopAbs import TopAbs_FACE, TopAbs_SOLID, TopAbs_VERTEX
from OCP.TopExp import TopExp_Explorer
from solids import ROUNDED_PLATE_VOLUME, dataset, fitted_rounded_plate

import gamla_core as gc
from gamla_core import cli
from gamla_core.cad import checking
from gamla_core.cad.building import Builder
from gamla_core.cad.target import Target
from gamla_core.errors import NotApplicableError
from gamla_core.geometry.primitives.source import SourceMesh
from gamla_core.io.opencascade import Kernel, KernelError


def read_back(path):
    reader = STEPControl_Reader()
    reader.ReadFile(str(path))
    reader.TransferRoots()
    shape, mass = reader.OneShape(), GProp_GProps()

    def count(kind):
        walk, total = TopExp_Explorer(shape, kind), 0
        while walk.More():
            total += 1
            walk.Next()
        return total

    assert BRepCheck_Analyzer(shape).IsValid()
    BRepGProp.VolumeProperties_s(shape, mass, 1e-5)
    centre = np.array(mass.CentreOfMass().Coord())
    solids, faces, gap = count(TopAbs_SOLID), count(TopAbs_FACE), BRep_Tool.MaxTolerance_s(shape, TopAbs_VERTEX)
    return SimpleNamespace(solids=solids, faces=faces, volume=mass.Mass(), centre=centre, gap=gap)


@cache
def plate():
    return fitted_rounded_plate().brep(unit="cm")


def test_a_machined_part_has_the_designers_faces_and_volume(tmp_path):
    gc.write(tmp_path / "plate.step", plate())
    read = read_back(tmp_path / "plate.step")
    assert plate().kinds == {"plane": 6, "cylinder": 5, "cone": 1}
    assert plate().notes[0] == "1 solid with 12 faces: 6 planes, 5 cylinders and 1 cone."
    assert (read.solids, read.faces) == (1, 12)
    assert read.volume == pytest.approx(1000 * ROUNDED_PLATE_VOLUME, rel=1e-6)
    assert "B_SPLINE" not in plate().to_step()


def test_step_is_read_as_a_closed_mesh_in_its_own_unit(tmp_path):
    (tmp_path / "plate.stp").write_text(plate().to_step().replace(".MILLI.", ".CENTI."))
    data = gc.read(tmp_path / "plate.stp")
    mesh = trimesh.Trimesh(data.points, data.faces, process=False)
    assert data.unit == "cm" and mesh.is_volume
    assert mesh.volume == pytest.approx(1000 * ROUNDED_PLATE_VOLUME, rel=1e-3)


def test_whole_round_bodies_and_a_cavity_keep_their_place_on_a_map(tmp_path):
    make, far = trimesh.creation, np.array([637_123.456, 5_849_321.987, 412.345])
    cavity = make.box((1, 1, 1))
    cavity.invert()
    others = make.icosphere(3), make.torus(1, 0.4), make.cone(1, 2, 48)
    moved = [mesh.apply_translation(at) for mesh, at in zip(others, 4 * np.eye(3), strict=True)]
    mesh = trimesh.util.concatenate([make.box((2, 2, 2)), cavity, *moved]).apply_translation(far)
    brep = gc.Gamla().fit(replace(dataset(mesh), unit="m")).brep()
    gc.write(tmp_path / "bodies.step", brep)
    read, volumes = read_back(tmp_path / "bodies.step"), np.pi * np.array([4 / 3, 2 * np.pi * 0.4**2, 2 / 3])
    assert brep.kinds == {"plane": 13, "cone": 1, "sphere": 1, "torus": 1}
    assert read.solids == 4
    assert read.volume / 1e9 == pytest.approx(7 + volumes.sum(), rel=1e-5)
    assert read.centre / 1000 - far == pytest.approx(volumes * [4, 4, 4.5] / (7 + volumes.sum()), abs=1e-4)


def test_a_sheet_with_a_hole_is_one_face(tmp_path):
    brep = fitted(holed, count=4_000).brep()
    with pytest.raises(gc.InputError, match="needs the length unit"):
        gc.write(tmp_path / "sheet.step", brep)
    assert not list(tmp_path.iterdir())
    gc.write(tmp_path / "sheet.step", brep, unit="mm")
    x, y, z = gc.read(tmp_path / "sheet.step").points.T
    assert brep.kinds == {"B-spline": 1} and read_back(tmp_path / "sheet.step").solids == 0
    assert np.abs(z - 0.5 * x * y).max() < brep.tolerance
    assert np.hypot(x, y).min() == pytest.approx(0.35, abs=0.05)


def test_a_closed_free_form_shape_is_a_solid_without_kinks(tmp_path):
    u, v = square(5_000)
    ring = np.sqrt(1 - (2 * v - 1) ** 2)
    egg = np.c_[3 * ring * np.cos(2 * np.pi * u), 2 * ring * np.sin(2 * np.pi * u), 1.5 * (2 * v - 1)]
    brep = gc.Gamla(dim=2).fit(gc.Dataset(noisy(egg, 0.001), unit="mm")).brep()
    gc.write(tmp_path / "egg.step", brep)
    read = read_back(tmp_path / "egg.step")
    assert read.solids == 1 and read.faces <= 8 and brep.deviation < brep.tolerance
    assert read.volume == pytest.approx(4 / 3 * np.pi * 9, rel=1e-3)
    assert kinks(brep).max() < 2


def test_faces_that_meet_on_a_tight_bend_do_not_fold_and_open_as_tight_as_they_are(tmp_path):
    ball = trimesh.creation.icosphere(4)
    x, y, z = ball.vertices.T / np.linalg.norm(ball.vertices, 8, axis=1)
    soap = trimesh.Trimesh(np.c_[x + 0.2 * y**2, 0.7 * y + 0.2 * x * z, 0.3 * z + 0.3 * x * y + 0.1 * x**3], ball.faces)
    brep = gc.Gamla(dim=2).fit(gc.Dataset(trimesh.sample.sample_surface(soap, 6_000, seed=0)[0], unit="mm")).brep()
    gc.write(tmp_path / "soap.step", brep)
    read = read_back(tmp_path / "soap.step")
    assert read.volume == pytest.approx(soap.volume, rel=2e-3)
    assert np.median(kinks(brep)) < 1 and kinks(brep).max() < 90
    assert read.gap < 1.5 * max(face.gap for face in brep._faces) * brep._frame.scale


def test_a_face_whose_ends_meet_in_its_chart_and_not_in_space_keeps_to_the_surface():
    """One turn of a ramp, amid more of it. A first coarse spline swings wildly across the slit between its ends."""
    radii, turns = np.random.default_rng(0).uniform((0.6, -5), (2.4, 5), (6_000, 2)).T
    manifold = gc.Gamla(dim=2).fit(np.c_[radii * np.cos(turns), radii * np.sin(turns), 0.8 * turns]).manifold_
    mesh = SourceMesh.of(manifold)
    x, y, z = manifold.frame.leave(mesh.centres).T
    is_inside = (np.abs(np.hypot(x, y) - 1.5) < 0.5) & (np.abs(z) < 0.8 * 3.41)
    target = Target(manifold, 0.001 * mesh.radius, mesh.radius, is_coarse=True)
    faces = Builder(target, mesh, [(np.flatnonzero(own), None) for own in (is_inside, ~is_inside)]).faces()
    assert faces[0].deviation < 1.5 * target.tolerance


def test_the_stated_deviation_is_that_of_the_file(tmp_path):
    """A ridge sharper than the spline can follow, which is still closer to its own samples than to the surface."""
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 12_000))
    model = gc.Gamla(dim=2).fit(gc.Dataset(np.c_[x, y, 0.15 * np.exp(-(((x - 0.3 * y**2) / 0.05) ** 2))], unit="mm"))
    gc.write(tmp_path / "ridge.step", brep := model.brep())
    read = gc.read(tmp_path / "ridge.step")
    points = trimesh.sample.sample_surface(trimesh.Trimesh(read.points, read.faces), 20_000, seed=0)[0]
    gaps = np.linalg.norm(model.project(points) - points, axis=1)
    assert brep.rms == pytest.approx(np.sqrt(np.mean(gaps**2)), rel=0.25)


def kinks(brep):
    """In degrees, between the normals of two B-splines along each smooth edge."""
    normals = {}
    for face in (face for face in brep._faces if face.kind == "B-spline"):
        for edge, _, trim in (coedge for loop in face.loops for coedge in loop if coedge.edge.normals is not None):
            normal = np.cross(*(face.surface(trim(edge.parameters), nu=nu) for nu in ((1, 0), (0, 1))))
            normals.setdefault(edge, []).append(normal / np.linalg.norm(normal, axis=1, keepdims=True))
    cosines = np.concatenate([(pair[0] * pair[1]).sum(axis=1) for pair in normals.values() if len(pair) == 2])
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


@pytest.mark.parametrize("failing", [{"cone"}, {"cone", "B-spline"}])
def test_a_face_that_keeps_failing_ends_as_splines_or_triangles(tmp_path, monkeypatch, failing):
    def rejected(kernel, path, faces, *rest):
        return {number for number, face in enumerate(faces) if face.kind in failing} or real(kernel, path, faces, *rest)

    real = checking._rejected
    monkeypatch.setattr(checking, "_rejected", rejected)
    gc.write(tmp_path / "plate.step", brep := fitted_rounded_plate().brep(unit="mm"))
    read = read_back(tmp_path / "plate.step")
    assert read.solids == 1 and brep.kinds["cylinder"] == 5
    assert set(brep.kinds) == {"plane", "cylinder", "B-spline"} - failing
    assert read.volume == pytest.approx(ROUNDED_PLATE_VOLUME, rel=1e-3)


def test_a_crash_in_opencascade_is_an_error_and_the_next_task_runs(tmp_path):
    gc.write(path := tmp_path / "plate.step", plate())
    with Kernel() as kernel:
        kernel._process.kill()
        with pytest.raises(KernelError):
            kernel.ask("check", path=str(path))
        assert kernel.ask("check", path=str(path))["solids"] == 1


@pytest.mark.parametrize(("damage", "said"), [(lambda text: text[:5000], "cut short"), (str.lower, "damaged")])
def test_a_damaged_file_gets_a_sentence(tmp_path, damage, said):
    (tmp_path / "plate.step").write_text(damage(plate().to_step()).replace("=", " "))
    with pytest.raises(gc.InputError, match=f"plate.step: .*{said}"):
        gc.read(tmp_path / "plate.step")


@pytest.mark.parametrize("limit", ["MAX_CAD_FACES", "MAX_CAD_TRIANGLES"])
def test_too_large_a_file_is_refused_and_not_called_damaged(tmp_path, monkeypatch, limit):
    gc.write(tmp_path / "plate.step", plate())
    monkeypatch.setattr(f"gamla_core.io.limits.{limit}", 5)
    with pytest.raises(gc.InputError, match=r"limit.* is 5\. Export only"):
        gc.read(tmp_path / "plate.step")


def test_what_cannot_be_exported_says_why(monkeypatch):
    turns = np.linspace(0, 3, 300)
    with pytest.raises(NotApplicableError, match="A CAD model needs a surface"):
        gc.Gamla(dim=1).fit(np.c_[np.cos(turns), np.sin(turns)]).brep()
    with pytest.raises(gc.InputError, match="tolerance=5 cannot be used"):
        fitted_rounded_plate().brep(5)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(gc.InputError, match="pip install cadquery-ocp-novtk"):
        fitted_rounded_plate().brep()
    assert len(fitted_rounded_plate().primitives()) == 12


def test_the_commands_ask_for_the_unit_and_write_both_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fitted_rounded_plate().save("plate.gamla")
    with pytest.raises(gc.InputError, match="--unit mm"):
        cli.build()(["cad", "plate.gamla", "-o", "plate.step"], standalone_mode=False)
    cli.build()(["cad", "plate.gamla", "-o", "plate.step", "--unit", "in"], standalone_mode=False)
    cli.build()(["primitives", "plate.gamla", "-o", "plate.csv"], standalone_mode=False)
    assert "1 solid with 12 faces" in capsys.readouterr().out
    assert read_back("plate.step").volume == pytest.approx(25.4**3 * ROUNDED_PLATE_VOLUME, rel=1e-6)
    assert pd.read_csv("plate.csv").query("kind == 'cylinder'").axis_z.tolist() == pytest.approx([1] * 5)
