"""What the learners of evidence have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from jurybox.checked import Floats, Ints
from jurybox.features.evidence import Evidence


@dataclass
class Source(ABC):
    """One column of the table, ready to be fitted to any of its rows."""

    column: int
    cells: Floats
    labels: Ints
    weights: Floats  # whose mean is 1
    classes: int

    @abstractmethod
    def fit(self, rows: Ints) -> Evidence:
        """The evidence that these rows give."""

    @abstractmethod
    def scores(self, evidence: Evidence, rows: Ints) -> Floats:
        """Its scores for these rows."""
