"""Cross-validating candidates on shared folds, choosing one, and fitting it to be served."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median_high
from typing import NamedTuple

import numpy as np

from jurybox.average import Average, Part, count_shared
from jurybox.description import Candidate as Entry
from jurybox.features.evidence import Evidence
from jurybox.features.layout import Layout
from jurybox.features.text import Texts
from jurybox.learners.evidence.source import Source
from jurybox.learners.rows import Fitted
from jurybox.metrics.scorecard import Truth
from jurybox.metrics.search import Contest
from jurybox.scoring.scores import Scores
from jurybox.training.candidates import Candidate, Voter
from jurybox.training.dataset import Dataset
from jurybox.training.evidence import Scored, learn_evidence, sources_of
from jurybox.training.fitting import Outcome, Report, Runner, Task
from jurybox.training.splits import Split
from jurybox.training.tuning import Tuning

# With fewer folds each fit lacks too many rows, and with more the model is slow to serve.
_FOLDS_TO_AVERAGE = range(3, 11)


def chains(voters: Iterable[Voter]) -> list[list[Voter]]:
    """The distinct voters. Those that can start from each other's solution share a chain."""
    found: dict[str, dict[str, Voter]] = {}
    for voter in voters:
        varied = voter.options.warm_option
        found.setdefault(voter.key_without(varied) if varied else voter.key, {})[voter.key] = voter

    def place(voter: Voter) -> float:
        return getattr(voter.options, voter.options.warm_option or "", None) or 1.0

    return [sorted(chain.values(), key=place) for chain in found.values()]


def _can_average(folds: Sequence[Split], rows: int) -> bool:
    """Whether the folds' fits together are as good as one to all the rows. By time they are not."""
    is_whole = all(len(train) + len(test) == rows for train, test in folds)
    return is_whole and len(folds) in _FOLDS_TO_AVERAGE


class Comparison(NamedTuple):
    """What a search found."""

    winner: Candidate
    table: list[Entry]
    without_luck: list[Truth] | None  # the folds, weighted so as to undo the choice


