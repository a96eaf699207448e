"""Cross-validating candidates on shared folds, choosing one, and fitting it to all the rows.

The fits are tasks that any runner can carry out in any order.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import sklearn

from jurybox.checked import Ints
from jurybox.description import Candidate as Scored
from jurybox.features.transforms import transformed
from jurybox.learners.rows import Fitted, Rows
from jurybox.members import MEMBER_TYPES, MemberOptions
from jurybox.metrics import LOWER_IS_BETTER, Ranking, Scorecard, spread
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
    member_type = MEMBER_TYPES[task.voters[0].options.type]
    transforms = member_type.transforms(dataset.schema, dataset.matrix, train)
    rows = dataset.rows(transforms, train, threads)
    for voter in task.voters:
        between_fits()
        # All is checked already, and on a small table checks are most of a fit.
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            near = member_type.learner()(*_own_options_and_rows(voter, rows), not len(test), near)
        converged = all(each["code"] != "not_converged" for each in near.notices)
        if len(test):
            blocks = np.array_split(test, 1 + len(test) * rows.matrix.shape[1] // 2**18)
            inputs = (transformed(near.transforms, rows.matrix[block]) for block in blocks)
            outcomes.append(Outcome(converged, joined(list(map(near.scorer.score, inputs))), None))
        else:
            whole = replace(near, transforms=[*transforms, *near.transforms])
            outcomes.append(Outcome(converged, None, whole))
    return outcomes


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


Report = Callable[[str, int, int], None]  # the stage, the fits done, and the fits planned


@dataclass
class Selection:
    """The fits of one training, each made once, and the scores that follow from them."""

    dataset: Dataset
    folds: list[Split]
    candidates: list[Candidate]
    positive: int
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
        self.labels = [self.dataset.labels[fold.test] for fold in self.folds]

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

    def out_of_fold(self, candidate: Candidate) -> tuple[list[Scores], float | None]:
        """The candidate's scores on each fold's test rows, and the threshold that they apply."""
        folds, weights = [], [voter.weight for voter in candidate.voters]
        for fold in range(len(self.folds)):
            members = [self._out_of_fold[voter.key, fold] for voter in candidate.voters]
            rule = candidate.rule
            folds.append(count_votes(members, weights, rule) if rule else members[0])
        threshold = self.threshold
        if isinstance(threshold, str):
            probabilities = np.concatenate([fold.probabilities[:, self.positive] for fold in folds])
            ranking = Ranking(np.concatenate(self.labels) == self.positive, probabilities)
            threshold = ranking.best_threshold(threshold)
        return [fold.with_threshold(self.positive, threshold) for fold in folds], threshold

    def compare(self, metric: str) -> tuple[Candidate, list[Scored]]:
        """The best candidate, the first of equals, and the scores of all."""
        table = []
        for candidate in self.candidates:
            folds = zip(self.labels, self.out_of_fold(candidate)[0], strict=True)
            scores = spread([Scorecard(*fold, self.positive).figure(metric) for fold in folds])
            table.append(Scored(params=candidate.params, mean=scores["mean"], std=scores["std"]))
        sign = -1 if metric in LOWER_IS_BETTER else 1
        means = np.array([-np.inf if row["mean"] is None else sign * row["mean"] for row in table])
        return self.candidates[int((means >= means.max() - 1e-12).argmax())], table

    def _run(self, stage: str, tasks: Sequence[Task]) -> list[list[Outcome]]:
        results: list[list[Outcome]] = [[] for _ in tasks]
        if tasks:
            self.report(stage, self._done, self._planned)
            for index, outcomes in self.runner.run(self.dataset, tasks):
                results[index], self._done = outcomes, self._done + len(outcomes)
                self.report(stage, self._done, self._planned)
        return results
