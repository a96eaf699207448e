"""`auto` against AutoGluon, one core each: python -m benchmarks.quality FOLDER

FOLDER holds CSV files, gzipped or not, whose label is the column `target`.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks import servers
from benchmarks.environments import environment
from benchmarks.quality import method
from benchmarks.table import markdown

CORE = 0
PEER_SETTINGS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}


class Result(NamedTuple):
    error: float
    seconds: float


def ask_jurybox(server: servers.Server, folder: Path, name: str) -> dict:
    """The time is that of the whole request, with the folds and the stored file."""
    train, test = ((folder / file).read_bytes() for file in ("train.csv", "test.csv"))
    options = {"model": name, "target": "target", "estimator": "auto"}
    server.settle()
    started = time.perf_counter()
    reply = server.client.post("/train", params=options, content=train).raise_for_status()
    seconds = time.perf_counter() - started
    if reply.status_code != 201:
        raise RuntimeError(f"Training on {name} outlasted the request.")
    headers = {"accept": "application/json"}
    reply = server.client.post(f"/predict_proba?model={name}", content=test, headers=headers)
    return reply.raise_for_status().json() | {"seconds": seconds}


def ask_peer(name: str, folder: Path) -> dict:
    command = [environment(name), Path(__file__).with_name("peers.py"), name, folder]
    subprocess.run(
        servers.pinned(command, CORE),
        cwd=folder,
        env=os.environ | PEER_SETTINGS,
        stdout=sys.stderr,
        check=True,
    )
    return json.loads((folder / "answer.json").read_text())


def race(server: servers.Server, file: Path, name: str) -> tuple[Result, Result]:
    train, test = method.split(file)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train.to_csv(folder / "train.csv", index=False)
        test.drop(columns="target").to_csv(folder / "test.csv", index=False)
        answers = ask_jurybox(server, folder, name), ask_peer("autogluon", folder)
    own, peer = (
        Result(
            method.error(test["target"], each["classes"], np.array(each["probabilities"])),
            each["seconds"],
        )
        for each in answers
    )
    return own, peer


def main(folder: Path) -> None:
    rows, errors, speeds = [], [], []
    with servers.jurybox(core=CORE, max_wait_seconds=servers.TIMEOUT) as server:
        for file in sorted(folder.glob("*.csv*"), key=lambda file: file.stat().st_size):
            name = file.name.partition(".")[0]
            own, peer = race(server, file, name)
            errors.append(method.error_ratio(own.error, peer.error))
            speeds.append(peer.seconds / own.seconds)
            shown = [f"{each.error:.4f} ({each.seconds:.1f})" for each in (own, peer)]
            rows.append([name, *shown, f"{errors[-1]:.2f}", f"{speeds[-1]:.1f}x"])
            print(*rows[-1], file=sys.stderr)
    means = [f"{geometric_mean(errors):.3f}", f"{geometric_mean(speeds):.1f}x"]
    header = ["Table", "auto: error (seconds)", "AutoGluon", "Error ratio", "Speed"]
    print(markdown(header, [*rows, ["Geometric mean", "", "", *means]]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