@dataclass
class Selection:
    """The fits of one training, each made once, and the scores that follow from them."""

    dataset: Dataset
    texts: Texts
    folds: list[Split]
    truths: list[Truth]  # of each fold's test rows
    candidates: list[Candidate]
    threshold: float | str | None
    runner: Runner
    report: Report
    deadline: float | None = None  # by `time.time`
    _done: int = 0
    _fitted: dict[str, Fitted] = field(default_factory=dict)
    _outcomes: dict[str, list[Outcome]] = field(default_factory=dict)  # one for each fold

    def __post_init__(self) -> None:
        self._voters = {voter.key: voter for each in self.candidates for voter in each.voters}
        self._planned = len(self._voters) * len(self.folds)
        self._planned += max(map(self._count_last_fits, self.candidates))

    def _count_last_fits(self, candidate: Candidate) -> int:
        again = len(self.folds) * (len(self.candidates) > 1)
        voters = {voter.key: voter for voter in candidate.voters}.values()
        return sum(again if self._averages(voter) else 1 for voter in voters)

    def _averages(self, voter: Voter) -> bool:
        return voter.options.stops_early and _can_average(self.folds, len(self.dataset.labels))

    @property
    def unconverged(self) -> int:
        """How many fits to folds did not converge."""
        return sum(not each.converged for own in self._outcomes.values() for each in own)

    @cached_property
    def _sources(self) -> list[Source]:
        with_levels = any(voter.options.takes_level_scores for voter in self._voters.values())
        return sources_of(self.dataset, self.texts, with_levels)

    @cached_property
    def _of_all_rows(self) -> tuple[list[Evidence], Scored | None]:
        return learn_evidence(self.dataset, self._sources, np.arange(len(self.dataset.labels)))

    @cached_property
    def _of_folds(self) -> list[Scored | None]:
        return [learn_evidence(self.dataset, self._sources, train)[1] for train, _ in self.folds]

    @property
    def evidence(self) -> list[Evidence]:
        """What the model that is served makes of texts and of many levels."""
        return self._of_all_rows[0]

    def cross_validate(self) -> None:
        """Fit each distinct voter once a fold. At the deadline, keep what is finished."""
        if not self.folds:
            return
        self.report("cross-validating", self._done, self._planned)
        first, is_alone = self.candidates[0], len(self.candidates) == 1
        needed = first.voters
        if is_alone and first.learns_weights:  # Such a vote can do without its later members.
            needed = needed[: needed[0].options.copies]
        if is_alone:  # The folds can start from the solution for all the rows.
            self.fit([voter for voter in needed if voter.options.warm_option])
        voters = list(self._voters.values())
        # A chain would spend all the time that there is on its first fold.
        found = chains(voters) if self.deadline is None else [[voter] for voter in voters]
        self._fit_folds(found, is_alone, {voter.key for voter in needed})
        if is_alone:
            self.candidates = [first.with_only(self._is_done)]
        self.candidates = [each for each in self.candidates if all(map(self._is_done, each.voters))]

    def _is_done(self, voter: Voter) -> bool:
        return voter.key in self._outcomes

    def _fit_folds(self, found: list[list[Voter]], is_served: bool, needed: set[str]) -> None:
        """Voters that are to be served get all their fits now, so a deadline can cut those too."""
        tasks = []
        for chain in found:
            first, deadline = chain[0], None if chain[0].key in needed else self.deadline
            task = Task(chain, self._every_row, self._fitted.get(first.key), deadline=deadline)
            is_averaged = self._averages(first)
            of_fold = replace(task, is_averaged=is_averaged, keeps=is_served and is_averaged)
            for fold, scored in zip(self.folds, self._of_folds, strict=True):
                tasks.append(replace(of_fold, split=fold, scored=scored))
            if is_served and not first.options.stops_early and not first.options.warm_option:
                tasks.append(replace(task, scored=self._of_all_rows[1]))
        outcomes, late = dict[str, list[Outcome]](), set[str]()
        for task, results in zip(tasks, self._run("cross-validating", tasks), strict=True):
            late.update(voter.key for voter in task.voters[len(results) :])
            for voter, outcome in zip(task.voters, results, strict=False):
                if outcome.scores:
                    outcomes.setdefault(voter.key, []).append(outcome)
                elif outcome.fitted:
                    self._fitted[voter.key] = outcome.fitted
        self._outcomes |= {key: own for key, own in outcomes.items() if key not in late}

    @cached_property
    def _every_row(self) -> Split:
        return Split(np.arange(len(self.dataset.labels)), np.arange(0))

    def fit(self, voters: Sequence[Voter]) -> list[Fitted]:
        """The voters as they are served: fitted to all the rows, or as the mean of their folds."""
        wanted = {voter.key: voter for voter in voters if voter.key not in self._fitted}
        averaged = {key: voter for key, voter in wanted.items() if self._averages(voter)}
        # A search does not keep every candidate's fits, so the winner's are made again.
        lost = [[voter] for key, voter in averaged.items() if not self._outcomes[key][0].fitted]
        self._fit_folds(lost, True, set(averaged))
        for key in averaged:
            fits = [outcome.fitted for outcome in self._outcomes[key] if outcome.fitted]
            self._fitted[key] = self._average(fits)
        rest = [voter for key, voter in wanted.items() if key not in averaged]
        tasks = [
            Task([self._with_steps(voter)], self._every_row, scored=self._of_all_rows[1])
            for voter in rest
        ]
        for voter, (outcome,) in zip(rest, self._run("fitting", tasks), strict=True):
            assert outcome.fitted
            self._fitted[voter.key] = outcome.fitted
        return [self._fitted[voter.key] for voter in voters]

    def _with_steps(self, voter: Voter) -> Voter:
        """All the rows are fitted for as many steps as the folds found best."""
        if not voter.options.stops_early or voter.key not in self._outcomes:
            return voter
        steps = median_high(outcome.steps for outcome in self._outcomes[voter.key])
        fixed = {"max_iter": steps, "early_stopping": False}
        return replace(voter, options=voter.options.model_copy(update=fixed))

    def _average(self, fits: list[Fitted]) -> Fitted:
        count = count_shared([fit.transforms for fit in fits])
        shared, scored = fits[0].transforms[:count], self._of_all_rows[1]
        width = self.dataset.matrix.shape[1] + (len(scored.sources) if scored else 0)
        parts = [Part(transforms=fit.transforms[count:], scorer=fit.scorer) for fit in fits]
        numbers = Layout.of(range(width)).after(shared).numbers
        return Fitted(Average(numbers=numbers, parts=parts), shared, fits[0].filled)

    def tuning(self, candidate: Candidate) -> Tuning:
        """What follows from the candidate's predictions for the folds."""
        answers = [
            [self._scores(voter, fold) for voter in candidate.voters]
            for fold in range(len(self.folds))
        ]
        return Tuning(candidate, self.dataset, self.truths, answers, self.threshold)

    def _scores(self, voter: Voter, fold: int) -> Scores:
        scores = self._outcomes[voter.key][fold].scores
        assert scores
        return scores

    def compare(self, metric: str, seed: int) -> Comparison:
        """The best candidate, the first of equals, and the scores of all."""
        contest, table = Contest(self.truths, metric, self.dataset.positive, seed), []
        for candidate in self.candidates:
            scores = contest.add(self.tuning(candidate).out_of_fold)
            table.append(Entry(params=candidate.params, mean=scores["mean"], std=scores["std"]))
        winner = self.candidates[contest.winner]
        return Comparison(winner, table, contest.without_luck(self.tuning(winner).out_of_fold))

    def _run(self, stage: str, tasks: Sequence[Task]) -> list[list[Outcome]]:
        results: list[list[Outcome]] = [[] for _ in tasks]
        if tasks:
            self.report(stage, self._done, self._planned)
            for index, outcomes in self.runner.run(self.dataset, tasks):
                results[index], self._done = outcomes, self._done + len(tasks[index].voters)
                self.report(stage, self._done, self._planned)
        return results
