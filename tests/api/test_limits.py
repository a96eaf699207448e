import gzip
import io
import re
import select
import zipfile
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

from jurybox.errors import Problem
from jurybox.readers.payload import Payload
from jurybox.settings import Settings, variable
from tests.support.running import (
    X,
    Y,
    begun,
    linux_only,
    new_name,
    served,
    spawned,
    train,
    uploads,
)
from tests.support.server import eventually, problem

CSV = b"x0\n1\n9\n"
ROW = {"y": Y, "X": X}


def chunked(data, size=50_000):
    return (data[at : at + size] for at in range(0, len(data), size))


@pytest.fixture(scope="module")
def model(strict):
    train(strict, name := new_name())
    return name


@pytest.fixture(scope="module")
def usual(server):
    train(server, name := new_name())
    return name


def vote(*members):
    return {"estimator": {"type": "majority_vote", "members": members}}


@pytest.mark.parametrize(
    ("limit", "request_body"),
    [
        ("max_rows", {"X": X * 1001, "y": Y * 1001}),
        ("max_columns", {"X": [row * 41 for row in X]}),
        ("max_classes", {"X": X * 61, "y": [f"c{at}" for at in range(61)] * 6}),
        ("max_members", vote(*["tree"] * 9)),
        ("max_members", vote({"type": "tree", "copies": 10**9})),
        ("max_trees", {"estimator": {"type": "forest", "n_estimators": 301}}),
        ("max_trees", vote({"type": "forest", "copies": 4})),
        ("max_trees", {"estimator": "forest", "grid": {"n_estimators": [1, 10**9]}}),
        ("max_fits", {"grid": {"C": list(range(1, 9))}}),
        ("max_fits", {"grid": {key: [*range(1, 2000)] for key in ("C", "tol", "max_iter")}}),
    ],
)
def test_a_training_past_a_limit_is_refused(strict, limit, request_body):
    response = strict.post("/train", json=ROW | {"model": (name := new_name())} | request_body)
    assert variable(limit) in problem(response, 422, "limit_exceeded")
    problem(strict.get(f"/models/{name}"), 404)


def test_a_training_at_the_limits_is_not(strict):
    rows = np.random.default_rng(0).normal(size=(6000, 40)).round(2)
    trained = strict.train(rows, y=np.arange(6000) % 60, cv=0, **vote(*["knn"] * 8))
    assert (trained["rows"], len(trained["classes"])) == (6000, 60)


def parquet(height, width):
    file = io.BytesIO()
    pl.DataFrame({f"x{at}": np.zeros(height) for at in range(width)}).write_parquet(file)
    return file.getvalue()


def test_a_prediction_past_a_limit_is_refused(strict, model):
    wide = [f"x{at}" for at in range(41)]
    for limit, rows in [
        ("max_rows", [[1]] * 6001),
        ("max_rows", "x0\n" + "1\n" * 6001),
        ("max_rows", "x0\n" + "1\n" * 1_000_000),
        ("max_rows", parquet(5_000_000, 1)),
        ("max_columns", [dict.fromkeys(wide, 1)]),
        ("max_columns", f"{','.join(wide)}\n{'1,' * 40}1\n"),
        ("max_columns", parquet(1, 41)),
    ]:
        assert variable(limit) in problem(strict.try_predict(model, rows), 422, "limit_exceeded")
    assert not uploads(strict)


@pytest.mark.parametrize(
    "options", [{"errors": [0.1] * 51}, {"n_classifier": 10**9, "error": 0.3, "correlation": 0.1}]
)
def test_too_many_voters_are_refused(strict, options):
    assert "JURYBOX_MAX_VOTERS" in problem(strict.post("/ensemble-error", json=options))


@pytest.mark.parametrize("path", ["/train", "/predict", "/evaluate", "/ensemble-error"])
def test_a_body_declared_too_large_is_refused_before_it_is_sent(strict, path):
    with begun(strict, path, 10**12, "Expect: 100-continue") as stream:
        assert stream.readline().startswith(b"HTTP/1.1 413")


def test_a_body_is_refused_as_it_passes_the_limit(strict):
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    for start, media_type in ((b"", "text/csv"), (form, "multipart/form-data; boundary=b")):
        body, headers = chunked(start + b"1\n" * 1_600_000), {"content-type": media_type}
        response = strict.post("/train", content=body, headers=headers)
        assert "JURYBOX_MAX_BODY" in problem(response, 413, "body_too_large")
    assert not uploads(strict)


def test_bombs_are_refused(strict, model):
    bomb = gzip.compress(b"1\n" * 1_000_000) * 1000  # 2 GB
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 7_000_000)
    deflated = zlib.compress(b"1\n" * 4_000_000)
    for status, response in [
        (413, strict.try_predict(model, bomb)),
        (413, strict.try_predict(model, deflated, headers={"content-encoding": "deflate"})),
        (413, strict.post("/train", files={"file": bomb})),
        (422, strict.try_predict(model, workbook.getvalue())),
    ]:
        assert "JURYBOX_MAX_UNPACKED" in problem(response, status)
    assert not uploads(strict)


def test_a_forms_fields_cannot_fill_the_memory(server):
    fields = {"ignore": ["x" * 400_000] * 3}
    problem(server.post("/train", data=fields, files={"file": CSV}), 413, "body_too_large")
    option = {"file": CSV, "grid": b" " * 1_100_000}
    problem(server.post("/train", files=option), 413, "body_too_large")


