"""Training and scoring in this process, for property tests that need many quick runs."""

from functools import partial

import numpy as np
import orjson

from jurybox.description import Described
from jurybox.features.transforms import transformed
from jurybox.readers.payload import Payload, tables
from jurybox.readers.table import Reading
from jurybox.settings import Settings
from jurybox.training.dataset import prepare
from jurybox.training.fitting import Threads
from jurybox.training.request import TrainRequest
from jurybox.training.train import train

SETTINGS = Settings()


def payload_of(rows, **options):
    if isinstance(rows, str | bytes):
        return Payload(rows.encode() if isinstance(rows, str) else rows, options)
    document = {"X": rows, **options}
    return Payload(orjson.dumps(document, default=lambda array: array.tolist()))


def trained(rows, cv=0, cores=1, **options):
    """What would be stored."""
    parsed, rows = TrainRequest(payload_of(rows, cv=cv, **options)).read(SETTINGS)
    prepared = prepare(partial(tables, rows, parsed, SETTINGS), parsed, None, SETTINGS)
    return train(prepared, parsed, SETTINGS, Threads(cores), lambda *progress: None)


def fit(rows, **options):
    """The model with its description."""
    return Described.of(trained(rows, **options))


def read(rows, **options):
    given, rows = payload_of(rows, **options).split(SETTINGS)
    return list(tables(rows, Reading(**given), SETTINGS))


def encoded(stored, rows, **options):
    schema, takes_gaps = stored.model.inputs, stored.model.takes_gaps
    return np.vstack([schema.encode(piece, takes_gaps).matrix for piece in read(rows, **options)])


def matrix(stored, rows, **options):
    """What the first member's scorer is given."""
    return transformed(stored.model.members[0].transforms, encoded(stored, rows, **options))


def probabilities(stored, rows, **options):
    model = stored.model
    pieces = (model.inputs.encode(piece, model.takes_gaps) for piece in read(rows, **options))
    return np.vstack([model.score(each.matrix, each.texts).probabilities for each in pieces])


def classification(seed, rows=120, columns=4, classes=2):
    """Overlapping classes, in columns of unlike scales and origins."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, columns))
    logits = X @ generator.normal(size=(columns, classes)) / np.sqrt(columns)
    y = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    y[: 2 * classes] = np.tile(np.arange(classes), 2)
    return X * 10.0 ** generator.integers(-1, 2, columns) + generator.normal(size=columns), y
