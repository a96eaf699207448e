import re

import pytest
from fastapi.routing import iter_route_contexts

from jurybox.api.access import AccessCheck, Role, declared_role
from jurybox.api.app import create_app
from jurybox.api.server import _with_key
from jurybox.errors import Problem
from jurybox.settings import Settings
from tests.support.running import X, Y, client_of, new_name, served, train
from tests.support.server import problem

ROUTES = [
    (method.upper(), path)
    for path, operations in create_app(Settings()).openapi()["paths"].items()
    for method in operations
]
# Written out, so that a new route needs the full key until it is added here.
OPEN = {"/", "/health", "/ready", "/ping", "/v2/health/live", "/v2/health/ready"}
OPEN |= {"/models/{model}/report"}
PREDICTING = {("POST", "/predict"), ("POST", "/predict_proba"), ("POST", "/invocations")}
PREDICTING |= {("GET", "/metrics"), ("GET", "/models/{model}")}
PREDICTING |= {route for route in ROUTES if route[1].startswith("/v2")}
PREDICT_KEY = {"authorization": "Bearer predict-key"}
WRONG = ["", "Bearer", "Bearer full-ke", "Bearer full-key2", "Basic full-key", "full-key"]


def filled(path):
    return re.sub(r"\{\w+\}", "0", path)


def test_every_route_declares_who_may_call_it():
    routes = list(iter_route_contexts(create_app(Settings()).routes))
    assert len(routes) > len(ROUTES)  # Some are not in the OpenAPI document.
    assert [route.path for route in routes if declared_role(route.endpoint) is None] == []


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_each_route_asks_for_its_key(strict, method, path):
    def status(authorization):
        headers = {"authorization": authorization}
        return strict.request(method, filled(path), headers=headers).status_code

    assert status("Bearer full-key") not in (401, 403)
    if path in OPEN:
        assert status("") not in (401, 403)
        return
    assert {status(wrong) for wrong in [*WRONG, b"Bearer \xff"]} == {401}
    by_predict_key = status(PREDICT_KEY["authorization"])
    assert by_predict_key != 401
    assert (by_predict_key == 403) == ((method, path) not in PREDICTING)


def test_without_a_key_only_what_holds_no_data_answers(strict):
    train(strict, name := new_name())
    with client_of(strict) as stranger:
        assert stranger.get("/openapi.json").is_success
        refused = stranger.get("/models")
        problem(refused, 401, "unauthorized")
        assert refused.headers["www-authenticate"] == "Bearer"
        assert stranger.head(f"/models/{name}").status_code == 401
        for path in (
            f"/static/%2e%2e/models/{name}/download",
            f"/models/{name}%2Fdownload%3F/report",
            f"/models/{name}/download?/report",
            f"/health/%2e%2e/models/{name}",
            "/static/%2e%2e/%2e%2e/settings.py",
        ):
            assert stranger.get(path).status_code in (401, 404), path


def test_the_predict_key_predicts_and_reaches_no_training_rows(strict):
    rows = [[value + 0.123456] for (value,) in X]
    name = strict.train(rows, y=Y, estimator="knn", cv=2)["model"]
    told = strict.get(f"/models/{name}", headers=PREDICT_KEY)
    assert set(told.json()) == {"model", "version", "classes", "features", "example"}
    explained = told.json()["example"] | {"explain": True}
    answer = strict.post("/predict_proba", json=explained, headers=PREDICT_KEY)
    assert answer.is_success
    assert "1234" not in (told.text + answer.text).replace(name, "")
    for path in ("/download", "%2Fdownload", "/plots/boundary.svg", "/versions"):
        problem(strict.get(f"/models/{name}{path}", headers=PREDICT_KEY), 403, "forbidden")


def test_the_predict_key_reads_no_level_that_is_one_rows_own(strict):
    name = strict.train([[1, "ann@example.org"], [9, "bob@example.org"]], y=[0, 1])["model"]
    told = strict.get(f"/models/{name}", headers=PREDICT_KEY)
    assert "example.org" not in told.text
    assert strict.post("/predict", json=told.json()["example"], headers=PREDICT_KEY).is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},  # an image or a link, which has no Origin
        {"sec-fetch-site": "same-site"},
        {"host": "other.example", "origin": "http://other.example"},
        {"host": "127.0.0.1.other.example"},
        {"host": "[broken"},
    ],
)
def test_with_no_key_another_site_cannot_train_delete_or_read(server, headers):
    train(server, name := new_name())
    for method, path in ROUTES:
        status = server.request(method, filled(path), headers=headers).status_code
        assert (status == 403) == (path not in OPEN), path
    problem(server.try_train(X, y=Y, model=name, headers=headers), 403, "forbidden")
    problem(server.delete(f"/models/{name}", headers=headers), 403, "forbidden")
    assert served(server, name) == (1, "low")


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "[::1]", "app.localhost"])
def test_with_no_key_the_servers_own_page_can(server, name):
    host = f"{name}:{server.port}"
    headers = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
    assert server.get("/models", headers=headers).is_success


def test_a_proxys_name_can_be_allowed():
    guard = AccessCheck(Settings(allowed_hosts="other.example, ML.example"))
    for host in (b"ml.example", b"127.0.0.1:8000"):
        headers = {b"host": host, b"origin": b"https://ml.example"}
        assert guard.admit(Role.ADMIN, headers) is Role.ADMIN
    with pytest.raises(Problem, match="JURYBOX_ALLOWED_HOSTS"):
        guard.admit(Role.ADMIN, {b"host": b"third.example"})


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "ml.example"])
def test_off_loopback_a_key_is_made_and_shown(capsys, host):
    first, second = (_with_key(Settings(host=host, api_key=" ")).api_key for _ in range(2))
    assert len(first) >= 32
    assert first != second
    assert f"Bearer {first}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "given", [{}, {"host": "0.0.0.0", "no_auth": True}, {"host": "0.0.0.0", "api_key": "k"}]
)
def test_otherwise_none_is(capsys, given):
    assert _with_key(Settings(**given)) == Settings(**given)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("given", [{"no_auth": True}, {"predict_key": "k"}])
def test_settings_that_would_void_a_key_are_refused(given):
    with pytest.raises(Problem):
        _with_key(Settings(api_key="k", **given))
