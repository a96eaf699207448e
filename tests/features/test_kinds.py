import datetime

import numpy as np
import pytest

from jurybox.errors import Problem
from jurybox.features.preparing import term_labels
from tests.support.local import fit, matrix


def table(cells, name="v", separator=","):
    lines = [f'"{cell}"{separator}{n % 5}{separator}{n % 2}' for n, cell in enumerate(cells)]
    return "\n".join([separator.join([name, "other", "y"]), *lines])


def learnt(cells, name="v", **options):
    """The column's feature, or the warning that left it out."""
    stored = fit(table(cells, name), target="y", **options)
    first = stored.model.inputs.features[0]
    return first if first.name != "other" else stored.description["warnings"][-1]["message"]


def values(cells, separator=",", **options):
    text = table(cells, separator=separator)
    stored = fit(text, target="y", ignore=["other"], **options)
    return matrix(stored, text, **options)[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["007", "07", "7"], ["007", "07", "7"]),
        (["NA", "EU", "APAC"], ["APAC", "EU", "NA"]),
        (["red", " Red ", "red", "blue"], ["blue", "red"]),
        (["é", "e\u0301", "a"], ["a", "é"]),
        (["a", "A", "a"], ["A", "a"]),
        (["1", "2", "many", "10"], ["1", "10", "2", "many"]),
    ],
)
def test_levels(cells, levels):
    assert learnt(cells).levels == levels


def test_categorical_keeps_spellings_and_sorts_numbers_by_value():
    assert learnt(["a", "A", "b"], categorical=["v"]).levels == ["A", "a", "b"]
    assert learnt(["10", "2", "1.10", "1.1"], categorical=["v"]).levels == [
        "1.1",
        "1.10",
        "2",
        "10",
    ]


def test_a_missing_category_is_a_level():
    assert term_labels(learnt(["a", "", "b", "a"])) == ["a", "b", "(missing)"]


def test_rare_levels_are_pooled():
    cells = [f"common{n % 3}" for n in range(300)] + [f"rare{n}" for n in range(40)]
    assert term_labels(learnt(cells)) == ["common0", "common1", "common2", "(other)"]
    assert (
        len(
            term_labels(
                learnt(
                    [f"level{n % 3000}" for n in range(30_000)], estimator={"max_iter": 0}, group=[]
                )
            )
        )
        == 1001
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "n/a", "?", "3", "8", ""], [1, 3, 3, 3, 3, 8, 3]),
        (["1,5", "2", "1.234,5", "1.000"], [1.5, 2, 1234.5, 1000]),
        (["1,234.5", "2", "1,000"], [1234.5, 2, 1000]),
        (["1 234,5", "1\u00a0000", "1'234'567"], [1234.5, 1000, 1234567]),
        (["$1,200", "-$3", "(4)", "5 €", "−6", "7-", "１.５"], [1200, -3, -4, 5, -6, -7, 1.5]),
        (["12.3%", "5 %"], [0.123, 0.05]),
        (["1e3", "+2", ".5", "1,5E2"], [1000, 2, 0.5, 150]),
        (["1,23,456", "7"], [123456, 7]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    assert values(cells) == expected


@pytest.mark.parametrize("mark", ".,")
def test_an_ambiguous_mark_is_refused_until_an_option_settles_it(mark):
    cells = [f"1{mark}234", f"2{mark}500"]
    with pytest.raises(Problem, match=r"line 2, column 'v'.*decimal="):
        values(cells, ";")
    assert values(cells, ";", decimal=mark) == [1.234, 2.5]
    assert values(cells, ";", decimal=".,".replace(mark, "")) == [1234, 2500]


def test_points_beside_quoted_decimal_commas_are_decimal_points():
    text = 'heat,beer,y\n"27,3",25.461,0\n"24,82",28.972,1\n'
    stored = fit(text, target="y")
    assert matrix(stored, text).tolist() == [[27.3, 25.461], [24.82, 28.972]]
    assert "decimal points" in stored.description["warnings"][0]["message"]
    assert matrix(stored, "heat;beer\n27,3;25.461\n").tolist() == [[27.3, 25.461]]


@pytest.mark.parametrize("odd", ["about 5", "#DIV/0!", "inf"])
def test_one_bad_cell_among_numbers_is_refused(odd):
    with pytest.raises(Problem, match="line 302, column 'v'"):
        learnt([*range(300), odd])


def test_a_fraction_after_many_whole_numbers():
    assert values([*range(30_000), 1.5])[-1] == 1.5


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT00:00:00Z"],
)
def test_dates_become_days(form):
    dates = [datetime.date(1970, 1, 1) + datetime.timedelta(days) for days in (19_724, 19_750)]
    assert values([date.strftime(form) for date in dates]) == [19_724, 19_750]


def test_times_and_zones():
    assert values(["1970-01-02 06:00", "1970-01-02T06:00:00+12:00", "1/1/1970 6:00 PM"]) == [
        1.25,
        0.75,
        0.75,
    ]


