"""Probabilities that are corrected by how often they came true."""

import numpy as np
from pydantic import Field

from jurybox.checked import FloatVector, Plain
from jurybox.scoring.linear import from_logits
from jurybox.scoring.scores import Scores

SMALLEST = 1e-300  # probability, whose logarithm is still a number


class Calibration(Plain):
    """The logits are power · log(p_k + floor) + shift_k. With two classes it is Platt's scaling."""

    power: float = Field(gt=0, le=1e3)
    floor: float = Field(ge=SMALLEST, le=1)
    shifts: FloatVector

    def apply(self, scores: Scores) -> Scores:
        """A vote by class label keeps its winners, since those never followed the probabilities."""
        found = from_logits(self.power * np.log(scores.probabilities + self.floor) + self.shifts)
        winners = found.winners if scores.shares is None else scores.winners
        return scores._replace(probabilities=found.probabilities, winners=winners)
