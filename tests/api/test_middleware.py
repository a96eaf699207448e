"""An application that someone has added to, served by a real uvicorn."""

import sys

import pytest

from tests.support.running import X, Y
from tests.support.server import Server, problem

EXTENDED = """
import jurybox.api.app
from fastapi.middleware.cors import CORSMiddleware
from jurybox.cli import main

def extended(settings, create=jurybox.api.app.create_app):
    app = create(settings)
    app.add_middleware(CORSMiddleware, allow_origins=["https://shop.example"])
    app.get("/models/undeclared/route")(lambda: "secret")
    return app

jurybox.api.app.create_app = extended
main()
"""
SHOP = {"origin": "https://shop.example"}
TENSOR = {"name": "X", "datatype": "FP64", "shape": [1, 1], "data": [1]}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    command, folder = (sys.executable, "-c", EXTENDED), tmp_path_factory.mktemp("extended")
    with Server(folder, command=command, api_key="full", predict_key="predict") as server:
        server.train(X, y=Y, model="default", cv=0)
        yield server


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/predict", {"X": [1]}, 200),
        ("/predict_proba", {"X": [1]}, 200),
        ("/predict", {"X": ["one"]}, 422),
        ("/evaluate", {"X": X, "y": Y}, 200),
        ("/invocations", {"inputs": [[1]]}, 200),
        ("/v2/models/default/infer", {"inputs": [TENSOR]}, 200),
    ],
)
def test_added_middleware_sees_predictions_and_their_errors(extended, path, body, status):
    response = extended.post(path, json=body, headers=SHOP)
    assert response.status_code == status
    assert response.headers["access-control-allow-origin"] == SHOP["origin"]


@pytest.mark.parametrize("path", ["/models/undeclared/route", "/nowhere"])
def test_what_declares_no_role_needs_the_full_key(extended, path):
    problem(extended.get(path, headers={"authorization": "Bearer predict"}), 403)
    problem(extended.get(path, headers={"authorization": ""}), 401)
    assert extended.get(path).status_code == (404 if path == "/nowhere" else 200)
