"""Registries that earlier releases wrote. Add to stored/, and never change what is there."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.server import Server

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("expected", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_registry_serves_as_it_did(expected, tmp_path):
    recorded = json.loads(expected.read_text())
    shutil.copytree(expected.with_suffix(""), tmp_path / "models")
    with Server(tmp_path) as server:
        for name, before in recorded["replies"].items():
            reply = server.predict(name, recorded["X"])
            np.testing.assert_allclose(
                reply["probabilities"], before.pop("probabilities"), atol=1e-12
            )
            assert {key: reply[key] for key in before} == before
            assert server.get(f"/models/{name}").json()["evaluation"]["folds"] == 2
            assert server.get(f"/models/{name}/report").is_success
        assert server.get("/models/tree/versions").json()["aliases"] == {"production": 1}
        rows = [row | {"day": "13/01/2024"} for row in recorded["X"]]
        assert server.train(rows, y=[0, 1, 0], model="tree", like=1)["version"] == 3
