"""Made-up tables whose rows hang together, each with the new rows that a model of it will meet.

A maker takes a random generator and gives (training rows, new rows). The label is `y`.
"""

import numpy as np
import polars as pl


def drawn(generator, log_odds):
    return (log_odds > generator.logistic(size=len(log_odds))).astype(int)


def measurements(generator, rows, count=5, prefix="x"):
    values = generator.normal(size=(rows, count)).round(3)
    return pl.DataFrame(values, [f"{prefix}{at}" for at in range(count)], orient="row")


def independent(generator, rows=1000, intercept=0.0):
    def table(rows):
        frame = measurements(generator, rows)
        signal = (0.8 * frame["x0"] - 0.5 * frame["x1"]).to_numpy()
        return frame.with_columns(y=drawn(generator, signal + intercept))

    return table(rows), table(10_000)


def mixed(generator, frame):
    return frame[generator.permutation(len(frame))]


def rare_class_copied(generator, rows=3000):
    train, new = independent(generator, rows, intercept=-2)
    rare = train.filter(y=1)
    copies = rare[generator.integers(len(rare), size=rows - 2 * len(rare))]
    return mixed(generator, pl.concat([train, copies])), new


def exports_overlap(generator, rows=2000):
    """Two exports were pasted together, and the rows were then numbered."""
    train, new = independent(generator, rows)
    return pl.concat([train, train[rows // 2 :]]).with_row_index("id"), new


def visits(generator, people, name, each=4, noise=0.0, habit=None):
    """With no `habit` a person has one label, and otherwise a leaning of that spread."""

    def table(people, first):
        traits = measurements(generator, people, 4, "trait").to_numpy()
        who = np.repeat(np.arange(people), 1 + generator.poisson(each - 1, people))
        frame = measurements(generator, len(who), 2)
        leaning = 0.8 * traits[:, 0] - 0.7
        y = drawn(generator, leaning)[who]
        if habit is not None:
            leaning += habit * generator.normal(size=people)
            y = drawn(generator, leaning[who] + 0.5 * frame["x0"].to_numpy())
        seen = (traits[who] + noise * generator.normal(size=(len(who), 4))).round(3)
        frame = frame.hstack(pl.DataFrame(seen, list("abcd"), orient="row")).with_columns(y=y)
        numbers = first + generator.permutation(people)[who]
        if name is not None:
            frame = frame.with_columns(who=pl.Series([name(each) for each in numbers.tolist()]))
        return mixed(generator, frame)

    return table(people, 1), table(15_000 // each, people + 1)


def by_address(generator, people=1500):
    return visits(generator, people, "{}@example.org".format)


def by_number(generator, people=1500):
    return visits(generator, people, int, noise=0.1)


def by_habit(generator, people=1500):
    return visits(generator, people, "C{:05d}".format, each=6, habit=2.0)


def by_traits_alone(generator, people=1500):
    return visits(generator, people, None)


def by_device(generator, people=400):
    return visits(generator, people, "unit-{}".format, each=40, noise=0.2, habit=2.0)


def by_either_column(generator, people=1500):
    """Each person has two logins, and one card for both."""

    def named(frame):
        login = pl.Series(generator.integers(2, size=len(frame))).cast(str)
        is_known = pl.Series(generator.random(len(frame)) < 0.7)
        card = pl.when(is_known).then("card-" + pl.col("who"))
        return frame.with_columns(login=pl.col("who") + "@site" + login, card=card).drop("who")

    return tuple(map(named, visits(generator, people, str, each=5, noise=0.1)))


def drifting(generator, rows=6000):
    """The rate of `y` swings, and a campaign lasts four weeks."""

    def table(rows, first, days):
        day = np.sort(generator.integers(first, first + days, rows))
        frame = measurements(generator, rows)
        y = drawn(generator, 0.6 * frame["x0"].to_numpy() + 1.5 - 3 * np.minimum(day, 500) / 500)
        dates = (np.datetime64("2024-03-01") + day).astype(str)
        return frame.with_columns(ordered=dates, campaign="c" + pl.Series(day // 28).cast(str), y=y)

    return table(rows, 0, 700), table(10_000, 700, 70)


def newest_first(generator, rows=6000):
    train, new = drifting(generator, rows)
    return train.reverse(), new


def reviews(generator, rows=600):
    """Two words of a review's eight give its mood, and the price says a little more."""
    moods = [["awful", "broken", "late", "rude"], ["lovely", "quick", "sturdy", "kind"]]
    filler = [f"{a}{b}" for a in ("ba", "ke", "lo", "mi", "su") for b in "dgnrt"]

    def table(rows):
        liked, price = generator.integers(2, size=(rows, 2)), generator.normal(size=rows).round(2)
        texts = [
            " ".join([*generator.choice(filler, 6), *(generator.choice(moods[at]) for at in own)])
            for own in liked
        ]
        y = drawn(generator, 3 * (liked.sum(axis=1) - 1) - price)
        return pl.DataFrame({"review": texts, "price": price, "y": y})

    return table(rows), table(3000)


MISLEADING = {
    rare_class_copied: "grouped",
    exports_overlap: "grouped",
    by_address: "grouped",
    by_number: "grouped",
    by_habit: "grouped",
    by_traits_alone: "grouped",
    by_device: "grouped",
    by_either_column: "grouped",
    drifting: "time",
    newest_first: "time",
}
