"""Model files: real ones, and ones made up or altered with a digest that matches."""

import hashlib
import pickle
import re

from jurybox.registry.format import FORMAT, to_bytes
from tests.support.local import trained

LEARNED = {
    "type": "majority_vote",
    "members": [
        {"type": "boosting", "max_iter": 2, "early_stopping": True},
        {"type": "network", "max_iter": 1, "hidden_layer_sizes": [3]},
        {"type": "extra_trees", "n_estimators": 2, "calibrate": True},
    ],
    "vote": "geometric",
    "weights": "learned",
    "calibrate": True,
}
ESTIMATORS = ("logistic", "tree", "knn", {"type": "forest", "n_estimators": 2}, "majority_vote")
ESTIMATORS += (LEARNED,)
ROWS = [
    {"size": at * 1.5, "colour": ("red", "blue", None)[at % 3], "day": f"2024-01-{at % 7 + 13}"}
    for at in range(12)
]


def real(estimator, **options):
    return to_bytes(trained(ROWS, y=list("aababbabbabb"), estimator=estimator, **options))


def signed(data):
    if not (place := re.search(rb"digest\x94\x8c\x40(.{64})", data[:128], re.DOTALL)):
        return data
    digest = hashlib.sha256(data[place.end() :]).hexdigest().encode()
    return data[: place.start(1)] + digest + data[place.end() :]


def dumped(content):
    return signed(pickle.dumps({"format": FORMAT, "digest": "0" * 64} | content, protocol=4))


def altered(data, path, value):
    """The file with another value at that path of keys."""
    owner = content = pickle.loads(data)
    for key in path[:-1]:
        owner = owner[key]
    owner[path[-1]] = value
    return dumped(content)


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")
