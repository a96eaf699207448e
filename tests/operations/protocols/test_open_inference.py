import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

either_mode = pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def infer(client, trained, tensors, binary=True, **details):
    inputs = []
    for name, values in tensors.items():
        inputs.append(triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype)))
        inputs[-1].set_data_from_numpy(values, binary)
    outputs = [triton.InferRequestedOutput(name, binary) for name in ("predict", "predict_proba")]
    return client.infer(trained["model"], inputs, outputs=outputs, **details)


def texts(result):
    labels = result.as_numpy("predict").ravel()
    return [label.decode() if isinstance(label, bytes) else label for label in labels]


def tensor(data, shape, name="X", datatype="FP64"):
    return {"name": name, "datatype": datatype, "shape": list(shape), "data": data}


def post(server, trained, *inputs, **rest):
    return server.post(f"/v2/models/{trained['model']}/infer", json={"inputs": inputs, **rest})


def error(response, status=400):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert list(response.json()) == ["error"]
    return response.json()["error"]


def test_health_and_metadata(server, client, numbers, mixed):
    name = numbers[0]["model"]
    assert client.is_server_live() and client.is_server_ready()
    assert server.get("/v2/health/ready").json() == {"live": True, "ready": True}
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready(name) and client.is_model_ready(name, "1")
    assert not client.is_model_ready("absent") and not client.is_model_ready(name, "9")
    assert client.get_model_metadata(name) == {
        "name": name,
        "versions": ["1"],
        "platform": "jurybox",
        "inputs": [{"name": "X", "datatype": "FP64", "shape": [-1, 3]}],
        "outputs": [
            {"name": "predict", "datatype": "INT64", "shape": [-1, 1]},
            {"name": "predict_proba", "datatype": "FP64", "shape": [-1, 3]},
        ],
    }
    assert client.get_model_metadata(mixed[0]["model"], "1")["inputs"] == [
        {"name": "age", "datatype": "FP64", "shape": [-1, 1]},
        {"name": "colour", "datatype": "BYTES", "shape": [-1, 1]},
    ]


@either_mode
@pytest.mark.parametrize("dtype", ["float64", "float32", "int8", "int64"])
def test_a_matrix_gives_what_predict_does(server, client, numbers, binary, dtype):
    trained, rows = numbers[0], (3 * numbers[1]).astype(dtype)
    result = infer(client, trained, {"input-1": rows}, binary, request_id="42")
    expected = server.predict(trained, rows)
    assert result.as_numpy("predict").tolist() == [[label] for label in expected["predictions"]]
    assert result.as_numpy("predict_proba").tolist() == expected["probabilities"]
    assert ("data" not in result.get_output("predict_proba")) == binary
    assert result.get_response()["id"] == "42"


@either_mode
def test_columns_bind_by_name_and_warnings_are_told(server, client, mixed, binary):
    ages, colours = [30.0, None, 21.0], ["écru", "red", "teal"]
    columns = {"colour": np.array(colours, object), "age": np.array(ages, float)[:, None]}
    result = infer(client, mixed[0], columns, binary)
    expected = server.predict(mixed[0], list(zip(ages, colours, strict=True)))
    assert texts(result) == expected["predictions"]
    assert result.as_numpy("predict_proba").tolist() == expected["probabilities"]
    warnings = result.get_response()["parameters"]["warnings"]
    assert "'age' is missing in 1 of 3" in warnings and "'colour' has a value" in warnings


@either_mode
@pytest.mark.parametrize("levels", [[False, True], [2**60, 2**60 + 1]])
def test_categories_that_floats_cannot_hold(server, client, binary, levels):
    rows = [[level] for level in levels * 5]
    trained = server.train(rows, y=[True, False] * 5, categorical=["x0"], cv=0)
    result = infer(client, trained, {"X": np.array(rows[:2])}, binary)
    assert result.as_numpy("predict").tolist() == [[True], [False]]
    assert result.get_output("predict")["datatype"] == "BOOL"


def test_a_large_compressed_request(server, client, numbers):
    trained, rows = numbers
    many = {"X": np.tile(rows, (200, 1))}
    result = infer(client, trained, many, request_compression_algorithm="gzip")
    assert result.as_numpy("predict").ravel().tolist() == (
        server.predict(trained, rows)["predictions"] * 200
    )


