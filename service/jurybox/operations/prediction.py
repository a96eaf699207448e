"""Scoring tables with a stored version, and the operation behind /predict and /predict_proba."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, override

import numpy as np

from jurybox.checked import Floats
from jurybox.errors import Notice, Problem, listed, notice, quoted
from jurybox.features.levels import Names
from jurybox.features.schema import Encoded
from jurybox.model import Model
from jurybox.operations.explain import explanations
from jurybox.operations.operation import JSON, Answer, Counts, Operation, Query, Write, to_json
from jurybox.options import PredictOptions, validated
from jurybox.readers.cells import folded
from jurybox.readers.payload import Payload, tables
from jurybox.readers.table import Table
from jurybox.registry.registry import Version
from jurybox.scoring.scores import Scores
from jurybox.settings import Settings

# A column is taken for the wrong one only in a batch of so many rows, with so many values.
_ROWS_TO_REFUSE, _VALUES_TO_REFUSE = 20, 10


@dataclass(slots=True)
class Predicted:
    """One piece of a request's rows, scored."""

    model: Model
    table: Table
    encoded: Encoded
    scores: Scores

    def labels(self) -> Any:
        """Each row's class."""
        return self.nulled(self.model.labels[self.scores.winners].tolist())

    def nulled(self, values: Any) -> Any:
        """The values, a row each, with None for the rows that could not be read."""
        if self.encoded.bad_rows:
            values = values.tolist() if isinstance(values, np.ndarray) else values
            for row in self.encoded.bad_rows:
                values[row] = None
        return values

    def column(self, name: str, option: str) -> list[Any]:
        """The cells of the input column that an option names."""
        return self.table.cells(Names(self.names()).position(name, option))

    def names(self) -> list[str]:
        """The input's columns. Unnamed ones take their names from the model."""
        if self.table.names:
            return [self.table.name(at) for at in range(self.table.width)]
        return list(self.model.inputs.names_of_unnamed(self.table.width))

    def kept(self, names: list[str]) -> dict[str, list[Any]]:
        """The cells of the input columns that `keep` names."""
        if not names:
            return {}
        kept = {name: self.column(name, "keep") for name in names}
        for name, cells in kept.items():
            if not set(map(type, cells)) <= {str, type(None)} and any(map(_is_unfit, cells)):
                raise Problem(
                    "invalid_rows",
                    f"keep cannot copy column {quoted(name)} exactly: it holds a list, an object "
                    "or a number of over 63 bits. Send it as text.",
                )
        return {name: list(map(_whole_as_int, cells)) for name, cells in kept.items()}

    def by_class(self, values: Floats, prefix: str) -> dict[str, Floats]:
        """A column for each class, named after it."""
        return {f"{prefix}_{label}": values[:, at] for at, label in enumerate(self.model.classes)}


def _whole_as_int(cell: Any) -> Any:
    return int(cell) if type(cell) is float and cell.is_integer() else cell


def _is_unfit(cell: Any) -> bool:
    return type(cell) in (list, dict) or (type(cell) in (int, float) and abs(cell) >= 2**63)


def predict(
    model: Model, tables: Iterable[Table], counts: Counts, keep_going: bool = False
) -> Iterator[Predicted]:
    """Score each piece, and add to the counts. With `keep_going`, a bad row is not refused."""
    for table in tables:
        encoded = model.inputs.encode(table, model.takes_gaps, keep_going)
        scores = model.score(encoded.matrix, encoded.texts)
        winners, counted = scores.winners, counts.classes
        if encoded.bad_rows:
            winners = np.delete(winners, list(encoded.bad_rows))
            counts.bad_rows += len(encoded.bad_rows)
        counts.rows += table.height
        for index, count in enumerate(np.bincount(winners).tolist()):
            if count:
                counted[model.classes[index]] = counted.get(model.classes[index], 0) + count
        for name, count in encoded.missing.items():
            counts.missing[name] = counts.missing.get(name, 0) + count
        if encoded.unseen:
            _count_unseen(model, table, encoded, counts)
        yield Predicted(model, table, encoded, scores)
    if counts.unseen and counts.rows >= _ROWS_TO_REFUSE:
        _refuse_wrong_columns(model, counts)


def _count_unseen(model: Model, table: Table, encoded: Encoded, counts: Counts) -> None:
    positions = model.inputs.bind(table.names, table.width).positions
    for index in model.inputs.of_kind["category"]:
        name = model.inputs.features[index].name
        if count := encoded.unseen.get(name):
            counts.unseen[name] = counts.unseen.get(name, 0) + count
            # Only a column with no trained level is ever asked how many new ones it has.
            if count + encoded.missing.get(name, 0) == table.height:
                levels = counts.new_levels.setdefault(name, set())
                for cell in dict.fromkeys(table.cells(positions[index])):
                    if len(levels) == 2:
                        break
                    levels |= {folded(cell)} - {""}


