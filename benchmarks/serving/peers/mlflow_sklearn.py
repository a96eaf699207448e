"""MLflow's scoring server, which `mlflow models serve` runs under uvicorn.

The model has no signature, so MLflow spends no time enforcing one.
"""

import sys

import mlflow.pyfunc
import mlflow.sklearn
from mlflow.pyfunc import scoring_server

from benchmarks.serving import models
from benchmarks.serving.peers.launch import serve


def main() -> None:
    port, name = sys.argv[1:]
    mlflow.sklearn.save_model(
        models.fitted(name),
        name,
        pyfunc_predict_fn="predict_proba",
        serialization_format="cloudpickle",
        pip_requirements=[],  # inferring them takes seconds, and nothing is installed from them
    )
    serve(scoring_server.init(mlflow.pyfunc.load_model(name)), int(port))


if __name__ == "__main__":
    main()
