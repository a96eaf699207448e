"""Registries that earlier releases wrote. Add to stored/, and never change what is there."""

import csv
import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.support.server import JURYBOX, Server, problem

STORED = Path(__file__).with_name("stored")


def test_a_stored_registry_serves_as_it_did(tmp_path):
    expected = STORED / "format-1.json"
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


@pytest.fixture(scope="module", params=["format-1-whole"])
def whole(request, tmp_path_factory):
    """A server on a registry with every kind of model, and what its own release answered."""
    folder, path = tmp_path_factory.mktemp("stored"), STORED / request.param
    shutil.copytree(path, folder / "models")
    with Server(folder) as server:
        yield server, json.loads(path.with_suffix(".json").read_text()), path


def but_for_rounding(value):
    if isinstance(value, dict):
        return {key: but_for_rounding(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(but_for_rounding, value))
    return pytest.approx(value, abs=1e-12) if isinstance(value, float) else value


def test_every_version_gives_the_same_probabilities_explanations_and_warnings(whole):
    server, recorded, _ = whole
    assert len(recorded["replies"]) >= 11
    for key, before in recorded["replies"].items():
        name, version = key.split("/")
        reply = server.predict(name, recorded["X"], version=version, explain=True)
        assert reply == but_for_rounding(before), key


def test_descriptions_aliases_and_deletions_are_the_same(whole):
    server, recorded, _ = whole
    for path, before in recorded["descriptions"].items():
        assert server.get(path).json() == before, path
    problem(server.get("/models/tree?version=2"), 404, "version_not_found")
    assert server.predict("tree", recorded["X"], version="staging")["version"] == 3


@pytest.mark.parametrize("plot", ["boundary", "coefficients", "calibration", "steps"])
def test_the_stored_rows_are_drawn(whole, plot):
    axes = {"x": "town", "y": "kind"} if plot in ("boundary", "steps") else {}
    assert whole[0].get(f"/models/logistic/plots/{plot}.svg", params=axes).is_success


def test_a_download_is_unchanged_and_can_be_imported(whole, tmp_path):
    server, recorded, path = whole
    download = path.with_suffix(".download")
    assert server.get("/models/by-label/download").content == download.read_bytes()
    (rows := tmp_path / "rows.json").write_text(json.dumps({"X": recorded["X"]}))
    run = partial(subprocess.run, cwd=tmp_path, check=True, capture_output=True, text=True)
    run([JURYBOX, "import", download, "--no-pickle"])
    lines = csv.DictReader(run([JURYBOX, "predict", rows, "-p"]).stdout.splitlines())
    found = [[float(line["probability_no"]), float(line["probability_yes"])] for line in lines]
    assert found == but_for_rounding(recorded["replies"]["by-label/1"]["probabilities"])
