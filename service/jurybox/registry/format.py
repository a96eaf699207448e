"""A version's file: one `joblib.dump` of built-in values, read without running any code.

The file is a dict whose first two items are `format` and `digest`, the SHA-256 of all the bytes
after the digest. `joblib.load` opens it anywhere. The rest is a `Stored`, whose types are
its own: replies are made from them, and can change without a new format.
"""

import hashlib
import io
import pickle
import pickletools
import re
from typing import Any, NamedTuple, NoReturn, NotRequired, Self, TypedDict

import numpy as np
import orjson
from pydantic import ValidationError, model_validator

from jurybox import __version__
from jurybox.checked import IntVector, MatrixWithGaps, Plain, require, within
from jurybox.errors import Problem
from jurybox.features.fingerprints import Seen
from jurybox.model import Model
from jurybox.registry.migrations import MIGRATIONS

FORMAT = 2
_DIGEST = re.compile(rb"\x8c\x06digest\x94\x8c\x40([0-9a-f]{64})")
_FORMAT = re.compile(rb"\x8c\x06format\x94K(.)", re.DOTALL)
_TEXT = {"SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8", "SHORT_BINBYTES", "BINBYTES", "BINBYTES8"}
_OPCODES = _TEXT | {
    *("PROTO", "FRAME", "STOP", "MARK", "MEMOIZE", "BINGET", "LONG_BINGET"),
    *("NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("EMPTY_LIST", "APPEND", "APPENDS", "EMPTY_DICT", "SETITEM", "SETITEMS"),
}
_LONGEST_SHARED = 256


class Sample(Plain):
    """A few training rows, as `Schema.encode` reads them, for the plots."""

    matrix: MatrixWithGaps
    labels: IntVector


class StoredWarning(TypedDict):
    """A warning of any code, so that codes can come and go between releases."""

    code: str
    message: str
    column: NotRequired[str]
    count: NotRequired[int]


class Record(Plain):
    """How the model came to be. Scoring needs none of it."""

    rows: int
    class_counts: list[int] | None = None
    estimator: dict[str, Any]
    warnings: list[StoredWarning] = []
    results: dict[str, Any] = {}  # such as scores and coefficients, by name, as plain JSON


class Stored(Plain):
    """What a version's file holds."""

    made_with: dict[str, str] = {"jurybox": __version__}
    model: Model
    record: Record
    options: dict[str, Any] = {}  # as they were given, for `like`
    sample: Sample | None = None
    seen: Seen | None = None

    @model_validator(mode="after")
    def _sample_fits(self) -> Self:
        if self.sample is not None:
            matrix, labels, schema = self.sample.matrix, self.sample.labels, self.model.inputs
            require(matrix.shape == (len(labels), len(schema.features)), "the sample does not fit")
            for index in schema.of_kind["category"]:
                feature, cells = schema.features[index], matrix[:, index]
                levels = len(feature.levels) + len(feature.rare_levels)
                cells = cells[~np.isnan(cells)] if feature.has_missing else cells
                require(within(cells, 0, levels), "a level is out of range")
            require(set(labels.tolist()) <= set(range(len(self.model.classes))), "unknown labels")
        return self


class NewVersion(NamedTuple):
    """A version's file, with enough to list the version without opening it."""

    data: bytes
    estimator: str
    rows: int
    metrics: dict[str, float | None]


def to_bytes(stored: Stored) -> bytes:
    """The file, in the current format."""
    import joblib  # slow to import, and serving only reads

    content = _unshared(stored.model_dump(exclude={"record", "options"}))
    # Passing through JSON makes null of undefined figures, and plain numbers of numpy's.
    as_json = {"record": dict(stored.record), "options": stored.options}
    content |= orjson.loads(orjson.dumps(as_json, option=orjson.OPT_SERIALIZE_NUMPY))
    file = io.BytesIO()
    joblib.dump({"format": FORMAT, "digest": "0" * 64} | content, file, protocol=4)
    with file.getbuffer() as data:
        place = _DIGEST.search(bytes(data[:128]))
        assert place
        data[place.start(1) : place.end(1)] = _digest(data[place.end(1) :])
    return file.getvalue()


def _unshared(value: Any) -> Any:
    """With a copy of each long text, since the loader lets only short ones be used twice."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_unshared(item) for item in value]
    is_long = isinstance(value, str) and len(value) > _LONGEST_SHARED
    return value.encode().decode() if is_long else value


def _digest(data: memoryview) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def claims_to_be_ours(data: bytes) -> bool:
    """Whether the file starts as a version's does, whole or not."""
    return bool(_FORMAT.search(data, 0, 64) or _DIGEST.search(data, 0, 128))


def from_bytes(data: bytes, what: str = "The file") -> Stored:
    """Check a file of any released format, and bring it up to the current one."""

    def refuse(reason: str) -> NoReturn:
        raise Problem("damaged_model", f"{what} cannot be loaded: {reason}.")

    number, digest = _FORMAT.search(data, 0, 64), _DIGEST.search(data, 0, 128)
    if number and ord(number[1]) > FORMAT:
        refuse(f"it has format {ord(number[1])}, and needs a newer jurybox than {__version__}")
    if not number or not digest or ord(number[1]) not in (*MIGRATIONS, FORMAT):
        refuse("it is not a jurybox model file")
    if digest[1] != _digest(memoryview(data)[digest.end(1) :]):
        refuse("it is damaged, as its digest does not match")
    try:
        _check_opcodes(data)
        content = _ValuesOnly(io.BytesIO(data)).load()
        del content["format"], content["digest"]
        for older in range(ord(number[1]), FORMAT):
            content = MIGRATIONS[older](content)
        stored = Stored.model_validate(content)
        _check_fit_for_json(stored)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        refuse(f"{'.'.join(map(str, first['loc']))[:200]} is wrong ({first['msg'][:200]})")
    except Exception as error:  # whatever a crafted file provokes
        refuse(f"it is not made of plain values ({str(error)[:200]})")
    return stored


def _check_fit_for_json(stored: Stored) -> None:
    """Whatever a reply may tell of the version can be written as JSON."""
    model = stored.model
    orjson.dumps([dict(stored.record), stored.options, stored.made_with])
    orjson.dumps([model.inputs.model_dump(), model.classes, [each.name for each in model.members]])


def _check_opcodes(data: bytes) -> None:
    """Allow only plain values, and no way for a small file to stand for a large structure."""
    shareable, is_short_text = list[bool](), False
    frame_end = 0
    for opcode, argument, position in pickletools.genops(file := io.BytesIO(data)):
        require(opcode.name in _OPCODES, f"it uses {opcode.name}")
        # Past a frame that ends inside an opcode, the unpickler reads other opcodes than these.
        if (position or 0) < frame_end:
            require(file.tell() <= frame_end and opcode.name != "FRAME", "a frame is misplaced")
        if opcode.name == "FRAME":
            frame_end = file.tell() + int(argument or 0)
        elif opcode.name == "MEMOIZE":
            shareable.append(is_short_text)
        elif opcode.name.endswith("GET"):
            require(shareable[int(argument or 0)], "it uses one value in many places")
        if opcode.name != "FRAME":
            is_short_text = isinstance(argument, str | bytes) and len(argument) <= _LONGEST_SHARED


class _ValuesOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("it names code")
