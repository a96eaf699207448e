"""Cross-validating candidates on shared folds, choosing one, and fitting it to all the rows.

The fits are tasks that any runner can carry out in any order.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
import sklearn

from jurybox.checked import Ints
from jurybox.description import Candidate as Scored
from jurybox.errors import Problem, listed, notice
from jurybox.features.transforms import Transform, backdating, transformed
from jurybox.learners.rows import Fitted, Rows
from jurybox.members import MEMBER_TYPES, MemberOptions
from jurybox.metrics.ranking import Ranking
from jurybox.metrics.scorecard import Truth
from jurybox.metrics.search import Contest
from jurybox.scoring.scores import Scores, count_votes, joined
from jurybox.training.candidates import Candidate, Voter
from jurybox.training.dataset import Dataset
from jurybox.training.splits import Split


@dataclass(frozen=True)
class Task:
    """Fit these voters in turn, each from the one before, to the split's training rows."""

    voters: list[Voter]
    split: Split
    near: Fitted | None = None


@dataclass(frozen=True)
class Outcome:
    """How one fit of a task went."""

    converged: bool
    scores: Scores | None  # on the split's test rows
    fitted: Fitted | None  # if it has none, with all its transforms


class Runner(Protocol):
    """Where tasks run."""

    def run(self, dataset: Dataset, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Outcome]]]:
        """The result of `carry_out` for each task, with the task's index, as they finish."""


def chains(voters: Iterable[Voter]) -> list[list[Voter]]:
    """The distinct voters. Those that can start from each other's solution share a chain."""
    found: dict[str, dict[str, Voter]] = {}
    for voter in voters:
        varied = voter.options.warm_option
        found.setdefault(voter.key_without(varied) if varied else voter.key, {})[voter.key] = voter

    def place(voter: Voter) -> float:
        return getattr(voter.options, voter.options.warm_option or "", 0.0)

    return [sorted(chain.values(), key=place) for chain in found.values()]


