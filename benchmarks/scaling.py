"""A search on one Dask worker and on two, and the requests that a replica makes of its store.

python -m benchmarks.scaling [dask] [store]      The second needs `minio` on PATH.
"""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from tempfile import TemporaryDirectory

import distributed

from benchmarks.table import markdown
from tests.support.server import Server
from tests.support.services import Dask, Minio, running_minio
from tests.support.versions import rows

SEARCH = rows(4000, 20) | {
    "estimator": {"type": "forest", "n_estimators": 40},
    "grid": {"max_depth": [4, 6, 8, 10], "min_samples_leaf": [1, 5, 25]},
}
SMALL, MODELS = rows() | {"cv": 0}, 20
WINDOW = 10  # seconds: two rounds of the follower's patrol
READS = ("GetObject", "HeadObject")


def train(server: Server, body: dict[str, object], name: str = "m0") -> float:
    start = time.perf_counter()
    server.post("/train", json=body | {"model": name}).raise_for_status()
    return time.perf_counter() - start


def dask(folder: str) -> str:
    """The workers' processor time shows whether they shared the work, and had the cores."""
    table, seconds = [], []
    with (
        Dask(folder) as cluster,
        distributed.Client(cluster.address) as client,
        Server(folder, dask_scheduler=cluster.address) as server,
    ):
        for count in (1, 2):
            cluster.add_worker()
            client.wait_for_workers(count, timeout=120)
            client.run(exec, "import jurybox.training.cluster", {})
            train(server, SMALL | {"estimator": "forest"})  # to warm the job's process too
            before = client.run(time.process_time)
            seconds.append(train(server, SEARCH))
            busy = [f"{now - before[at]:.1f}" for at, now in client.run(time.process_time).items()]
            speed_up = seconds[0] / seconds[-1]
            table.append([str(count), f"{seconds[-1]:.1f}", " + ".join(busy), f"{speed_up:.2f}"])
    return markdown(["Dask workers", "Seconds", "Processor seconds", "Speed-up"], table)


def requests_so_far(minio: Minio) -> Counter[str]:
    """As MinIO counts them. S3 prices a listing as a write."""
    metrics, counts = minio.get("/minio/metrics/v3/api/requests").text, Counter[str]()
    for name, count in re.findall(
        r'^minio_api_requests_total\{name="(\w+)".* (\S+)$', metrics, re.M
    ):
        counts["reads" if name in READS else "writes"] += int(float(count))
    return counts


def store(folder: str) -> str:
    table = []
    with (
        running_minio(folder) as minio,
        Server(folder, registry=minio.new_registry(), workers=2) as server,
    ):

        def measure(what: str, action: Callable[[], object], is_rate: bool = True) -> None:
            time.sleep(1.5)  # for the follower to read what came before
            before, start = requests_so_far(minio), time.monotonic()
            action()
            while is_rate and time.monotonic() < start + WINDOW:
                action()
            counts = requests_so_far(minio) - before
            scale = 60 / (time.monotonic() - start) if is_rate else 1
            table.append([what, *(f"{counts[kind] * scale:.0f}" for kind in ("reads", "writes"))])

        def predict() -> None:
            for at in range(MODELS):
                server.predict(f"m{at}", [0, 0, 0])

        def promote() -> None:
            server.put("/models/m0/aliases/production", json={"version": 1}).raise_for_status()

        for at in range(MODELS):
            train(server, SMALL, f"m{at}")
        measure(f"Idle with {MODELS} models loaded, a minute", lambda: time.sleep(WINDOW))
        measure("Predicting without pause, a minute", predict)
        measure("One short training", lambda: train(server, SMALL), is_rate=False)
        measure("One alias moved", promote, is_rate=False)
        measure("GET /models", lambda: server.get("/models").raise_for_status(), is_rate=False)
        server.post("/train", json=SEARCH | {"cv": 20, "wait": False}).raise_for_status()
        measure("Running a search, a minute", lambda: time.sleep(WINDOW))
    return markdown(["One replica of two workers", "GET, HEAD", "PUT, LIST"], table)


if __name__ == "__main__":
    parts = {"dask": dask, "store": store}
    for part in sys.argv[1:] or parts:
        with TemporaryDirectory() as scratch:
            print(parts[part](scratch), end="\n\n", flush=True)