@pytest.mark.parametrize("count", [2, 300])
def test_flat_and_nested_data_give_only_predict_by_default(server, numbers, count):
    trained, rows = numbers[0], numbers[1][:count].copy()
    for _ in ("complete", "with a null"):
        nested = np.where(np.isnan(rows), None, rows)
        expected = server.predict(trained, nested)["predictions"]
        for data in (nested, nested.ravel()):
            reply = post(server, trained, tensor(data.tolist(), rows.shape), model_name="x").json()
            (output,) = reply["outputs"]
            assert (output["name"], output["shape"]) == ("predict", [count, 1])
            assert output["data"] == expected
        rows[1, 1] = np.nan


def test_long_data_elsewhere_is_not_taken_for_the_rows(server, numbers):
    body = {"parameters": {"data": [0.123456] * 3000}, "inputs": [tensor(None, [1000, 3])]}
    response = server.post(f"/v2/models/{numbers[0]['model']}/infer", json=body)
    assert "needs data" in error(response)


def test_versions_are_numbers_or_aliases(server, client):
    first = server.train([[0], [1], [2], [3]], y=list("aabb"), cv=0)
    server.train([[0], [1], [2], [3]], y=list("bbaa"), cv=0, model=first["model"])
    server.put(f"/models/{first['model']}/aliases/v0.1.0", json={"version": 1})
    for version, number, label in [("", "2", "b"), ("1", "1", "a"), ("v0.1.0", "1", "a")]:
        result = infer(client, first, {"X": np.zeros((1, 1))}, model_version=version)
        assert (result.get_response()["model_version"], texts(result)) == (number, [label])


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ([], "inputs"),
        ([tensor([1, 2], [1, 3])], "2 values, which do not fit"),
        ([tensor([[1, 2], [3, 4], [5, 6]], [2, 3])], "rows that do not fit"),
        ([tensor([[1.25, 2.25]] * 600, [400, 3])], "rows that do not fit"),
        ([tensor([1, [2], 3] * 900, [900, 3])], "holds a list"),
        ([tensor([], [0, 3])], "at least one"),
        ([tensor([1, 2, 3], [1, 1, 3])], "needs the shape"),
        ([tensor([1, 2, 3], [1, 3], datatype="FLOAT")], "datatype"),
        ([tensor([1, 2], [1, 2])], "the model takes 3"),
        ([tensor([1, "two", 3], [1, 3])], "'two', which is not a number within ±1e100. Mend it."),
        ([tensor([1], [1], "x0"), tensor([1, 2], [2], "x1")], "'x1' has 2 values"),
        ([tensor([1], [1], "x0"), tensor([1, 2], [1, 2], "x1")], "[rows, 1]"),
        ([tensor([1], [1], "x0"), tensor([1], [1], "x1")], "'x2' is absent"),
    ],
)
def test_wrong_inputs(server, numbers, inputs, complaint):
    assert complaint in error(post(server, numbers[0], *inputs))


@pytest.mark.parametrize(
    ("datatype", "size", "raw", "complaint"),
    [
        ("FP64", 24, bytes(16), "16 bytes are left"),
        ("FP64", 24, bytes(32), "belong to no input"),
        ("FP64", 23, bytes(23), "not whole"),
        ("FP64", "24", bytes(24), "binary_data_size"),
        ("BYTES", 5, b"\x09\0\0\0a", "cut short"),
        ("BYTES", 5, b"\x01\0\0\0\xff", "not UTF-8"),
    ],
)
def test_wrong_bytes(server, numbers, datatype, size, raw, complaint):
    described = tensor(None, [1, 3], datatype=datatype) | {"parameters": {"binary_data_size": size}}
    text = json.dumps({"inputs": [described]}).encode()
    response = server.post(
        f"/v2/models/{numbers[0]['model']}/infer",
        content=text + raw,
        headers={"inference-header-content-length": str(len(text))},
    )
    assert complaint in error(response)


def test_every_error_has_the_protocols_shape(server, client, numbers):
    path, row = f"/v2/models/{numbers[0]['model']}/infer", tensor([1, 2, 3], [3])
    with pytest.raises(InferenceServerException, match=r"\[404\].*'absent'"):
        infer(client, {"model": "absent"}, {"X": numbers[1]})
    assert "predict_proba" in error(post(server, numbers[0], row, outputs=[{"name": "transform"}]))
    assert "not valid JSON" in error(server.post(path, content='{"inputs": ['))
    assert "object" in error(server.post(path, json=[1]))
    length = {"inference-header-content-length": "-1"}
    assert "whole number" in error(server.post(path, json={"inputs": [row]}, headers=length))
    assert error(server.get(path), 405)
    assert error(server.get("/v2/nothing"), 404)
