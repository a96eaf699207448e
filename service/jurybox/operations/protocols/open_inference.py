"""The Open Inference Protocol, version 2: inference, and a model's metadata."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict, override

from pydantic import ConfigDict, Field

from jurybox.checked import Options
from jurybox.errors import Problem
from jurybox.operations.operation import Answer, Counts, Operation, Query, Write, to_json
from jurybox.operations.prediction import predict, warnings_of
from jurybox.operations.protocols.documents import parse_document
from jurybox.operations.protocols.named_columns import as_scikit_learn_reads, column_table
from jurybox.operations.protocols.tensors import (
    Datatype,
    Parameters,
    Tensor,
    as_rows,
    datatype_of,
    fault,
    flat_values,
    labels_of,
    parameter,
)
from jurybox.options import validated
from jurybox.readers.payload import Payload, tables
from jurybox.readers.table import Reading, Table
from jurybox.registry.registry import Registry, Version
from jurybox.settings import Settings

JSON_LENGTH = "inference-header-content-length"  # of a body whose tensors follow as raw bytes
_READING = Reading()


class RequestedOutput(TypedDict):
    """An output that the reply should hold."""

    name: Literal["predict", "predict_proba"]
    parameters: NotRequired[Parameters]


class InferenceRequest(Options):
    """One input that holds the rows, or one for each column, named after it."""

    model_config = ConfigDict(
        extra="ignore",  # clients add keys of their own
        json_schema_extra={
            "examples": [
                {"inputs": [{"name": "X", "datatype": "FP64", "shape": [1, 2], "data": [3.0, 5.5]}]}
            ]
        },
    )
    id: str | None = None
    parameters: Parameters = None
    inputs: list[Tensor] = Field(min_length=1)
    outputs: list[RequestedOutput] | None = Field(
        None, max_length=2, description="By default only `predict`."
    )


class InferenceReply(TypedDict):
    """`parameters.warnings` tells of values that were missing or unseen."""

    model_name: str
    model_version: str
    id: str
    parameters: dict[str, str]
    outputs: list[Tensor]


@dataclass(frozen=True, slots=True)
class Inference(Operation):
    """The operation behind /infer. `json_length` is given when raw tensors follow the JSON."""

    model: str
    version: int | str | None
    json_length: bytes | None

    @override
    def read(self, payload: Payload, settings: Settings) -> Query:
        body, given = payload.content(), self.json_length
        if given is not None and not (given.isdigit() and len(given) < 20):
            raise Problem("bad_request", "Inference-Header-Content-Length must be a whole number.")
        length = len(body) if given is None else int(given)
        document = parse_document(body[:length], settings, ("inputs", 0, "data"))
        request = validated(InferenceRequest, document)
        rows = _tables(request, memoryview(body)[length:], settings)
        return Query(self.model, self.version, rows, request)

    @override
    def answer(self, version: Version, query: Query, write: Write) -> Answer:
        model, request, counts = version.stored.model, query.options, Counts(version.name)
        (piece,) = predict(model, as_scikit_learn_reads(model.inputs, query.tables), counts)
        outputs, raw = [], list[bytes]()
        all_binary = parameter(request.parameters, "binary_data_output")
        # The protocol gives every output by default, but MLServer's clients decode only one.
        for asked in request.outputs or [{"name": "predict"}]:
            binary = parameter(asked.get("parameters"), "binary_data", all_binary) is True
            output: Any = _output(asked["name"], model.classes, counts.rows)
            if asked["name"] == "predict":
                data = labels_of(model.classes, piece.scores.winners, binary)
            else:
                values = piece.scores.probabilities.ravel()
                data = values.tobytes() if binary else values
            if binary:
                output["parameters"] = {"binary_data_size": len(data)}
                raw.append(data)
            else:  # the content type tells MLServer's client which codec to use
                output |= {"parameters": {"content_type": "np"}, "data": data}
            outputs.append(output)

        warnings = " ".join(each["message"] for each in warnings_of(counts, piece.table))
        reply = InferenceReply(
            model_name=version.name,
            model_version=str(version.number),
            id=os.urandom(16).hex() if request.id is None else request.id,
            parameters={"warnings": warnings} if warnings else {},
            outputs=outputs,
        )
        for part in (text := to_json(reply), *raw):
            write(part)
        if raw:
            return Answer("application/octet-stream", counts, {JSON_LENGTH: str(len(text))})
        return Answer(counts=counts)


def _tables(request: InferenceRequest, binary: memoryview, settings: Settings) -> Iterator[Table]:
    inputs = request.inputs
    values = list(flat_values(inputs, binary))
    if len(inputs) == 1 and parameter(request.parameters, "content_type") != "pd":
        yield from tables(as_rows(values[0], inputs[0]["shape"][-1]), _READING, settings)
        return
    for tensor in inputs:
        if math.prod(tensor["shape"][1:]) != 1:
            raise fault(tensor, "is one of the table's columns, so it needs the shape [rows, 1]")
    columns = [(tensor["name"], each) for tensor, each in zip(inputs, values, strict=True)]
    yield column_table(columns, _READING, settings)


class TensorMetadata(TypedDict):
    """A tensor's name, type and shape, in which -1 is any number of rows."""

    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(TypedDict):
    """A model's versions, and the tensors that it takes and gives."""

    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


def _output(name: str, classes: list[Any], rows: int) -> TensorMetadata:
    if name == "predict":
        return {"name": name, "datatype": datatype_of(classes[0]), "shape": [rows, 1]}
    return {"name": name, "datatype": "FP64", "shape": [rows, len(classes)]}


def metadata(registry: Registry, version: Version) -> ModelMetadata:
    """One input for a model of numbers alone, and otherwise one for each feature."""
    model = version.stored.model
    inputs = [
        TensorMetadata(
            name=each.name, datatype="FP64" if each.kind == "number" else "BYTES", shape=[-1, 1]
        )
        for each in model.inputs.features
    ]
    if all(each["datatype"] == "FP64" for each in inputs):
        inputs = [TensorMetadata(name="X", datatype="FP64", shape=[-1, len(inputs)])]
    return ModelMetadata(
        name=version.name,
        versions=list(map(str, registry.history(version.name).versions)),
        platform="jurybox",
        inputs=inputs,
        outputs=[_output(name, model.classes, -1) for name in ("predict", "predict_proba")],
    )
