import csv
import datetime
import io
import itertools

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jurybox.errors import Problem
from jurybox.readers import delimited
from tests.support.local import fit, matrix, read
from tests.support.server import codes

CLEAN = "size,town,y\n1.5,Köln,a\n2,Malmö,b\n3.25,Köln,b\n"


def cells(data, **options):
    pieces = read(data, **options)
    return pieces[0].names, [list(row) for piece in pieces for row in piece.frame.rows()]


def workbook(rows, start=0):
    file = io.BytesIO()
    with xlsxwriter.Workbook(
        file, {"default_date_format": "dd/mm/yy", "strings_to_formulas": False}
    ) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(rows, start):
            sheet.write_row(index, start, row)
    return file.getvalue()


SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace(",Köln", ', "Köln"'),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "empty rows": CLEAN + ",,\n , ,\n",
    "a rule under the header": CLEAN.replace("y\n", "y\n---,-,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "rows end in a separator": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
    "header ends in a separator": CLEAN.replace("y\n", "y,\n"),
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales,,\nExported:,2024-01-01,\n,,\n" + CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "workbook with a title": workbook(
        [
            ["Sales"],
            [],
            ["size", "town", "y"],
            [1.5, "Köln", "a"],
            [],
            [2, "Malmö", "b"],
            [3.25, "Köln", "b"],
        ],
        2,
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_is_the_clean_file(form):
    clean, saved = fit(CLEAN, target="y"), fit(SAVED[form], target="y")
    assert saved.description["features"] == clean.description["features"]
    assert saved.description["coefficients"] == clean.description["coefficients"]
    assert_array_equal(matrix(clean, SAVED[form]), matrix(clean, CLEAN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "4,Bonn,a,extra\n", "Line 5 has 4 cells"),
        (CLEAN.replace("2,Malmö", "2"), "Line 3 has 2 cells"),
        ('a,b\n"two\nlines",1\n\n2\n', "Line 5 has 1 cells"),
        (CLEAN + "Total,,6.75\n", "Line 5 starts with 'Total'"),
        (CLEAN + "Total: 3\n", "Line 5"),
        (CLEAN + CLEAN, "repeated in line 5"),
        (CLEAN + '4,"Bonn,a\n5,Ulm,b\n', "quote in line 5"),
        ("size,town,y\n", "no rows"),
        ("\n\n,", "no rows"),
    ],
)
def test_a_line_that_is_not_data_is_named(text, cause):
    with pytest.raises(Problem, match=cause):
        read(text)


@pytest.mark.parametrize("text", ["двa", "€1 ±°² µ§", "é\u0301\u0301", "😀", "Ã©"])
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert cells(f"a,b\n{text},1\n")[1] == [[text, "1"]]


def test_stray_quotes_are_text():
    assert cells('a,b\n5" pipe,1\n6",2\n')[1] == [['5" pipe', "1"], ['6"', "2"]]


def test_no_header():
    assert cells("1,a\n2,b\n", header=False) == (None, [["1", "a"], ["2", "b"]])
    assert cells("1,a\n", header=False, columns=["n", "s"])[0] == ("n", "s")


def test_one_column_with_decimal_commas():
    assert cells("x\n1,5\n2\n") == (("x",), [["1,5"], ["2"]])
    assert cells("x\n1,5\n1.0\n") == (("x",), [["1,5"], ["1.0"]])


def test_an_error_cell_of_a_workbook_is_not_a_missing_value():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["x", "y"], *([n, n % 2] for n in range(50))]):
            sheet.write_row(index, 0, row)
        sheet.write_formula(9, 0, "=1/0", None, "#DIV/0!")
    with pytest.raises(Problem, match=r"row 10 of the sheet.*#DIV/0!"):
        fit(file.getvalue(), target="y")


def test_text_in_a_workbook_with_thousands_points():
    data = workbook([["a", "b", "c", "y"], ["1,5", "52.125", 0.5, 0], ["2,5", "1.250", 1.125, 1]])
    for options in ({}, {"decimal": ","}):
        stored = fit(data, target="y", **options)
        assert matrix(stored, data, **options).tolist() == [[1.5, 52125, 0.5], [2.5, 1250, 1.125]]
        assert ("number_format" in codes(stored.description)) == (not options)


