"""Training and scoring in this process, for property tests that need many quick runs."""

import numpy as np
import orjson

from jurybox.options import Reading
from jurybox.settings import Settings
from jurybox.tables.encoding import encode
from jurybox.tables.payload import Payload, tables
from jurybox.training.dataset import prepare
from jurybox.training.plan import Threads
from jurybox.training.request import TrainRequest
from jurybox.training.train import train

SETTINGS = Settings()


def payload_of(rows, **options):
    if isinstance(rows, str | bytes):
        return Payload(rows.encode() if isinstance(rows, str) else rows, options)
    document = {"X": rows, **options}
    return Payload(orjson.dumps(document, default=lambda array: array.tolist()))


def fit(rows, cv=0, cores=1, **options):
    """What would be stored."""
    parsed, rows = TrainRequest(payload_of(rows, cv=cv, **options)).read(SETTINGS)
    prepared = prepare(tables(rows, parsed, SETTINGS), parsed, None, SETTINGS)
    return train(prepared, parsed, SETTINGS, Threads(cores), lambda *progress: None)


def read(rows, **options):
    given, rows = payload_of(rows, **options).split(SETTINGS)
    return list(tables(rows, Reading(**given), SETTINGS))


def matrix(stored, rows, **options):
    pieces = read(rows, **options)
    return np.concatenate([encode(stored.model.inputs, piece).matrix for piece in pieces])


def probabilities(stored, rows, **options):
    return stored.model.score(matrix(stored, rows, **options)).probabilities


def classification(seed, rows=120, columns=4, classes=2):
    """Overlapping classes, in columns of unlike scales and origins."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, columns))
    logits = X @ generator.normal(size=(columns, classes)) / np.sqrt(columns)
    y = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    y[: 2 * classes] = np.tile(np.arange(classes), 2)
    return X * 10.0 ** generator.integers(-1, 2, columns) + generator.normal(size=columns), y
