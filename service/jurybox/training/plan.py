"""The fits that a training needs, as tasks that any runner can carry out in any order."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import sklearn

from jurybox.arrays import Ints
from jurybox.estimators import Forest, Knn, Logistic
from jurybox.learners.logistic import fit_logistic, starts_warm
from jurybox.learners.neighbours import fit_neighbours
from jurybox.learners.rows import Fitted, Rows
from jurybox.learners.trees import fit_trees
from jurybox.scoring.scores import Scores, joined
from jurybox.training.candidates import Voter
from jurybox.training.folds import Dataset


@dataclass(frozen=True)
class Task:
    """Fit these voters in turn, each from the one before, on all rows but those `held` out."""

    voters: list[Voter]
    held: Ints | None
    near: Fitted | None = None


@dataclass(frozen=True)
class Outcome:
    converged: bool
    scores: Scores | None  # on the rows held out
    fitted: Fitted | None  # when none were


class Runner(Protocol):
    def run(self, dataset: Dataset, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Outcome]]]:
        """The result of `carry_out` for each task, with the task's index, as they finish."""


def chains(voters: Iterable[Voter]) -> list[list[Voter]]:
    """The distinct voters. Those that can start from each other's solution share a chain."""
    found: dict[str, dict[str, Voter]] = {}
    for voter in voters:
        follows = isinstance(voter.options, Logistic) and starts_warm(voter.options)
        found.setdefault(voter.key_without("C") if follows else voter.key, {})[voter.key] = voter
    return [
        sorted(chain.values(), key=lambda voter: getattr(voter.options, "C", 0))
        for chain in found.values()
    ]


def carry_out(
    dataset: Dataset, task: Task, threads: int = 1, between_fits: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """`between_fits` may raise, to stop."""
    rows, near, outcomes = replace(dataset.rows(task.held), threads=threads), task.near, []
    for voter in task.voters:
        between_fits()
        # All is checked already, and on a small table checks are most of a fit.
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            near = _fit(voter, rows, task.held is None, near)
        converged = all(each["code"] != "not_converged" for each in near.notices)
        if task.held is None:
            outcomes.append(Outcome(converged, None, near))
        else:
            blocks = np.array_split(task.held, 1 + len(task.held) * rows.matrix.shape[1] // 2**18)
            parts = [near.scorer.score(rows.matrix[each], rows.schema.numbers) for each in blocks]
            outcomes.append(Outcome(converged, joined(parts), None))
    return outcomes


def _fit(voter: Voter, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    seed = ((voter.options.random_state or 0) + voter.nth) % 2**32
    options = voter.options.model_copy(update={"random_state": seed})
    if options.subsample < 1:
        generator = np.random.default_rng([seed, zlib.crc32(voter.name.encode())])
        rows = rows.take(_stratified_share(rows.labels, options.subsample, generator))
    if isinstance(options, Logistic):
        return fit_logistic(options, rows, final, near)
    if isinstance(options, Knn):
        return fit_neighbours(options, rows)
    return fit_trees(options, rows)


def _stratified_share(labels: Ints, share: float, generator: np.random.Generator) -> Ints:
    """That share of each class, and at least one row of it."""
    by_class = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
    drawn = [generator.choice(rows, max(1, round(share * len(rows))), False) for rows in by_class]
    return np.sort(np.concatenate(drawn))


@dataclass(frozen=True)
class Threads:
    """Runs tasks on this machine. The fits release the interpreter's lock."""

    cores: int

    def run(self, dataset: Dataset, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Outcome]]]:
        # Tiny fits are mostly Python, and threads would only queue for the interpreter.
        has_forest = any(isinstance(task.voters[0].options, Forest) for task in tasks)
        is_heavy = dataset.matrix.size > (5_000 if has_forest else 50_000)
        if not is_heavy:
            yield from enumerate(carry_out(dataset, task) for task in tasks)
            return
        each = max(1, self.cores // len(tasks))
        pool = ThreadPoolExecutor(min(self.cores, len(tasks)))
        try:
            futures = {
                pool.submit(carry_out, dataset, task, each): at for at, task in enumerate(tasks)
            }
            for future in as_completed(futures):
                yield futures[future], future.result()
        finally:
            pool.shutdown(cancel_futures=True)
