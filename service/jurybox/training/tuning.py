"""What a candidate learns from its out-of-fold predictions: weights, calibration and threshold.

Each fold is scored with what the other folds teach, so that no row is scored by what it chose.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.learners.combination import geometric_weights, learn_calibration, mean_weights
from jurybox.metrics.ranking import Ranking
from jurybox.metrics.scorecard import Truth
from jurybox.scoring.combining import Combination
from jurybox.scoring.scores import Scores, joined
from jurybox.training.candidates import Candidate
from jurybox.training.dataset import Dataset

_FLOOR = 0.02  # of each class's share of the rows
_ENOUGH_CELLS = 400_000  # of a member's probabilities, from which to fit a few numbers


@dataclass
class Tuning:
    """`answers` has, for each fold, each voter's scores on its test rows."""

    candidate: Candidate
    dataset: Dataset
    truths: list[Truth]
    answers: list[list[Scores]]
    threshold: float | str | None

    @cached_property
    def out_of_fold(self) -> list[Scores]:
        """The candidate's scores on each fold's test rows."""
        return [
            scores.with_threshold(self.dataset.positive, self.threshold_for(without=fold))
            for fold, scores in enumerate(self._combined)
        ]

    @cached_property
    def _combined(self) -> list[Scores]:
        return [self.combination(fold).apply(own) for fold, own in enumerate(self.answers)]

    def threshold_for(self, without: int | None = None) -> float | None:
        """The one that was given, or the one that is best over the folds."""
        if not isinstance(self.threshold, str):
            return self.threshold
        positive, folds = self.dataset.positive, zip(self.truths, self._combined, strict=True)
        truths, scores = zip(*_all_but(list(folds), without), strict=True)
        ranking = Ranking(
            np.concatenate([truth.labels == positive for truth in truths]),
            np.concatenate([each.probabilities[:, positive] for each in scores]),
            np.concatenate([truth.weights for truth in truths]),
        )
        return ranking.best_threshold(self.threshold)

    def combination(self, without: int | None = None) -> Combination:
        """How the voters' answers become the candidate's."""
        candidate, voters, floors = self.candidate, self.candidate.voters, None
        if candidate.rule == "geometric":
            totals = np.bincount(self.dataset.labels, self.dataset.weights)
            floors = _FLOOR * totals / totals.sum()
        given = [voter.weight for voter in voters]
        found = Combination([None] * len(voters), given, candidate.rule, floors, None)
        if not candidate.is_tuned:
            return found
        labels, weights, by_fold = zip(*_all_but(self._samples, without), strict=True)
        truth = np.concatenate(labels), np.concatenate(weights)
        answers = [joined(list(own)) for own in zip(*by_fold, strict=True)]
        of_members = [
            learn_calibration(scores.probabilities, *truth) if voter.options.calibrate else None
            for voter, scores in zip(voters, answers, strict=True)
        ]
        found = found._replace(of_members=of_members)
        if candidate.learns_weights:
            found = found._replace(weights=self._weights(found, answers, *truth))
        if candidate.rule and candidate.estimator.calibrate:
            of_vote = learn_calibration(found.apply(answers).probabilities, *truth)
            found = found._replace(of_vote=of_vote)
        return found

    def _weights(
        self, vote: Combination, answers: list[Scores], labels: Ints, weights: Floats
    ) -> list[float]:
        """The copies of a member share its weight equally."""
        values = np.array([each.probabilities for each in vote.calibrated(answers)])
        learn: Callable[[list[Floats], Ints, Floats], Floats] = mean_weights
        if vote.floors is not None:
            values, learn = np.log(values + vote.floors), geometric_weights
        firsts = np.flatnonzero([voter.nth == 0 for voter in self.candidate.voters])
        members = [copies.mean(axis=0) for copies in np.split(values, firsts[1:])]
        counts = np.diff(firsts, append=len(values))
        found: list[float] = np.repeat(learn(members, labels, weights) / counts, counts).tolist()
        return found

    @cached_property
    def _samples(self) -> list[tuple[Ints, Floats, list[Scores]]]:
        """Each fold's labels, weights and answers. A large class gives only part of its rows."""
        counts = np.bincount(self.dataset.labels)
        chances = np.minimum(1, max(50, _ENOUGH_CELLS / len(counts) ** 2) / counts)
        generator, samples = np.random.default_rng(0), []
        for truth, answers in zip(self.truths, self.answers, strict=True):
            rows = np.flatnonzero(generator.random(len(truth.labels)) < chances[truth.labels])
            labels = truth.labels[rows]
            weights = truth.weights[rows] / chances[labels]
            samples.append((labels, weights, [each.take(rows) for each in answers]))
        return samples


def _all_but[Item](items: list[Item], without: int | None) -> list[Item]:
    return [item for at, item in enumerate(items) if at != without]