def test_the_order_of_day_and_month_is_never_guessed():
    cells = ["01/02/1970", "01/03/1970"]
    with pytest.raises(Problem, match="date_order"):
        values(cells)
    assert values(cells, date_order="dmy") == [31, 59]
    with pytest.raises(Problem, match="one order"):
        values(["13/01/1970", "01/13/1970"])
    day_first = fit(table(["13/01/1970", "01/03/1970"]), target="y")
    assert matrix(day_first, {"v": "01/02/1970", "other": 1})[0, 1] == 31


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("id", range(40), "identifier"),
        ("PassengerId", range(40), "identifier"),
        ("", range(40), "identifier"),
        ("order no", range(100, 140), "identifier"),
        ("code", [f"X{n}" for n in range(40)], "identifier"),
        ("note", [f"some words about {n}" for n in range(40)], "free text"),
        ("v", [7] * 40, "constant"),
        ("v", ["", "NA"] * 20, "empty"),
    ],
)
def test_columns_that_are_left_out(name, cells, reason):
    assert reason in learnt(cells, name)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", [1, 2, 3, 4]),
        ("paid", range(40)),
        ("store_id", [1, 2, 3] * 20),
        ("id", np.arange(40) / 3),
    ],
)
def test_an_identifier_needs_both_its_name_and_its_values(name, cells):
    assert learnt(cells, name).kind == "number"


def test_features_overrides_what_is_left_out():
    assert learnt(range(40), "id", features=["id"]).name == "id"
    assert learnt([f"X{n}" for n in range(40)], features=["v", "other"]).kind == "category"


def test_rows_with_no_label_are_counted():
    description = fit("x,y\n1,a\n2,\n3,b\n4, \n", target="y").description
    assert (description["rows"], description["warnings"][0]["count"]) == (2, 2)


@pytest.mark.parametrize("cells", [["no", "yes"] * 20, [n % 2 * 100 + n for n in range(40)]])
def test_a_column_that_gives_the_label_away_is_pointed_out(cells):
    (warning,) = fit(table(cells), target="y").description["warnings"]
    assert (warning["code"], warning["column"]) == ("label_leak", "v")


@pytest.mark.parametrize("name", ["__index_level_0__", "level_0", "...1", "rownum", "PASSENGERID"])
def test_the_row_counters_of_other_tools_are_identifiers(name):
    assert "identifier" in learnt(range(1, 80, 2), name)


def test_an_index_that_starts_again_is_an_identifier():
    assert "identifier" in learnt([*range(20), *range(20)], "")


@pytest.mark.parametrize(
    ("name", "people", "options"),
    [
        ("customer_id", 60, {"ignore": ["customer_id"]}),
        ("customer_id", 60, {"features": ["other"]}),
        ("patient_id", 12, {}),
        ("patientid", 60, {}),
        ("customer_no", 60, {}),
        ("customer", 40, {}),
    ],
)
def test_the_identifier_that_repeats_most_groups_the_folds(name, people, options):
    lines = [
        f"{max(n, 1)},{'c' * (name == 'customer')}{n % people},{n % 7},{n % 2}" for n in range(360)
    ]
    stored = fit("\n".join([f"order_id,{name},other,y", *lines]), target="y", cv=2, **options)
    assert stored.description["evaluation"]["group"] == name


def test_one_slip_does_not_turn_thousands_into_decimals():
    with pytest.raises(Problem, match="'45,00'"):
        values([f"42,{n}" for n in range(100, 130)] + ["45,00"])


def test_the_decimal_mark_of_training_settles_a_lone_row():
    stored = fit("pay\trate\ty\n86.499\t2,5\t0\n20.500\t3,25\t1\n", target="y")
    for rows in ("pay\trate\n80.000\t3,125\n", {"pay": "80.000", "rate": "3,125"}):
        assert matrix(stored, rows).tolist() == [[80_000, 3.125]]
    mixed = [{"pay": 80_000, "rate": 3.125}, {"pay": 1, "rate": "2,5"}]
    assert matrix(stored, mixed).tolist() == [[80_000, 3.125], [1, 2.5]]
    with pytest.raises(Problem, match="unlike those in training"):
        matrix(stored, "pay,rate\n80000,3.125\n")


def test_levels_and_labels_are_not_rewritten():
    levels = ["1", "1,000", "250", "250.0"]
    stored = fit(table(levels), target="y", categorical=["v"])
    assert stored.model.inputs.features[0].levels == levels
    assert matrix(stored, [["1.0", 1], ["250.0", 1]])[:, 1].tolist() == [1, 4]
    labels = ["1.0", "3.1", "3.10"]
    assert fit([[1], [2], [3]], y=labels).model.classes == labels
    assert fit('x,y\n1,"1,000"\n2,"5,000"\n', target="y").model.classes == ["1,000", "5,000"]
    assert fit("x,y\n1,0.000000e+00\n2,1.000000e+00\n", target="y").model.classes == [0, 1]


def test_a_flag_that_is_set_or_blank_is_a_category():
    assert term_labels(learnt([1, "", 1, ""])) == ["1", "(missing)"]


def test_a_padded_age_among_many_is_a_number():
    assert values([*range(18, 90), "07"])[-1] == 7


def test_more_ways_to_write_a_date():
    cells = ["1970-02", "Mar 1970", "13. 1. 1970", "1970-01-02 12:00:00 GMT", "31/12/69"]
    assert values(cells) == [31, 59, 12, 1.5, -1]
