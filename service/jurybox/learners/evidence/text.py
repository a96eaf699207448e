"""A linear model of a text's terms, for each class against the rest."""

import warnings
from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from jurybox.checked import Floats, Ints, Mask, Singles
from jurybox.features.evidence import Evidence, TextEvidence, batches
from jurybox.features.text import TermCounts, Texts, texts_in
from jurybox.learners.evidence.source import Source
from jurybox.scoring.linear import logits_for

# So many are fitted for two classes, and down to a fourth of that for more.
_MOST_CHARACTERS = 16_000_000
_MOST_TERMS, _MOST_WEIGHTS = 1 << 19, 1 << 22
_CLASSES_IN_FULL = 8  # With more, each class is set against only a part of the others' rows.


@dataclass
class TextSource(Source):
    """A term's rarity is 1 + log(texts / texts that have it).

    That stops rising at two texts, so that a new text's unknown terms weigh as a fold's own do.
    """

    texts: Texts

    def __post_init__(self) -> None:
        # The terms are counted once, for all fits. A long table gives a random part of its rows.
        order = np.random.default_rng(0).permutation(len(self.cells))
        texts, self._outputs = texts_in(self.cells[order], self.texts), logits_for(self.classes)
        lengths = np.cumsum([len(text) for text in texts])
        count = int(lengths.searchsorted(_MOST_CHARACTERS / min(self._outputs, 4), "right"))
        self._places = np.where((places := order.argsort()) < count, places, -1)
        size = min(_MOST_WEIGHTS // self._outputs, _MOST_TERMS, 2 + 4 * int(lengths[-1]))
        size = 2 ** (size.bit_length() - 1)
        parts = [TermCounts.of(part, size) for part in batches(texts[:count])]
        having = np.bincount(np.concatenate([part.terms for part in parts]), minlength=size)
        rarities = 1 + np.log(max(count, 2) / np.maximum(having, 2))
        self._rarities: Singles = rarities.astype(np.float32)
        self._terms = sparse.vstack(list(map(self._weighted, parts)), format="csr")

    def _weighted(self, counts: TermCounts) -> sparse.csr_array:
        parts = counts.weighted(self._rarities), counts.terms, counts.starts.astype(np.int32)
        return sparse.csr_array(parts, (len(counts.starts) - 1, len(self._rarities)))

    @override
    def fit(self, rows: Ints) -> Evidence:
        rows = rows[self._places[rows] >= 0]
        weights = np.zeros((len(self._rarities), self._outputs), np.float32)
        generator, share = np.random.default_rng(0), min(1, _CLASSES_IN_FULL / self.classes)
        for output, label in enumerate(range(self.classes - self._outputs, self.classes)):
            used = rows[(self.labels[rows] == label) | (generator.random(len(rows)) < share)]
            if 0 < np.count_nonzero(is_own := self.labels[used] == label) < len(used):
                terms = self._terms[self._places[used]]
                weights[:, output] = _margin(terms, is_own, self.weights[used])
        return TextEvidence(column=self.column, rarities=self._rarities, weights=weights)

    @override
    def scores(self, evidence: Evidence, rows: Ints) -> Floats:
        places, found = self._places[rows], np.empty((len(rows), self._outputs))
        found[places >= 0] = self._terms[places[places >= 0]] @ evidence.weights
        found[places < 0] = evidence.scores(self.cells[rows[places < 0]], self.texts)
        return found


def _margin(terms: sparse.csr_array, is_own: Mask, weights: Floats) -> Floats:
    """A support vector machine's weights, after each term is scaled by how much it tells alone.

    The scale is √|log(p / q)|, where p and q are the term's share among the class's terms and among
    the others' (after Wang and Manning, Baselines and Bigrams, 2012).
    """
    size, in_own = terms.shape[1], np.repeat(is_own, np.diff(terms.indptr))
    own, other = (
        1 + np.bincount(terms.indices[side], minlength=size) for side in (in_own, ~in_own)
    )
    scales = np.sqrt(np.abs(np.log(own / own.sum() / other * other.sum())))
    values = terms.data * scales[terms.indices]
    if not values.any():
        return np.zeros(size)
    factor = np.linalg.norm(terms.data) / np.linalg.norm(values)  # which keeps the texts' lengths
    scaled = sparse.csr_array((values * factor, terms.indices, terms.indptr), terms.shape)
    # Not catch_warnings, which other threads would undo.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    model = LinearSVC(C=0.3, tol=0.5, dual=True, max_iter=100, random_state=0)
    return np.asarray(model.fit(scaled, is_own, weights).coef_[0] * scales * factor)
