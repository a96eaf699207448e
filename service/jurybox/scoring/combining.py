"""From the members' answers to the model's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jurybox.checked import Floats
from jurybox.scoring.calibration import Calibration
from jurybox.scoring.linear import from_logits
from jurybox.scoring.scores import Rule, Scores, count_votes


class Combination(NamedTuple):
    """Calibrate each member, count the votes, and calibrate the result, where each applies."""

    of_members: Sequence[Calibration | None]
    weights: Sequence[float]
    rule: Rule | None
    floors: Floats | None  # for a geometric vote, so that no member's 0 is a veto
    of_vote: Calibration | None

    def calibrated(self, answers: Sequence[Scores]) -> Sequence[Scores]:
        """The members' answers as they are counted."""
        if not any(self.of_members):
            return answers
        pairs = zip(self.of_members, answers, strict=True)
        return [own.apply(scores) if own else scores for own, scores in pairs]

    def apply(self, answers: Sequence[Scores]) -> Scores:
        """The model's scores."""
        answers = self.calibrated(answers)
        if self.rule is None:
            return answers[0]
        if self.floors is None:
            scores = count_votes(answers, self.weights, self.rule)
        else:
            scores = _geometric_mean(answers, self.weights, self.floors)
        return self.of_vote.apply(scores) if self.of_vote else scores


def _geometric_mean(members: Sequence[Scores], weights: Sequence[float], floors: Floats) -> Scores:
    """The logits are Σ w_j log(p_j + floors) / Σ w_j."""
    logits, total = np.zeros(members[0].probabilities.shape), sum(weights)
    for member, weight in zip(members, weights, strict=True):
        logits += weight / total * np.log(member.probabilities + floors)
    return from_logits(logits)._replace(members=tuple(members))
