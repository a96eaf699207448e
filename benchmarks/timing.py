"""Timing calls side by side."""

import statistics
import time
from collections.abc import Callable


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(*contestants: Callable[[], object], rounds: int) -> list[float]:
    """Each one's median seconds, taking turns so that noise falls on all alike."""
    samples = [[timed(work) for work in contestants] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*samples, strict=True)]
