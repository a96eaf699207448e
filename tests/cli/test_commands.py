import gzip
import inspect
import json
import os
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jurybox import __version__
from jurybox.cli.predict import predict
from jurybox.cli.train import train
from jurybox.options import PredictOptions, TrainOptions
from jurybox.readers.delimited import PIECE
from tests.support.server import JURYBOX, clean_environment

WORDS = ["[/bold]", "\x1b[31mred"]  # Rich markup, and a terminal's escape
NUMBERS = np.random.default_rng(0).normal(size=(80, 2))
ROWS = pl.DataFrame(NUMBERS, ["a", "b"]).with_columns(
    pl.Series("kind", np.array(WORDS)[(NUMBERS.sum(axis=1) > 0) * 1]), pl.lit(1).alias(WORDS[0])
)


@pytest.fixture(scope="module")
def start(server):
    """The real command, on the registry of a running server."""

    def started(*arguments, **settings):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        environment = clean_environment(**{"registry": server.registry} | settings)
        return subprocess.Popen([JURYBOX, *map(str, arguments)], env=environment, **pipes)

    return started


@pytest.fixture(scope="module")
def run(start):
    def finished(*arguments, status=0, stdin=b"", **settings):
        with start(*arguments, **settings) as process:
            out, err = (text.decode() for text in process.communicate(stdin))
        assert process.returncode == status, err
        assert "Traceback" not in err
        return out, err

    return finished


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "rows.csv"
    ROWS.write_csv(path)
    return path


@pytest.fixture(scope="module")
def model(server, table):
    return server.train(table.read_text(), target="kind", cv=0)["model"]


@pytest.fixture(scope="module")
def long_table(table):
    """A file that is read in more than one piece, and how many times it repeats the rows."""
    path, rows = table.with_name("long.csv"), ROWS.write_csv(include_header=False)
    repeats = PIECE // len(rows) + 100
    path.write_text(table.read_text() + rows * (repeats - 1))
    return path, repeats


def test_help_loads_nothing_heavy(run):
    assert run("--version")[0] == f"jurybox {__version__}\n"
    assert "--target" in run("train", "--help")[0]
    script = "import sys, jurybox.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "polars", "sklearn", "fastapi", "pydantic"} & set(loaded)


def test_the_commands_take_the_options_of_the_routes():
    assert set(TrainOptions.model_fields) - set(inspect.signature(train).parameters) == {
        "wait",
        "y",
    }
    assert set(PredictOptions.model_fields) <= set(inspect.signature(predict).parameters)


def test_train_gives_what_the_server_does(run, server, table):
    options = {"estimator": '{"type": "tree"}', "grid": '{"max_depth": [1, 2]}', "cv": 3}
    options |= {"target": "kind", "ignore": "b", "shuffle": False, "test_size": 0.25}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    words[words.index("--shuffle=False")] = "--no-shuffle"
    trained = json.loads(run("train", table, "--model", "cli-tree", "--json", *words)[0])
    assert trained == server.get("/models/cli-tree").json()
    expected = server.train(table.read_text(), **options)
    assert all(trained[key] == expected[key] for key in ("evaluation", "search", "features"))


def test_train_and_models_print_users_text_as_it_is(run, table):
    packed = gzip.compress(table.read_bytes())
    out, err = run("train", "-", "--target", "kind", "--model", "cli-text", stdin=packed)
    assert "cli-text, version 1: logistic, fitted to 80 rows" in out
    assert "roc_auc" in out and "column_ignored" in out and out.count("[/bold]") == 2
    assert "\x1b" not in out and not err
    (line,) = (line for line in run("models")[0].splitlines() if "cli-text" in line)
    assert line.split()[:3] == ["cli-text", "1", "logistic"]
    assert json.loads(run("models", "cli-text", "--json")[0])["served"] == 1


def test_predict_gives_the_servers_csv_and_warns(run, server, model):
    text = "id,a,b\n007,1,\n008,-1,oops\n"
    words = ["-p", "--explain", "--keep", "id", "--bad-rows", "null"]
    out, err = run("predict", "-", *words, stdin=text.encode(), default_model=model)
    options = {"model": model, "explain": True, "keep": "id", "bad_rows": "null"}
    assert out == server.send_rows("/predict_proba", text, {"accept": "text/csv"}, **options).text
    assert "'b' is missing" in err and "1 of 2 rows could not be read" in err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_predict_streams_to_a_whole_file_or_none(run, server, model, long_table, tmp_path, suffix):
    (source, repeats), output = long_table, tmp_path / f"out.{suffix}"
    run("predict", source, "--model", model, "-o", output, max_rows=10)
    written = getattr(pl, f"read_{suffix}")(output)["prediction"].to_list()
    assert written == server.predict(model, ROWS.to_dicts())["predictions"] * repeats

    before, flawed = output.read_bytes(), source.read_bytes() + b"1,oops,x,1\n"
    _, err = run("predict", "-", "--model", model, "-o", output, stdin=flawed, status=1)
    assert f"line {len(written) + 2}," in err
    assert output.read_bytes() == before and list(tmp_path.iterdir()) == [output]


def test_predict_ends_quietly_when_its_reader_leaves(start, model, long_table):
    with start("predict", long_table[0], "--model", model) as process:
        assert process.stdout.readline() == b"prediction,warning\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 1


def test_ctrl_c_ends_quietly(start, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with start("predict", pipe, "-o", tmp_path / "out.csv") as process, pipe.open("wb"):
        time.sleep(0.2)  # so that it is waiting for rows
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [pipe]


def test_import_serves_a_model_and_takes_its_download(run, server, tmp_path):
    file, columns = tmp_path / "model.joblib", ROWS.select("a", "b")
    original = make_pipeline(StandardScaler(), LogisticRegression()).fit(columns, ROWS["kind"])
    joblib.dump(original, file, compress=3)
    assert "version 1" in run("import", file, "--model", "cli-import", "--alias", "v1")[0]
    reply = server.predict("cli-import", ROWS.select("b", "a").to_dicts(), version="v1")
    assert reply["probabilities"] == pytest.approx(original.predict_proba(columns), abs=1e-9)

    file.write_bytes(server.get("/models/cli-import/download").content)
    run("import", file, "--model", "cli-import", "--no-pickle")
    assert (
        server.predict("cli-import", ROWS.to_dicts(), version=2)["predictions"]
        == (reply["predictions"])
    )


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("train", 2, "Missing argument"),
        ("train TABLE", 2, "target"),
        ("train TABLE --target kind --estimator {tree", 2, "not valid JSON"),
        ("train absent\x1b.csv --target kind", 1, "absent\\u001b.csv: No such file"),
        ("predict TABLE --model absent", 1, "'absent'"),
        ("predict TABLE -o TABLE", 2, "overwrite the input"),
        ("predict TABLE -o out.xlsx", 2, ".csv or .parquet"),
        ("import TABLE --alias latest", 2, "--alias"),
    ],
)
def test_mistakes(run, table, line, status, complaint):
    out, err = run(*(table if word == "TABLE" else word for word in line.split()), status=status)
    assert complaint in err and not out


def test_a_read_only_registry_refuses_before_training(run, table):
    assert "read-only" in run("train", table, "--target", "kind", status=1, read_only=True)[1]
