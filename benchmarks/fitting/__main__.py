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

_REST = 0.15  # seconds before each side's turn, since threads spin for a moment after their work


def race(name: str) -> tuple[list[str], float]:
    problem, rounds = make(name), 41 if name == "small" else 3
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
            time.sleep(_REST)
            print(file=peers.stdin, flush=True)
            theirs.append(json.loads(peers.stdout.readline()))
            time.sleep(_REST)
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
