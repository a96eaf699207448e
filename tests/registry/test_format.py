import io
import pickle
import struct

import joblib
import numpy as np
import pytest

from jurybox.description import describe
from jurybox.errors import Problem
from jurybox.operations.operation import to_json
from jurybox.registry.format import from_bytes, to_bytes
from tests.support.local import probabilities, trained
from tests.support.model_files import (
    ESTIMATORS,
    LEARNED,
    ROWS,
    Touch,
    altered,
    dumped,
    real,
    signed,
)

LINEAR, TREE, KNN = (["model", "members", at, "scorer"] for at in range(3))
ONE_HOT, FILL, SCALE = (["model", "members", 2, "transforms", at] for at in range(3))


@pytest.fixture(scope="module")
def vote():
    return real("majority_vote")


def refusal(data):
    with pytest.raises(Problem) as caught:
        from_bytes(data)
    assert caught.value.code == "damaged_model"
    return to_json(caught.value.detail).decode()


def ending_with(opcodes):
    """A file whose digest is followed by these opcodes, outside any frame."""
    start = b"\x80\x04}(\x8c\x06format\x94K\x02\x8c\x06digest\x94\x8c\x40" + b"0" * 64
    return signed(start + b"\x8c\x01x" + opcodes + b"u.")


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_file_gives_back_the_model(estimator):
    stored = trained(ROWS, y=[0, 1] * 6, estimator=estimator)
    data = to_bytes(stored)
    assert (probabilities(from_bytes(data), ROWS) == probabilities(stored, ROWS)).all()
    assert joblib.load(io.BytesIO(data))["model"]["classes"] == [0, 1]


def test_long_names_and_large_arrays_load():
    name, level = "n" * 70_000, "é" * 300
    rows = [[at % 97 / 7, [level, "b"][at % 2]] for at in range(9000)]
    stored = trained(
        rows, columns=[name, "c"], y=[level, "b", "b"] * 3000, estimator="majority_vote"
    )
    assert from_bytes(to_bytes(stored)).model.inputs.columns == [name, "c"]


def test_any_damage_is_noticed(vote):
    for at in [*range(10), *range(10, len(vote), 37)]:
        refusal(vote[:at])
    for at in [*range(15, 100), *range(100, len(vote), 37)]:
        refusal(vote[:at] + bytes([vote[at] ^ 1]) + vote[at + 1 :])
    assert "digest" in refusal(vote + b".")


def test_a_planted_file_runs_nothing(vote, tmp_path):
    touch = Touch(tmp_path / "ran")
    assert "not a jurybox model" in refusal(pickle.dumps(touch))
    assert "STACK_GLOBAL" in refusal(altered(vote, ["options"], touch))
    assert "GLOBAL" in refusal(ending_with(pickle.dumps(touch, 0)[:-1]))
    assert not (tmp_path / "ran").exists()


def test_a_later_format_asks_for_a_later_release():
    assert "format 3, and needs a newer jurybox" in refusal(dumped({"format": 3}))


def test_a_small_file_cannot_stand_for_a_large_structure():
    laughs = []
    for _ in range(60):
        laughs = [laughs, laughs]
    assert "one value in many places" in refusal(dumped({"options": {"a": laughs}}))
    assert "one value in many places" in refusal(dumped({"options": {"a": ["x" * 300] * 2}}))
    assert "LONG_BINPUT" in refusal(ending_with(b"Nr\xff\xff\xff\x07"))
    assert "plain values" in refusal(ending_with(b"\x8e" + struct.pack("<Q", 2**50)))
    refusal(ending_with(b"]" * 100_000 + b"a" * 99_999))


def test_a_frame_cannot_hide_opcodes():
    """Where a value runs past its frame's end, the unpickler skips what is left of the frame."""
    hidden = b"Nr\x10\x00\x00\x00"  # LONG_BINPUT, which can ask for gigabytes
    # The check sees "abc" and some bytes. The unpickler would see "cC\x06" and then `hidden`.
    frame = b"\x95" + struct.pack("<Q", 4) + b"\x8c\x03ab"
    assert "frame" in refusal(ending_with(frame + b"c" + b"C\x06" + hidden))
    assert "frame" in refusal(ending_with(b"\x95" + struct.pack("<Q", 13) + frame))


