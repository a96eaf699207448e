import io

import polars as pl
import pytest

from tests.support.server import Server, codes, problem


def invoke(server, trained, body, **options):
    sent = {"content": body} if isinstance(body, str | bytes) else {"json": body}
    return server.post("/invocations", params={"model": trained["model"], **options}, **sent)


def error(response, status=400, code="BAD_REQUEST"):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert response.json().keys() == {"error_code", "message"}
    assert response.json()["error_code"] == code
    return response.json()["message"]


def forms(frame):
    parquet = io.BytesIO()
    frame.write_parquet(parquet)
    split = {"columns": frame.columns, "data": frame.rows(), "index": list(range(len(frame)))}
    return [
        {"dataframe_split": split},
        {"dataframe_records": frame.to_dicts()},
        {"instances": frame.to_dicts()},
        {"inputs": frame.to_dict(as_series=False)},
        frame.write_csv(),
        parquet.getvalue(),
    ]


def test_named_columns_in_every_form(server, mixed):
    trained, records = mixed
    expected = {"predictions": server.predict(trained, records)["predictions"]}
    for body in forms(pl.DataFrame(records).select("colour", "age")):
        assert invoke(server, trained, body).json() == expected


@pytest.mark.parametrize("count", [1, 300])
def test_a_model_without_names_takes_columns_in_order(server, numbers, count):
    trained, rows = numbers[0], numbers[1][:count].tolist()
    expected = {"predictions": server.predict(trained, rows)["predictions"]}
    for body in [
        {"inputs": rows},
        {"instances": rows},
        {"inputs": {"tensor": rows}},
        {"dataframe_split": {"data": rows}},
        {"dataframe_split": {"columns": [0, 1, 2], "data": rows}},
        *forms(pl.DataFrame(rows, ["c", "b", "a"], orient="row")),
    ]:
        assert invoke(server, trained, body).json() == expected


def test_true_and_false_count_as_numbers(server, numbers):
    frame = pl.DataFrame({"x0": [0.5, -1.0], "x1": [True, False], "x2": [False, True]})
    expected = server.predict(numbers[0], frame.cast(pl.Float64).rows())["probabilities"]
    for body in forms(frame)[:4]:
        reply = invoke(server, numbers[0], body, predict_method="predict_proba")
        assert reply.json() == {"predictions": expected}


def test_a_first_row_is_never_taken_for_names(server, numbers):
    text = "0.5,1.5,2.5\n1,2,3\n"
    assert "header=false" in error(invoke(server, numbers[0], text))
    assert len(invoke(server, numbers[0], text, header=False).json()["predictions"]) == 2


def test_probabilities_and_warnings(server, mixed):
    row = {"age": None, "colour": "red"}
    params = {"model": mixed[0]["model"], "predict_method": "predict_proba", "other": 1}
    reply = server.post("/invocations", json={"inputs": row, "params": params}).json()
    assert reply["predictions"] == server.predict(mixed[0], row)["probabilities"]
    assert codes(reply) == ["missing_values"]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ([[1, 2, 3]], "must be a JSON object"),
        ({"X": [[1, 2, 3]]}, "exactly one of"),
        ({"inputs": [[1, 2, 3]], "instances": [[1, 2, 3]]}, "exactly one of"),
        ({"inputs": []}, "no rows"),
        ({"inputs": {"x0": []}}, "no rows"),
        ({"inputs": {"x0": [1], "x1": [1, 2], "x2": [1]}}, "'x1' has 2 values"),
        ({"inputs": [[1, 2, 3]], "params": [1]}, "params"),
        ({"dataframe_split": [[1, 2, 3]]}, "dataframe_split is an object"),
        ({"dataframe_split": {"columns": ["a"], "data": [[1, 2, 3]]}}, "1 names"),
        ({"dataframe_records": [{"x0": 1, "x1": 2, "other": 3}]}, "'x2' is absent"),
    ],
)
def test_wrong_bodies(server, numbers, body, complaint):
    assert complaint in error(invoke(server, numbers[0], body))


def test_an_unknown_model(server):
    response = invoke(server, {"model": "absent"}, {"inputs": [[1]]})
    assert "'absent'" in error(response, 404, "RESOURCE_DOES_NOT_EXIST")


def test_a_default_model_on_a_read_only_registry_behind_a_key(server, numbers, tmp_path):
    trained, rows = numbers[0], numbers[1][:5].tolist()
    name, expected = trained["model"], server.predict(trained, rows)["predictions"]
    settings = {"default_model": name, "read_only": True, "api_key": "full", "predict_key": "less"}
    with Server(tmp_path, registry=server.registry, **settings) as serving:
        assert serving.post("/predict", json={"X": rows}).json()["predictions"] == expected
        assert "read-only" in problem(serving.try_train(rows, y=list("aabbb")), 403, "read_only")
        problem(serving.delete(f"/models/{name}"), 403, "read_only")

        serving.headers["authorization"] = "Bearer less"
        assert serving.post("/invocations", json={"inputs": rows}).json() == {
            "predictions": expected
        }
        assert serving.get(f"/v2/models/{name}/ready").json() == {"name": name, "ready": True}

        del serving.headers["authorization"]
        for method in ("GET", "POST"):
            assert serving.request(method, "/ping").text == "\n"
        assert "key" in error(serving.post("/invocations"), 401, "UNAUTHENTICATED")
        assert "key" in serving.post(f"/v2/models/{name}/infer").json()["error"]
