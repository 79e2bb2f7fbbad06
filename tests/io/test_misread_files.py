"""Ordinary files that are easy to misread."""

import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pyproj
import pytest
from PIL import Image
from scipy import sparse
from written import glb_file, las_file

import gamla_core as gc
from gamla_core import io
from gamla_core.errors import InputError

RNG = np.random.default_rng(0)
CLOUD = RNG.random((200, 3)).astype(np.float32)


def saved(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("keys", "unit", "note"),
    [
        ({1024: 1, 3072: 32633}, "m", None),
        ({1024: 1, 3072: 32633, 3076: 9002}, "ft", None),
        ({1024: 1, 3072: 2992, 3076: 9001, 4099: 9001}, "m", None),
        ({1024: 1, 3072: 32633, 4099: 9003}, None, "heights"),
        ({1024: 1, 3072: 32633, 4096: 6360}, None, "heights"),
        ({1024: 1, 2048: 4326, 3072: 32767, 3076: 9003}, "US ft", "its own"),
        ({1024: 2, 2048: 4326}, None, "degrees"),
    ],
)
def test_las_takes_its_unit_from_its_keys(tmp_path, keys, unit, note):
    data = gc.read(las_file(tmp_path / "a.las", keys))
    assert data.unit == unit and [note in each for each in data.notes] == [True] * bool(note)
    assert (data.crs is None) == (keys.get(3072) == 32767)


def test_a_unit_key_changes_the_reference_system_too(tmp_path):
    data = gc.read(las_file(tmp_path / "a.las", {1024: 1, 3072: 32633, 3076: 9002}))
    to_degrees = pyproj.Transformer.from_crs(data.crs, 4326)
    assert to_degrees.transform(500_000 / 0.3048, 0) == pytest.approx((0, 15))


def test_withheld_points_are_left_out_and_the_others_keep_their_numbers(tmp_path):
    data = gc.read(las_file(tmp_path / "a.las", {}, withheld=[0, 4]))
    assert data.rows.tolist() == [1, 2, 3, 5, 6, 7, 8, 9] and "2 withheld points" in data.notes[0]


@pytest.mark.parametrize("kind", [np.int8, np.int16, np.uint16])
def test_glb_positions_and_colours_may_be_quantized(tmp_path, kind):
    corners, colors = np.eye(3, dtype=kind) * np.iinfo(kind).max, np.tile(np.uint16([65535, 32896, 0, 65535]), (3, 1))
    primitive = {"attributes": {"POSITION": 0, "COLOR_0": 1}}
    data = gc.read(glb_file(tmp_path / "a.glb", [primitive], [corners, colors], scale=[2, 3, 4], translation=[1, 0, 0]))
    assert data.points.tolist() == [[3, 0, 0], [1, 3, 0], [1, 0, 4]] and data.unit == "m"
    assert data.colors().tolist() == [[255, 128, 0]] * 3


def test_a_glb_strip_faces_one_way(tmp_path):
    strip = np.float32([[0, 1, 0], [0, 0, 0], [1, 1, 0], [1, 0, 0], [2, 1, 0]])
    data = gc.read(glb_file(tmp_path / "a.glb", [{"attributes": {"POSITION": 0}, "mode": 5}], [strip]))
    a, b, c = data.points[data.faces.T]
    assert np.cross(b - a, c - a).tolist() == [[0, 0, 1]] * 3


def test_a_marker_does_not_hide_a_cloud(tmp_path):
    primitives = [{"attributes": {"POSITION": 1}}, {"attributes": {"POSITION": 0}, "mode": 0}]
    in_obj = "".join(f"v {x:.17g} {y:.17g} {z:.17g}\n" for x, y, z in CLOUD.tolist()) + "f 1 2 3\n"
    for path in glb_file(tmp_path / "a.glb", primitives, [CLOUD, CLOUD[:3] + 9]), saved(tmp_path, "a.obj", in_obj):
        data = gc.read(path)
        np.testing.assert_array_equal(data.points, CLOUD)
        assert data.faces is None and data.colors() is None and len(data.notes) == 1


@pytest.mark.parametrize("spelling", ["4.2e+06", "4200000.0", str(np.float32(4.2e6).view(np.uint32))])
def test_pcd_needs_no_count_and_spells_colour_either_way(tmp_path, spelling):
    header = "VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA ascii\n"
    data = gc.read(saved(tmp_path, "a.pcd", f"{header}1 2 3 {spelling}\n4 5 6 {spelling}\n"))
    assert data.colors().tolist() == [list(np.float32(4.2e6).tobytes()[2::-1])] * 2


def test_a_sparse_matrix_is_not_taken_for_a_table(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(CLOUD))
    with pytest.raises(InputError, match="sparse matrix"):
        gc.read(tmp_path / "a.npz")


