"""MLServer's scikit-learn runtime, scoring in the server's own process.

Each model is served twice: as it is, and as `NAME-batched` with adaptive batching, which
merges concurrent one-row requests into one call.
"""

import json
import os
import sys
from pathlib import Path

import joblib
import pandas as pd

from benchmarks.serving import models

BATCHING = {"max_batch_size": 16, "max_batch_time": 0.01}


def save(model: str) -> None:
    rows, labels = models.training_data(model)
    parameters = {"uri": str(Path(model).resolve()), "extra": {"predict_fn": "predict_proba"}}
    if model == "records":
        rows = pd.DataFrame(models.for_peers(model, rows), columns=models.COLUMNS)
        parameters["content_type"] = "pd"
    for name, batching in {model: {}, f"{model}-batched": BATCHING}.items():
        settings = {"name": name, "implementation": "mlserver_sklearn.SKLearnModel", **batching}
        Path(name).mkdir()
        Path(name, "model-settings.json").write_text(
            json.dumps(settings | {"parameters": parameters})
        )
    joblib.dump(models.estimator(model).fit(rows, labels), Path(model, "model.joblib"))


def main() -> None:
    port, *names = sys.argv[1:]
    for name in names:
        save(name)
    settings = {
        "host": "127.0.0.1",
        "http_port": int(port),
        "grpc_port": 0,  # any free port
        "metrics_endpoint": None,  # no metrics, and so no port for them
        "debug": False,  # no access log
        "gzip_enabled": False,
        "parallel_workers": 0,  # on one core, a worker process adds only the trip to it
    }
    Path("settings.json").write_text(json.dumps(settings))
    os.execvp("mlserver", ["mlserver", "start", "."])


if __name__ == "__main__":
    main()