def test_text_with_a_comma_among_a_workbooks_numbers():
    data = workbook([["a", "y"], ["9,500", 0], [0.5, 1]])
    assert matrix(fit(data, target="y", decimal=","), data, decimal=",").tolist() == [[9.5], [0.5]]
    assert "number_format" in codes(fit(data, target="y").description)
    data = workbook([["a", "y"], ["9,500", 0], ["1.125", 1], [1.125, 1]])
    stored = fit(data, target="y", decimal=",")
    assert matrix(stored, data, decimal=",").tolist() == [[9.5], [1125], [1.125]]


@pytest.mark.parametrize("odd", ["NA,1,0\n", ",,\n", '"1,5",1,0\n', " 2.5 ,1,0\n"])
def test_a_file_in_pieces_gives_the_model_of_the_whole(odd, monkeypatch):
    lines = [f"{n / 4},{n % 5},{n % 2}\n" for n in range(200)]
    text = "".join(["a,b,y\n", *lines[:150], odd, *lines[150:]])
    whole = fit(text, target="y").description["coefficients"]
    monkeypatch.setattr(delimited, "PIECE", 200)
    assert fit(text, target="y").description["coefficients"] == whole
    with pytest.raises(Problem, match="repeated in line 203"):
        fit(text + text, target="y")


def test_a_column_is_judged_on_all_of_a_long_file(monkeypatch):
    text = (
        "code,x,y\n" + "".join(f"{n % 3 + 7},{n % 5},{n % 2}\n" for n in range(300)) + "007,é,1\n"
    )
    monkeypatch.setattr(delimited, "PIECE", 200)
    assert len(read(text)) > 5
    assert fit(text, target="y", ignore=["x"]).model.inputs.features[0].levels == [
        "007",
        "7",
        "8",
        "9",
    ]
    with pytest.raises(Problem, match="line 302, column 'x' holds 'é'"):
        fit(text.encode("cp1252"), target="y")


awkward = st.text('ab,;\t"\n é=', max_size=6).map("x{}x".format)


@given(
    st.lists(st.tuples(awkward, awkward, awkward), min_size=1, max_size=30),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_text_is_read_cell_for_cell(rows, separator, line_end):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=line_end).writerows([list("pqr"), *rows])
    assert cells(file.getvalue()) == (tuple("pqr"), [list(row) for row in rows])


@given(st.lists(st.text('a ,"\n\r', max_size=12), max_size=6).map("".join), st.integers(1, 40))
@settings(max_examples=1500)
def test_records_end_where_the_csv_module_ends_them(text, size):
    """Whatever the stray quotes, and wherever the pieces are cut."""
    lines = io.StringIO(f"{text}\nend\n", newline="").readlines()
    reader = csv.reader(lines, skipinitialspace=True)
    expected = [([cell.strip(" ") for cell in row], reader.line_num) for row in reader]
    pieces = ("".join(part).encode() for part in itertools.batched(lines, size, strict=False))
    scanned = delimited._records(pieces, ",", 0)
    if expected[-1][0] != ["end"]:
        with pytest.raises(Problem, match="never closed"):
            list(scanned)
        return
    found = [
        ([cell.strip(" ") for cell in records.cells(index)], line)
        for records in scanned
        for index, line in enumerate(records.lines)
    ]
    assert [row for row, _ in found] == [row for row, _ in expected]
    assert [above for _, above in found[1:]] == [end for _, end in expected[:-1]]


def test_control_characters_far_down_a_file_stay_in_their_cells():
    text = "a,b\n" + "x,1\n" * 2000 + "y\x01\x02z,2\n"
    assert cells(text)[1][-1] == ["y\x01\x02z", "2"]


def test_a_quoted_cell_may_span_pieces(monkeypatch):
    note = "line\n" * 30
    monkeypatch.setattr(delimited, "PIECE", 200)
    assert cells("a,b\n" + f'"{note}",1\n' * 9)[1] == [[note, "1"]] * 9


