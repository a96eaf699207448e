"""Check every answer, and then time the contestants in turn."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

from benchmarks import wrk
from benchmarks.serving.contestants import Contestant, Peer
from benchmarks.serving.work import Work

Results = dict[Work, dict[str, wrk.Sample]]  # medians, by contestant's name
Turns = dict[wrk.Post, tuple[Work, Contestant]]


def race(
    contestants: Sequence[Contestant], works: Sequence[Work], *, seconds: int, rounds: int
) -> Results:
    *_, wrk_core, server_core = sorted(os.sched_getaffinity(0))
    names = list(dict.fromkeys(work.model for work in works))
    entries = [(work, each) for work in works for each in contestants if each.enters(work)]
    with ExitStack() as stack:
        for contestant in contestants:
            if any(map(contestant.enters, works)):
                print(f"Starting {contestant.name}", file=sys.stderr)
                contestant.start(names, server_core, stack)
        for work, contestant in entries:
            contestant.check(work)

        posts = {(work, contestant): contestant.post(work) for work, contestant in entries}
        # The limit gets the same request for several models; once a round is enough.
        turns = {post: entry for entry, post in posts.items()}
        samples = defaultdict(list)
        for number in range(1, rounds + 1):
            for post, (work, contestant) in turns.items():
                sample = wrk.measure(
                    post, seconds=seconds, connections=work.connections, core=wrk_core
                )
                # wrk leaves requests in flight. This one queues behind them, so the
                # server has left the core by the next turn.
                contestant.send(work, post)
                samples[post].append(sample)
                progress = f"{number}/{rounds} {work.name:14}{contestant.name:16}"
                print(f"{progress}{sample.rate:7,.0f}/s", file=sys.stderr)
            if number == 1:
                turns = _contenders(turns, {post: samples[post][0].rate for post in turns})

    results: Results = {work: {} for work in works}
    for (work, contestant), post in posts.items():
        results[work][contestant.name] = wrk.median(samples[post])
    return results


def _contenders(turns: Turns, rates: dict[wrk.Post, float]) -> Turns:
    """Leave out peers at under a third of the fastest peer's rate: they decide no ratio."""
    fastest: dict[Work, float] = defaultdict(float)
    for post, (work, contestant) in turns.items():
        if isinstance(contestant, Peer):
            fastest[work] = max(fastest[work], rates[post])
    return {
        post: (work, contestant)
        for post, (work, contestant) in turns.items()
        if not isinstance(contestant, Peer) or rates[post] >= fastest[work] / 3
    }
