"""Long lists of numbers become arrays, and must mean what the standard parser says they do."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurybox.errors import Problem
from jurybox.readers.json_rows import parse_json

cells = st.integers(-(2**62), 2**62) | st.floats(-1e9, 1e9)
odd = st.recursive(cells | st.sampled_from([None, True, "1", "]}"]), st.lists, max_leaves=4)
others = st.sampled_from(["X", '"X": [[1]]', "é}", [[1, 2]], {"X": [[3]]}, None])


def plain(document):
    return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in document.items()}


@given(st.lists(odd, max_size=2), st.integers(0, 900), others, others, st.sampled_from([None, 1]))
def test_any_rows_are_read_as_written(intruders, place, before, after, indent):
    rows = [[at / 4, -at] for at in range(900)]
    rows[place:place] = intruders
    document = {"before": before, "X": rows, "after": after}
    assert plain(parse_json(json.dumps(document, indent=indent).encode(), ("X",))) == document


@pytest.mark.parametrize(
    "tail", ["[1,[2]]", "[1],[2,3,4]", "1,2", "[[1,2]]", "[9007199254740993,1]"]
)
def test_rows_that_only_add_up_to_a_rectangle_stay_as_they_are(tail):
    text = '{"X":[' + "[1,2]," * 900 + tail + "]}"
    assert parse_json(text.encode(), ("X",)) == json.loads(text)


def test_a_fault_beside_or_among_the_numbers_is_told():
    for ending in ("[1,2]],}", "[1,,2]]}", "[1,2]}", "[1,2]]"):
        with pytest.raises(Problem, match="not valid JSON"):
            parse_json(('{"X":[' + "[1,2]," * 900 + ending).encode(), ("X",))


def test_long_numbers_never_become_python_objects():
    body = json.dumps({"y": ["é"] * 20_000, "columns": ["X"], "X": [[0.5]] * 20_000}).encode()
    assert parse_json(b"\xef\xbb\xbf" + body, ("X",))["X"].shape == (20_000, 1)
