"""Fuzz the model loader. A file must be refused, or else be safe to describe and to score.

pip install atheris
python -m tests.support.fuzz_loader -max_total_time=120
"""

import os
import pickle
import struct
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

# With kernels that check their indices, a read out of range is an error.
_kernels = tempfile.TemporaryDirectory()
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": _kernels.name}

_COMPILED = [  # numba cannot compile instrumented code
    ".".join(path.with_suffix("").parts[1:])
    for path in Path("service").rglob("*.py")
    if "@compiled" in path.read_text()
]
with atheris.instrument_imports(include=["jurybox"], exclude=_COMPILED):
    import orjson

    from jurybox.description import describe
    from jurybox.errors import Problem
    from jurybox.operations.operation import to_json
    from jurybox.operations.prediction import Prediction
    from jurybox.readers.payload import Payload
    from jurybox.registry.format import from_bytes
    from jurybox.registry.history import Published
    from jurybox.registry.registry import Version
    from jurybox.settings import Settings
    from tests.support.model_files import ESTIMATORS, ROWS, dumped, real, signed

FILES = [real(estimator) for estimator in ESTIMATORS]
FILES += [path.read_bytes() for path in Path("tests/registry/stored/format-1").glob("*/*.joblib")]
SETTINGS = Settings()
ENTRY = Published(time="", version=1, job="0", estimator="", rows=0, metrics={})
FLOATS = [0.0, -1.0, 0.5, 1e-320, 1e18, 1e308, -1e308, float("inf"), float("nan")]
INTEGERS = [0, 1, 2, 3, -1, -2, 100, 2**31 - 1]
VALUES = [*FLOATS, *INTEGERS, 2**63, 10**30, None, True, b"", "", "a", "\ud800", "x" * 300]
VALUES += ["number", "date", "category", "size", "colour", "one_hot", "fill", "trees", "dmy"]


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def with_bytes_changed(data, choices):
    data = bytearray(data)
    for _ in range(choices.ConsumeIntInRange(1, 4)):
        at, dropped = choices.ConsumeIntInRange(0, len(data)), choices.ConsumeIntInRange(0, 9)
        added = dropped if choices.ConsumeBool() else choices.ConsumeIntInRange(0, 9)
        data[at : at + dropped] = choices.ConsumeBytes(added)
    return signed(bytes(data))


def with_values_changed(data, choices):
    """Changed bytes seldom leave a pickle whole, so this reaches the later checks."""
    content = pickle.loads(data)
    part = content["model"] if choices.ConsumeIntInRange(0, 3) else content
    for _ in range(choices.ConsumeIntInRange(1, 3)):
        owner, key = choices.PickValueInList(list(places(part)))
        if key == "bytes" and isinstance(old := owner[key], bytes):
            kind, values = ("<d", FLOATS) if owner.get("dtype") == "<f8" else ("<i", INTEGERS)
            new = struct.pack(kind, choices.PickValueInList(values))
            at = choices.ConsumeIntInRange(0, len(old)) // len(new) * len(new)
            owner[key] = old[:at] + new + old[at + len(new) :]
        elif choices.ConsumeIntInRange(0, 5):
            owner[key] = choices.PickValueInList([*VALUES, [], {}])
        else:
            del owner[key]
    return dumped(content)


def one_input(seed):
    choices = atheris.FuzzedDataProvider(seed)
    change = choices.PickValueInList([with_bytes_changed, with_values_changed])
    data = change(choices.PickValueInList(FILES), choices)
    try:
        stored = from_bytes(data)
        to_json(
            [
                describe(stored.model, stored.record),
                [each.example() for each in stored.model.inputs.features],
            ]
        )
        if stored.sample is not None:
            stored.model.score(stored.sample.matrix)
        operation, payload = Prediction(True), Payload(orjson.dumps({"X": ROWS, "explain": True}))
        operation.answer(Version("m", ENTRY, stored, 0), operation.read(payload, SETTINGS), len)
    except Problem as problem:
        to_json(problem.detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=128", "-timeout=20"], one_input)
    atheris.Fuzz()
