"""What is found in a table, and whether its reported score is the one that new rows get."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from jurybox.errors import Problem
from tests.support import tables
from tests.support.local import fit, probabilities

FOREST = {"type": "forest", "n_estimators": 25}


def generator(seed=0):
    return np.random.default_rng(seed)


def trained(frame, **options):
    return fit(frame.write_csv(), **{"target": "y", "cv": 5} | options)


def split_of(frame, **options):
    split = trained(frame, **options).description["evaluation"]["split"]
    return split["kind"], split["columns"]


def features_of(found):
    return [feature["name"] for feature in found.description["features"]]


@pytest.mark.parametrize("make", tables.MISLEADING)
def test_the_reported_score_is_that_of_new_rows(make):
    train, new = make(generator())
    for estimator in ("logistic", FOREST):
        found = trained(train, estimator=estimator, cores=2)
        evaluation = found.description["evaluation"]
        true = roc_auc_score(new["y"], probabilities(found, new.write_csv())[:, 1])
        assert evaluation["split"]["kind"] == tables.MISLEADING[make]
        assert evaluation["metrics"]["roc_auc"]["mean"] == approx(true, abs=0.05)
        assert not {"who", "login", "card"} & set(features_of(found))
    plain = trained(train, estimator=FOREST, group=[], time="", cores=2).description["evaluation"]
    assert plain["split"]["kind"] == "shuffled"
    assert plain["metrics"]["roc_auc"]["mean"] > true + 0.05


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("levels", [(2, 3, 4), (5, 6, 7, 8), (50, 40)])
@pytest.mark.parametrize("strength", [1, 100])
def test_rows_that_coincide_by_chance_are_shuffled(seed, levels, strength):
    random = generator(seed)
    codes = [random.integers(count, size=3000) for count in levels]
    signal = sum(random.normal(size=each.max() + 1)[each] for each in codes)
    frame = pl.DataFrame({f"c{at}": [chr(0x4E00 + n) for n in x] for at, x in enumerate(codes)})
    found = trained(frame.with_columns(y=tables.drawn(random, strength * signal)))
    assert found.description["evaluation"]["split"]["kind"] == "shuffled"
    assert len(features_of(found)) == len(levels)


def test_a_town_an_age_and_a_birthday_are_plain_features():
    random = generator()
    town, age = random.integers(60, size=6000), random.integers(18, 90, 6000)
    frame = tables.measurements(random, 6000).with_columns(
        town="T" + pl.Series(town).cast(str),
        age=age,
        joined=(np.datetime64("2020-01-01") + random.integers(900, size=6000)).astype(str),
        date_of_birth=(np.datetime64("2026-01-01") - 365 * age).astype(str),
        y=tables.drawn(random, random.normal(size=60)[town] + (age - 50) / 10),
    )
    found = trained(frame.sort("date_of_birth"))
    assert found.description["evaluation"]["split"]["kind"] == "shuffled"
    assert features_of(found) == frame.columns[:-1]


def test_the_identifier_that_leaks_wins_over_the_one_that_repeats_most():
    train, _ = tables.by_number(generator(), 300)
    train = train.rename({"who": "user_id"}).with_columns(
        item_id=generator().integers(150, size=len(train))
    )
    assert split_of(train) == ("grouped", ["user_id"])


def test_every_column_that_links_rows_is_used():
    kind, columns = split_of(tables.by_either_column(generator(), 300)[0])
    assert (kind, sorted(columns)) == ("grouped", ["card", "login"])


def test_a_word_for_unknown_links_no_rows():
    train, _ = tables.by_address(generator(), 400)
    is_known = pl.Series(generator().random(len(train)) < 0.7)
    train = train.with_columns(who=pl.when(is_known).then("who").otherwise(pl.lit("guest")))
    assert split_of(train)[0] == "grouped"


@pytest.mark.parametrize("as_json", [False, True])
def test_a_column_that_is_ignored_still_splits_the_rows(as_json):
    for (train, _), column, kind in (
        (tables.by_number(generator(), 200), "who", "grouped"),
        (tables.drifting(generator(), 1000), "ordered", "time"),
    ):
        rows = train.to_dicts() if as_json else train.write_csv()
        split = fit(rows, target="y", cv=5, ignore=[column]).description["evaluation"]["split"]
        assert (split["kind"], split["columns"]) == (kind, [column])


def test_an_identifier_that_is_asked_for_stays_a_feature():
    train, _ = tables.by_address(generator(), 200)
    found = trained(train, features=["who", "a"])
    assert features_of(found) == ["who", "a"]
    assert found.description["evaluation"]["split"]["columns"] == ["who"]
    assert found.model.inputs.features[0].open_ended


def test_copies_count_once_in_the_scores():
    train, _ = tables.rare_class_copied(generator(), 1000)
    confusion = trained(train).description["evaluation"]["confusion"]
    assert np.sum(confusion, axis=1).tolist() == np.bincount(train.unique()["y"]).tolist()


def test_a_later_date_scores_as_the_last_one_that_was_fitted():
    train, _ = tables.drifting(generator(), 1000)
    rows = pl.concat([train[-1]] * 3).with_columns(
        ordered=pl.Series([train["ordered"][-1], "2090-01-01", train["ordered"][0]])
    )
    last, later, first = probabilities(trained(train), rows.write_csv())[:, 1]
    assert later == last != first


def test_a_date_that_leaves_one_class_to_test_is_not_used():
    train, _ = tables.drifting(generator(), 400)
    split = trained(train.with_columns(y=np.arange(400) < 100)).description["evaluation"]["split"]
    assert split["kind"] != "time" and "'ordered'" in split["reason"]


def test_the_options_override_what_would_be_found():
    train, _ = tables.drifting(generator(), 600)
    assert split_of(train, time="x0") == ("time", ["x0"])
    assert split_of(train, group="campaign") == ("grouped", ["campaign"])
    assert split_of(train, group="campaign", time="ordered") == ("time", ["ordered", "campaign"])
    for wrong, cause in (({"time": "campaign"}, "neither dates"), ({"group": "y"}, "target")):
        with pytest.raises(Problem, match=cause):
            trained(train, **wrong)


@pytest.mark.parametrize(
    ("level", "count", "rows", "attributes"),
    [
        ("T{}".format, 5, 45, 2),
        ("{}GB".format, 12, 5000, 1),
        ("Store {}".format, 40, 10_000, 2),
        ("J{}.9".format, 200, 4000, 0),
        (lambda n: chr(0x4E00 + n), 50, 400, 0),
    ],
)
def test_a_strong_category_is_no_identifier(level, count, rows, attributes):
    random = generator()
    codes, facts = random.integers(count, size=rows), random.normal(size=(3, count)).round(2)
    frame = tables.measurements(random, rows, 2).with_columns(
        **{f"fact{at}": facts[at][codes] for at in range(attributes)},
        kind=pl.Series(list(map(level, codes.tolist()))),
        y=tables.drawn(random, 1.3 * facts[2][codes]),
    )
    found = trained(frame)
    assert found.description["evaluation"]["split"]["kind"] == "shuffled"
    assert "kind" in features_of(found)


@pytest.mark.parametrize(("name", "people"), [(int, 15), ("P{}".format, 8)])
def test_a_study_of_few_subjects_is_grouped(name, people):
    train, _ = tables.visits(generator(), people, name, each=80, noise=0.3, habit=2.0)
    assert split_of(train.rename({"who": "subject"})) == ("grouped", ["subject"])


def test_answers_that_go_together_are_not_copies():
    random = generator()
    answers = (1.3 * random.normal(size=(3000, 1)) + 0.6 * random.normal(size=(3000, 6))).round()
    frame = pl.DataFrame(answers.clip(-2, 2)).with_columns(y=pl.sum_horizontal(pl.all()) > 0)
    assert split_of(frame) == ("shuffled", [])


@pytest.mark.parametrize(("positives", "has_extra_column"), [(3, False), (40, True)])
def test_copies_are_found_however_few_rows_they_come_from(positives, has_extra_column):
    random = generator()
    frame = tables.measurements(random, 300).with_columns(y=np.arange(300) < positives)
    frame = pl.concat([frame, frame[random.integers(positives, size=300)]])
    if has_extra_column:
        frame = frame.with_columns(loaded=random.random(600))
    confusion = trained(frame).description["evaluation"]["confusion"]
    assert np.sum(confusion, axis=1).tolist() == [300 - positives, positives]


@pytest.mark.parametrize(
    "change",
    [
        pl.col("ordered").str.replace_all("-", ""),
        pl.col("ordered").str.to_date().dt.epoch("s"),
        pl.col("ordered").str.to_date().dt.epoch("d") + 25569,
        pl.col("ordered").str.to_date().dt.truncate("1q"),
        pl.when(pl.int_range(pl.len()) % 14 > 0)
        .then("ordered")
        .otherwise(pl.col("ordered").reverse()),
        pl.col("ordered").sort_by(pl.int_range(pl.len()) % 80, maintain_order=True),
    ],
    ids=["digits", "seconds", "spreadsheet", "quarters", "strays", "series"],
)
def test_the_time_is_found_in_the_shapes_that_it_comes_in(change):
    train, _ = tables.drifting(generator(), 1000)
    assert split_of(train.drop("campaign").with_columns(ordered=change)) == ("time", ["ordered"])


def test_a_column_that_is_constant_in_an_early_fold_does_no_harm():
    train, _ = tables.drifting(generator(1), 1000)
    train = train.with_columns(year=pl.Series(2024 + (np.arange(1000) > 700)))
    warm, cold = (
        trained(train, estimator=each).description["evaluation"]["metrics"]["log_loss"]["folds"]
        for each in ("logistic", {"tol": 1e-9})
    )
    assert warm == approx(cold, abs=1e-3)


@pytest.mark.parametrize("habit", [3.0, None])
def test_returning_customers_are_fitted_unless_their_label_is_fixed(habit):
    random = generator()
    rows, _ = tables.visits(random, 300, "C{}".format, each=30, habit=habit)
    rows = rows.with_columns(day=np.datetime64("2024-01-01") + np.arange(len(rows)) // 10)
    train, later = rows[:7000], rows[7000:]
    found = trained(train, estimator=FOREST)
    reported = found.description["evaluation"]["metrics"]["roc_auc"]["mean"]
    if habit:
        true = roc_auc_score(later["y"], probabilities(found, later.write_csv())[:, 1])
        assert reported == approx(true, abs=0.05)
    else:
        assert reported < 0.75


def test_groups_that_cannot_be_left_out_are_told():
    table = "g,h,x,y\na,1,1,0\na,2,2,1\na,3,3,2\nb,3,4,0\nc,1,5,1\n"
    for group, cause in (("g", "only 2 groups"), (["g", "h"], "link all the rows")):
        warnings = fit(table, target="y", cv=5, group=group).description["warnings"]
        assert any(cause in each["message"] for each in warnings)
