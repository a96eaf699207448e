"""Race jurybox against other model servers. Needs Linux, two cores and wrk.

The servers take turns on one core, and wrk has another. The first run installs the peers under
benchmarks/.work. Progress goes to standard error, and a Markdown table to standard output.
"""

import argparse
import os
import shutil

from benchmarks.serving.contestants import PEERS, Jurybox, Limit
from benchmarks.serving.race import race
from benchmarks.serving.report import report
from benchmarks.serving.work import WORK


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    names = {work: {work.name, work.name.partition("-")[0]} for work in WORK}
    choices = sorted(set().union(*names.values()))
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=list(PEERS),
        metavar="PEER",
        help="any of %(choices)s; all by default, and none if the list is empty",
    )
    parser.add_argument(
        "--work",
        nargs="+",
        choices=choices,
        default=choices,
        metavar="WORK",
        help="any of %(choices)s; the number is the rows in a request; all by default",
    )
    parser.add_argument("--seconds", type=positive, default=2, help="a sample's length (2)")
    parser.add_argument("--rounds", type=positive, default=3, help="samples of each (3)")
    options = parser.parse_args()
    if not (shutil.which("wrk") and shutil.which("taskset")) or len(os.sched_getaffinity(0)) < 2:
        parser.error("the race needs wrk, taskset and two cores")

    peers = [peer() for name, peer in PEERS.items() if name in options.peers]
    works = [work for work in WORK if names[work].intersection(options.work)]
    contestants = [Jurybox(), *peers, Limit()]
    print(report(race(contestants, works, seconds=options.seconds, rounds=options.rounds)))


if __name__ == "__main__":
    main()
