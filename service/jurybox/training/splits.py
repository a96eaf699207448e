"""Splitting the rows into those that are fitted and those that are scored."""

import warnings
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, train_test_split

from jurybox.checked import Floats, Ints, Mask
from jurybox.errors import Problem, quoted
from jurybox.features.levels import Label
from jurybox.options import TrainOptions

# StratifiedGroupKFold goes through the groups and the rows one by one, so more are dealt out here.
_MOST_GROUPS, _MOST_GROUPED_ROWS = 500, 50_000
_TESTED_BY_TIME = 0.5  # The latest rows, so that even the first fold is fitted to half the table.
_TURNS = 3  # A group with rows both before and in a period is tested in one period of so many.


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
    labels: Ints,
    classes: list[Label],
    groups: Ints | None,
    times: Floats | None,
    options: TrainOptions,
) -> tuple[list[Split], str]:
    """The folds, and the reason if there are fewer than were asked for."""
    if times is None:
        return _dealt(labels, classes, groups, options)
    folds = _by_time(labels, groups, times, options.cv, options.seed)
    reason = "the later rows have too few different times" if len(folds) < options.cv else ""
    return folds, reason


def _dealt(
    labels: Ints, classes: list[Label], groups: Ints | None, options: TrainOptions
) -> tuple[list[Split], str]:
    """The row or the group of a class that has only one is always trained on, and never tested."""
    counts, unit = np.bincount(labels), "row" if groups is None else "group"
    is_tested = counts[labels] > 1
    if groups is not None:
        pairs = np.sort(groups * len(counts) + labels)
        counts = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % len(counts))
        is_tested = ~np.isin(groups, groups[counts[labels] == 1])
    tested, reason = np.flatnonzero(is_tested), ""
    if (counts > 1).sum() < 2 or not len(tested):
        if groups is not None and groups.min() == groups.max():
            return [], "shared values link all the rows into one group"
        return [], f"fewer than two classes have more than one {unit}"
    smallest = int(np.where(counts > 1, counts, len(labels)).argmin())
    if (count := min(options.cv, int(counts[smallest]))) < options.cv:
        reason = f"the class {quoted(classes[smallest])} has only {count} {unit}s"
    elif counts.min() == 1:
        lone = quoted(classes[counts.argmin()])
        reason = f"the class {lone} has one {unit}, which is never tested"
    seed = options.seed if options.shuffle else None
    parts = _test_rows(labels[tested], None if groups is None else groups[tested], count, seed)
    folds = [Split.leaving_out(tested[part], len(labels)) for part in parts]
    folds = [_with_every_class(fold, labels, groups) for fold in folds]
    if len(folds := [fold for fold in folds if len(fold.test)]) < count:
        reason = "too few groups can be left out"
    return folds if len(folds) > 1 else [], reason