def test_every_way_of_sending_a_body_gives_the_same_answer(server, usual):
    path, packed = f"/predict?model={usual}", gzip.compress(CSV)
    for response in (
        server.post(path, content=chunked(CSV, 1)),
        server.post(path, content=packed),
        server.post(path, content=chunked(packed, 1)),
        server.post(
            path, content=gzip.compress(CSV[:4]) + gzip.compress(b"") + gzip.compress(CSV[4:])
        ),
        server.post(path, content=zlib.compress(CSV), headers={"content-encoding": "deflate"}),
        server.post(path, content=gzip.compress(b'{"X": [[1], [9]]}')),
        server.post(path, files={"file": ("rows.csv.gz", packed)}),
        server.post(path, files={"file": (None, CSV)}),
        server.post("/predict", files={"file": CSV}, data={"model": usual}),
        server.post("/predict", files={"file": CSV, "model": usual.encode()}),
    ):
        assert response.json().get("predictions") == ["low", "high"], response.text


def test_a_broken_body_is_refused(server, usual):
    packed, path = gzip.compress(CSV), f"/predict?model={usual}"
    assert "cut short" in problem(server.post(path, content=packed[:-5]))
    assert "damaged" in problem(server.post(path, content=packed[:-8] + bytes(8)))
    assert "damaged" in problem(server.post(path, content=packed + b"more"))
    assert "called file" in problem(server.post(path, files={"rows": CSV}))
    for media_type in ("multipart/form-data", "multipart/form-data; boundary=b"):
        problem(server.post(path, content=CSV, headers={"content-type": media_type}), 400)


def test_a_large_upload_goes_to_disk_and_is_dropped_with_its_client(server):
    with begun(server, "/train", 10**8) as stream:
        for _ in range(40):
            stream.write(b"1\n" * 25_000)
        eventually(lambda: uploads(server))
    eventually(lambda: not uploads(server))


def test_large_bodies_train_and_predict_in_every_form(server):
    values = np.random.default_rng(0).normal(size=70_000)
    labels = np.where(values > 0, "high", "low").tolist()
    text = pl.DataFrame({"x0": values, "kind": labels}).write_csv().encode()
    trained = server.train(values[:, None], y=labels, cv=0)
    again = server.post("/train?target=kind&cv=0", files={"file": text}, data={"model": new_name()})
    assert again.json()["coefficients"] == trained["coefficients"]

    parts = [server.predict(trained, part[:, None]) for part in np.split(values, 7)]
    expected = [row for part in parts for row in part["probabilities"]]
    for rows in (values[:, None], text, gzip.compress(text, 1)):
        assert server.predict(trained, rows)["probabilities"] == expected
    as_csv = server.try_predict(trained, text, headers={"accept": "text/csv"})
    assert as_csv.text.count("\n") == 1 + len(values)
    assert "70002" in problem(server.try_predict(trained, text + b"oops,low\n")).replace(",", "")
    eventually(lambda: not uploads(server))


@linux_only
@pytest.mark.parametrize("rows", [300_000, 60_000], ids=["a large body", "a large reply"])
def test_a_heavy_batch_is_scored_in_another_process(server, usual, rows):
    """While those processes are frozen the batch waits, and small requests do not."""
    many = server.train(X * 100, y=[f"c{at % 100}" for at in range(600)], cv=0)["model"]
    name, body = usual if rows == 300_000 else many, b"x0\n" + b"1.5\n" * rows
    server.predict(usual, parquet(1, 1))  # which starts such a process
    frozen = spawned(psutil.Process(server.process.pid))
    with begun(server, f"/predict?model={name}", len(body)) as stream:
        try:
            for process in frozen:
                process.suspend()
            for chunk in chunked(body):
                stream.write(chunk)
            for _ in range(20):
                assert served(server, usual) == (1, "low")
                assert server.get("/health").is_success
            assert not select.select([stream], [], [], 1)[0]
        finally:
            for process in frozen:
                process.resume()
        assert stream.readline().startswith(b"HTTP/1.1 200")


def test_json_too_large_for_the_memory_is_refused_unread(tmp_path):
    (path := tmp_path / "body").write_bytes(b"{" + b" " * 1000)
    with pytest.raises(Problem, match="JURYBOX_MAX_MEMORY"):
        Payload(path).split(Settings(max_memory=1000))


def test_settings_reach_the_workers_unchanged(monkeypatch):
    settings = Settings(max_body="3MB", read_only=True, api_key="k", n_jobs=3, port=0)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert Settings.from_environment() == settings
    assert Settings.from_environment(port=1, workers=None).port == 1
    monkeypatch.setenv("JURYBOX_PORT", "tcp://jurybox:80")  # as Kubernetes does
    assert Settings.from_environment().port == 8000
    monkeypatch.setenv("JURYBOX_MAX_BODY", "plenty")
    with pytest.raises(Problem, match="JURYBOX_MAX_BODY"):
        Settings.from_environment()


def test_every_setting_is_documented_with_its_default():
    page = (Path(__file__).parents[2] / "docs/production.md").read_text()
    defaults = dict(re.findall(r"^\| `(JURYBOX_\w+)` \| ([^|]*)\|", page, re.MULTILINE))
    assert set(defaults) == set(map(variable, Settings.model_fields))
    for name, field in Settings.model_fields.items():
        if field.default_factory is None and field.default not in (None, ""):
            told = Settings(**{name: defaults[variable(name)].strip("` ").replace(",", "")})
            assert getattr(told, name) == field.default