def array(*values, shape=None):
    made = np.array(values, "<i4" if isinstance(values[0], int) else "<f8")
    return {"dtype": made.dtype.str, "shape": shape or list(made.shape), "bytes": made.tobytes()}


def filled(data, path, value):
    old = pickle.loads(data)
    for key in path:
        old = old[key]
    return altered(data, path, array(*[value] * np.prod(old["shape"]), shape=old["shape"]))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ([*TREE, "children"], 0),  # a walk without end
        ([*TREE, "children"], 10**6),
        ([*TREE, "columns"], 3),
        ([*TREE, "roots"], -1),
        ([*TREE, "starts"], 10**6),
        ([*TREE, "labels"], 2),
        ([*TREE, "shares"], np.nan),
        ([*KNN, "labels"], 2),
        ([*SCALE, "scale"], 0.0),
        ([*ONE_HOT, "order"], 3),
        ([*ONE_HOT, "starts"], 9),
        ([*ONE_HOT, "terms"], 5),
        ([*ONE_HOT, "sizes"], 1),
        ([*FILL, "values"], np.inf),
        ([*LINEAR, "weights"], np.nan),
        (["sample", "matrix"], 1e6),
        (["sample", "labels"], -1),
    ],
)
def test_values_that_a_compiled_loop_would_trust_are_checked(vote, path, value):
    assert "is wrong" in refusal(filled(vote, path, value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ([*LINEAR, "weights"], array(1.0, shape=[1, 1])),
        ([*LINEAR, "weights", "dtype"], "|O"),
        ([*LINEAR, "weights", "shape"], [2**40, 2**40]),
        ([*KNN, "k"], 13),
        (["model", "classes"], ["a", "b", "c"]),
        ([*LINEAR, "numbers"], 1),
        ([*FILL, "values"], array(1.0, 2.0, 3.0)),
        (["model", "members", 0, "transforms"], []),
        (["model", "members", 0, "weight"], -1.0),
        (["model", "rule"], None),
        (["record", "rows"], 10**30),
        (["model", "classes", 0], "\ud800"),
        (["model", "members", 0, "name"], "\ud800"),
        ([*LINEAR, "type"], "\ud800"),
        (["model", "\ud800"], 1),
    ],
)
def test_a_file_that_could_not_be_served_is_refused(vote, path, value):
    refusal(altered(vote, path, value))


@pytest.fixture(scope="module")
def learned():
    return real(LEARNED, text=["colour"])


BOOSTED = ["model", "members", 0, "scorer", "parts", 0, "scorer"]
NETWORK = ["model", "members", 1]
TEXT = ["model", "evidence", 0]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ([*BOOSTED, "values"], array(1.0, shape=[1, 1])),
        ([*BOOSTED, "baseline"], array(1.0, 2.0)),
        ([*BOOSTED, "numbers"], 9),
        ([*NETWORK, "scorer", "sizes"], array(1, 3, 1)),
        ([*NETWORK, "scorer", "sizes"], array(17, 2**31 - 1, 1)),
        ([*NETWORK, "transforms", 0, "columns"], array(4)),
        ([*NETWORK, "transforms", 2, "numbers"], 2),
        ([*NETWORK, "transforms", 2, "lows"], array(1.0)),
        ([*TEXT, "column"], 3),
        ([*TEXT, "rarities"], {"dtype": "<f4", "shape": [1], "bytes": bytes(4)}),
        (["model", "evidence"], []),
        (["model", "floors"], None),
        (["model", "floors"], array(0.0, 0.0)),
        (["model", "calibration", "shifts"], array(1.0)),
        (["model", "members", 2, "calibration", "power"], -1.0),
    ],
)
def test_the_parts_of_a_learned_vote_are_checked(learned, path, value):
    assert "is wrong" in refusal(altered(learned, path, value))


def test_a_warning_of_another_release_is_passed_on(vote):
    warning = {"code": "from_the_future", "message": "Mind the gap."}
    stored = from_bytes(altered(vote, ["record", "warnings"], [warning]))
    assert describe(stored.model, stored.record)["warnings"] == [warning]


def test_results_that_no_reply_can_hold_do_not_stop_predictions(vote):
    stored = from_bytes(altered(vote, ["record", "results", "evaluation"], {"folds": "many"}))
    assert (probabilities(stored, ROWS) == probabilities(from_bytes(vote), ROWS)).all()
    with pytest.raises(Problem, match=r"evaluation\.folds"):
        describe(stored.model, stored.record)
