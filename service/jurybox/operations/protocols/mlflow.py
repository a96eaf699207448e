"""MLflow's scoring protocol."""

from collections.abc import Iterator
from typing import Any, Literal, override

import numpy as np
from pydantic import Field

from jurybox.errors import Problem, listed, quoted
from jurybox.operations.operation import Answer, Counts, Operation, Query, Write, to_json
from jurybox.operations.prediction import predict, warnings_of
from jurybox.operations.protocols.documents import parse_document
from jurybox.operations.protocols.named_columns import as_scikit_learn_reads, column_table
from jurybox.options import Name, VersionName, validated
from jurybox.readers.payload import Payload, tables
from jurybox.readers.table import Reading, Table
from jurybox.registry.registry import Version
from jurybox.settings import Settings

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_ARRAYS = (("inputs",), ("instances",), ("dataframe_split", "data"))


class InvocationOptions(Reading):
    """In `params`, or in the query."""

    model: Name | None = None
    version: VersionName | None = None
    predict_method: Literal["predict", "predict_proba"] = Field(
        "predict", description="Whether `predictions` holds classes or probabilities."
    )
    bad_rows: Literal["error", "null"] | None = "error"


class Invocation(Operation):
    """The operation behind /invocations."""

    @override
    def read(self, payload: Payload, settings: Settings) -> Query:
        if payload.is_json:
            document = parse_document(payload.content(), settings, *_ARRAYS)
            options = validated(InvocationOptions, payload.fields | _params(document))
            rows = _tables(document, options, settings)
        else:
            options = validated(InvocationOptions, payload.fields)
            rows = tables(payload, options, settings)
        return Query(options.model or settings.default_model, options.version, rows, options)

    @override
    def answer(self, version: Version, query: Query, write: Write) -> Answer:
        model, options, counts = version.stored.model, query.options, Counts(version.name)
        rows, predictions = as_scikit_learn_reads(model.inputs, query.tables), list[Any]()
        for piece in predict(model, rows, counts, options.bad_rows != "error"):
            if options.predict_method == "predict":
                predictions += piece.labels()
            else:
                predictions += piece.nulled(piece.scores.probabilities.tolist())
        warnings = warnings_of(counts, piece.table)
        write(to_json({"predictions": predictions} | ({"warnings": warnings} if warnings else {})))
        return Answer(counts=counts)


def _params(document: dict[str, Any]) -> dict[str, Any]:
    """Those that mean something here. MLflow too ignores what a model does not take."""
    if not isinstance(params := document.get("params") or {}, dict):
        raise Problem("invalid_option", "params must be an object.")
    return {name: params[name] for name in params if name in InvocationOptions.model_fields}


def _tables(document: dict[str, Any], reading: Reading, settings: Settings) -> Iterator[Table]:
    if len(forms := [form for form in _FORMS if form in document]) != 1:
        raise Problem("invalid_rows", f"The body needs exactly one of {listed(_FORMS)}.")
    form, rows = forms[0], document[forms[0]]
    if form == "dataframe_split":
        rows, reading = _split(rows, reading)
    elif isinstance(rows, dict) and rows:
        columns = [(name, each if type(each) is list else [each]) for name, each in rows.items()]
        rows = columns[0][1]
        if len(columns) > 1 or not rows or type(rows[0]) is not list:  # else one named matrix
            yield column_table(columns, reading, settings)
            return
    if not isinstance(rows, list | np.ndarray) or not len(rows):
        raise Problem("invalid_rows", f"There are no rows in {quoted(form)}.")
    yield from tables(rows, reading, settings)


def _split(frame: Any, reading: Reading) -> tuple[Any, Reading]:
    keys = set(frame) if isinstance(frame, dict) else set()
    if keys - {"columns", "index"} != {"data"} or not isinstance(frame.get("columns") or [], list):
        raise Problem(
            "invalid_rows", "dataframe_split is an object of lists: data, and perhaps columns."
        )
    if columns := frame.get("columns"):
        reading = reading.model_copy(update={"columns": list(map(str, columns))})
    return frame["data"], reading
