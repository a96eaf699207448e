"""The model that `jurybox serve --demo` starts with."""

from jurybox.processes.job_records import Job
from jurybox.readers.payload import Payload
from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from jurybox.training.request import TrainRequest, run


def train_demo(settings: Settings) -> None:
    """Publish `iris`, from Fisher's measurements as scikit-learn ships them."""
    from sklearn.datasets import load_iris  # The server hands this function on, and never calls it.

    iris = load_iris()
    lines = ["sepal_length,sepal_width,petal_length,petal_width,species"]
    for row, label in zip(iris.data.tolist(), iris.target, strict=True):
        lines.append(",".join([*map(str, row), iris.target_names[label]]))
    request = TrainRequest(Payload("\n".join(lines).encode(), {"target": "species"}))
    local = settings.model_copy(update={"dask_scheduler": None})
    version = run(request, local, report=lambda stage, done, total: None)
    Registry.open(settings).publish("iris", version, Job.new("iris").id)
