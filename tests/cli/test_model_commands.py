import io
import re
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import typer
from exact import painted, saddle, square
from PIL import Image

import gamla_core as gc
from gamla_core import cli, samples
from gamla_core.rows import find_row


@pytest.fixture
def gamla(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder; returns what it printed, or with `fails` its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        with pytest.raises(SystemExit) as ended:
            cli.main([str(word) for word in arguments])
        printed = capsys.readouterr()
        assert ended.value.code == int(fails), printed.err
        return printed.err if fails else printed.out

    return run


def test_help_loads_nothing_heavy():
    script = "import sys; from gamla_core import cli; cli.build(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "scipy", "torch", "streamlit"} & set(loaded)


def test_a_command_that_uses_a_model_loads_neither_scikit_learn_nor_the_fitting_code(gamla, tmp_path):
    gc.write(tmp_path / "scan.ply", gc.Dataset(saddle(*square(600))))
    gamla("fit", "scan.ply")
    gc.write(tmp_path / "new.ply", gc.Dataset(saddle(*square(50)) + np.random.default_rng(0).normal(0, 0.05, (50, 3))))
    script = "import atexit, sys; from gamla_core import cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    command = [sys.executable, "-c", script, "apply", "scan.gamla", "new.ply", "-o", "out.csv"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "gamla_core.fitted" in loaded
    assert not {"sklearn", "sympy", "scipy.optimize", "gamla_core.fit.pipeline", "gamla_core.cad"} & set(loaded)


def test_a_coloured_scan_gives_textured_quads_by_default(gamla, tmp_path):
    gc.write(tmp_path / "scan.ply", painted(saddle(*square(1_500))))
    gamla("fit", "scan.ply")
    (tmp_path / "scan.ply").unlink()
    assert "mesh.mtl" in gamla("quads", "scan.gamla", "-o", "mesh.obj", "--faces", 100)
    assert np.ptp(Image.open(tmp_path / "mesh_color.png")) > 150
    gamla("quads", "scan.gamla", "-o", "plain.obj", "--faces", 100, "--no-texture")
    assert [path.name for path in tmp_path.glob("plain*")] == ["plain.obj"]


def test_from_a_cropped_file_to_quads(gamla, tmp_path):
    gamla("sample", "quadric", "--count", 4_000)
    assert "good" in gamla("fit", "quadric.csv", "--crop", "x=0:", "--unit", "mm")
    gamla("quads", "quadric.gamla", "-o", "mesh.obj", "--faces", 500)
    lines = [line.split() for line in (tmp_path / "mesh.obj").read_text().splitlines() if line]
    faces = [line for line in lines if line[0] == "f"]
    x, y, z = np.array([line[1:4] for line in lines if line[0] == "v"], float).T
    assert len(faces) == pytest.approx(500, rel=0.1) and {len(face) for face in faces} == {5}
    assert x.min() > -0.05
    np.testing.assert_allclose(z, -0.2 * x + 0.5 * x**2 + 0.2 * x * y, atol=1e-3)

    printed = gamla("equation", "quadric.gamla", "--at", "0.5,0,0.025", "--threshold", 0.02, "-o", "exported.py")
    terms = {
        " ".join(row[:-3]): float(row[-2]) for row in map(str.split, printed.splitlines()) if row and "dx1" in row[0]
    }
    assert terms == pytest.approx({"dx1": 0.3, "dx1^2": 0.5, "dx1 x2": 0.2}, abs=5e-3)
    assert "equation" in runpy.run_path(str(tmp_path / "exported.py"))


def test_apply_keeps_rows_in_place_and_flips(gamla, model_file, tmp_path):
    (tmp_path / "probes.csv").write_text("name,z,y,x\nout,0.55,0,0\ngap,,1,1\nin,0,0,0.45\n")
    tables = []
    for flip in ([], ["--flip"]):
        gamla("apply", model_file("sphere"), "probes.csv", "-o", "out.csv", *flip)
        tables.append(pd.read_csv(tmp_path / "out.csv", index_col="name"))
    for table, sign in zip(tables, (1, -1), strict=True):
        np.testing.assert_allclose(table["distance"], sign * np.array([0.05, np.nan, -0.05]), atol=1e-3)
        np.testing.assert_allclose(
            table.loc["out", ["nz", "mean", "gaussian"]].astype(float), [sign, 2 * sign, 4], rtol=0.05
        )
        assert table.loc["out", "k1"] >= table.loc["out", "k2"]
    assert tables[0]["type"].gt(0).tolist() == [True, False, True]


def test_levels_of_a_sphere_are_spheres(gamla, model_file, tmp_path):
    gamla("levels", model_file("sphere"), "-c", "-0.1", "-c", "0.05", "-o", "levels.ply")
    mesh = gc.read(tmp_path / "levels.ply")
    radii = np.linalg.norm(mesh.points, axis=1)
    assert set(radii.round(2)) == {0.4, 0.55}
    assert np.ptp(radii[mesh.faces], axis=1).max() < 0.01


def test_a_path_stays_on_the_sphere(gamla, model_file, tmp_path):
    (tmp_path / "ends.csv").write_text("id,x,y,z\npole,0,0,0.5\nequator,0.5,0,0\n")
    gamla("path", model_file("sphere"), "ends.csv", "pole", "1", "-o", "path.csv", "--steps", 31)
    path = pd.read_csv(tmp_path / "path.csv")
    np.testing.assert_allclose(np.linalg.norm(path[["x", "y", "z"]], axis=1), 0.5, atol=1e-3)
    assert path["along"].iloc[-1] == pytest.approx(np.pi / 4, rel=0.02)


def test_a_path_between_pictures_is_a_strip_or_a_film(gamla, model_file, tmp_path):
    gamla("sample", "rotating-shape", "--count", 60)
    for name in ("strip.png", "film.gif"):
        gamla("path", model_file("rotating-shape"), "rotating-shape.npz", 0, 12, "-o", name, "--steps", 5)
    with Image.open(tmp_path / "strip.png") as strip, Image.open(tmp_path / "film.gif") as film:
        assert strip.width / strip.height == pytest.approx(5 / 2, rel=0.01)
        assert film.n_frames == 8


def test_an_id_wins_over_a_row_number():
    data = gc.Dataset(np.zeros((3, 2)), attributes={"id": np.array([2, 7, 9])}, id_column="id")
    assert [find_row(data, name) for name in ("2", " 9", "1")] == [0, 2, 1]


LINE = "x,y,z\n" + "".join(f"{i},{2 * i},{3 * i}\n" for i in range(400))


@pytest.mark.parametrize(
    ("content", "arguments", "complaint"),
    [
        ("", "fit scan.csv", "empty"),
        ("ply\nformat ascii 1.0\nelement vertex 9\n", "fit scan.ply", "scan.ply"),
        ("1,2,3", "fit scan.docx", "extension"),
        ("x,y,z\n1,2,3\n2,3,5\n", "fit scan.csv", "only 2"),
        ("x,y,z\n" + "1,2,3\n" * 400, "fit scan.csv", "same"),
        (LINE, "fit scan.csv --dim 2", "line"),
        (LINE, "fit scan.csv --standardize", "distort"),
        (LINE, "fit scan.csv --crop x=1", "not a range"),
        (LINE, "fit scan.csv --keep x", "needs a column and a value"),
        (LINE, "fit scan.csv --layers three", "layer sizes"),
        (LINE, "fit scan.csv -o absent/m.gamla", "no folder"),
        (LINE, "fit scan.csv -o scan.csv", ".gamla"),
        ("junk", "quads scan.gamla -o mesh.obj", "damaged"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_gets_one_sentence_and_changes_nothing(gamla, tmp_path, content, arguments, complaint):
    given = tmp_path / arguments.split()[1]
    given.write_text(content)
    (line,) = gamla(*arguments.split(), fails=True).splitlines()
    assert line.startswith("Error: ") and complaint in line
    assert list(tmp_path.iterdir()) == [given] and given.read_text() == content


def test_apply_does_not_replace_its_input(gamla, model_file):
    gc.write("scan.csv", samples.make("sphere", 20))
    assert "also the input" in gamla("apply", model_file("sphere"), "scan.csv", "-o", "./scan.csv", fails=True)


def test_every_numeric_option_refuses_what_is_out_of_range(gamla):
    checked = 0
    for name, command in typer.main.get_command(cli.build()).commands.items():
        # Only the library can check a scale, which may be infinite, and row numbers.
        assert set(re.findall(r"(--[\w-]+) <(?:int|float)", gamla(name, "--help"))) <= {"--scale", "--between"}
        for flag in (option.opts[0] for option in command.params if option.metavar == "N"):
            for value in ("nan", "-inf", "1e40"):
                (line,) = gamla(name, f"{flag}={value}", fails=True).splitlines()
                assert line.startswith(f"Error: {flag}=") and " from " in line
            checked += 1
    assert checked > 30


def test_a_count_may_have_an_exponent(gamla):
    assert "1 row " in gamla("sample", "circle", "--count", "1e0")


def test_a_narrow_code_page_loses_no_file(model_file, tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    with pytest.raises(SystemExit, match="0"):
        cli.main(["equation", str(model_file("sphere")), "-o", str(tmp_path / "曲面.py")])
    assert "equation" in runpy.run_path(str(tmp_path / "曲面.py"))
    assert rb"\u66f2\u9762.py" in console.buffer.getvalue()


def test_notes_cannot_move_the_cursor(gamla, tmp_path):
    (tmp_path / "scan.csv").write_text("x,y,z,label\n0,0,0,a\x1b[2J\n1,0,0,b\n0,1,0,b\n")
    printed = gamla("export", "scan.csv", "-o", "scan.ply")
    assert "[2J" in printed and "\x1b" not in printed


def test_a_studys_table_holds_its_settings(gamla, tmp_path):
    gamla("sample", "controls", "--count", 80)
    gamla("study", "noise", "controls.csv", "--levels", "0.1", "--dim", 2, "--steps", 5, "--seed", 4, "-o", "runs.csv")
    settings = {"depth": 3, "width": 18, "dim": 2, "steps": 5, "standardized": True, "seed": 4}
    assert pd.read_csv(tmp_path / "runs.csv")[list(settings)].drop_duplicates().to_dict("records") == [settings]


def test_a_fit_lists_its_pieces_and_keeps_the_largest(gamla, tmp_path):
    ball = samples.make("sphere", 600, noise=0).points
    np.save(tmp_path / "balls.npy", np.r_[ball + 3, 2 * ball])
    assert re.search(r"Piece 0: area 1[12]\.\d .*\nPiece 1: .* round \(3.0, 3.0, 3.0\)", gamla("fit", "balls.npy"))
    assert "1 of 2 pieces was kept, with 50% of the points" in gamla("fit", "balls.npy", "--keep-pieces", "largest")
    assert "'largest' or a list" in gamla("fit", "balls.npy", "--keep-pieces", "most", fails=True)