def carry_out(
    dataset: Dataset, task: Task, threads: int = 1, between_fits: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """Learn the transforms from the training rows alone, then fit. `between_fits` may raise."""
    (train, test), near, outcomes = task.split, task.near, []
    member_type, gaps = MEMBER_TYPES[task.voters[0].options.type], task.voters[0].options.gaps
    train = _complete_rows(dataset, train) if gaps == "drop" else train
    transforms = member_type.transforms(dataset.schema, dataset.matrix, train, gaps == "indicator")
    rows = dataset.rows(transforms, train, threads)
    # It changes no row that is fitted, so the folds can share their matrix without it.
    backdate: list[Transform] = []
    if dataset.time is not None:
        backdate = [backdating(dataset.schema, dataset.matrix, train, dataset.time)]
    for voter in task.voters:
        between_fits()
        # All is checked already, and on a small table checks are most of a fit.
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            near = member_type.learner()(*_own_options_and_rows(voter, rows), not len(test), near)
        converged = all(each["code"] != "not_converged" for each in near.notices)
        steps = [*backdate, *transforms, *near.transforms]
        if len(test):
            blocks = np.array_split(test, 1 + len(test) * rows.matrix.shape[1] // 2**18)
            inputs = (transformed(steps, dataset.matrix[block]) for block in blocks)
            outcomes.append(Outcome(converged, joined(list(map(near.scorer.score, inputs))), None))
        else:
            whole = replace(near, transforms=steps)
            if count := len(task.split.train) - len(train):
                message = (
                    f"{count:,} rows were left out of the fit, for an empty cell or NA in "
                    f"{listed(dataset.with_gaps)}. "
                    'To use them, set the estimator\'s missing to "indicator".'
                )
                whole.notices = [notice("rows_ignored", message, count=count), *whole.notices]
            outcomes.append(Outcome(converged, None, whole))
    return outcomes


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
        has_trees = any(task.voters[0].options.trees for task in tasks)
        is_heavy = dataset.matrix.size > (5_000 if has_trees else 50_000)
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


class Comparison(NamedTuple):
    """What a search found."""

    winner: Candidate
    table: list[Scored]
    without_luck: list[Truth] | None  # the folds, weighted so as to undo the choice


Report = Callable[[str, int, int], None]  # the stage, the fits done, and the fits planned


@dataclass
class Selection:
    """The fits of one training, each made once, and the scores that follow from them."""

    dataset: Dataset
    folds: list[Split]
    truths: list[Truth]  # of each fold's test rows
    candidates: list[Candidate]
    threshold: float | str | None
    runner: Runner
    report: Report
    unconverged: int = 0  # fits to folds
    _done: int = 0
    _fitted: dict[str, Fitted] = field(default_factory=dict)
    _out_of_fold: dict[tuple[str, int], Scores] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._chains = chains(voter for each in self.candidates for voter in each.voters)
        self._planned = sum(map(len, self._chains)) * len(self.folds)
        self._planned += max(len({voter.key for voter in each.voters}) for each in self.candidates)

    def fit(self, candidate: Candidate) -> list[Fitted]:
        """The candidate's voters, fitted to all the rows."""
        voters = {voter.key: voter for voter in candidate.voters if voter.key not in self._fitted}
        every_row = Split(np.arange(len(self.dataset.labels)), np.arange(0))
        tasks = [Task([voter], every_row) for voter in voters.values()]
        for key, (outcome,) in zip(voters, self._run("fitting", tasks), strict=True):
            assert outcome.fitted
            self._fitted[key] = outcome.fitted
        return [self._fitted[voter.key] for voter in candidate.voters]

    def cross_validate(self) -> None:
        """Fit each distinct voter once a fold, from its fit to all the rows if there is one."""
        places = [(chain, fold) for chain in self._chains for fold in range(len(self.folds))]
        starts = {
            voter.key for chain in self._chains for voter in chain if voter.options.warm_option
        }
        near = {key: fitted for key, fitted in self._fitted.items() if key in starts}
        tasks = [Task(chain, self.folds[fold], near.get(chain[0].key)) for chain, fold in places]
        for (chain, fold), outcomes in zip(
            places, self._run("cross-validating", tasks), strict=True
        ):
            for voter, outcome in zip(chain, outcomes, strict=True):
                assert outcome.scores
                self._out_of_fold[voter.key, fold] = outcome.scores
                self.unconverged += not outcome.converged

    def out_of_fold(self, candidate: Candidate) -> list[Scores]:
        """The candidate's scores on each fold's test rows.

        A threshold is tuned on the other folds, so that no row is scored by one that it chose.
        """
        folds, positive = self._votes(candidate), self.dataset.positive
        return [
            scores.with_threshold(positive, self._threshold(folds, without=fold))
            for fold, scores in enumerate(folds)
        ]

    def served_threshold(self, candidate: Candidate) -> float | None:
        """The one that was given, or the one that is best over all the folds."""
        return self._threshold(self._votes(candidate), without=None)

    def _votes(self, candidate: Candidate) -> list[Scores]:
        folds, weights = [], [voter.weight for voter in candidate.voters]
        for fold in range(len(self.folds)):
            members = [self._out_of_fold[voter.key, fold] for voter in candidate.voters]
            rule = candidate.rule
            folds.append(count_votes(members, weights, rule) if rule else members[0])
        return folds

    def _threshold(self, folds: list[Scores], without: int | None) -> float | None:
        if not isinstance(self.threshold, str):
            return self.threshold
        used, positive = [at for at in range(len(folds)) if at != without], self.dataset.positive
        ranking = Ranking(
            np.concatenate([self.truths[at].labels == positive for at in used]),
            np.concatenate([folds[at].probabilities[:, positive] for at in used]),
            np.concatenate([self.truths[at].weights for at in used]),
        )
        return ranking.best_threshold(self.threshold)

    def compare(self, metric: str, seed: int) -> Comparison:
        """The best candidate, the first of equals, and the scores of all."""
        contest, table = Contest(self.truths, metric, self.dataset.positive, seed), []
        for candidate in self.candidates:
            scores = contest.add(self.out_of_fold(candidate))
            table.append(Scored(params=candidate.params, mean=scores["mean"], std=scores["std"]))
        winner = self.candidates[contest.winner]
        return Comparison(winner, table, contest.without_luck(self.out_of_fold(winner)))

    def _run(self, stage: str, tasks: Sequence[Task]) -> list[list[Outcome]]:
        results: list[list[Outcome]] = [[] for _ in tasks]
        if tasks:
            self.report(stage, self._done, self._planned)
            for index, outcomes in self.runner.run(self.dataset, tasks):
                results[index], self._done = outcomes, self._done + len(outcomes)
                self.report(stage, self._done, self._planned)
        return results
