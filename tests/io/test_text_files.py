"""Text files as people save them give the points of a clean one, or a message that names the cause."""

import re

import numpy as np
import pytest

import gamla_core as gc
from gamla_core import io
from gamla_core.errors import InputError

POINTS = np.round(np.random.default_rng(0).normal(size=(12, 3)) * [40, 40, 9] + [637100, 5849400, 0], 3)


def body(template="{x},{y},{z}", decimal=".", number="{:.3f}"):
    def spell(value):
        return number.format(value).translate(str.maketrans(".,", ",.") if decimal == "," else {})

    rows = (template.format(x=spell(x), y=spell(y), z=spell(z), i=i + 1) for i, (x, y, z) in enumerate(POINTS))
    return "\n".join(rows) + "\n"


@pytest.fixture
def read(tmp_path):
    def read_text(content, name="cloud.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return gc.read(path, **options)

    return read_text


CLEAN = "x,y,z\n" + body()
SPACED = body("{x} {y} {z}")
SPELLINGS = {
    "no header": body(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned blanks": "  X   Y   Z\n" + body("  {x}   {y} \t {z} "),
    "blanks after commas": CLEAN.replace(",", ", "),
    "decimal commas": "x;y;z\n" + body("{x};{y};{z}", ","),
    "decimal commas between blanks": body("{x} {y} {z}", ","),
    "quoted decimal commas": "x,y,z\n" + body('"{x}","{y}","{z}"', ","),
    "grouped thousands": "x\ty\tz\n" + body("{x}\t{y}\t{z}", number="{:,.3f}"),
    "grouped with dots": "x;y;z\n" + body("{x};{y};{z}", ",", "{:,.3f}"),
    "exponents": body(number="{:.12E}"),
    "Fortran exponents": body(number="{:.12E}").replace("E", "D"),
    "true minus signs": CLEAN.replace("-", "−"),
    "trailing minus signs": re.sub(r"-([\d.]+)", r"\1-", CLEAN),
    "negatives in brackets": re.sub(r"-([\d.]+)", r"(\1)", CLEAN),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": ("Rechtswert;Hochwert;Höhe\n" + body("{x};{y};{z}")).encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "title and facts": "Tank 4, north side\nDate,2024\nPoints,12\n\n" + CLEAN,
    "a long preamble": "Station 1 of 40 was levelled\n" * 8 + CLEAN,
    "title without a header": "Scan of the tank\n" + SPACED,
    "count line": "12\n" + SPACED,
    "comments": "# made by a scanner\n# x, y, z\n" + SPACED + "# end\n",
    "CloudCompare": "//X Y Z\n" + SPACED,
    "units row": "x,y,z\n(m),(m),(m)\n" + body(),
    "dashes for units": "x,y,z\n-,-,-\n" + body(),
    "repeated header": CLEAN.replace(f"\n{POINTS[6, 0]:.3f}", f"\nx,y,z\n{POINTS[6, 0]:.3f}"),
    "totals": "id,x,y,z\n" + body("P{i},{x},{y},{z}") + "Total,1,2,3\nEnd of report\n",
    "an ID first": "Point,X,Y,Z\n" + body("{i},{x},{y},{z}"),
    "an ID first, without a header": body("{i},{x},{y},{z}"),
    "descriptions with blanks": body("10{i} {x} {y} {z} top of kerb"),
    "northing first": "PT,NORTHING,EASTING,ELEV,DESC\n" + body("{i},{y},{x},{z},kerb"),
    "units in headings": "Point ID North (m) East (m) Height (m)\n" + body("{i} {y} {x} {z}"),
    "columns reordered": "Intensity,Z,Y,X\n" + body("{i}.5,{z},{y},{x}"),
    "pandas": ",0,1,2\n" + body("{i},{x},{y},{z}"),
    "pandas without an index": "0,1,2\n" + body(),
    "R": '"V1" "V2" "V3"\n' + body('"{i}" {x} {y} {z}'),
    "ParaView": '"Normals:0","Normals:1","Normals:2","Points:0","Points:1","Points:2"\n' + body("0,0,1,{x},{y},{z}"),
    "line breaks in cells": "x,y,z,remark\n" + body('{x},{y},{z},"two,\nlines"'),
    "blanks after commas and in words": "x, y, z, type\n" + body("{x}, {y}, {z}, T cell {i}"),
    "times": "time,x,y,z\n" + body("2024-03-01 12:00:{i},{x},{y},{z}"),
    "printed tuples": body("({x}, {y}, {z}),"),
    "tabs that line up": "x\t\t\ty\t\tz\n" + body("{x}\t{y}\t\t{z}"),
    "map coordinates under unknown names": "点号,东,北,高程\n" + body("{i},{x},{y},{z}"),
    "inch marks": "x,y,z,remark\n" + body('{x},{y},{z},12" pipe'),
    "an empty last column": "x,y,z,remark\n" + body("{x},{y},{z},"),
    "colours": body("{x},{y},{z},200,1{i},0"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_points(read, spelling):
    data = read(SPELLINGS[spelling], "CLOUD.TXT")
    np.testing.assert_array_equal(data.points, POINTS)
    assert data.kind == "coordinates"


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_spellings_gives_the_exact_numbers(read, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rng.integers(2, 60), 3)) * 10.0 ** rng.integers(-6, 7, 3)
    separator = str(rng.choice([",", ";", "\t", " ", "|"]))
    mark = "," if separator != "," and rng.random() < 0.5 else "."
    columns = {axis: [repr(float(v)).replace(".", mark) for v in points[:, at]] for at, axis in enumerate("xyz")}
    columns |= {"Intensity": rng.integers(0, 999, len(points)).astype(str), "code": ["é"] * len(points)}
    order = rng.permutation(list(columns))
    lines = [separator.join(order), *(separator.join(row) for row in zip(*map(columns.get, order), strict=True))]
    for _ in range(rng.integers(3)):
        lines.insert(rng.integers(len(lines)), rng.choice(["", "# checked"]))
    text = str(rng.choice(["\n", "\r\n"])).join(["Survey"] * rng.integers(2) + lines)
    data = read(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    np.testing.assert_array_equal(data.points, points)
    assert set(data.attributes["code"]) == {"é"}


@pytest.mark.parametrize("row", ["1.5,,3.5,7", "1.5,n/a,3.5,7", "1.5,about 2,3.5,7", "1.5,inf,3.5,7", "1,5,2.5,3.5,7"])
@pytest.mark.parametrize("place", [0, 5])
def test_a_faulty_row_keeps_its_place_and_is_reported(read, row, place):
    lines = body("{x},{y},{z},{i}").splitlines()
    lines.insert(place, row)
    data = read("\n".join(["x,y,z,intensity", *lines]))
    assert np.flatnonzero(~data.valid).tolist() == [place]
    np.testing.assert_array_equal(data.points[data.valid], POINTS)
    assert f"line {place + 2}" in data.notes[-1]


def test_decimal_commas_between_blanks_are_not_grouped_thousands(read):
    assert read("0,500 200,300 400,100\n7,250 201,300 402,100\n").points[0].tolist() == [0.5, 200.3, 400.1]


def test_doubts_that_change_no_number_are_noted(read):
    assert "columns c3,c2,c4" in read(body("{i},{y},{x},{z}")).notes[0]
    assert "'share' is text" in read("mass,length,share\n" + body("{x},{z},{i}%")).notes[0]


def test_a_short_row_between_blanks_is_not_shifted_into_other_columns(read):
    data = read(body("{x} {y} {z} 7") + "1.5 2.5 7\n", "cloud.xyz")
    assert np.isnan(data.points[-1]).all()


def test_pts_is_three_dimensional_with_attributes(read):
    scan = "12\n" + body("{x} {y} {z} -1{i} 200 {i} 30")
    data = read(scan + scan, "two.pts")
    np.testing.assert_array_equal(data.points, np.tile(POINTS, (2, 1)))
    assert list(data.attributes) == ["intensity", "red", "green", "blue"]
    assert data.colors()[1].tolist() == [200, 2, 30]


def test_the_unit_comes_from_the_header(read):
    assert read("x_mm,y_mm,z_mm\n" + body()).unit == "mm"
    assert read(SPELLINGS["units row"]).unit == "m"
    assert read(CLEAN, unit="Feet").unit == "ft"


def test_a_table_has_measurements_an_id_and_a_label(read):
    data = read("MouseID,mass,length,age,group\n" + body("00{i},2{i}.5,{z},{i},control"))
    assert (data.kind, data.names, data.label_column) == ("measurements", ("mass", "length", "age"), "group")
    assert data.ids[0] == "001"


def test_repeated_names_are_reported_and_max_is_a_name(read):
    data = read("name,mass,mass\nAda,1.5,2\nMax,3.5,4\n")
    assert data.ids.tolist() == ["Ada", "Max"] and data.names == ("mass", "mass_2") and "Repeated" in data.notes[0]


def test_columns_are_chosen_by_name_or_number(read):
    data = read("a,b,c,d\n" + body("{i},{x},{y},{z}"), columns=["D", 2], label_column="a", kind="measurements")
    np.testing.assert_array_equal(data.points, POINTS[:, [2, 0]])
    assert data.labels[0] == 1 and list(data.attributes) == ["a", "c"]


@pytest.mark.parametrize(
    ("content", "option", "answer", "first"),
    [
        ("0.1,0.2,0.3,0.4\n0.5,0.6,0.7,0.9\n", "columns", [1, 2, 4], [0.1, 0.2, 0.4]),
        ("7,0.2,0.3,0.4\n7,0.6,0.7,0.9\n", "columns", [2, 3, 4], [0.2, 0.3, 0.4]),
        ("x,y,cote\n1.5,2,3\n4.5,5,6\n", "columns", ["x", "y", "cote"], [1.5, 2, 3]),
        ("lon,lat,alt\n8.5,47.1,400\n8.6,47.2,410\n", "columns", ["lon", "lat"], [8.5, 47.1]),
        ("x\ty\tz\n1,234\t2,345\t3,456\n4,567\t5,678\t6,789\n", "decimal", ",", [1.234, 2.345, 3.456]),
        ("x\ty\tz\n1,234\t2,345\t3,456\n4,567\t5,678\t6,789\n", "decimal", ".", [1234, 2345, 3456]),
    ],
)
def test_an_ambiguous_file_asks_and_the_answer_settles_it(read, content, option, answer, first):
    with pytest.raises(io.AmbiguousError, match=f"--{option}") as raised:
        read(content)
    assert raised.value.option == option
    assert read(content, **{option: answer}).points[0].tolist() == first


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "x,y,z\n", "no rows of numbers"),
        ("a.csv", b"\x89PNG\0\0\0", "not plain text"),
        ("a.csv", "x,y,z\n" + body(decimal=","), "3 names but the rows have 6"),
        ("a.csv", "x,y,z\n" + body("{x},{y},{z} m"), "column 'z' holds text"),
        ("a.csv", "x (m),y (m),z (mm)\n" + body(), "different units"),
        ("a.pts", "500\n" + SPACED, "claims 500 points"),
        ("a.asc", "ncols 2\nnrows 2\n1 2\n3 4\n", "height grid"),
        ("a.docx", "text", "extension"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        read(content, name)


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#N/A"])
def test_a_spreadsheet_error_that_begins_a_row_is_a_gap_not_a_comment(read, error):
    points = read(f"x,y,z\n{body()}{error},5,6\n{body()}").points
    assert len(points) == 2 * len(POINTS) + 1
    assert np.isnan(points[len(POINTS), 0])
