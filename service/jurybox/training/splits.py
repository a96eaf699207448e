"""Splitting the rows into those that are fitted and those that are scored."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, train_test_split

from jurybox.checked import Ints
from jurybox.errors import Problem, quoted
from jurybox.features.levels import Label
from jurybox.options import TrainOptions

_MOST_GROUPS = 2000  # StratifiedGroupKFold places groups one by one, so more go in bundles.


class Split(NamedTuple):
    """The rows to fit and the rows to score, each in order. A row may be in neither."""

    train: Ints
    test: Ints

    @classmethod
    def leaving_out(cls, test: Ints, rows: int) -> Split:
        """These rows against all the others."""
        is_train = np.ones(rows, bool)
        is_train[test] = False
        return cls(np.flatnonzero(is_train), np.flatnonzero(~is_train))


def make_folds(
    labels: Ints, classes: list[Label], groups: Ints | None, options: TrainOptions
) -> tuple[list[Split], str]:
    """The folds, and the reason if there are fewer than were asked for.

    The row of a class that has only one is always trained on, and never tested.
    """
    counts = np.bincount(labels)
    if (counts > 1).sum() < 2:
        return [], "fewer than two classes have more than one row"
    tested, reason = np.flatnonzero(counts[labels] > 1), ""
    smallest = int(np.where(counts > 1, counts, len(labels)).argmin())
    if (count := min(options.cv, int(counts[smallest]))) < options.cv:
        reason = f"the class {quoted(classes[smallest])} has only {count} rows"
    elif counts.min() == 1:
        reason = f"the class {quoted(classes[counts.argmin()])} has one row, which is never tested"
    if groups is not None and (distinct := len(np.unique(groups[tested]))) < count:
        count, reason = distinct, f"the rows fall in only {distinct} groups"
    if count < 2:
        return [], reason
    seed = options.seed if options.shuffle else None
    parts = _test_rows(labels[tested], None if groups is None else groups[tested], count, seed)
    tests = [tested[part] for part in parts if len(part)]
    if any((np.bincount(labels[test], minlength=len(counts)) == counts).any() for test in tests):
        return [], "all the rows of one class fall in the groups of one fold"
    return [Split.leaving_out(test, len(labels)) for test in tests], reason


def _test_rows(labels: Ints, groups: Ints | None, count: int, seed: int | None) -> list[Ints]:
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


def hold_out(labels: Ints, groups: Ints | None, share: float, seed: int) -> Split:
    """The rows to train on, and a stratified `share` to test on, with groups kept whole."""
    rows = np.arange(len(labels))
    try:
        if groups is None:
            held = train_test_split(rows, test_size=share, stratify=labels, random_state=seed)[1]
        else:
            held = _whole_groups(labels, groups, share, seed)
    except ValueError:
        held = rows
    split = Split.leaving_out(held, len(labels))
    if not len(held) or len(np.unique(labels[split.train])) <= labels.max():
        raise Problem(
            "too_few_rows",
            f"test_size {share:g} cannot be held out: each class needs rows on both sides.",
        )
    return split
