"""Score a large CSV file with `jurybox predict`, and with pandas and scikit-learn.

Both have the same logistic model, and write each row's class and probabilities as CSV. The time is
that of the whole command. jurybox also scores a tenth of the file, to show that its memory is flat.
The files go under TMPDIR, and take about 150 bytes a row.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.table import markdown

JURYBOX = Path(sys.executable).with_name("jurybox")
COLUMNS, BLOCK = 10, 100_000
PANDAS = """
import joblib, pandas
model, rows = joblib.load("model.joblib"), pandas.read_csv("all.csv")
probabilities = model.predict_proba(rows)
scored = pandas.DataFrame(probabilities, columns=[f"probability_{c}" for c in model.classes_])
scored.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
scored.to_csv("pandas.csv", index=False)
"""


def prepare(rows: int) -> None:
    import joblib
    import numpy as np
    import polars as pl
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    random, names = np.random.default_rng(0), [f"feature_{at}" for at in range(COLUMNS)]

    def block(height: int) -> pl.DataFrame:
        return pl.DataFrame(random.normal(5, 2, (height, COLUMNS)).round(4), names, orient="row")

    sample = block(5000)
    labels = np.where(sample.to_numpy().sum(axis=1) > random.normal(5 * COLUMNS, 4, 5000), "a", "b")
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(sample, labels)
    joblib.dump(model, "model.joblib")
    for name, count in (("all.csv", rows), ("tenth.csv", rows // 10)):
        with Path(name).open("wb") as file:
            for start in range(0, count, BLOCK):
                block(min(BLOCK, count - start)).write_csv(file, include_header=not start)


def require_same_answers() -> None:
    import polars as pl

    ours, theirs = (pl.read_csv(name) for name in ("jurybox.csv", "pandas.csv"))
    gap = (ours["probability_a"] - theirs["probability_a"]).abs().max()
    if not ours["prediction"].equals(theirs["prediction"]) or gap > 1e-9:
        raise RuntimeError("The two disagree.")


def measure(name: str, rows: int, command: list[object]) -> tuple[float, list[str]]:
    """The seconds, and a row of the table."""
    print(name, file=sys.stderr)
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command))) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{name} failed.")
    figures = seconds, usage.ru_utime + usage.ru_stime
    return seconds, [
        name,
        f"{rows:,}",
        *map("{:.1f}".format, figures),
        f"{usage.ru_maxrss >> 10:,}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.batch_scoring", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="10,000,000 by default")
    if (rows := parser.parse_args().rows) < 10:
        parser.error("--rows must be at least 10")
    which = ["--model", "batch", "--registry", "models"]

    def jurybox(source: str, output: str) -> list[object]:
        return [JURYBOX, "predict", source, *which, "--probabilities", "--output", output]

    # A child's peak memory starts from its parent's, so this process itself loads nothing large.
    with TemporaryDirectory() as folder, chdir(folder), ProcessPoolExecutor(1) as helper:
        helper.submit(prepare, rows).result()
        subprocess.run([JURYBOX, "import", "model.joblib", *which], check=True, stdout=sys.stderr)
        results = [
            measure("pandas + scikit-learn", rows, [sys.executable, "-c", PANDAS]),
            measure("jurybox", rows, jurybox("all.csv", "jurybox.csv")),
            measure("jurybox, to Parquet", rows, jurybox("all.csv", "jurybox.parquet")),
            measure("jurybox, a tenth", rows // 10, jurybox("tenth.csv", "small.csv")),
        ]
        helper.submit(require_same_answers).result()
    header = ["Scorer", "Rows", "Seconds", "CPU seconds", "Peak MiB"]
    print(markdown(header, [row for _, row in results]))
    print(f"\njurybox is {results[0][0] / results[1][0]:.1f} times as fast.")


if __name__ == "__main__":
    main()
