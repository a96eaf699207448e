"""The operation behind /evaluate: a stored version, scored on new labelled rows."""

from typing import override

import numpy as np

from jurybox.checked import Ints
from jurybox.errors import Problem, listed, notice, quoted
from jurybox.features.levels import (
    NO_LABEL,
    UNKNOWN_LABEL,
    ClassIndex,
    count_labels,
    require_one_each,
)
from jurybox.metrics import assess
from jurybox.model import Model
from jurybox.operations.operation import Answer, Counts, Operation, Query, Write, to_json
from jurybox.operations.prediction import predict, warnings_of
from jurybox.options import EvaluateOptions, validated
from jurybox.readers.payload import Payload, tables
from jurybox.registry.registry import Version
from jurybox.scoring.scores import joined
from jurybox.settings import Settings


class Evaluating(Operation):
    """Scores and curves of a version, on labelled rows."""

    @override
    def read(self, payload: Payload, settings: Settings) -> Query:
        given, rows = payload.split(settings)
        options = validated(EvaluateOptions, given)
        model = options.model or settings.default_model
        return Query(model, options.version, tables(rows, options, settings), options)

    @override
    def answer(self, version: Version, query: Query, write: Write) -> Answer:
        model, options, counts = version.stored.model, query.options, Counts(version.name)
        parts, cells = [], options.y or []
        for piece in predict(model, query.tables, counts):
            parts.append(piece.scores)
            if options.y is None:
                cells += piece.column(_target(model, options.target), "target")
        require_one_each(len(cells), counts.rows, "y")
        labels, warnings = _labels(model, cells), warnings_of(counts, piece.table)
        used = np.flatnonzero(labels != NO_LABEL)
        if count := counts.rows - len(used):
            message = f"{count:,} rows with no label were left out."
            warnings.append(notice("rows_ignored", message, count=count))
        # An imported model does not know its training rows, so its baseline comes from these.
        own_counts = np.bincount(labels[used], minlength=len(model.classes)).tolist()
        class_counts = version.stored.record.class_counts or own_counts
        reply = {"model": version.name, "version": version.number, "classes": model.classes}
        if len(model.classes) == 2:
            reply["positive"] = model.classes[model.positive]
        if model.threshold is not None:
            reply["threshold"] = model.threshold
        assessment = assess(model, labels[used], joined(parts).take(used), class_counts)
        write(to_json({**reply, **assessment, "warnings": warnings}))
        return Answer()


def _target(model: Model, target: str | None) -> str:
    if (name := target or model.inputs.target) is None:
        raise Problem(
            "invalid_option", "Give the labels as y, or name the column that holds them as target."
        )
    return name


def _labels(model: Model, cells: list[object]) -> Ints:
    if not count_labels(cells):
        raise Problem("invalid_labels", "No row has a label.")
    labels = ClassIndex(model.classes).indices(cells)
    if (labels == UNKNOWN_LABEL).any() or (labels == NO_LABEL).all():
        row = int(labels.argmin())
        raise Problem(
            "invalid_labels",
            f"Row {row + 1} has the label {quoted(cells[row])}, but the model's classes are "
            f"{listed(model.classes)}.",
        )
    return labels