def _test_rows(labels: Ints, groups: Ints | None, count: int, seed: int | None) -> list[Ints]:
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    if groups is not None:
        distinct = np.count_nonzero(np.bincount(groups))
        is_too_small = min(distinct, np.bincount(labels).max()) < count
        if is_too_small or distinct > _MOST_GROUPS or len(groups) > _MOST_GROUPED_ROWS:
            places = deal(labels, groups, count, seed)
            return [np.flatnonzero(places == fold) for fold in range(count)]
    splitter = kind(count, shuffle=seed is not None, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        narrow = labels.astype(np.min_scalar_type(labels.max()))  # which numpy sorts far faster
        return [test for _, test in splitter.split(narrow, narrow, groups)]


def deal(labels: Ints, groups: Ints, count: int, seed: int | None) -> Ints:
    """Each row's fold. By class and size, groups go to folds 1, 2, … k, k, … 2, 1 in turn."""
    sizes = np.bincount(groups)
    order = np.flatnonzero(sizes)
    if seed is not None:
        order = np.random.default_rng(seed).permutation(order)
    keys = _rarest_classes(labels, groups)[order] * (len(labels) + 1) - sizes[order]
    turns, places = np.arange(len(order)) % (2 * count), np.zeros(len(sizes), np.int64)
    places[order[keys.argsort(kind="stable")]] = np.minimum(turns, 2 * count - 1 - turns)
    return places[groups]


def set_aside(labels: Ints, groups: Ints | None) -> Split:
    """An eighth of the rows, for a fit to watch where there is no fold to do so."""
    groups = np.arange(len(labels)) if groups is None else groups
    aside = np.flatnonzero(deal(labels, groups, 8, seed=0) == 7)
    return _with_every_class(Split.leaving_out(aside, len(labels)), labels, groups)


def _rarest_classes(labels: Ints, groups: Ints) -> Ints:
    """For each group, the rank by size of the rarest class that it holds."""
    rarest = np.full(groups.max() + 1, len(labels))
    np.minimum.at(rarest, groups, np.bincount(labels).argsort().argsort()[labels])
    return rarest


def _with_every_class(
    split: Split, labels: Ints, groups: Ints | None, times: Floats | None = None
) -> Split:
    """A fit needs each class, so the first row of one that it lacks joins it, with its group."""
    train, test = split
    for label in np.flatnonzero(np.bincount(labels[train], minlength=labels.max() + 1) == 0):
        rows = np.flatnonzero(labels == label)
        first = rows[0 if times is None else np.nan_to_num(times[rows], nan=np.inf).argmin()]
        train = np.union1d(train, [first])
        test = test[test != first if groups is None else groups[test] != groups[first]]
    return Split(train, test)


def _by_time(
    labels: Ints, groups: Ints | None, times: Floats, count: int, seed: int
) -> list[Split]:
    """The later rows in so many periods of equal size, each against all that came before it."""
    starts = _starts_of_periods(times, count)
    periods = enumerate(pairwise([*starts, np.inf]))
    folds = (_period(times, start, end, groups, seed, turn) for turn, (start, end) in periods)
    folds = (_with_every_class(fold, labels, groups, times) for fold in folds)
    return [fold for fold in folds if len(fold.test)]


def _starts_of_periods(times: Floats, count: int) -> list[float]:
    return _times_before(times, np.linspace(_TESTED_BY_TIME, 0, count, endpoint=False))


def _times_before(times: Floats, shares: Floats) -> list[float]:
    """The distinct times from which on those shares of the rows lie. None of them is the first."""
    known = np.sort(times[~np.isnan(times)])
    if not len(known) or known[0] == known[-1]:
        return []
    places = (len(known) - np.ceil(shares * len(known) - 1e-9)).astype(np.int64)
    second = known.searchsorted(known[0], "right")
    return sorted(set(known[places.clip(second, len(known) - 1)].tolist()))


def _period(
    times: Floats, start: float, end: float, groups: Ints | None, seed: int, turn: int = 0
) -> Split:
    """A row with no time is on neither side, and a group keeps its rows on one side only."""
    is_train, is_test = times < start, (times >= start) & (times < end)
    if groups is not None:

        def has(rows: Mask) -> Mask:
            return np.bincount(groups, rows) > 0

        is_drawn = (np.random.default_rng(seed).permutation(groups.max() + 1) + turn) % _TURNS == 0
        is_tested = (has(is_test) & (is_drawn | ~has(is_train)))[groups]
        is_train, is_test = is_train & ~is_tested, is_test & is_tested
    return Split(np.flatnonzero(is_train), np.flatnonzero(is_test))


def can_split_by_time(labels: Ints, times: Floats) -> bool:
    """Whether two or more of the later periods, and most of them, have rows of two classes."""
    starts = _starts_of_periods(times, 5)
    has_time, classes = ~np.isnan(times), labels.max() + 1
    cells = np.searchsorted(starts, times[has_time], "right") * classes + labels[has_time]
    later = np.bincount(cells, minlength=(1 + len(starts)) * classes).reshape(-1, classes)[1:]
    return bool((np.count_nonzero(later, axis=1) > 1).sum() >= max(2, len(later) / 2))


def _whole_groups(labels: Ints, groups: Ints, share: float, seed: int) -> Ints:
    """The rows of that share of the groups, stratified by the rarest class that each holds."""
    rarest = _rarest_classes(labels, groups)
    split = partial(train_test_split, np.arange(len(rarest)), test_size=share, random_state=seed)
    try:
        held = split(stratify=rarest)[1]
    except ValueError:  # too few groups to stratify
        held = split()[1]
    return np.flatnonzero(np.isin(groups, held))


def hold_out(
    labels: Ints, groups: Ints | None, times: Floats | None, share: float, seed: int
) -> Split:
    """The rows to train on, and the latest or else a stratified `share` to test on."""
    rows = np.arange(len(labels))
    try:
        if times is not None:
            (start,) = _times_before(times, np.array([share]))
            split = _with_every_class(
                _period(times, start, np.inf, groups, seed), labels, groups, times
            )
        elif groups is None:
            held = train_test_split(rows, test_size=share, stratify=labels, random_state=seed)[1]
            split = Split.leaving_out(held, len(labels))
        else:
            split = Split.leaving_out(_whole_groups(labels, groups, share, seed), len(labels))
    except ValueError:
        split = Split(rows, rows[:0])
    if not len(split.test) or len(np.unique(labels[split.train])) <= labels.max():
        raise Problem(
            "too_few_rows",
            f"test_size {share:g} cannot be held out: each class needs rows on both sides.",
        )
    return split
