"""A request's rows are each read alone, and a file is read one way throughout."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jurybox.errors import Problem
from jurybox.readers import delimited
from tests.support.local import encoded, fit, read

TRAININGS = {
    "plain": "a,b,day,y\n1.5,1500,2024-01-01,0\n2.5,2500.5,2024-02-01,1\n",
    "commas": "a;b;day;y\n1,5;1.500,0;13/01/2024;0\n2,5;2.500,5;01/02/2024;1\n",
    "thousands": 'a,b,day,y\n1.5,"1,500.5",01/13/2024,0\n2.5,"2,500",02/01/2024,1\n',
}
MODELS = {name: fit(text, target="y") for name, text in TRAININGS.items()}
numbers = st.sampled_from(["1.234", "1,234", "2,5", "0.5", "1.234,5", "12", 1.234, 7, None, "x"])
days = st.sampled_from(["01/02/2024", "13/02/2024", "02/13/2024", "2024-02-01", None])


@given(
    st.sampled_from(sorted(MODELS)),
    st.lists(st.tuples(numbers, numbers, days), min_size=2, max_size=6),
    st.sampled_from([{}, {"decimal": ","}, {"decimal": "."}]),
)
@settings(max_examples=300)
def test_a_row_of_a_request_is_read_as_it_is_alone(name, rows, options):
    def values_or_nothing(rows):
        (table,) = read(rows, **options)
        found = MODELS[name].model.inputs.encode(table, keep_going=True)
        found.matrix[list(found.bad_rows)] = np.inf
        return found.matrix

    assert_array_equal(
        values_or_nothing(rows), np.vstack([values_or_nothing([row]) for row in rows])
    )


def test_a_comma_in_another_row_does_not_make_a_thousand_of_a_point():
    rows = [["1.234", 2000, None], ["2,5", 2000, None]]
    assert encoded(MODELS["plain"], rows)[:, 0].tolist() == [1.234, 2.5]


def test_the_mark_that_training_read_is_kept_for_new_rows():
    rows = [[1, "1.234", None], [1, 0.5, None]]
    assert encoded(MODELS["commas"], rows)[:, 1].tolist() == [1234, 0.5]
    rows = [[1, "900,000", None], [1, "2,5", None]]
    assert encoded(MODELS["thousands"], rows)[:, 1].tolist() == [900_000, 2.5]


def test_a_given_comma_allows_a_point_only_where_a_program_may_have_spelt_a_number():
    rows = [["2.5", "1.234", None], ["1,5", 7, None]]
    assert encoded(MODELS["plain"], rows, decimal=",")[:, :2].tolist() == [[2.5, 1234], [1.5, 7]]
    assert fit(rows, y=[0, 1], decimal=",").model.inputs.features[0].median == 2
    with pytest.raises(Problem, match=r"holds '2\.5'"):
        encoded(MODELS["plain"], "a;b;day\n2.5;1;\n", decimal=",")


def test_a_column_that_mixes_marks_stores_neither():
    assert fit("a;y\n7.25;0\n1.5;1\n2,5;0\n", target="y").model.inputs.features[0].decimal is None


def test_a_date_in_another_row_does_not_settle_the_order():
    with pytest.raises(Problem, match="'01/02/2024' could have") as caught:
        encoded(MODELS["plain"], [[1, 1, "13/02/2024"], [1, 1, "01/02/2024"]])
    assert caught.value.code == "ambiguous_value"


@pytest.fixture
def in_pieces(monkeypatch):
    """Reads a file whose columns `a` and `day` change from some cells to others half way down."""
    monkeypatch.setattr(delimited, "PIECE", 200)

    def file(first, then):
        lines = [f'"{a}",7,{day}\n' for a, day in [first] * 60 + [then] * 60]
        return encoded(MODELS["plain"], "".join(["a,b,day\n", *lines]))[[0, -1]]

    return file


def test_what_the_top_of_a_file_proves_holds_to_its_end(in_pieces):
    found = in_pieces(("2,5", "01/13/1970"), ("1.234", "01/02/1970"))
    assert found.tolist() == [[2.5, 7, 12], [1234, 7, 1]]
    assert in_pieces(("2", ""), ("2,5", ""))[:, 0].tolist() == [2, 2.5]


def test_a_file_that_changes_its_way_further_down_is_refused(in_pieces):
    with pytest.raises(Problem, match=r"line 62, column 'a', '2,5'.*decimal="):
        in_pieces(("1.234", ""), ("2,5", ""))
    with pytest.raises(Problem, match="13/01/1970"):
        in_pieces(("1", "01/13/1970"), ("1", "13/01/1970"))


@given(
    st.lists(st.sampled_from(["1.234", "2,5", "0.5", "7", "NA", "1,500"]), min_size=2, max_size=5)
)
@settings(max_examples=60)
def test_training_reads_a_file_in_pieces_as_it_reads_the_whole(kinds):
    cells = [cell for cell in kinds for _ in range(30)]
    text = "v,x,y\n" + "".join(f'"{cell}",{n % 7},{n % 2}\n' for n, cell in enumerate(cells))

    def outcome():
        try:
            return fit(text, target="y").description["coefficients"]
        except Problem as problem:
            return problem.code

    whole = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "PIECE", 200)
        assert outcome() == whole
