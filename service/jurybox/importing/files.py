"""Reading a file to import: jurybox's own, or a pickle of scikit-learn's."""

from typing import NamedTuple

from pydantic import ValidationError

from jurybox.description import new_version
from jurybox.errors import Problem
from jurybox.importing import stand_ins
from jurybox.importing.conversion import from_scikit_learn
from jurybox.importing.preparation import refuse
from jurybox.registry.format import NewVersion, claims_to_be_ours, from_bytes


class Imported(NamedTuple):
    """A version to publish, and what the user should know of it."""

    version: NewVersion
    notes: list[str]


def read_model(data: bytes, may_unpickle: bool = True) -> Imported:
    """What claims to be a jurybox file is read only as one."""
    if claims_to_be_ours(data) or not may_unpickle:
        return Imported(new_version(from_bytes(data), data), [])
    if data.startswith(b"PK\x03\x04"):  # as MLflow saves scikit-learn's models
        raise Problem(
            "unreadable_file",
            "This is a zip archive, such as a skops file. Load the model, save it with "
            "joblib.dump, and import that file.",
        )
    try:
        original = stand_ins.load(data)
    except Exception as error:  # Each decompressor has errors of its own.
        raise Problem(
            "unreadable_file", f"The file cannot be loaded as a joblib file: {_cause(error)}."
        ) from None
    try:
        stored, notes = from_scikit_learn(original)
    except Problem:
        raise
    except Exception as error:  # A pickle may hold anything, in any release's layout.
        refuse("", original, _cause(error))
    return Imported(new_version(stored), notes)


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200].rstrip(".: ")
