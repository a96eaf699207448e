"""How rows reach a model: by name or by position, in every form, and with faults."""

import csv
import gzip
import io

import numpy as np
import pytest
from pytest import approx

from tests.support.local import classification
from tests.support.server import codes, problem

PEOPLE = "id,width,sex,y,age\n" + "".join(
    f"{n},{n % 5 + 1},{['male', 'female'][n % 3 == 0]},{n % 2},{n % 7}\n" for n in range(40)
)
ROW = {"width": 2, "sex": "male", "age": 3}


@pytest.fixture(scope="module")
def model(server):
    return server.train(PEOPLE, target="y")["model"]


@pytest.mark.parametrize(
    "rows",
    [
        {"age": 3, "sex": "male", "width": 2},
        [{" AGE ": 3.0, "Sex": " MALE", "width": "2", "note": {"any": ["thing"]}}],
        [2, "male", 3],
        [[99, 2, "male", 3]],
        [[99, 2, "male", 1, 3]],
        "age;sex;width\r\n3,0;male;2\r\n",
    ],
)
def test_columns_bind_by_name_or_by_the_training_layout(server, model, rows):
    assert server.predict(model, rows) == server.predict(model, [ROW])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"width": 1, "sex": "male", "z": 2}, "'age' is absent"),
        ([ROW, {"width": 1, "sex": "male"}], "row 2 (X[1]), column 'age' is absent"),
        ([1, 2], "takes 3 or 4 or 5"),
        ([[1, "male", 2], [3]], "Row 2"),
        ([[1, "male", [2]], [3, "male", 4]], "row 1"),
        ([[1, ["male"], 2]], "row 1"),
        ([[1, "male", 2], ROW], "Row 2"),
        ([], "no rows"),
        ([ROW, ROW | {"age": "old"}], "row 2 (X[1]), column 'age' holds 'old'"),
        ([ROW | {"age": 10**400}], "not a number"),
        ([ROW | {"sex": "M"}, ROW | {"sex": "F"}, ROW | {"sex": None}] * 10, "column 'sex'"),
        ("age,age,width,sex\n1,2,3,male\n", "both called 'age'"),
        ("2,male,3\n1,male,4\n", "header=false"),
        (b"", "empty"),
        (b'{"x": [[1, "male", 2]]}', """no "X", only 'x'"""),
        ("people.csv", "--data-binary @FILE"),
        ([ROW | {"age": ""}, ROW | {"age": {}}], "row 2 (X[1]), column 'age' holds a list"),
        (b'{"X": [[1, 2', "not valid JSON"),
        (b'{"X": ' + b"[" * 10_000 + b"]" * 10_000 + b"}", "not valid JSON"),
        (bytes(range(256)) * 9, "not JSON, Parquet, xlsx, or text"),
        (b"PK\x03\x04 cut short", "xlsx"),
        (b"PAR1\0 cut short", "Parquet"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_rows_name_their_cause(server, model, rows, cause):
    assert cause in problem(server.try_predict(model, rows))


@pytest.mark.parametrize("beside", [[], [2], [0.5], [1.234]])
def test_a_number_says_nothing_of_the_decimal_mark_of_text_beside_it(server, model, beside):
    rows = [ROW | {"age": age} for age in ["9,500", *beside]]
    meant = server.predict(model, [ROW | {"age": age} for age in [9.5, *beside]])
    assert server.predict(model, rows, decimal=",")["probabilities"] == meant["probabilities"]
    assert "decimal" in problem(server.try_predict(model, rows), code="ambiguous_value")


def test_a_given_decimal_mark_is_for_text_and_not_for_numbers(server, model):
    written, meant = (
        server.predict(model, [ROW | {"age": age} for age in ages], decimal=",")
        for ages in (["1.234", 1.234, 0.5], [1234, 1.234, 0.5])
    )
    assert written == meant


def test_names_joined_by_commas_are_told_how_to_be_a_list(server):
    assert "repeat ignore=" in problem(server.try_train(PEOPLE, target="y", ignore="age,width"))


def test_a_long_matrix_is_checked_like_a_short_one(server):
    X, y = classification(0, 400, 2)
    trained, rows = server.train(X, y=y), X.tolist()
    assert "Row 401" in problem(server.try_predict(trained, [*rows, [1], [1, 2, 3]]))
    assert "row 401" in problem(server.try_predict(trained, [*rows, [1, [2]]]))
    assert "row 401" in problem(server.try_predict(trained, [*rows, [1, "x"]]))
    assert codes(server.predict(trained, [*rows, [1, None]])) == ["missing_values"]
    kept = server.predict(trained, [*rows, [1, 2**53 + 1]], keep="x1")["kept"]["x1"]
    assert kept[-1] == 2**53 + 1


def test_true_and_false_are_one_and_zero(server):
    trained = server.train([[0, True], [1, False], [1, True]], y=[0, 1, 1])
    expected = server.predict(trained, [[1, False]])
    assert (
        server.predict(trained, [[True, 0]])
        == server.predict(trained, "x0,x1\nTRUE,0\n")
        == expected
    )


def test_fractions_are_not_truncated(server, model):
    whole, same, half = server.predict(model, [ROW | {"width": w} for w in (2, 2.0, 2.5)])[
        "probabilities"
    ]
    assert whole == same != half


def test_a_missing_value_takes_the_training_median(server, model):
    alone = server.predict(model, ROW | {"age": None})
    beside = server.predict(model, [ROW | {"age": ""}, ROW | {"age": 3}, ROW | {"age": 60}])
    assert alone["probabilities"][0] == beside["probabilities"][0] == beside["probabilities"][1]
    (warning,) = alone["warnings"]
    assert (warning["code"], warning["column"], warning["count"]) == ("missing_values", "age", 1)
    python_style = f'{{"model": "{model}", "X": [2, "male", NaN]}}'
    assert server.post("/predict_proba", content=python_style).json() == alone


def test_an_unseen_level_has_no_effect(server):
    trained = server.train([[2.5, "red"], [1, "blue"]], y=[0, 1])
    assert [feature["kind"] for feature in trained["features"]] == ["number", "category"]
    intercept, slope, *_ = (row["estimate"] for row in trained["coefficients"])
    reply = server.predict(trained, [2, "teal"])
    assert reply["probabilities"][0][1] == approx(1 / (1 + np.exp(-intercept - 2 * slope)))
    assert codes(reply) == ["unseen_categories"]


def test_bad_rows_can_be_null(server, model):
    reply = server.predict(model, [ROW, ROW | {"age": "old"}, {"age": 1}], bad_rows="null")
    assert reply["probabilities"] == [*server.predict(model, ROW)["probabilities"], None, None]
    assert reply["predictions"][1:] == [None, None]
    assert [(each["row"], "'old'" in each["reason"]) for each in reply["bad_rows"]] == [
        (1, True),
        (2, False),
    ]


def test_a_csv_reply_holds_no_formula(server):
    trained = server.train([[1], [2], [8], [9]], y=["=A1", "=A1", "@b", "@b"], columns=["+x"])
    notes = ["=1+1", " +cmd", "-5", "a;=2", 'plain, "quoted"', "007"]
    rows = [
        {"+x": x, "=note": note} for x, note in zip([1, 9, None, "bad", 1, 1], notes, strict=True)
    ]
    response = server.try_predict(
        trained, rows, keep="=note", bad_rows="null", headers={"accept": "text/csv"}
    )
    header, *cells = csv.reader(io.StringIO(response.text))
    assert header == ["'=note", "prediction", "probability_=A1", "probability_@b", "warning"]
    assert [row[0] for row in cells] == ["'=1+1", "' +cmd", "-5", "a;'=2", 'plain, "quoted"', "007"]
    assert [row[1] for row in cells[:2]] == ["'=A1", "'@b"]
    assert cells[2][4] == "missing +x"
    assert cells[3][1:4] == ["", "", ""]
    assert "'bad'" in cells[3][4]


def test_an_upload_and_a_compressed_body_give_the_same_answer(server, model):
    expected = server.predict(model, PEOPLE)
    upload = server.post("/predict_proba", files={"file": PEOPLE.encode()}, data={"model": model})
    assert upload.json() == expected == server.predict(model, gzip.compress(PEOPLE.encode()))
    form = {
        "target": "y",
        "features": ["age", "sex"],
        "estimator": '{"type": "tree"}',
        "model": "form",
    }
    trained = server.post("/train", files={"file": PEOPLE.encode()}, data=form).json()
    assert [feature["name"] for feature in trained["features"]] == ["age", "sex"]


def test_a_declared_charset(server):
    text = "город,y\nМосква,да\nКазань,нет\n".encode("cp1251")
    headers = {"content-type": "text/csv; charset=windows-1251"}
    assert server.train(text, target="y", headers=headers)["classes"] == ["да", "нет"]


def test_the_example_request_works(server):
    rows = [{"when": f"2024-01-{n:02}", "size": n / 7, "kind": "ab"[n % 2]} for n in range(1, 21)]
    name = server.train(rows, y=[n % 3 for n in range(20)])["model"]
    reply = server.post("/predict", json=server.get(f"/models/{name}").json()["example"]).json()
    assert len(reply["predictions"]) == 1
    assert "warnings" not in reply


def test_a_new_level_at_the_end_of_a_long_file_is_only_a_warning(server, model):
    text = "width,sex,age\n" + "1,male,2\n" * 470_000 + "1,other,2\n" * 9000
    reply = server.send_rows("/predict", text, model=model).json()
    assert [(each["code"], each["count"]) for each in reply["warnings"]] == [
        ("unseen_categories", 9000)
    ]


@pytest.mark.parametrize(
    "sexes", [["other"] * 40, ["other", "OTHER"] * 20, ["M", "F"] * 20 + ["male"], ["M", "F"]]
)
def test_new_levels_are_scored_with_a_warning(server, model, sexes):
    reply = server.predict(model, [ROW | {"sex": sex} for sex in sexes])
    assert codes(reply) == ["unseen_categories"]
    assert (
        reply["probabilities"][0] == server.predict(model, ROW | {"sex": "?"})["probabilities"][0]
    )
