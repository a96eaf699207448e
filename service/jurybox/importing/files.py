"""Reading a file to import: jurybox's own, or a pickle of scikit-learn's."""

import io
import warnings
from typing import NamedTuple

import joblib
from pydantic import ValidationError
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError

from jurybox.description import Description
from jurybox.errors import Problem
from jurybox.importing.conversion import from_scikit_learn
from jurybox.importing.preparation import refuse
from jurybox.registry.format import claims_to_be_ours, from_bytes, to_bytes


class Imported(NamedTuple):
    data: bytes  # a version's file
    description: Description
    notes: list[str]


def read_model(data: bytes, may_unpickle: bool = True) -> Imported:
    """Unpickling runs the file's code, so what claims to be a jurybox file is never unpickled."""
    if claims_to_be_ours(data) or not may_unpickle:
        return Imported(data, from_bytes(data).description, [])
    if data.startswith(b"PK\x03\x04"):  # as MLflow saves scikit-learn's models
        raise Problem(
            "unreadable_file",
            "This is a zip archive, such as a skops file. Load the model, save it with "
            "joblib.dump, and import that file.",
        )
    with warnings.catch_warnings(record=True) as caught:
        # Made-up rows have no column names, of which every step would complain.
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", InconsistentVersionWarning)
        try:
            original = joblib.load(io.BytesIO(data))
        except Exception as error:
            raise Problem(
                "unreadable_file", f"The file cannot be loaded by joblib: {_cause(error)}."
            ) from None
        try:
            stored, notes = from_scikit_learn(original)
        except Problem:
            raise
        except NotFittedError:
            refuse("", original, "it has not been fitted")
        except Exception as error:  # a pickle may hold anything, in any release's layout
            refuse("", original, _cause(error))
    if caught:
        notes.append(
            f"The file is from scikit-learn {vars(caught[0].message)['original_sklearn_version']}, "
            f"and was checked as {stored.made_with['scikit-learn']} reads it."
        )
    return Imported(to_bytes(stored), stored.description, notes)


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200].rstrip(".: ")