def _refuse_wrong_columns(model: Model, counts: Counts) -> None:
    """Refuse a column with several new levels and no trained one, such as M and F for sexes."""
    for feature in model.inputs.features:
        unseen, missing = counts.unseen.get(feature.name, 0), counts.missing.get(feature.name, 0)
        is_all_new = unseen >= _VALUES_TO_REFUSE and unseen + missing == counts.rows
        if is_all_new and len(counts.new_levels[feature.name]) > 1 and not feature.open_ended:
            raise Problem(
                "unseen_categories",
                f"No value of column {quoted(feature.name)} was seen in training, which had "
                f"{listed(feature.levels)}. Check that it is the right column, and code it in the "
                "same way.",
            )


@lru_cache(1024)  # single records repeat these, and wording one costs more than scoring
def _missing_values(column: str, count: int, rows: int) -> Notice:
    message = f"Column {quoted(column)} is missing in {count:,} of {rows:,} rows."
    return notice("missing_values", message, column, count)


def warnings_of(counts: Counts, table: Table) -> list[Notice]:
    """`table` is any of the request's pieces, which share their notices."""
    found = (
        list({each["message"]: each for each in table.notices}.values()) if table.notices else []
    )
    for column, count in counts.missing.items():
        found.append(_missing_values(column, count, counts.rows))
    for column, count in counts.unseen.items():
        message = (
            f"Column {quoted(column)} has a value that training did not see in {count:,} of "
            f"{counts.rows:,} rows, which were scored without it."
        )
        found.append(notice("unseen_categories", message, column, count))
    if count := counts.bad_rows:
        message = f"{count:,} of {counts.rows:,} rows could not be read, and have no prediction."
        found.append(notice("bad_rows", message, count=count))
    return found


_USUAL, _SIMPLE = {"model", "version"}, {str, int, type(None)}


@lru_cache(256)
def _usual_options(model: object, version: object) -> PredictOptions:
    """Most requests name a model and little else, the same each time, so that is checked once."""
    return validated(PredictOptions, {"model": model, "version": version})


@dataclass(slots=True)
class Prediction(Operation):
    """Each row's class, and perhaps its probabilities, as JSON or as CSV."""

    probabilities: bool
    as_csv: bool = False

    @override
    def read(self, payload: Payload, settings: Settings) -> Query:
        given, rows = payload.split(settings)
        name, version = given.get("model"), given.get("version")
        if _USUAL.issuperset(given) and type(name) in _SIMPLE and type(version) in _SIMPLE:
            options = _usual_options(name, version)
        else:
            options = validated(PredictOptions, given)
        model = options.model or settings.default_model
        explains = options.explain and not self.as_csv
        return Query(model, options.version, tables(rows, options, settings), options, explains)

    @override
    def answer(self, version: Version, query: Query, write: Write) -> Answer:
        model, options, counts = version.stored.model, query.options, Counts(version.name)
        pieces = predict(model, query.tables, counts, options.bad_rows != "error")
        if self.as_csv:
            from jurybox.operations.prediction_table import prediction_frame, to_csv  # loads polars

            for index, piece in enumerate(pieces):
                write(to_csv(prediction_frame(piece, options, self.probabilities), index == 0))
            names = {"jurybox-model": version.name, "jurybox-version": str(version.number)}
            return Answer("text/csv; charset=utf-8", counts, names)

        reply: dict[str, Any] = {"model": version.name, "version": version.number}
        if self.probabilities:
            reply["classes"] = model.classes
        parts = []
        for piece in pieces:
            parts.append(self._by_row(piece, options, counts.rows - piece.table.height))
        reply |= parts[0] if len(parts) == 1 else _joined(parts)
        if model.threshold is not None:
            reply |= {"threshold": model.threshold, "positive": model.classes[model.positive]}
        warnings = warnings_of(counts, piece.table)
        if options.explain and not (model.voters or model.can_explain):
            message = "Only a logistic model or a majority vote can be explained."
            warnings.append(notice("no_explanation", message))
        if warnings:
            reply["warnings"] = warnings
        write(to_json(reply))
        return Answer(JSON, counts)

    def _by_row(self, piece: Predicted, options: PredictOptions, start: int) -> dict[str, Any]:
        part: dict[str, Any] = {}
        if self.probabilities:
            part["probabilities"] = piece.nulled(piece.scores.probabilities)
            if piece.scores.shares is not None:
                part["vote_shares"] = piece.nulled(piece.scores.shares)
        part["predictions"] = piece.labels()
        if options.explain and (piece.model.voters or piece.model.can_explain):
            part["explanations"] = piece.nulled(
                explanations(piece.model, piece.encoded, piece.scores)
            )
        if options.keep:
            part["kept"] = piece.kept(options.keep)
        if options.bad_rows != "error":
            bad = sorted(piece.encoded.bad_rows.items())
            part["bad_rows"] = [{"row": start + row, "reason": reason} for row, reason in bad]
        return part


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return [row for part in parts for row in part]
