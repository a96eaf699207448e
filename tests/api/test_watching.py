"""Metrics and logs."""

import ipaddress
import logging

import pytest

from jurybox.api.logs import JsonLines
from jurybox.api.prometheus import Counters
from jurybox.processes.warm import Crash, WarmProcess
from jurybox.scratch import Scratch
from jurybox.settings import Settings
from tests.support.running import X, Y, log_lines, metric, new_name, served, train
from tests.support.server import eventually


def test_metrics_are_summed_over_workers(workers):
    def totals(worker):
        return [
            metric(worker, "requests_total", method="POST", route="/predict", status="200"),
            metric(worker, "request_duration_seconds_count", route="/predict"),
            metric(worker, "jobs_total", state="succeeded"),
            metric(worker, "predicted_rows_total", model=name),
            metric(worker, "predicted_classes_total", model=name, **{"class": "high"}),
            metric(worker, "missing_values_total", model=name, column="x1"),
            metric(worker, "unseen_values_total", model=name, column="x1"),
        ]

    name, rows = new_name(), [[*row, "ab"[at % 2]] for at, row in enumerate(X)]
    before = totals(workers[0])
    for worker in workers:
        worker.post("/train", json={"model": name, "X": rows, "y": Y, "cv": 0})
        worker.post("/predict", json={"model": name, "X": [[1, "a"], [1, "teal"], [9, "b"]]})
        worker.post(f"/predict?model={name}", content="x0,x1\n9,\n1,b\n")
        worker.get("/health")  # a request is counted just after its reply
    for worker in workers:
        added = [now - then for now, then in zip(totals(worker), before, strict=True)]
        assert added == [4, 4, 2, 10, 4, 2, 2]


def test_no_caller_can_invent_a_label(pair):
    pair.get("/invented")
    pair.get("/models/invented")
    pair.request("PATCH", "/jobs/invented")
    pair.post("/predict", json={"model": "invented", "X": [1]})
    pair.post("/v2/models/invented/infer", json={})
    assert metric(pair, "requests_total", route="/models/{model}", status="404")
    assert metric(pair, "requests_total", route="other", status="404")
    assert metric(pair, "requests_total", method="other")
    assert "invented" not in pair.get("/metrics").text


def test_models_cannot_crowd_out_the_other_series(tmp_path):
    counters = Counters(Scratch(tmp_path))
    for column in range(50_100):
        counters.count(("missing_values", "m", column))
    counters.request("GET", "/health", 200, 0.003)
    counts = {family.name: len(family.samples) for family in counters.collect()}
    assert (counts["jurybox_missing_values"], counts["jurybox_requests"]) == (45_000, 1)


def test_logs_are_json_with_a_request_id_and_no_rows(pair):
    name, secret = new_name(), "confidential"
    train(pair, name)
    served(pair, name)
    pair.try_train([[secret]] * 6, y=[secret] * 6)
    pair.try_train(X, y=Y, ignore=secret)
    pair.post(f"/predict?model={name}&keep={secret}", content=f'{{"X": [{secret}')
    refused = pair.try_predict(name, [[secret]], headers={"x-request-id": "given-1"})
    assert secret in refused.text
    assert refused.headers["x-request-id"] == "given-1"
    made = pair.get("/nothing", headers={"x-request-id": "not valid"}).headers["x-request-id"]
    assert made != "not valid"

    def by_id():
        return {line.get("request_id"): line for line in log_lines(pair)}

    eventually(lambda: {made, "given-1"} <= set(by_id()))
    expected = {"path": "/predict_proba", "status": 422, "code": "unreadable_cell"}
    assert expected.items() <= by_id()["given-1"].items()
    (job,) = (line for line in log_lines(pair) if line.get("model") == name)
    assert (job["message"], job["state"], job["version"]) == ("job", "succeeded", 1)
    assert secret not in pair.log.read_text()


def test_a_failure_is_logged_with_its_trace_and_without_its_message():
    process, secret = WarmProcess(Settings()), "confidential"
    with pytest.raises(Crash) as elsewhere:
        process.call(ipaddress.ip_address, secret)
    process.stop()
    with pytest.raises(RuntimeError) as here:
        raise RuntimeError(secret)
    for caught, place in ((elsewhere, "ipaddress.py"), (here, "test_watching.py")):
        record = logging.makeLogRecord({"exc_info": (caught.type, caught.value, caught.tb)})
        record.levelname = "ERROR"
        line = JsonLines().format(record)
        assert place in line
        assert secret not in line
