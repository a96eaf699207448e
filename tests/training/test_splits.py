import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold

from jurybox.options import TrainOptions
from jurybox.training.groups import union
from jurybox.training.splits import hold_out, make_folds

seeds = st.integers(0, 10**6)


def table(seed, rows, groups):
    generator = np.random.default_rng(seed)
    labels = np.append([0, 1, 2], generator.choice(3, rows - 3, p=[0.7, 0.27, 0.03]))
    times = np.where(generator.random(rows) < 0.05, np.nan, generator.integers(40, size=rows))
    return labels, union([generator.integers(groups, size=rows)]), times


def folds_of(labels, groups, times):
    return make_folds(labels, [0, 1, 2], groups, times, TrainOptions())[0]


@given(seeds, st.sampled_from([12, 60, 3000]), st.sampled_from([3, 20, 2000]), st.booleans())
def test_no_group_or_later_row_is_on_the_wrong_side(seed, rows, count, is_by_time):
    labels, groups, times = table(seed, rows, count)
    folds = folds_of(labels, groups, times if is_by_time else None)
    tested = [row for fold in folds for row in fold.test]
    assert len(tested) == len(set(tested))
    for train, test in folds:
        assert len(test) and set(labels[train]) == {0, 1, 2}
        assert not set(groups[train]) & set(groups[test])
        # A class that would be absent lends one row to the fit.
        is_own = np.bincount(labels[train])[labels[train]] > 1
        assert not is_by_time or (times[train][is_own] < times[test].min()).all()


def test_few_groups_have_the_folds_of_scikit_learn():
    labels, groups, _ = table(0, 1000, 100)
    expected = StratifiedGroupKFold(5, shuffle=True, random_state=0).split(labels, labels, groups)
    for fold, (_, test) in zip(folds_of(labels, groups, None), expected, strict=True):
        assert fold.test.tolist() == test.tolist()


def test_many_groups_give_even_folds():
    labels, groups, _ = table(0, 20_000, 5000)
    counts = np.array([np.bincount(labels[test]) for _, test in folds_of(labels, groups, None)])
    assert counts.sum() == 20_000
    assert (np.abs(counts / counts.mean(axis=0) - 1) < 0.1).all()


def test_the_later_half_is_tested_and_the_latest_rows_are_held_out():
    labels, times = np.arange(100) % 3, np.arange(100.0)[::-1]
    folds = folds_of(labels, None, times)
    assert [sorted(times[test]) for _, test in folds] == np.arange(50, 100).reshape(5, 10).tolist()
    assert [len(train) for train, _ in folds] == [50, 60, 70, 80, 90]
    assert hold_out(labels, None, times, 0.15, 0).test.tolist() == list(range(15))


def test_shared_values_chain_rows_together():
    first, second = np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 1, 2, 3, 4])
    assert union([first, second]).tolist() == [0, 0, 0, 0, 1, 2]
