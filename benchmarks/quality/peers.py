"""Train one peer and score the test rows: python peers.py PEER FOLDER

It runs in the peer's own environment. It reads train.csv and test.csv, and writes answer.json.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd


def autogluon(folder: Path) -> tuple[pd.DataFrame, float]:
    from autogluon.tabular import TabularPredictor

    def fit(train: pd.DataFrame, name: str) -> TabularPredictor:
        metric = "roc_auc" if train["target"].nunique() == 2 else "log_loss"
        predictor = TabularPredictor("target", eval_metric=metric, path=folder / name, verbosity=0)
        # A learner that failed to load would be skipped, and leave a weaker peer.
        return predictor.fit(train, time_limit=300, num_cpus=1, raise_on_model_failure=True)

    # AutoGluon imports its learners as it meets them, which is no part of a training's time.
    fit(pd.DataFrame({"x": range(40), "target": ["a", "b"] * 20}), "warm-up")
    started = time.perf_counter()
    predictor = fit(pd.read_csv(folder / "train.csv"), "model")
    seconds = time.perf_counter() - started
    return predictor.predict_proba(pd.read_csv(folder / "test.csv")), seconds


if __name__ == "__main__":
    home = Path(sys.argv[2])
    probabilities, seconds = {"autogluon": autogluon}[sys.argv[1]](home)
    answer = {
        "classes": probabilities.columns.tolist(),
        "probabilities": probabilities.to_numpy().tolist(),
        "seconds": seconds,
    }
    (home / "answer.json").write_text(json.dumps(answer))
