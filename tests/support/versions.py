"""Rows to train on, and a version's file to publish."""

import uuid
from functools import cache

import numpy as np
import orjson

from jurybox.readers.payload import Payload
from jurybox.settings import Settings
from jurybox.training.request import TrainRequest, run


def rows(count=60, columns=3):
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(count, columns)).round(4)
    labels = matrix[:, 0] + generator.normal(size=count) > 0
    return {"X": matrix.tolist(), "y": labels.astype(int).tolist()}


def trained(body, report=lambda *progress: None, **settings):
    """A new version, as a job's process makes it."""
    return run(TrainRequest(Payload(orjson.dumps(body), {})), Settings(**settings), report)


@cache
def small_model():
    return trained(rows() | {"cv": 0})


def publish(registry, name="m", job=None):
    return registry.publish(name, small_model(), job or uuid.uuid4().hex)
