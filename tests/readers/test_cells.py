"""The grammar of numbers, against numbers written from exact fractions."""

from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jurybox.features.decimal_marks import _cast
from jurybox.readers.cells import MARKS, bare_number, is_missing, number_readings

FORMS = {"{}": 1, "-{}": -1, "({})": -1, "{}-": -1, "$ {}": 1, "-€{}": -1, "{} EUR": 1, "£-{}": -1}
FORMS |= {"{}%": Decimal("0.01"), "({} %)": Decimal("-0.01"), " +{}\u00a0": 1, "{}e2": 100}


@given(
    st.integers(0, 10**12),
    st.integers(0, 5),
    st.sampled_from([(".", ","), (",", "."), (".", ""), (",", ""), (",", " "), (".", "'")]),
    st.sampled_from(sorted(FORMS)),
)
@settings(max_examples=500)
def test_a_number_is_read_as_it_was_written(digits, places, marks, form):
    value, (decimal, thousands) = Decimal(digits).scaleb(-places), marks
    text = f"{value:,f}".translate({ord("."): decimal, ord(","): thousands})
    assert Decimal(number_readings(form.format(text))[MARKS.index(decimal)]) == value * FORMS[form]


@pytest.mark.parametrize(
    "text", ["", ".", "1..2", "1,2,3", "12 34", "--1", "(-1)", "(1", "$1%", "1e", "1_000", "inf"]
)
def test_what_is_no_number(text):
    assert number_readings(text) == (None, None)


@given(st.lists(st.text("0123456789.,-+eE _", min_size=1, max_size=7), min_size=50, max_size=50))
def test_the_cast_of_plain_cells_reads_nothing_otherwise_than_the_grammar(cells):
    for at, mark in enumerate(MARKS):
        cast = pl.DataFrame({"cell": cells}).select(_cast(pl.first(), mark)).to_series()
        for cell, value in zip(cells, cast, strict=True):
            assert value is None or value == float(number_readings(cell)[at]), cell


@pytest.mark.parametrize("cell", ["nan", "NaN", "-nan", "+NaN"])
def test_what_the_cast_takes_for_a_gap_is_one(cell):
    assert pl.select(_cast(pl.lit(cell), ".").is_nan()).item()
    assert is_missing(cell)


def test_a_level_is_a_number_only_when_it_is_nothing_more():
    assert set(map(bare_number, ["2", "+2", "2.0", "2,0", "2e0", "2.000"])) == {2}
    assert set(map(bare_number, ["02", "2,000", "$2", "2%", "(2)", "2.", ".2", "two"])) == {None}
