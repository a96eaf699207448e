"""Splitting rows, and giving each fold preprocessing learnt from its training rows alone."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, train_test_split

from jurybox.arrays import Floats, Ints
from jurybox.errors import Problem, quoted
from jurybox.learners.rows import Rows
from jurybox.options import Label, TrainOptions
from jurybox.tables.kinds import RARE_ROWS
from jurybox.tables.schema import NO_TERM, Schema

_MOST_GROUPS = 2000  # StratifiedGroupKFold places groups one by one, so more go in bundles


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    classes: list[Label]
    matrix: Floats  # filled from all the rows
    gaps: dict[int, Ints]  # by number column, the rows where it was missing
    labels: Ints
    weights: Floats

    @classmethod
    def of(
        cls, schema: Schema, classes: list[Label], raw: Floats, labels: Ints, weights: Floats
    ) -> Dataset:
        gaps = {}
        for column in np.flatnonzero(np.isnan(raw.sum(axis=0))).tolist():
            rows = np.flatnonzero(np.isnan(raw[:, column]))
            raw[rows, column] = schema.fill[column]
            if column < schema.numbers:
                gaps[column] = rows
        return cls(schema, classes, raw, gaps, labels, weights)

    def rows(self, held: Ints | None) -> Rows:
        """All rows but those `held` out, over a matrix that owes nothing to those."""
        is_used = np.ones(len(self.labels), bool)
        is_used[[] if held is None else held] = False
        used = np.flatnonzero(is_used)
        matrix = self.matrix if held is None else self._relearnt(used)
        return Rows(self.schema, self.classes, matrix, used, self.labels[used], self.weights[used])

    def _relearnt(self, used: Ints) -> Floats:
        schema = self.schema
        terms = self.matrix[:, schema.numbers :].astype(np.int64)
        counts = np.bincount(terms[used].ravel(), minlength=schema.width)
        becomes = np.arange(schema.width, dtype=np.float64)
        for feature in schema.ordered[schema.numbers :]:
            span = np.array(schema.spans[feature.name])
            if feature.pooled:
                own = span[: len(feature.levels)]
                becomes[own[counts[own] < RARE_ROWS]] = span[len(own)]
            becomes[span[counts[span] == 0]] = NO_TERM
        if not self.gaps and (becomes == np.arange(schema.width)).all():
            return self.matrix
        matrix = self.matrix.copy()
        matrix[:, schema.numbers :] = becomes[terms]
        for column, rows in self.gaps.items():
            known = matrix[np.setdiff1d(used, rows, assume_unique=True), column]
            matrix[rows, column] = np.median(known) if len(known) else 0.0
        return matrix


def make_folds(
    dataset: Dataset, groups: Ints | None, options: TrainOptions
) -> tuple[list[Ints], str]:
    """Each fold's test rows, and the reason if there are fewer folds than were asked for.

    The row of a class that has only one is always trained on, and never tested.
    """
    labels, counts = dataset.labels, np.bincount(dataset.labels)
    if (counts > 1).sum() < 2:
        return [], "fewer than two classes have more than one row"
    tested, reason = np.flatnonzero(counts[labels] > 1), ""
    smallest = int(np.where(counts > 1, counts, len(labels)).argmin())
    if (count := min(options.cv, int(counts[smallest]))) < options.cv:
        reason = f"the class {quoted(dataset.classes[smallest])} has only {count} rows"
    elif counts.min() == 1:
        lone = dataset.classes[counts.argmin()]
        reason = f"the class {quoted(lone)} has one row, which is never tested"
    if groups is not None and (distinct := len(np.unique(groups[tested]))) < count:
        count, reason = distinct, f"the rows fall in only {distinct} groups"
    if count < 2:
        return [], reason
    seed = options.seed if options.shuffle else None
    parts = _split(labels[tested], None if groups is None else groups[tested], count, seed)
    folds = [tested[part] for part in parts if len(part)]
    if any((np.bincount(labels[fold], minlength=len(counts)) == counts).any() for fold in folds):
        return [], "all the rows of one class fall in the groups of one fold"
    return folds, reason


def _split(labels: Ints, groups: Ints | None, count: int, seed: int | None) -> list[Ints]:
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    if groups is not None:
        distinct, groups = np.unique(groups, return_inverse=True)
        if len(distinct) > _MOST_GROUPS:
            groups = (np.random.default_rng(seed or 0).permutation(len(distinct)) % _MOST_GROUPS)[
                groups
            ]
    splitter = kind(count, shuffle=seed is not None, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        narrow = labels.astype(np.min_scalar_type(labels.max()))  # which numpy sorts far faster
        return [test for _, test in splitter.split(narrow, narrow, groups)]


def _whole_groups(labels: Ints, groups: Ints, share: float, seed: int) -> Ints:
    """The rows of that share of the groups, stratified by the rarest class that each holds."""
    distinct, members = np.unique(groups, return_inverse=True)
    rarest = np.full(len(distinct), len(labels))
    np.minimum.at(rarest, members, np.bincount(labels).argsort().argsort()[labels])
    split = partial(train_test_split, np.arange(len(distinct)), test_size=share, random_state=seed)
    try:
        held = split(stratify=rarest)[1]
    except ValueError:  # too few groups to stratify
        held = split()[1]
    return np.flatnonzero(np.isin(members, held))


def hold_out(labels: Ints, groups: Ints | None, share: float, seed: int) -> tuple[Ints, Ints]:
    """The rows to train on, and a stratified `share` to test on, with groups kept whole."""
    rows = np.arange(len(labels))
    try:
        if groups is None:
            held = train_test_split(rows, test_size=share, stratify=labels, random_state=seed)[1]
        else:
            held = _whole_groups(labels, groups, share, seed)
    except ValueError:
        held = rows
    kept = np.setdiff1d(rows, held)
    if not len(held) or len(np.unique(labels[kept])) <= labels.max():
        raise Problem(
            "too_few_rows",
            f"test_size {share:g} cannot be held out: each class needs rows on both sides.",
        )
    return kept, np.sort(held)
