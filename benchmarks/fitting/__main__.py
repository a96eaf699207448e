"""python -m benchmarks.fitting [PROBLEM ...]"""

import json
import statistics
import subprocess
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.environments import environment
from benchmarks.fitting.ours import fitter
from benchmarks.fitting.problems import NAMES, make
from benchmarks.table import markdown
from benchmarks.timing import timed


def race(name: str) -> tuple[list[str], float]:
    # A fit of a millisecond takes twice as long for whoever runs first on a core that has slept.
    rounds, warm_ups = (41, 2) if name == "small" else (3, 0)
    problem = make(name)
    fit, matrix = fitter(problem), problem.numbers
    command = [environment("glum"), "-m", "benchmarks.fitting.peers", name]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peers:
        error = np.abs(np.array(json.loads(peers.stdout.readline())) - fit()).max()
        if error > 1e-5:
            raise SystemExit(f"{name}: jurybox is {error:.1e} from the optimum")
        ours, theirs = [], []
        for _ in range(rounds):
            print(warm_ups, file=peers.stdin, flush=True)
            theirs.append(json.loads(peers.stdout.readline()))
            time.sleep(0.15)  # the peers' threads spin for a moment after their work
            for _ in range(warm_ups):
                fit()
            ours.append(timed(fit))
    medians = {peer: statistics.median(each[peer] for each in theirs) for peer in theirs[0]}
    fastest, seconds = min(medians, key=medians.get), statistics.median(ours)
    one_read = min(timed(lambda: np.vdot(matrix, matrix)) for _ in range(3))
    shape = f"{len(matrix):,} × {matrix.shape[1] + sum(problem.levels):,}"
    ratio = medians[fastest] / seconds
    cells = [f"{seconds:.3g}", f"{error:.0e}", fastest, f"{medians[fastest]:.3g}", f"{ratio:.1f}x"]
    reads = "" if problem.levels or name == "small" else f"{seconds / one_read:.0f}"
    return [name, shape, *cells, reads], ratio


with threadpool_limits(1):  # as the server runs it
    rows, ratios = zip(*map(race, sys.argv[1:] or NAMES), strict=True)
header = ["Problem", "Shape", "jurybox (s)", "Error", "Fastest peer", "Peer (s)", "Ratio"]
print(markdown([*header, "Reads of the matrix"], rows))
print(
    f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x (target: 2x each, 3x in the mean)"
)
