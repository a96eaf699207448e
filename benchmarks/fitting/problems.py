"""The tables to fit. Numbers are standardised, so every contestant has the same objective."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.datasets import load_breast_cancer

NAMES = ["small", "tall", "wide", "correlated", "one-hot", "rare class", "10 classes"]


@dataclass(frozen=True)
class Problem:
    numbers: np.ndarray
    labels: np.ndarray
    codes: np.ndarray  # a column for each category
    levels: tuple[int, ...] = ()

    @property
    def terms(self) -> np.ndarray:
        """Each level's column among the one-hot ones."""
        return self.codes + np.cumsum([0, *self.levels])[:-1]

    def one_hot(self) -> sparse.csr_matrix:
        rows, width = self.codes.shape
        starts = np.arange(0, rows * width + 1, width)
        levels = sparse.csr_matrix((np.ones(self.codes.size), self.terms.ravel(), starts))
        return sparse.hstack([self.numbers, levels], format="csr")


def make(name: str) -> Problem:
    generator = np.random.default_rng(0)
    if name == "small":
        numbers, labels = load_breast_cancer(return_X_y=True)
        return Problem(_standardised(numbers), labels, np.empty((len(labels), 0), int))
    rows, columns = {
        "tall": (1_000_000, 50),
        "wide": (20_000, 1000),
        "correlated": (500_000, 50),
        "one-hot": (200_000, 5),
        "rare class": (500_000, 50),
        "10 classes": (100_000, 50),
    }[name]
    numbers = generator.normal(size=(rows, columns))
    if name == "correlated":
        numbers += 3 * generator.normal(size=(rows, 4)) @ generator.normal(size=(4, columns))
    numbers = _standardised(numbers)
    classes = 10 if name == "10 classes" else 2
    logits = numbers @ generator.normal(size=(columns, classes)) / np.sqrt(columns)
    levels = (3, 5, 8, 12, 20, 40, 60, 150) if name == "one-hot" else ()
    codes = np.empty((rows, len(levels)), int)
    for column, count in enumerate(levels):
        shares = 1 / np.arange(1, count + 1)
        codes[:, column] = generator.choice(count, rows, p=shares / shares.sum())
        logits += 0.3 * generator.normal(size=(count, classes))[codes[:, column]]
    logits[:, 1] -= 7 * (name == "rare class")
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    return Problem(numbers, labels, codes, levels)


def _standardised(numbers: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray((numbers - numbers.mean(axis=0)) / numbers.std(axis=0))
