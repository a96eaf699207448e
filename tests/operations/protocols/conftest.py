import numpy as np
import pytest


@pytest.fixture(scope="session")
def numbers(server):
    """A model of three unnamed numbers with integer labels, and rows for it."""
    rows = np.random.default_rng(0).normal(size=(300, 3))
    return server.train(rows, y=(rows @ [1, -2, 0.5]).round().clip(-1, 1).astype(int), cv=0), rows


@pytest.fixture(scope="session")
def mixed(server):
    """A model of a number and a category with text labels, and records for it."""
    colours = ["red", "blue", "écru"]
    records = [{"age": 20.5 + at % 17, "colour": colours[at % 3]} for at in range(60)]
    labels = ["érable" if row["age"] > 28 or row["colour"] == "red" else "oak" for row in records]
    return server.train(records, y=labels, cv=0), records
