"""FastAPI in front of scikit-learn."""

from benchmarks.serving import models
from benchmarks.serving.peers.fastapi_app import Predictor, main


def predictor(model: str) -> Predictor:
    estimator = models.fitted(model)
    return lambda rows: estimator.predict_proba(models.matrix(model, rows))


if __name__ == "__main__":
    main(predictor)
