"""Stopping a fit at the step where it does best on rows that it is not fitted to.

The score of that step on those same rows would be too good. So the rows are in two halves, and each
half is scored at the step that was best for the other.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from jurybox.checked import Floats
from jurybox.learners.logistic.objective import to_residuals
from jurybox.learners.rows import Fitted, Watched
from jurybox.scoring.scores import Scorer


class Stopping[State]:
    """A fit's best state so far: for the first half, for the second, and for both."""

    def __init__(self, watched: Watched, patience: int) -> None:
        self._watched, self._patience = watched, patience
        self._losses, self._steps = [np.inf] * 3, [0] * 3
        self._states: dict[int, State] = {}

    def goes_on(self, step: int, logits: Floats, state: State) -> bool:
        """Record a step by the watched rows' logits, which are overwritten."""
        rows, middle = self._watched
        first, second = (
            to_residuals(logits[half], rows.labels[half], rows.weights[half], logits[half].copy())
            for half in (slice(middle), slice(middle, None))
        )
        for at, loss in enumerate((first, second, first + second)):
            if loss < self._losses[at] or not self._states:
                self._losses[at], self._steps[at] = loss, step
        self._states[step] = state
        self._states = {step: self._states[step] for step in self._steps}
        return step - self._steps[2] < self._patience

    def best(self, scorer_at: Callable[[State], Scorer]) -> Fitted:
        """The fit at its best step, with the scorer for each half."""
        scorer = cache(lambda step: scorer_at(self._states[step]))
        first, second, both = self._steps
        return Fitted(scorer(both), steps=both, for_halves=(scorer(second), scorer(first)))
