"""The operation behind /evaluate: a stored version, scored on new labelled rows."""

from typing import override

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.errors import Notice, Problem, listed, notice, quoted
from jurybox.features.fingerprints import fingerprints
from jurybox.features.levels import (
    NO_LABEL,
    UNKNOWN_LABEL,
    ClassIndex,
    Names,
    count_labels,
    require_one_each,
)
from jurybox.features.schema import Feature, Schema
from jurybox.features.weights import checked_weights
from jurybox.metrics.assessment import assess
from jurybox.metrics.scorecard import Truth
from jurybox.model import Model
from jurybox.operations.operation import Answer, Counts, Operation, Query, Write, to_json
from jurybox.operations.prediction import Predicted, predict, warnings_of
from jurybox.options import EvaluateOptions, validated
from jurybox.readers.cells import folded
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
        parts, labelled, weights, prints, keys = [], options.y or [], [], [], []
        group = version.stored.record.results.get("evaluation", {}).get("group")
        for piece in predict(model, query.tables, counts):
            parts.append(piece.scores)
            prints.append(fingerprints(piece.encoded.matrix))
            weights.append(_weights(piece, options.sample_weight))
            keys += _group_cells(piece, group)
            if options.y is None:
                labelled += piece.column(_target(model, options.target), "target")
        require_one_each(len(labelled), counts.rows, "y")
        if isinstance(options.sample_weight, list):
            require_one_each(len(options.sample_weight), counts.rows, "sample_weight")
            weights = [checked_weights(np.array(options.sample_weight), lambda at: f"row {at + 1}")]
        groups = _numbered(keys) if len(keys) == counts.rows else None
        truth = Truth(_labels(model, labelled), np.concatenate(weights), groups)
        warnings = warnings_of(counts, piece.table)
        truth = truth.take(used := _usable_rows(truth, warnings))
        seen = version.stored.seen and version.stored.seen.count(
            np.concatenate(prints)[used], truth.labels
        )
        if seen:
            message = (
                f"About {seen:,} of these {len(used):,} rows were fitted, so the scores are better "
                "than new rows will get."
            )
            warnings.append(notice("seen_in_training", message, count=seen))
        # An imported model does not know its training rows, so its baseline comes from these.
        own_counts = np.bincount(truth.labels, truth.weights, minlength=len(model.classes)).tolist()
        class_counts = version.stored.record.class_counts or own_counts
        reply = {"model": version.name, "version": version.number, "classes": model.classes}
        if len(model.classes) == 2:
            reply["positive"] = model.classes[model.positive]
        if model.threshold is not None:
            reply["threshold"] = model.threshold
        assessment = assess(model, truth, joined(parts).take(used), class_counts)
        write(to_json({**reply, **assessment, "seen_in_training": seen, "warnings": warnings}))
        return Answer()


def _weights(piece: Predicted, column: list[float] | str | None) -> Floats:
    if not isinstance(column, str):
        return np.ones(piece.table.height)
    names = piece.names()
    weight = Feature(name=names[Names(names).position(column, "sample_weight")], kind="number")
    matrix = Schema(columns=names, features=[weight]).encode(piece.table).matrix
    return checked_weights(matrix[:, 0], piece.table.where)


def _group_cells(piece: Predicted, column: object) -> list[object]:
    """The column that grouped the training rows, if these have it, for the intervals to respect."""
    if not isinstance(column, str) or column not in piece.names():
        return []
    return piece.table.cells(piece.names().index(column))


def _numbered(cells: list[object]) -> Ints:
    """The first row that has each row's value. A row with none is on its own."""
    firsts: dict[object, int] = {}
    keys = (None if isinstance(cell, list | dict) else folded(cell) for cell in cells)
    return np.array([firsts.setdefault(key, at) if key else at for at, key in enumerate(keys)])


def _usable_rows(truth: Truth, warnings: list[Notice]) -> Ints:
    is_labelled, counts = truth.labels != NO_LABEL, truth.weights > 0
    for unused, reason in ((~is_labelled, "no label"), (~counts, "a weight of 0")):
        if count := int(unused.sum()):
            message = f"{count:,} rows with {reason} were left out."
            warnings.append(notice("rows_ignored", message, count=count))
    if not (is_labelled & counts).any():
        raise Problem("invalid_labels", "Every row that has a label has a weight of 0.")
    return np.flatnonzero(is_labelled & counts)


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