@pytest.mark.parametrize(("lost", "noted"), [(0, False), (1, False), (2, True), (6, True)])
def test_a_file_that_ends_inside_a_number_gets_a_note(tmp_path, lost, noted):
    text = "x,y,z\n" + "".join(f"{x:.2f},{y:.2f},{z + 99.5:.3f}\n" for x, y, z in CLOUD[:20])
    data = gc.read(saved(tmp_path, "a.csv", text[: len(text) - lost]))
    assert len(data) == 20 and any("cut short" in note for note in data.notes) == noted


def test_gaps_in_unused_columns_do_not_refuse_a_catalogue(tmp_path):
    table = pd.DataFrame(RNG.random((30, 6)), columns=["mass", "age", "speed", "size", "early", "late"])
    table.loc[:17, "early"] = table.loc[12:, "late"] = np.nan
    table.to_csv(tmp_path / "a.csv", index=False)
    data = gc.read(tmp_path / "a.csv")
    assert data.names == ("mass", "age", "speed", "size") and data.valid.all() and "early and late" in data.notes[0]
    assert data.aligned_to(["mass", "late"]).valid.sum() == 12


def test_numeric_ids_stay_with_their_rows(tmp_path):
    ids = RNG.choice(90_000, 200, replace=False)
    for heading in ("Patient", "ticket"):
        table = pd.DataFrame({heading: ids, "mass": CLOUD[:, 0], "age": CLOUD[:, 1], "speed": CLOUD[:, 2]})
        table.to_csv(tmp_path / "a.csv", index=False)
        assert gc.read(tmp_path / "a.csv").aligned_to(["mass", "age", "speed"]).ids.tolist() == ids.tolist()
    chosen = gc.read(tmp_path / "a.csv", columns=list(table), id_column="ticket")
    assert chosen.names == ("mass", "age", "speed") and chosen.ids.tolist() == ids.tolist()


@pytest.mark.parametrize("header", ["", "x y z R G B\n"])
def test_columns_can_be_chosen_by_the_names_that_are_shown(tmp_path, header):
    rows = "".join(f"{x} {y} {z} 200 90 {at}\n" for at, (x, y, z) in enumerate(CLOUD))
    usual = gc.read(path := saved(tmp_path, "a.xyz", header + rows))
    for names in (["y", "x", "z"], [usual.headings.get(name, name) for name in "yxz"]):
        swapped = gc.read(path, columns=names, label_column="", unit="mm")
        np.testing.assert_array_equal(swapped.points, usual.points[:, [1, 0, 2]])
        np.testing.assert_array_equal(swapped.colors(), usual.colors())
    assert gc.read(path, columns=["red", "blue"]).points[3].tolist() == [200, 3]


@pytest.mark.parametrize(
    "text",
    ["".join(f"{x},{y},{z},{x}\n" for x, y, z in CLOUD), 'x,y,z\n"1,234","2,345","3,456"\n"4,567","5,678","6,789"\n'],
    ids=["columns", "decimal"],
)
def test_a_question_names_its_option_and_a_form_needs_no_flags(tmp_path, text):
    path = saved(tmp_path, "a.csv", text)
    with pytest.raises(io.AmbiguousError) as asked:
        gc.read(path)
    error = asked.value
    assert error.question.startswith("a.csv") and "--" not in error.question and f"--{error.option} " in str(error)
    assert gc.read(path, **{error.option: error.suggested or error.choices[0]}).points.shape[1] == 3


def test_the_parts_of_a_file_can_be_listed(tmp_path):
    np.savez(tmp_path / "a.npz", points=CLOUD, moved=CLOUD + 1, weight=CLOUD[:, 0])
    assert io.parts(tmp_path / "a.npz") == ("points", "moved")


def test_many_pictures_in_a_small_archive_are_refused_before_they_are_unpacked(tmp_path):
    Image.new("L", (440, 440)).save(picture := BytesIO(), "PNG")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("0.png", picture.getvalue())
        for number in range(1, 1_300):
            archive.writestr(f"{number}.png", "never opened")
    with pytest.raises(InputError, match="limit is 250,000,000"):
        gc.read(tmp_path / "a.zip")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_from_a_spreadsheet_has_its_signs_dates_and_ids(tmp_path, encoding):
    rows = "".join(
        f"{z:.3f},\u2212{x:.3f},{45_000 + at},{y:.3f},{at * at}\n" for at, (x, y, z) in enumerate(CLOUD[:14])
    )
    (tmp_path / "a.csv").write_text("Größe,drift,Visit date,age,patient\n" + rows, encoding=encoding)
    data = gc.read(tmp_path / "a.csv")
    assert data.names == ("Größe", "drift", "age") and data.id_column == "patient"
    np.testing.assert_allclose(data.points[:, 1], -CLOUD[:14, 0], atol=1e-3)
