"""Spreadsheets as people save or type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from sitekin import InputError
from sitekin.analysis.matching.reading import read_sites
from sitekin.io.crs import parse_crs
from sitekin.io.source import ReadOptions
from sitekin.io.tables.numerals import read_numbers
from sitekin.io.vector.attributes import Numbers
from sitekin.io.vector.files import GeometryKind, inspect_vector


def write_book(path, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def sites_of(path, crs=None, **options):
    sites, unreadable = read_sites(path, crs and parse_crs(crs), print, ReadOptions(**options))
    assert not unreadable
    return [(site.name, round(site.lat, 3), round(site.lon, 3)) for site in sites]


def jobs_of(path, **options):
    reading = ReadOptions(attribute="jobs", **options)
    file = inspect_vector(path, [GeometryKind.POINTS], parse_crs("EPSG:2056"), reading)
    return Numbers.of([file], reading, 1, print, may_be_negative=False)(file.read(), file).tolist()


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "a.csv").write_text(text, "utf-8")
        return tmp_path / "a.csv"

    return write


@pytest.mark.parametrize(
    ("text", "jobs"),
    [
        ("lat;lon;jobs\n47,135;9,003;500\n47,136;9,004;2.500", [500, 2500]),
        ("lat;lon;jobs\n47,1;9,5;1,250\n47,2;9,5;2,500", [1.25, 2.5]),
        ("lat;lon;jobs\n47.1;9.5;1.234,5\n47.2;9.5;2.500", [1234.5, 2500]),
        ("lat,lon,jobs\n47.1,9.5,1.250\n47.2,9.5,2.500", [1.25, 2.5]),
        ("lat,lon,jobs\n47.1,9.5,1.125\n47.2,9.5,2", [1.125, 2]),
        ("lat;lon;jobs\n47.1;9.5;1'250\n47.2;9.5;2\u202f500", [1250, 2500]),
        ("lat,lon,jobs\n47.1,9.5,0.125\n47.2,9.5,2.500", [0.125, 2.5]),
        ('lat,lon,jobs\n47.1,9.5,"1,200,000"\n47.2,9.5,"2,500"', [1_200_000, 2500]),
        ("x;y;area;jobs\n2758000;1223000;0,5;2.500", [2500]),
        ("lat,lon,jobs\n47.1,9.5,\uff11\uff12\uff0e\uff15", [12.5]),
    ],
)
def test_numbers_are_read_as_their_table_writes_them(table, text, jobs):
    assert jobs_of(table(text)) == jobs


@pytest.mark.parametrize(
    "text",
    [
        "lat;lon;jobs\n47.1;9.5;500\n47.2;9.5;2.500",
        "lat;lon;jobs\n47.1;9.5;1.500\n47.2;9.5;2.500",
        "x;y;jobs\n2758000;1223000;1.500\n2758100;1223000;2.500",
    ],
)
def test_a_mark_that_could_be_either_is_asked_about(table, text):
    with pytest.raises(InputError, match=r"point in '\d.500' could mark thousands or decimals"):
        jobs_of(table(text))
    assert [jobs_of(table(text), decimal=mark)[1] for mark in ("comma", ".")] == [2500, 2.5]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", "'.", " ,"])
)
def test_any_regional_format_gives_the_same_numbers(cents, marks):
    texts = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert list(read_numbers("", dict(enumerate(texts)), None).values()) == [n / 100 for n in cents]


@pytest.mark.parametrize(
    "text",
    [
        "Name;Breitengrad;Längengrad\nAu;47,141;9,521",
        "Name;Länge (°);Breite (°)\nAu;9,521;47,141",
        "name,E,N\nAu,9.521,47.141",
        "name;E;N\nAu;2'757'950;1'223'185",
        "name,Rechtswert,Hochwert\nAu,2757950,1223185",
        "name,POINT_X,POINT_Y\nAu,2757950,1223185",
        "name,n,e,Breite,Länge,lat,lon\nAu,12,3,6,80,47.141,9.521",
        "name,緯度,経度\nAu,\uff14\uff17\uff0e\uff11\uff14\uff11,\uff19\uff0e\uff15\uff12\uff11",
        "name;coordinates\nAu;\uff14\uff17\uff0e141\uff0c\u3000\uff19\uff0e521",
        "name;Breite;Länge;Koordinaten\nAu;12;30;47.141, 9.521",
        "pupils,opened,school,lat,lon\n320,1998-09-01,Au,47.141,9.521",
    ],
)
def test_headings_and_digits_of_other_countries(table, text):
    assert sites_of(table(text), "EPSG:2056") == [("Au", 47.141, 9.521)]


def test_counts_and_kinds_are_not_taken_for_names(table):
    rows = [f"{pupils},primary,47.1,9.{pupils}" for pupils in (320, 410, 95)]
    sites = sites_of(table("\n".join(["pupils,kind,lat,lon", *rows])))
    assert [name for name, *_ in sites] == ["Site (1)", "Site (2)", "Site (3)"]


def test_a_workbook_is_read_like_a_csv(tmp_path):
    rows = [["Schools 2026"], [], ["Name", "Lat", "Lon", "Jobs"], ["Au", 47.141, "9,521", 2.125]]
    rows += [[], ["Berg", "47°06'N", 9.5, 500, None, "to be checked"]]
    path = write_book(tmp_path / "a.XLSX", Notes=[["Source: the council"]], Sites=rows)
    assert sites_of(path) == [("Au", 47.141, 9.521), ("Berg", 47.1, 9.5)]
    assert jobs_of(path) == [2.125, 500]


@pytest.mark.parametrize(
    ("typed", "options", "read"), [("2,5", {}, 2.5), ("2.500", {"decimal": ","}, 2500)]
)
def test_a_typed_number_does_not_change_a_workbooks_real_ones(tmp_path, typed, options, read):
    rows = [["lat", "lon", "jobs"], [47.1, 9.5, 1.125], [47.2, 9.5, -0.5], [47.3, 9.5, typed]]
    assert jobs_of(write_book(tmp_path / "a.xlsx", A=rows), **options) == [1.125, -0.5, read]


def test_of_several_sheets_none_is_guessed(tmp_path):
    sheets = {name: [["name", "lat", "lon"], [name, 47, 9]] for name in ("Treated", "Others")}
    path = write_book(tmp_path / "a.xlsx", **sheets)
    with pytest.raises(InputError, match="several sheets: Treated, Others"):
        sites_of(path)
    assert sites_of(path, layer="others") == [("Others", 47, 9)]


@pytest.mark.parametrize(
    ("name", "said"), [("a.xlsx", "as a workbook"), ("a.xls", "Save it as .xlsx")]
)
def test_a_workbook_that_cannot_be_read_says_how_to_save_it(tmp_path, name, said):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0")
    with pytest.raises(InputError, match=said):
        sites_of(tmp_path / name)
