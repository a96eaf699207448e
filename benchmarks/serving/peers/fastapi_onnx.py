"""FastAPI in front of ONNX Runtime, with models converted by skl2onnx."""

import numpy as np
import onnxruntime
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.serving import models
from benchmarks.serving.peers.fastapi_app import Predictor, main

SPLIT = len(models.NUMBERS)


def session(model: str) -> onnxruntime.InferenceSession:
    estimator = models.fitted(model)
    if model == "records":
        inputs = [
            ("numbers", FloatTensorType([None, SPLIT])),
            ("categories", StringTensorType([None, len(models.LEVELS)])),
        ]
    else:
        inputs = [("numbers", FloatTensorType([None, estimator.n_features_in_]))]
    # Probabilities as a tensor, not a list of dictionaries; distances by one operator, not a loop.
    options = {id(estimator): {"zipmap": False}, KNeighborsClassifier: {"optim": "cdist"}}
    graph = convert_sklearn(estimator, initial_types=inputs, options=options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # the server has one core
    return onnxruntime.InferenceSession(graph.SerializeToString(), settings)


def numbers(rows: models.Rows) -> dict[str, np.ndarray]:
    return {"numbers": np.array(rows, dtype=np.float32)}


def records(rows: models.Rows) -> dict[str, np.ndarray]:
    cells = np.array(rows, dtype=object)
    return {"numbers": cells[:, :SPLIT].astype(np.float32), "categories": cells[:, SPLIT:]}


def predictor(model: str) -> Predictor:
    run = session(model).run
    feed = records if model == "records" else numbers
    return lambda rows: run(["probabilities"], feed(rows))[0]


if __name__ == "__main__":
    main(predictor)