def test_numbers_that_turn_out_to_be_levels_keep_their_spelling(monkeypatch):
    cells = ["1.10", "1.1", "2.500"] * 100 + ["n.a"] * 40
    text = "v,y\n" + "".join(f"{cell},{n % 2}\n" for n, cell in enumerate(cells))
    monkeypatch.setattr(delimited, "PIECE", 200)
    assert fit(text, target="y").model.inputs.features[0].levels == ["1.1", "1.10", "2.500", "n.a"]


record = st.fixed_dictionaries(
    {
        "amount": st.none() | st.floats(-1e9, 1e9).map(lambda value: float(f"{value:.15g}")),
        "count": st.integers(-(10**6), 10**6),
        "kind": st.none()
        | st.sampled_from(["oak", "a,b", 'say "hi"', "двa", "x;y", "NA", "two\nlines"]),
        "flag": st.booleans(),
        "day": st.dates(datetime.date(1950, 1, 1), datetime.date(2050, 1, 1)),
    }
)
ANCHORS = [
    {
        "amount": 0.25,
        "count": n,
        "kind": kind,
        "flag": bool(n),
        "day": datetime.date(2020, 1, 20 + n),
    }
    for n, kind in enumerate(["oak", "elm"])
]


@given(st.lists(record, max_size=12))
def test_every_form_of_a_table_gives_the_same_model(records):
    records = [row | {"y": n % 2} for n, row in enumerate(ANCHORS + records)]
    frame, names = pl.DataFrame(records), list(records[0])
    parquet = io.BytesIO()
    frame.write_parquet(parquet)
    forms = [
        (frame.rows(), {"columns": names}),
        (frame.write_csv(), {}),
        (frame.write_csv(separator="\t", quote_style="always"), {}),
        (frame.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y"), {}),
        (frame.write_csv(include_header=False), {"header": False, "columns": names}),
        (parquet.getvalue(), {}),
        (workbook([names, *frame.rows()]), {}),
    ]
    expected = fit(records, target="y", features=names[:-1])
    for rows, options in forms:
        stored = fit(rows, target="y", features=names[:-1], **options)
        assert stored.description["coefficients"] == expected.description["coefficients"]
        assert_array_equal(matrix(expected, rows, **options), matrix(expected, records))


def test_a_row_of_sums_is_refused_whatever_it_is_called():
    rows = "".join(f"a,{n},{n % 2}\n" for n in range(12))
    with pytest.raises(Problem, match="Line 14"):
        read(f"kind,x,y\n{rows}Gesamtergebnis,66,6\n")
    assert len(cells("kind,x\nPartial,1\nPartial,2\nTotal,1\n")[1]) == 3


def test_empty_rows_among_the_others_are_reported():
    (table,) = read("a,b\n1,1\n,\n2,2\n,\n")
    assert [each["message"] for each in table.notices] == [
        "1 empty rows among the others were skipped; the first is line 3."
    ]
    assert cells('a\n1\n""\n\n2\n')[1] == [["1"], [""], ["2"]]


def test_row_numbers_as_r_writes_them():
    assert cells('"x","y"\n"1",5,0\n"2",6,1\n"3",7,1\n')[0] == ("", "x", "y")


def test_parquet_columns_of_every_kind_can_be_read():
    moment = datetime.datetime(1970, 1, 2, 12, tzinfo=datetime.UTC)
    frame = pl.DataFrame({"key": [b"\xff"], "when": [moment], "tags": [[1]], "n": [2**60 + 1]})
    frame.with_columns(pl.col("when").dt.convert_time_zone("Asia/Kolkata")).write_parquet(
        file := io.BytesIO()
    )
    assert cells(file.getvalue())[1] == [
        ["ff", "1970-01-02 12:00:00.000000", "(nested)", str(2**60 + 1)]
    ]


def test_a_piece_of_nothing_but_na_is_still_a_level(monkeypatch):
    regions = [region for region in ("EU", "NA") for _ in range(200)]
    text = "region,y\n" + "".join(f"{region},{n % 2}\n" for n, region in enumerate(regions))
    monkeypatch.setattr(delimited, "PIECE", 200)
    assert fit(text, target="y").model.inputs.features[0].levels == ["EU", "NA"]


def test_a_charset_that_spells_no_text_is_refused():
    with pytest.raises(Problem, match="charset"):
        read(b"\\ud800,b\n1,2\n", charset="unicode_escape")
