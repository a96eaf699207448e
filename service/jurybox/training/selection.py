"""Cross-validating candidates on shared folds, choosing one, and fitting it to all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from jurybox.arrays import Ints
from jurybox.description import Candidate as Scored
from jurybox.estimators import Logistic, MajorityVote
from jurybox.learners.rows import Fitted
from jurybox.metrics.ranking import Ranking
from jurybox.metrics.scorecard import LOWER_IS_BETTER, Scorecard, spread
from jurybox.scoring.scores import Scores
from jurybox.scoring.vote import count_votes
from jurybox.training.candidates import Candidate
from jurybox.training.folds import Dataset
from jurybox.training.plan import Outcome, Runner, Task, chains

Report = Callable[[str, int, int], None]  # the stage, the fits done, and the fits planned


@dataclass
class Selection:
    dataset: Dataset
    folds: list[Ints]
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
        self.labels = [self.dataset.labels[fold] for fold in self.folds]

    def fit(self, candidate: Candidate) -> list[Fitted]:
        """The candidate's voters, fitted to all the rows."""
        voters = {voter.key: voter for voter in candidate.voters if voter.key not in self._fitted}
        tasks = [Task([voter], None) for voter in voters.values()]
        for key, (outcome,) in zip(voters, self._run("fitting", tasks), strict=True):
            assert outcome.fitted
            self._fitted[key] = outcome.fitted
        return [self._fitted[voter.key] for voter in candidate.voters]

    def cross_validate(self) -> None:
        """Fit each distinct voter once a fold, from its fit to all the rows if there is one."""
        places = [(chain, fold) for chain in self._chains for fold in range(len(self.folds))]
        tasks = [
            Task(chain, self.folds[fold], self._fitted.get(chain[0].key))
            if isinstance(chain[0].options, Logistic)
            else Task(chain, self.folds[fold])
            for chain, fold in places
        ]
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
            ballots = [self._out_of_fold[voter.key, fold] for voter in candidate.voters]
            vote = candidate.estimator
            folds.append(
                count_votes(ballots, weights, vote.vote)
                if isinstance(vote, MajorityVote)
                else ballots[0]
            )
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
