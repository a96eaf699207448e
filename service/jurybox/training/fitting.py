"""One fit to one split of the rows, as a task that any runner can carry out in any order."""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import sklearn

from jurybox.checked import Ints
from jurybox.errors import Problem, listed, notice
from jurybox.features.preparing import backdating, one_hot_and_filled
from jurybox.features.transforms import Transform, transformed
from jurybox.learners.rows import Fitted, Rows, Watched
from jurybox.members import MEMBER_TYPES, MemberOptions
from jurybox.scoring.scores import Scorer, Scores, joined
from jurybox.training.candidates import Voter
from jurybox.training.dataset import Dataset
from jurybox.training.evidence import Scored, with_scores
from jurybox.training.screening import best_columns
from jurybox.training.splits import Split, deal, set_aside

_MOST_WATCHED = 25_000  # rows of each half
Report = Callable[[str, int, int], None]  # the stage, the fits done, and the fits planned


@dataclass(frozen=True)
class Task:
    """Fit these voters in turn, each from the one before, to the split's training rows."""

    voters: list[Voter]
    split: Split
    near: Fitted | None = None
    scored: Scored | None = None
    is_averaged: bool = False  # whether its fits would be served with those of the other folds
    keeps: bool = False  # whether the fit is wanted although the split has test rows
    deadline: float | None = None  # by `time.time`, after which it gives up


@dataclass(frozen=True)
class Outcome:
    """How one fit of a task went."""

    converged: bool
    steps: int  # after which it stopped early
    scores: Scores | None  # on the split's test rows
    fitted: Fitted | None  # with all its transforms


class _OutOfTimeError(Exception):
    pass


class Runner(Protocol):
    """Where tasks run."""

    def run(self, dataset: Dataset, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Outcome]]]:
        """The result of `carry_out` for each task, with the task's index, as they finish."""


def carry_out(
    dataset: Dataset, task: Task, threads: int = 1, now_and_then: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """The outcomes of the fits that end in time. `now_and_then` may raise, to stop the work."""

    def check() -> None:
        now_and_then()
        if task.deadline is not None and time.time() > task.deadline:
            raise _OutOfTimeError

    outcomes = list[Outcome]()
    with suppress(_OutOfTimeError):
        check()
        for outcome in _fits(dataset, task, threads, check):
            outcomes.append(outcome)
    return outcomes


def _fits(
    dataset: Dataset, task: Task, threads: int, check: Callable[[], None]
) -> Iterator[Outcome]:
    (train, test), near, options = task.split, task.near, task.voters[0].options
    dataset, takes = _own_columns(dataset, task)
    train = _complete_rows(dataset, train) if options.gaps == "drop" else train
    dropped, watched = len(task.split.train) - len(train), test
    if options.stops_early and not len(test):
        train, watched = set_aside(dataset.labels, dataset.groups)
    # Fits that are averaged share their transforms, which use no label.
    seen = np.arange(len(dataset.labels)) if task.is_averaged else train
    transforms = one_hot_and_filled(dataset.schema, dataset.matrix, seen, options.gaps)
    rows = replace(dataset.rows(transforms, train, threads), seen=seen, check=check)
    # It changes no row that is fitted, so the folds can share their matrix without it.
    if dataset.time is not None:
        transforms = [backdating(dataset.schema, dataset.matrix, train, dataset.time), *transforms]
    halves = [test]
    if options.stops_early and len(watched):
        sides = deal(dataset.labels[watched], dataset.groups_of(watched), 2, seed=0)
        halves = [watched[sides == 0], watched[sides == 1]]
        rows = replace(rows, watched=_watched(dataset, halves, transforms, rows))
    for voter in task.voters:
        check()
        # All is checked already, and on a small table checks are most of a fit.
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            learner = MEMBER_TYPES[options.type].learner()
            near = learner(*_own_options_and_rows(voter, rows), not len(test), near)
        converged = all(each["code"] != "not_converged" for each in near.notices)
        steps, scores, whole = [*transforms, *near.transforms], None, None
        if len(test):
            scores = _scores(dataset, halves, steps, near.for_halves or [near.scorer])
        if task.keeps or not len(test):
            whole = replace(near, transforms=[*takes, *steps], for_halves=None)
        if whole and dropped:
            message = (
                f"{dropped:,} rows were left out of the fit, for an empty cell or NA in "
                f"{listed(dataset.with_gaps)}. "
                'To use them, set the estimator\'s missing to "indicator".'
            )
            whole.notices = [notice("rows_ignored", message, count=dropped), *whole.notices]
        yield Outcome(converged, near.steps, scores, whole)


def _own_columns(dataset: Dataset, task: Task) -> tuple[Dataset, list[Transform]]:
    """The columns that the task's member sees, and the transforms that take them."""
    options = task.voters[0].options
    dataset, takes = with_scores(dataset, task.scored, options.takes_level_scores)
    if options.best_columns and options.best_columns < len(features := dataset.schema.features):
        best = best_columns(dataset, task.split.train, options.best_columns)
        dataset, take = dataset.with_columns(dataset.matrix, best, [features[at] for at in best])
        takes = [*takes, take]
    return dataset, takes


def _watched(
    dataset: Dataset, halves: list[Ints], transforms: list[Transform], rows: Rows
) -> Watched:
    first, second = (half[:: 1 + len(half) // _MOST_WATCHED] for half in halves)
    both = np.append(first, second)
    own = replace(
        rows,
        matrix=transformed(transforms, dataset.matrix[both]),
        indices=np.arange(len(both)),
        labels=dataset.labels[both],
        weights=dataset.weights[both],
    )
    return Watched(own, len(first))


def _scores(
    dataset: Dataset, parts: list[Ints], transforms: list[Transform], scorers: Sequence[Scorer]
) -> Scores:
    """Each part of the test rows by its own scorer, and then all in the rows' order."""
    found = [
        scorer.score(transformed(transforms, dataset.matrix[block]))
        for part, scorer in zip(parts, scorers, strict=True)
        for block in np.array_split(part, 1 + len(part) * dataset.matrix.shape[1] // 2**18)
    ]
    return joined(found).take(np.concatenate(parts).argsort() if len(parts) > 1 else slice(None))


def _complete_rows(dataset: Dataset, rows: Ints) -> Ints:
    rows = dataset.complete(rows)
    if not np.bincount(dataset.labels[rows], minlength=len(dataset.classes)).all():
        raise Problem(
            "too_few_rows",
            "Every row of one class has a missing value, and such rows are left out. "
            'Set the estimator\'s missing to "indicator".',
        )
    return rows


def _own_options_and_rows(voter: Voter, rows: Rows) -> tuple[MemberOptions, Rows]:
    """Each copy of a member has a seed of its own, and with `subsample`, rows of its own."""
    seed = ((voter.options.random_state or 0) + voter.nth) % 2**32
    options = voter.options.model_copy(update={"random_state": seed})
    if options.subsample < 1:
        generator = np.random.default_rng([seed, zlib.crc32(voter.name.encode())])
        rows = rows.take(_stratified_share(rows.labels, options.subsample, generator))
    return options, rows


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
        """As `Runner.run`."""
        # Tiny fits are mostly Python, and threads would only queue for the interpreter.
        is_costly = any(task.voters[0].options.is_costly for task in tasks)
        is_heavy = dataset.matrix.size > (5_000 if is_costly else 50_000)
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
